//! Defines functions and classes, and calls things.

use ruff_python_ast::{self as ast, Expr, Parameters, Stmt};

use super::attribute::SUPER;
use super::exception::{RUNTIME_ERROR, SYNTAX_ERROR, TYPE_ERROR};
use super::scope::{Kind, Scope};
use super::statement::{Flow, Frame};
use super::table::{Keywords, Member, name_of};
use super::value::Class;
use super::{Args, Dict, Gc, OBJECT, Object, Res, Value, Vm, error, iterator, limit, unsupported};

/// The special names that the evaluator honours in a config's own class.
const SPECIAL_NAMES: [&str; 11] = [
    "__init__",
    "__str__",
    "__repr__",
    "__call__",
    "__enter__",
    "__exit__",
    "__getitem__",
    "__contains__",
    "__iter__",
    "__doc__",
    "__slots__",
];
const MAX_BASE_CLASSES: usize = 100;

pub struct Function {
    pub(super) name: &'static str,
    parameters: Option<&'static Parameters>,
    defaults: Gc<Dict>,
    body: Body,
    closure: Gc<Scope>,
    pub(super) attributes: Gc<Dict>,
}

#[derive(Clone, Copy)]
enum Body {
    Def(&'static ast::StmtFunctionDef),
    Lambda(&'static Expr),
}

impl Vm {
    pub fn call(&mut self, callee: &Value, positional: impl Into<Vec<Value>>) -> Res {
        self.call_with(callee, positional.into(), Keywords::new())
    }

    pub fn call_method(
        &mut self,
        owner: &Value,
        name: &str,
        positional: impl Into<Vec<Value>>,
    ) -> Res {
        let method = self.attribute(owner, name)?;
        self.call(&method, positional)
    }

    pub fn call_with(
        &mut self,
        callee: &Value,
        mut positional: Vec<Value>,
        keywords: Keywords,
    ) -> Res {
        self.nested(|vm| match callee {
            Value::Native(member) => vm.call_native(member, positional, keywords),
            Value::Function(function) => vm.call_function(function, positional, keywords),
            Value::Bound(pair) => {
                positional.insert(0, pair.1.clone());
                vm.call_with(&pair.0, positional, keywords)
            }
            Value::Type(_) | Value::Class(_) => vm.instantiate(callee, positional, keywords),
            _ => match vm.special(callee, "__call__")? {
                Some(method) => vm.call_with(&method, positional, keywords),
                None => Err(error(
                    &TYPE_ERROR,
                    format!("'{}' object is not callable", callee.type_name()),
                )),
            },
        })
    }

    pub(super) fn call_native(
        &mut self,
        member: &Member,
        positional: Vec<Value>,
        keywords: Keywords,
    ) -> Res {
        let result = member.1(self, Args::bind(member, positional, keywords)?)?;
        self.account(result)
    }

    /// Calls the few built-ins that look at their caller's names.
    pub(super) fn call_in_scope(
        &mut self,
        scope: &Gc<Scope>,
        callee: &Value,
        positional: &[Value],
    ) -> Option<Res> {
        let Value::Native(member) = callee else {
            return None;
        };
        Some(match (name_of(member), positional) {
            ("globals", []) => Ok(Value::Dict(scope.globals.clone())),
            ("locals" | "vars", []) => Ok(Value::Dict(scope.names.clone())),
            ("super", []) => implicit_super(scope),
            (name @ ("eval" | "exec"), [code, globals @ ..]) => {
                self.run_code(scope, name == "eval", code, globals)
            }
            _ => return None,
        })
    }

    fn run_code(
        &mut self,
        caller: &Gc<Scope>,
        is_eval: bool,
        code: &Value,
        namespaces: &[Value],
    ) -> Res {
        let file = "<string>".into();
        let text = if is_eval {
            code.str()?.trim_start()
        } else {
            code.str()?
        };
        let source = self.parse(&file, text)?;
        let scope = match namespaces {
            [] => Gc::new(Scope::inside(caller, caller.kind).running(
                file,
                source,
                caller.names.clone(),
            )),
            [globals] => Scope::module(file, source, globals.dict()?.clone()),
            _ => return Err(unsupported("separate locals for `eval` and `exec`")),
        };
        match &source.body[..] {
            body if !is_eval => self.run_body(&scope, "<module>", body).map(Value::from),
            [Stmt::Expr(node)] => {
                self.in_call(&scope, "<module>", |vm| vm.eval(&scope, &node.value))
            }
            _ => Err(error(&SYNTAX_ERROR, "eval() needs one expression")),
        }
    }

    fn call_function(
        &mut self,
        function: &Function,
        positional: Vec<Value>,
        keywords: Keywords,
    ) -> Res {
        let mut scope = Scope::inside(&function.closure, Kind::Function);
        bind(function, &scope.names, positional, keywords)?;
        let name = function.name;
        let node = match function.body {
            Body::Def(node) => node,
            Body::Lambda(body) => {
                let scope = Gc::new(scope);
                return self.in_call(&scope, name, |vm| vm.eval(&scope, body));
            }
        };
        let facts = &scope.source.functions[&node.range.start()];
        scope.assigned = &facts.assigned;
        let scope = Gc::new(scope);
        let mut frame = Frame::new(scope.clone());
        let mut resume = move |vm: &mut Self| {
            vm.in_call(&scope, name, |vm| {
                match vm.block(&mut frame, &node.body)? {
                    Flow::Break | Flow::Continue => {
                        Err(error(&SYNTAX_ERROR, "this statement is outside any loop"))
                    }
                    flow => Ok(flow),
                }
            })
        };
        if !facts.is_generator {
            return Ok(if let Flow::Return(value) = resume(self)? {
                value
            } else {
                Value::None
            });
        }
        Ok(iterator(move |vm| {
            Ok(if let Flow::Yield(value) = resume(vm)? {
                Some(value)
            } else {
                None
            })
        }))
    }

    fn function(
        &mut self,
        scope: &Gc<Scope>,
        name: &'static str,
        parameters: Option<&'static Parameters>,
        body: Body,
    ) -> Res {
        let defaults = Dict::empty();
        for parameter in parameters
            .iter()
            .flat_map(|all| all.iter_non_variadic_params())
        {
            if let Some(default) = &parameter.default {
                defaults.set(parameter.name(), self.eval(scope, default)?);
            }
        }
        let (closure, attributes) = (scope.clone(), Dict::of([("__name__", name.into())]));
        Ok(Value::Function(Gc::new(Function {
            name,
            parameters,
            defaults,
            body,
            closure,
            attributes,
        })))
    }

    pub(super) fn lambda(&mut self, scope: &Gc<Scope>, node: &'static ast::ExprLambda) -> Res {
        self.function(
            scope,
            "<lambda>",
            node.parameters.as_deref(),
            Body::Lambda(&node.body),
        )
    }

    pub(super) fn define_function(
        &mut self,
        scope: &Gc<Scope>,
        node: &'static ast::StmtFunctionDef,
    ) -> Res<()> {
        let function = self.function(scope, &node.name, Some(&node.parameters), Body::Def(node))?;
        self.define(scope, &node.name, &node.decorator_list, function)
    }

    fn define(
        &mut self,
        scope: &Gc<Scope>,
        name: &str,
        decorators: &'static [ast::Decorator],
        mut value: Value,
    ) -> Res<()> {
        for decorator in decorators.iter().rev() {
            let decorator = self.eval(scope, &decorator.expression)?;
            value = self.call(&decorator, [value])?;
        }
        scope.home_of(name).set(name, value);
        Ok(())
    }

    pub(super) fn define_class(
        &mut self,
        scope: &Gc<Scope>,
        node: &'static ast::StmtClassDef,
    ) -> Res<()> {
        let base = match (node.bases(), node.keywords()) {
            ([], []) => Value::Type(&OBJECT),
            ([base], []) => self.eval(scope, base)?,
            _ => return Err(unsupported("metaclasses and multiple inheritance")),
        };
        if !matches!(base, Value::Type(_) | Value::Class(_))
            || base.native_base().find("__new__").is_some()
        {
            return Err(unsupported(format!(
                "a class derived from {}",
                self.repr_of(&base)?
            )));
        }
        if base.script_classes().count() >= MAX_BASE_CLASSES {
            return Err(limit(format!(
                "a class has more than {MAX_BASE_CLASSES} base classes"
            )));
        }
        // Methods find `__class__` here, for `super()`.
        let cell = Gc::new(Scope::inside(scope, Kind::Function));
        let body = Gc::new(Scope::inside(&cell, Kind::Class));
        self.run_body(&body, &node.name, &node.body)?;
        let class = Value::Class(Gc::new(Class {
            name: node.name.to_string(),
            base,
            attributes: body.names.clone(),
        }));
        cell.names.set("__class__", class.clone());
        self.define(scope, &node.name, &node.decorator_list, class)
    }

    fn instantiate(&mut self, class: &Value, positional: Vec<Value>, keywords: Keywords) -> Res {
        if let Some(constructor) = class.native_base().find("__new__") {
            return self.call_native(constructor, positional, keywords);
        }
        for name in class
            .script_classes()
            .flat_map(|class| class.attributes.keys())
        {
            let name = name.str()?;
            if name.starts_with("__") && name.ends_with("__") && !SPECIAL_NAMES.contains(&name) {
                return Err(unsupported(format!(
                    "an instance of a class that defines {name}"
                )));
            }
        }
        let object = Value::Object(Gc::new(Object {
            class: class.clone(),
            attributes: Dict::empty(),
            state: None,
        }));
        if object.is_instance(&Value::Type(&super::exception::BASE_EXCEPTION)) {
            object
                .attributes()?
                .set("args", Value::tuple(positional.clone()));
        }
        let initializer = self.attribute(&object, "__init__")?;
        self.call_with(&initializer, positional, keywords)?;
        Ok(object)
    }
}

fn implicit_super(scope: &Scope) -> Res {
    let class = scope
        .outward()
        .find_map(|scope| scope.names.get("__class__"));
    let first_argument = scope.names.entries().into_iter().next();
    match (class, first_argument) {
        (Some(class), Some((_, instance))) => Ok(Value::with_state(&SUPER, (class, instance))),
        _ => Err(error(&RUNTIME_ERROR, "super(): no arguments")),
    }
}

fn bind(
    function: &Function,
    names: &Dict,
    positional: Vec<Value>,
    mut keywords: Keywords,
) -> Res<()> {
    let mistake = |what: String| error(&TYPE_ERROR, format!("{}() {what}", function.name));
    let mut positional = positional.into_iter();
    if let Some(parameters) = function.parameters {
        let by_position = parameters.posonlyargs.len() + parameters.args.len();
        for (index, parameter) in parameters.iter_non_variadic_params().enumerate() {
            let name = parameter.name().as_str();
            let named = keywords
                .iter()
                .position(|(key, _)| **key == *name && index >= parameters.posonlyargs.len());
            let placed = if index < by_position {
                positional.next()
            } else {
                None
            };
            if placed.is_some() && named.is_some() {
                return Err(mistake(format!(
                    "got multiple values for argument '{name}'"
                )));
            }
            let value = placed
                .or(named.map(|at| keywords.remove(at).1))
                .or_else(|| function.defaults.get(name));
            names.set(
                name,
                value.ok_or_else(|| mistake(format!("missing required argument '{name}'")))?,
            );
        }
        if let Some(rest) = &parameters.vararg {
            names.set(
                &rest.name,
                Value::tuple(positional.by_ref().collect::<Vec<_>>()),
            );
        }
        if let Some(rest) = &parameters.kwarg {
            names.set(
                &rest.name,
                Value::Dict(Dict::of(
                    keywords.iter().map(|(key, value)| (&**key, value.clone())),
                )),
            );
            keywords.clear();
        }
    }
    match (positional.next(), keywords.first()) {
        (Some(_), _) => Err(mistake("got too many positional arguments".into())),
        (_, Some((key, _))) => Err(mistake(format!(
            "got an unexpected keyword argument '{key}'"
        ))),
        _ => Ok(()),
    }
}
