//! Evaluates expressions.

use ruff_python_ast::{
    self as ast, BoolOp, ConversionFlag, Expr, FStringPart, InterpolatedStringElement, Number,
};
use ruff_text_size::Ranged;

use super::iterate::Iter;
use super::scope::{Kind, Scope};
use super::subscript::Subscript;
use super::table::Keywords;
use super::{Dict, Gc, Res, Value, Vm, iterator, unsupported};

impl Vm {
    pub(super) fn eval(&mut self, scope: &Gc<Scope>, expression: &'static Expr) -> Res {
        self.mark(expression.start());
        self.nested(|vm| vm.expression(scope, expression))
    }

    pub(super) fn eval_or_none(
        &mut self,
        scope: &Gc<Scope>,
        expression: &'static Option<Box<Expr>>,
    ) -> Res {
        expression
            .as_ref()
            .map_or(Ok(Value::None), |expression| self.eval(scope, expression))
    }

    fn expression(&mut self, scope: &Gc<Scope>, expression: &'static Expr) -> Res {
        Ok(match expression {
            Expr::NoneLiteral(_) => Value::None,
            Expr::EllipsisLiteral(_) => self.shared("...", || Value::object(&super::OBJECT, [])),
            Expr::BooleanLiteral(node) => node.value.into(),
            Expr::NumberLiteral(node) => match &node.value {
                Number::Int(number) => Value::Int(
                    number
                        .as_u64()
                        .ok_or_else(|| unsupported("literals above 64 bits"))?
                        .into(),
                ),
                Number::Float(number) => Value::Float(*number),
                Number::Complex { .. } => return Err(unsupported("complex numbers")),
            },
            Expr::StringLiteral(node) => self.account(node.value.to_str().into())?,
            Expr::BytesLiteral(node) => {
                self.account(super::bytes_of(&node.value.bytes().collect::<Vec<_>>()))?
            }
            Expr::FString(node) => self.f_string(scope, node)?,
            Expr::Name(node) => self.load_name(scope, &node.id)?,
            Expr::Named(node) => {
                let value = self.eval(scope, &node.value)?;
                let owner = scope
                    .outward()
                    .find(|scope| scope.kind != Kind::Comprehension);
                if let (Some(owner), Expr::Name(name)) = (owner, &*node.target) {
                    owner.home_of(&name.id).set(&name.id, value.clone());
                }
                value
            }
            Expr::Tuple(node) => Value::tuple(self.elements(scope, &node.elts)?),
            Expr::List(node) => Value::list(self.elements(scope, &node.elts)?),
            Expr::Set(node) => Value::Set(Dict::of_keys(self.elements(scope, &node.elts)?)?),
            Expr::Dict(node) => self.dict_display(scope, node)?,
            Expr::Generator(node) => {
                self.comprehension(scope, &node.generators, None, &node.elt)?
            }
            Expr::ListComp(node) => {
                let items = self.comprehension(scope, &node.generators, None, &node.elt)?;
                Value::list(self.collect(&items)?)
            }
            Expr::SetComp(node) => {
                let items = self.comprehension(scope, &node.generators, None, &node.elt)?;
                Value::Set(Dict::of_keys(self.collect(&items)?)?)
            }
            Expr::DictComp(node) => {
                let pairs =
                    self.comprehension(scope, &node.generators, Some(&node.key), &node.value)?;
                self.call(&Value::Type(&super::DICT), [pairs])?
            }
            Expr::BoolOp(node) => {
                let mut value = Value::None;
                for operand in &node.values {
                    value = self.eval(scope, operand)?;
                    if value.truth() == (node.op == BoolOp::Or) {
                        break;
                    }
                }
                value
            }
            Expr::UnaryOp(node) => {
                super::operator::unary(node.op, &self.eval(scope, &node.operand)?)?
            }
            Expr::BinOp(node) => {
                let (left, right) = (
                    self.eval(scope, &node.left)?,
                    self.eval(scope, &node.right)?,
                );
                self.binary(node.op, &left, &right)?
            }
            Expr::Compare(node) => self.comparison(scope, node)?.into(),
            Expr::If(node) => {
                let branch = if self.eval(scope, &node.test)?.truth() {
                    &node.body
                } else {
                    &node.orelse
                };
                self.eval(scope, branch)?
            }
            Expr::Lambda(node) => self.lambda(scope, node)?,
            Expr::Attribute(node) => {
                let owner = self.eval(scope, &node.value)?;
                self.attribute(&owner, &node.attr)?
            }
            Expr::Subscript(node) => {
                let (owner, index) = self.subscript(scope, node)?;
                self.item(&owner, &index)?
            }
            Expr::Call(node) => self.call_expression(scope, node)?,
            Expr::Yield(_) | Expr::YieldFrom(_) => {
                return Err(unsupported("using the result of `yield`"));
            }
            _ => return Err(unsupported("this kind of expression")),
        })
    }

    fn elements(&mut self, scope: &Gc<Scope>, expressions: &'static [Expr]) -> Res<Vec<Value>> {
        let mut values = Vec::with_capacity(expressions.len());
        for expression in expressions {
            match expression {
                Expr::Starred(node) => values.extend(
                    self.eval(scope, &node.value)
                        .and_then(|all| self.collect(&all))?,
                ),
                _ => values.push(self.eval(scope, expression)?),
            }
        }
        Ok(values)
    }

    fn dict_display(&mut self, scope: &Gc<Scope>, node: &'static ast::ExprDict) -> Res {
        let dict = Dict::empty();
        for item in &node.items {
            match &item.key {
                Some(key) => dict.insert(self.eval(scope, key)?, self.eval(scope, &item.value)?)?,
                None => self
                    .eval(scope, &item.value)
                    .and_then(|other| self.merge(&dict, &other))?,
            }
        }
        Ok(Value::Dict(dict))
    }

    fn comparison(&mut self, scope: &Gc<Scope>, node: &'static ast::ExprCompare) -> Res<bool> {
        let mut left = self.eval(scope, &node.left)?;
        for (operator, operand) in node.ops.iter().zip(&node.comparators) {
            let right = self.eval(scope, operand)?;
            if !self.compare(*operator, &left, &right)? {
                return Ok(false);
            }
            left = right;
        }
        Ok(true)
    }

    pub(super) fn subscript(
        &mut self,
        scope: &Gc<Scope>,
        node: &'static ast::ExprSubscript,
    ) -> Res<(Value, Subscript)> {
        let owner = self.eval(scope, &node.value)?;
        let Expr::Slice(slice) = &*node.slice else {
            return Ok((owner, Subscript::Key(self.eval(scope, &node.slice)?)));
        };
        let mut bound = |expression| match self.eval_or_none(scope, expression)? {
            Value::None => Ok(None),
            value => value.int().map(Some),
        };
        Ok((
            owner,
            Subscript::Slice(
                bound(&slice.lower)?,
                bound(&slice.upper)?,
                bound(&slice.step)?,
            ),
        ))
    }

    fn call_expression(&mut self, scope: &Gc<Scope>, node: &'static ast::ExprCall) -> Res {
        let callee = self.eval(scope, &node.func)?;
        let positional = self.elements(scope, &node.arguments.args)?;
        let mut keywords = Keywords::new();
        for keyword in &node.arguments.keywords {
            let value = self.eval(scope, &keyword.value)?;
            match &keyword.arg {
                Some(name) => keywords.push((name.as_str().into(), value)),
                None => {
                    for (name, value) in value.dict()?.entries() {
                        keywords.push((name.str()?.into(), value));
                    }
                }
            }
        }
        self.mark(node.start());
        if let Some(result) = self.call_in_scope(scope, &callee, &positional) {
            return result;
        }
        self.call_with(&callee, positional, keywords)
    }

    /// A lazy iterator over `element`, or over pairs when there is a `key`.
    fn comprehension(
        &mut self,
        outer: &Gc<Scope>,
        clauses: &'static [ast::Comprehension],
        key: Option<&'static Expr>,
        element: &'static Expr,
    ) -> Res {
        if clauses.iter().any(|clause| clause.is_async) {
            return Err(unsupported("`async for`"));
        }
        let first = self.eval(outer, &clauses[0].iter)?;
        let mut open: Vec<Iter> = vec![self.iter(&first)?];
        let scope = Gc::new(Scope::inside(outer, Kind::Comprehension));
        Ok(iterator(move |vm| {
            vm.in_call(&scope, "<comprehension>", |vm| {
                vm.mark(element.start());
                'items: while let Some(source) = open.last() {
                    let clause = &clauses[open.len() - 1];
                    let Some(item) = vm.next(source)? else {
                        open.pop();
                        continue;
                    };
                    vm.assign(&scope, &clause.target, item)?;
                    for test in &clause.ifs {
                        if !vm.eval(&scope, test)?.truth() {
                            continue 'items;
                        }
                    }
                    if let Some(inner) = clauses.get(open.len()) {
                        let source = vm.eval(&scope, &inner.iter)?;
                        open.push(vm.iter(&source)?);
                    } else if let Some(key) = key {
                        return Ok(Some(Value::tuple([
                            vm.eval(&scope, key)?,
                            vm.eval(&scope, element)?,
                        ])));
                    } else {
                        return vm.eval(&scope, element).map(Some);
                    }
                }
                Ok(None)
            })
        }))
    }

    fn f_string(&mut self, scope: &Gc<Scope>, node: &'static ast::ExprFString) -> Res {
        let mut text = String::new();
        for part in &node.value {
            match part {
                FStringPart::Literal(literal) => text.push_str(literal),
                FStringPart::FString(part) => text += &self.interpolate(scope, &part.elements)?,
            }
        }
        self.account(text.into())
    }

    fn interpolate(
        &mut self,
        scope: &Gc<Scope>,
        elements: &'static [InterpolatedStringElement],
    ) -> Res<String> {
        let mut text = String::new();
        for element in elements {
            let field = match element {
                InterpolatedStringElement::Literal(literal) => {
                    text.push_str(literal);
                    continue;
                }
                InterpolatedStringElement::Interpolation(field) => field,
            };
            let value = self.eval(scope, &field.expression)?;
            let mut conversion = field.conversion.to_char();
            if let Some(debug) = &field.debug_text {
                text.extend([
                    &debug.leading,
                    scope.source.text_of(field.expression.range()),
                    &debug.trailing,
                ]);
                if field.conversion == ConversionFlag::None && field.format_spec.is_none() {
                    conversion = Some('r');
                }
            }
            let spec = match &field.format_spec {
                Some(spec) => self.nested(|vm| vm.interpolate(scope, &spec.elements))?,
                None => String::new(),
            };
            text += &self.format_field(&value, conversion, &spec)?;
        }
        Ok(text)
    }
}
