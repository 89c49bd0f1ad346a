//! Runs statements.
//!
//! A generator needs no thread: `yield` returns through the statements around it, each of which
//! pushes where it was. To resume, the same statements run again and each pops its place.

use ruff_python_ast::{self as ast, Expr, Pattern, Singleton, Stmt};
use ruff_text_size::{Ranged, TextSize};

use super::exception::{
    ASSERTION_ERROR, BASE_EXCEPTION, NAME_ERROR, RUNTIME_ERROR, SYNTAX_ERROR, VALUE_ERROR,
};
use super::iterate::Iter;
use super::scope::Scope;
use super::{Gc, Raised, Res, Value, Vm, error, unsupported};

pub(super) enum Flow {
    Next,
    Break,
    Continue,
    Return(Value),
    Yield(Value),
}

pub(super) struct Frame {
    pub scope: Gc<Scope>,
    /// Where a suspended generator is, innermost statement first.
    places: Vec<ResumePoint>,
}

enum ResumePoint {
    /// A statement of a block, or a branch of a statement.
    At(usize),
    Else,
    Looping(Iter),
    Handling(usize, Raised),
    Entered(Vec<Value>),
}

impl Frame {
    pub fn new(scope: Gc<Scope>) -> Self {
        Self {
            scope,
            places: Vec::new(),
        }
    }
}

impl Vm {
    pub(super) fn mark(&mut self, offset: TextSize) {
        if let Some(call) = self.calls.last_mut() {
            call.offset = offset;
        }
    }

    /// Runs the body of a module or a class.
    pub(super) fn run_body(
        &mut self,
        scope: &Gc<Scope>,
        name: &'static str,
        body: &'static [Stmt],
    ) -> Res<()> {
        self.in_call(scope, name, |vm| {
            match vm.block(&mut Frame::new(scope.clone()), body)? {
                Flow::Next => Ok(()),
                _ => Err(error(
                    &SYNTAX_ERROR,
                    "this statement is outside any function or loop",
                )),
            }
        })
    }

    pub(super) fn block(&mut self, frame: &mut Frame, body: &'static [Stmt]) -> Res<Flow> {
        let start = if let Some(ResumePoint::At(index)) = frame.places.pop() {
            index
        } else {
            0
        };
        for (index, statement) in body.iter().enumerate().skip(start) {
            self.mark(statement.start());
            let flow = self.nested(|vm| vm.statement(frame, statement));
            match flow.map_err(|raised| raised.located(&self.calls))? {
                Flow::Next => {}
                Flow::Yield(value) => {
                    frame.places.push(ResumePoint::At(index));
                    return Ok(Flow::Yield(value));
                }
                flow => return Ok(flow),
            }
        }
        Ok(Flow::Next)
    }

    /// Runs one block of a statement, which comes back to `place` if the block yields.
    fn part(&mut self, frame: &mut Frame, body: &'static [Stmt], place: ResumePoint) -> Res<Flow> {
        let flow = self.block(frame, body)?;
        if let Flow::Yield(_) = flow {
            frame.places.push(place);
        }
        Ok(flow)
    }

    fn statement(&mut self, frame: &mut Frame, statement: &'static Stmt) -> Res<Flow> {
        let scope = &frame.scope.clone();
        match statement {
            Stmt::If(node) => return self.if_statement(frame, node),
            Stmt::Match(node) => return self.match_statement(frame, node),
            Stmt::While(node) => return self.while_loop(frame, node),
            Stmt::For(node) if !node.is_async => return self.for_loop(frame, node),
            Stmt::Try(node) if !node.is_star => return self.try_statement(frame, node),
            Stmt::With(node) if !node.is_async => return self.with_statement(frame, node),
            Stmt::Expr(node) => return self.expression_statement(frame, &node.value),
            Stmt::Return(node) => return Ok(Flow::Return(self.eval_or_none(scope, &node.value)?)),
            Stmt::Break(_) => return Ok(Flow::Break),
            Stmt::Continue(_) => return Ok(Flow::Continue),
            Stmt::Pass(_) => {}
            Stmt::Assign(node) => {
                let value = self.eval(scope, &node.value)?;
                for target in &node.targets {
                    self.assign(scope, target, value.clone())?;
                }
            }
            Stmt::AnnAssign(node) => {
                if let Some(value) = &node.value {
                    let value = self.eval(scope, value)?;
                    self.assign(scope, &node.target, value)?;
                }
            }
            Stmt::AugAssign(node) => self.augment(scope, node)?,
            Stmt::Delete(node) => node
                .targets
                .iter()
                .try_for_each(|target| self.delete(scope, target))?,
            Stmt::FunctionDef(node) if !node.is_async => self.define_function(scope, node)?,
            Stmt::ClassDef(node) => self.define_class(scope, node)?,
            Stmt::Import(node) => self.import_statement(scope, node)?,
            Stmt::ImportFrom(node) => self.import_from(scope, node)?,
            Stmt::Global(node) => node
                .names
                .iter()
                .for_each(|name| scope.declare_global(name)),
            Stmt::Nonlocal(node) => node
                .names
                .iter()
                .try_for_each(|name| scope.declare_nonlocal(name))?,
            Stmt::Raise(node) => return Err(self.raised_by(scope, node)?),
            Stmt::Assert(node) => {
                if !self.eval(scope, &node.test)?.truth() {
                    let message = node
                        .msg
                        .iter()
                        .map(|message| self.eval(scope, message))
                        .collect::<Res<Vec<_>>>()?;
                    return Err(Raised::new(
                        self.call(&Value::Type(&ASSERTION_ERROR), message)?,
                    ));
                }
            }
            _ => return Err(unsupported("async, `except*` and `type` statements")),
        }
        Ok(Flow::Next)
    }

    fn expression_statement(&mut self, frame: &mut Frame, expression: &'static Expr) -> Res<Flow> {
        let place = frame.places.pop();
        if place.is_some()
            && let Some(raised) = self.thrown.take()
        {
            return Err(raised);
        }
        let source = match (expression, place) {
            (_, Some(ResumePoint::Looping(source))) => source,
            (_, Some(_)) => return Ok(Flow::Next),
            (Expr::Yield(node), None) => {
                let value = self.eval_or_none(&frame.scope, &node.value)?;
                frame.places.push(ResumePoint::At(0));
                return Ok(Flow::Yield(value));
            }
            (Expr::YieldFrom(node), None) => {
                let source = self.eval(&frame.scope, &node.value)?;
                self.iter(&source)?
            }
            (_, None) => return self.eval(&frame.scope, expression).map(|_| Flow::Next),
        };
        let Some(value) = self.next(&source)? else {
            return Ok(Flow::Next);
        };
        frame.places.push(ResumePoint::Looping(source));
        Ok(Flow::Yield(value))
    }

    fn if_statement(&mut self, frame: &mut Frame, node: &'static ast::StmtIf) -> Res<Flow> {
        let clauses = node
            .elif_else_clauses
            .iter()
            .map(|clause| (clause.test.as_ref(), &clause.body));
        let resumed = frame.places.pop();
        for (index, (test, body)) in [(Some(&*node.test), &node.body)]
            .into_iter()
            .chain(clauses)
            .enumerate()
        {
            let taken = match (&resumed, test) {
                (Some(ResumePoint::At(branch)), _) => *branch == index,
                (_, Some(test)) => self.eval(&frame.scope, test)?.truth(),
                (_, None) => true,
            };
            if taken {
                return self.part(frame, body, ResumePoint::At(index));
            }
        }
        Ok(Flow::Next)
    }

    fn match_statement(&mut self, frame: &mut Frame, node: &'static ast::StmtMatch) -> Res<Flow> {
        if let Some(ResumePoint::At(index)) = frame.places.pop() {
            return self.part(frame, &node.cases[index].body, ResumePoint::At(index));
        }
        let subject = self.eval(&frame.scope, &node.subject)?;
        for (index, case) in node.cases.iter().enumerate() {
            if self.matches(&frame.scope, &case.pattern, &subject)?
                && (case.guard.is_none() || self.eval_or_none(&frame.scope, &case.guard)?.truth())
            {
                return self.part(frame, &case.body, ResumePoint::At(index));
            }
        }
        Ok(Flow::Next)
    }

    fn matches(
        &mut self,
        scope: &Gc<Scope>,
        pattern: &'static Pattern,
        subject: &Value,
    ) -> Res<bool> {
        match pattern {
            Pattern::MatchValue(node) => self
                .eval(scope, &node.value)
                .and_then(|value| self.equal(&value, subject)),
            Pattern::MatchSingleton(node) => Ok(subject.is(&match node.value {
                Singleton::None => Value::None,
                flag => (flag == Singleton::True).into(),
            })),
            Pattern::MatchOr(node) => {
                for choice in &node.patterns {
                    if self.nested(|vm| vm.matches(scope, choice, subject))? {
                        return Ok(true);
                    }
                }
                Ok(false)
            }
            Pattern::MatchAs(node) if node.pattern.is_none() => {
                node.name
                    .iter()
                    .for_each(|name| scope.home_of(name).set(name, subject.clone()));
                Ok(true)
            }
            _ => Err(unsupported(
                "patterns other than values, alternatives and plain names",
            )),
        }
    }

    fn while_loop(&mut self, frame: &mut Frame, node: &'static ast::StmtWhile) -> Res<Flow> {
        let mut resumed = frame.places.pop();
        while !matches!(resumed, Some(ResumePoint::Else))
            && (resumed.take().is_some() || self.eval(&frame.scope, &node.test)?.truth())
        {
            match self.part(frame, &node.body, ResumePoint::At(0))? {
                Flow::Next | Flow::Continue => {}
                Flow::Break => return Ok(Flow::Next),
                flow => return Ok(flow),
            }
        }
        self.part(frame, &node.orelse, ResumePoint::Else)
    }

    fn for_loop(&mut self, frame: &mut Frame, node: &'static ast::StmtFor) -> Res<Flow> {
        let (source, mut resumed) = match frame.places.pop() {
            Some(ResumePoint::Looping(source)) => (source, true),
            Some(_) => return self.part(frame, &node.orelse, ResumePoint::Else),
            None => (
                self.eval(&frame.scope, &node.iter)
                    .and_then(|source| self.iter(&source))?,
                false,
            ),
        };
        loop {
            if !std::mem::take(&mut resumed) {
                self.mark(node.start());
                let Some(item) = self.next(&source)? else {
                    return self.part(frame, &node.orelse, ResumePoint::Else);
                };
                self.assign(&frame.scope, &node.target, item)?;
            }
            match self.part(frame, &node.body, ResumePoint::Looping(source.clone()))? {
                Flow::Next | Flow::Continue => {}
                Flow::Break => return Ok(Flow::Next),
                flow => return Ok(flow),
            }
        }
    }

    fn try_statement(&mut self, frame: &mut Frame, node: &'static ast::StmtTry) -> Res<Flow> {
        let outcome = match frame.places.pop() {
            Some(ResumePoint::Else) => self.part(frame, &node.orelse, ResumePoint::Else),
            Some(ResumePoint::Handling(index, raised)) => {
                self.run_handler(frame, node, index, raised)
            }
            _ => match self.part(frame, &node.body, ResumePoint::At(0)) {
                Ok(Flow::Next) => self.part(frame, &node.orelse, ResumePoint::Else),
                Err(raised) if raised.is_catchable() => self.handle(frame, node, raised),
                outcome => outcome,
            },
        };
        if skips_clean_up(&outcome) {
            return outcome;
        }
        match self.block(frame, &node.finalbody)? {
            Flow::Next => outcome,
            Flow::Yield(_) => Err(unsupported("`yield` inside `finally`")),
            flow => Ok(flow),
        }
    }

    fn handle(
        &mut self,
        frame: &mut Frame,
        node: &'static ast::StmtTry,
        raised: Raised,
    ) -> Res<Flow> {
        for (index, ast::ExceptHandler::ExceptHandler(handler)) in node.handlers.iter().enumerate()
        {
            let classes = self.eval_or_none(&frame.scope, &handler.type_)?;
            if handler.type_.is_none()
                || self.is_any_subclass(&raised.exception().class(), &classes)?
            {
                self.disclose_missing_module(&raised);
                if let Some(name) = &handler.name {
                    frame
                        .scope
                        .home_of(name)
                        .set(name, raised.exception().clone());
                }
                return self.run_handler(frame, node, index, raised);
            }
        }
        Err(raised)
    }

    fn run_handler(
        &mut self,
        frame: &mut Frame,
        node: &'static ast::StmtTry,
        index: usize,
        raised: Raised,
    ) -> Res<Flow> {
        let ast::ExceptHandler::ExceptHandler(handler) = &node.handlers[index];
        self.handling.push(raised.clone());
        let flow = self.part(frame, &handler.body, ResumePoint::Handling(index, raised));
        self.handling.pop();
        flow
    }

    fn raised_by(&mut self, scope: &Gc<Scope>, node: &'static ast::StmtRaise) -> Res<Raised> {
        let Some(expression) = &node.exc else {
            return self
                .handling
                .last()
                .cloned()
                .ok_or_else(|| error(&RUNTIME_ERROR, "No active exception to reraise"));
        };
        let mut exception = self.eval(scope, expression)?;
        if let Value::Type(_) | Value::Class(_) = exception {
            exception = self.call(&exception, [])?;
        }
        if !exception.is_instance(&Value::Type(&BASE_EXCEPTION)) {
            return Err(exception.is_not("an exception"));
        }
        self.mark(node.start());
        Ok(Raised::new(exception))
    }

    fn with_statement(&mut self, frame: &mut Frame, node: &'static ast::StmtWith) -> Res<Flow> {
        let mut managers = Vec::new();
        let entered = if let Some(ResumePoint::Entered(resumed)) = frame.places.pop() {
            managers = resumed;
            Ok(())
        } else {
            node.items.iter().try_for_each(|item| {
                let manager = self.eval(&frame.scope, &item.context_expr)?;
                let value = self.call_method(&manager, "__enter__", [])?;
                managers.push(manager);
                item.optional_vars
                    .iter()
                    .try_for_each(|target| self.assign(&frame.scope, target, value.clone()))
            })
        };
        let mut outcome = entered
            .and_then(|()| self.part(frame, &node.body, ResumePoint::Entered(managers.clone())));
        for manager in managers.iter().rev() {
            if skips_clean_up(&outcome) {
                break;
            }
            let details = match &outcome {
                Err(raised) => [
                    raised.exception().class(),
                    raised.exception().clone(),
                    Value::None,
                ],
                Ok(_) => [Value::None, Value::None, Value::None],
            };
            outcome = match (self.call_method(manager, "__exit__", details), outcome) {
                (Ok(swallows), Err(raised)) if swallows.truth() => {
                    self.disclose_missing_module(&raised);
                    Ok(Flow::Next)
                }
                (exited, outcome) => exited.and(outcome),
            };
        }
        outcome
    }

    pub(super) fn assign(
        &mut self,
        scope: &Gc<Scope>,
        target: &'static Expr,
        value: Value,
    ) -> Res<()> {
        match target {
            Expr::Name(node) => scope.home_of(&node.id).set(&node.id, value),
            Expr::Attribute(node) => {
                let owner = self.eval(scope, &node.value)?;
                self.set_attribute(&owner, &node.attr, value)?;
            }
            Expr::Subscript(node) => {
                let (owner, index) = self.subscript(scope, node)?;
                self.set_item(&owner, &index, Some(value))?;
            }
            Expr::Tuple(ast::ExprTuple { elts, .. }) | Expr::List(ast::ExprList { elts, .. }) => {
                self.nested(|vm| vm.unpack(scope, elts, &value))?;
            }
            _ => return Err(error(&SYNTAX_ERROR, "cannot assign to this expression")),
        }
        Ok(())
    }

    fn unpack(&mut self, scope: &Gc<Scope>, targets: &'static [Expr], value: &Value) -> Res<()> {
        let mut items = self.collect(value)?;
        if let Some(star) = targets.iter().position(Expr::is_starred_expr)
            && let Some(extra) = (items.len() + 1).checked_sub(targets.len())
        {
            let starred = Value::list(items.drain(star..star + extra));
            items.insert(star, starred);
        }
        if items.len() != targets.len() {
            let amount = if items.len() < targets.len() {
                "not enough"
            } else {
                "too many"
            };
            return Err(error(
                &VALUE_ERROR,
                format!(
                    "{amount} values to unpack (expected {}, got {})",
                    targets.len(),
                    items.len()
                ),
            ));
        }
        targets.iter().zip(items).try_for_each(|(target, item)| {
            self.assign(
                scope,
                target
                    .as_starred_expr()
                    .map_or(target, |starred| &starred.value),
                item,
            )
        })
    }

    fn augment(&mut self, scope: &Gc<Scope>, node: &'static ast::StmtAugAssign) -> Res<()> {
        let update = |vm: &mut Self, old: Value| {
            let operand = vm.eval(scope, &node.value)?;
            vm.in_place(node.op, &old, &operand)
        };
        match &*node.target {
            Expr::Attribute(target) => {
                let owner = self.eval(scope, &target.value)?;
                let new = self
                    .attribute(&owner, &target.attr)
                    .and_then(|old| update(self, old))?;
                self.set_attribute(&owner, &target.attr, new)
            }
            Expr::Subscript(target) => {
                let (owner, index) = self.subscript(scope, target)?;
                let new = self
                    .item(&owner, &index)
                    .and_then(|old| update(self, old))?;
                self.set_item(&owner, &index, Some(new))
            }
            target => {
                let new = self.eval(scope, target).and_then(|old| update(self, old))?;
                self.assign(scope, target, new)
            }
        }
    }

    fn delete(&mut self, scope: &Gc<Scope>, target: &'static Expr) -> Res<()> {
        match target {
            Expr::Name(node) => {
                let removed = scope.home_of(&node.id).unset(&node.id);
                removed
                    .map(drop)
                    .ok_or_else(|| error(&NAME_ERROR, format!("name '{}' is not defined", node.id)))
            }
            Expr::Attribute(node) => self.eval(scope, &node.value)?.delete_attribute(&node.attr),
            Expr::Subscript(node) => {
                let (owner, index) = self.subscript(scope, node)?;
                self.set_item(&owner, &index, None)
            }
            Expr::Tuple(ast::ExprTuple { elts, .. }) | Expr::List(ast::ExprList { elts, .. }) => {
                self.nested(|vm| elts.iter().try_for_each(|target| vm.delete(scope, target)))
            }
            _ => Err(error(&SYNTAX_ERROR, "cannot delete this expression")),
        }
    }
}

/// Whether the block is only suspended, or has ended in a way that no config may intercept.
fn skips_clean_up(outcome: &Res<Flow>) -> bool {
    outcome.as_ref().map_or_else(
        |raised| !raised.is_catchable(),
        |flow| matches!(flow, Flow::Yield(_)),
    )
}
