//! Classes, and reading and writing attributes.

use super::exception::ATTRIBUTE_ERROR;
use super::import::MODULE;
use super::table::{Member, is_computed};
use super::value::Class;
use super::{Gc, OBJECT, Raised, Res, Table, Value, Vm, builtins, error, unsupported};

/// Its state is the class to search after, and the instance.
pub(super) static SUPER: Table = Table::class("super", &[]);
pub(super) static STATIC_METHOD: Table =
    Table::class("staticmethod", &[("__init__(self, function)", wrap)]);
pub(super) static CLASS_METHOD: Table =
    Table::class("classmethod", &[("__init__(self, function)", wrap)]);
pub(super) static PROPERTY: Table = Table::class("property", &[("__init__(self, fget)", wrap)]);

fn wrap(_: &mut Vm, a: super::Args) -> Res {
    a[0].attributes()?.set("__func__", a[1].clone());
    Ok(Value::None)
}

impl Value {
    pub fn class(&self) -> Value {
        match self {
            Self::Object(object) => object.class.clone(),
            _ => Self::Type(builtins::type_of(self)),
        }
    }

    pub fn type_name(&self) -> String {
        self.class().class_name().to_owned()
    }

    pub(super) fn class_name(&self) -> &str {
        if let Self::Class(class) = self {
            &class.name
        } else {
            self.native_base().name
        }
    }

    /// This class and its bases, as far as configs defined them.
    pub fn script_classes(&self) -> impl Iterator<Item = &Gc<Class>> {
        fn script(class: &Value) -> Option<&Gc<Class>> {
            if let Value::Class(class) = class {
                Some(class)
            } else {
                None
            }
        }
        std::iter::successors(script(self), |class| script(&class.base))
    }

    /// The first native class among this class and its bases.
    pub(super) fn native_base(&self) -> &'static Table {
        match self
            .script_classes()
            .last()
            .map_or(self, |class| &class.base)
        {
            Self::Type(table) => table,
            _ => &OBJECT,
        }
    }

    fn is_subclass(&self, other: &Value) -> bool {
        match other {
            Self::Type(other) => self
                .native_base()
                .lineage()
                .any(|table| std::ptr::eq(table, *other)),
            _ => self
                .script_classes()
                .any(|class| Some(class.address()) == other.address()),
        }
    }

    pub fn is_instance(&self, class: &Value) -> bool {
        self.class().is_subclass(class)
    }

    pub fn is_a(&self, class: &'static Table) -> bool {
        self.is_instance(&Self::Type(class))
    }

    pub fn is_callable(&self) -> bool {
        matches!(
            self,
            Self::Function(_) | Self::Native(_) | Self::Bound(_) | Self::Type(_) | Self::Class(_)
        ) || self.class().class_member("__call__").is_some()
    }

    fn class_member(&self, name: &str) -> Option<Found> {
        let own = self
            .script_classes()
            .find_map(|class| class.attributes.get(name));
        own.map(Found::Script)
            .or_else(|| self.native_base().find(name).map(Found::Native))
    }

    pub(super) fn delete_attribute(&self, name: &str) -> Res<()> {
        self.attributes()?
            .unset(name)
            .map(drop)
            .ok_or_else(|| self.lacks(name))
    }

    fn lacks(&self, name: &str) -> Raised {
        error(
            &ATTRIBUTE_ERROR,
            format!("'{}' object has no attribute '{name}'", self.type_name()),
        )
    }
}

enum Found {
    Script(Value),
    Native(&'static Member),
}

impl Vm {
    /// `issubclass`, where `classes` may be a tuple.
    pub fn is_any_subclass(&mut self, class: &Value, classes: &Value) -> Res<bool> {
        match classes {
            Value::Type(_) | Value::Class(_) => Ok(class.is_subclass(classes)),
            Value::Tuple(tuple) => tuple.items.iter().try_fold(false, |found, classes| {
                Ok(found || self.nested(|vm| vm.is_any_subclass(class, classes))?)
            }),
            Value::None | Value::Str(_) | Value::Int(_) | Value::List(_) => {
                Err(classes.is_not("a class"))
            }
            _ => Err(unsupported(format!(
                "testing for the class {}",
                self.repr_of(classes)?
            ))),
        }
    }

    pub fn attribute(&mut self, owner: &Value, name: &str) -> Res {
        self.optional_attribute(owner, name)?
            .ok_or_else(|| owner.lacks(name))
    }

    /// `None` only where Python would find no such attribute either.
    pub fn optional_attribute(&mut self, owner: &Value, name: &str) -> Res<Option<Value>> {
        let own = match owner {
            Value::Object(object) if name == "__dict__" => {
                Some(Value::Dict(object.attributes.clone()))
            }
            Value::Object(object) => object.attributes.get(name),
            Value::Function(function) => function.attributes.get(name),
            Value::Tuple(tuple) => {
                let names = tuple.names.as_deref().unwrap_or_default();
                names
                    .iter()
                    .zip(&tuple.items)
                    .find(|(field, _)| *field == name)
                    .map(|(_, item)| item.clone())
            }
            Value::Type(_) | Value::Class(_) if name == "__name__" => {
                Some(owner.class_name().into())
            }
            _ => None,
        };
        if own.is_some() {
            return Ok(own);
        }
        if name == "__class__" {
            return Ok(Some(owner.class()));
        }
        let (class, instance) = match owner {
            Value::Type(_) | Value::Class(_) => (owner.clone(), None),
            _ if owner.is_a(&MODULE) => return self.module_member(owner, name),
            _ if owner.is_a(&SUPER) => match owner.state::<(Value, Value)>()? {
                (Value::Class(class), instance) => (class.base.clone(), Some(instance)),
                (class, _) => return Err(class.is_not("a class")),
            },
            _ => (owner.class(), Some(owner)),
        };
        match class.class_member(name) {
            Some(found) => self.bind_member(found, &class, instance).map(Some),
            None if class.native_base().has_gap(name) || is_named_tuple(owner) => {
                Err(unsupported(format!("{}.{name}", class.class_name())))
            }
            None => Ok(None),
        }
    }

    /// A method such as `__str__`, if the value's class has it.
    pub(super) fn special(&mut self, owner: &Value, name: &str) -> Res<Option<Value>> {
        let class = owner.class();
        class
            .class_member(name)
            .map(|found| self.bind_member(found, &class, Some(owner)))
            .transpose()
    }

    fn bind_member(&mut self, found: Found, class: &Value, instance: Option<&Value>) -> Res {
        let bound = |function, first: &Value| Value::Bound(Gc::new((function, first.clone())));
        Ok(match (found, instance) {
            // A native method without `self` is a static one.
            (Found::Native(member), _) if !is_computed(member) && !member.0.contains("(self") => {
                Value::Native(member)
            }
            (Found::Native(member), Some(instance)) if is_computed(member) => {
                member.1(self, super::Args::of(instance))?
            }
            (Found::Native(member), Some(instance)) => bound(Value::Native(member), instance),
            (Found::Native(member), None) => Value::Native(member),
            (Found::Script(value), _) if value.is_a(&STATIC_METHOD) => value.field("__func__"),
            (Found::Script(value), _) if value.is_a(&CLASS_METHOD) => {
                bound(value.field("__func__"), class)
            }
            (Found::Script(value), Some(instance)) if value.is_a(&PROPERTY) => {
                self.call(&value.field("__func__"), [instance.clone()])?
            }
            (Found::Script(value @ Value::Function(_)), Some(instance)) => bound(value, instance),
            (Found::Script(value), _) => value,
        })
    }

    pub fn set_attribute(&mut self, owner: &Value, name: &str, value: Value) -> Res<()> {
        match owner {
            Value::Object(_) if owner.is_a(&MODULE) => {
                self.set_module_member(owner, name, value)?
            }
            Value::Object(object) => match object.class.native_base().find("__setattr__") {
                Some(hook) => drop(self.call_native(
                    hook,
                    vec![owner.clone(), name.into(), value],
                    Vec::new(),
                )?),
                None => object.attributes.set(name, value),
            },
            Value::Class(class) => class.attributes.set(name, value),
            Value::Function(function) => function.attributes.set(name, value),
            Value::Type(table) => {
                return Err(unsupported(format!("changing {}.{name}", table.name)));
            }
            _ => return Err(owner.lacks(name)),
        }
        Ok(())
    }
}

fn is_named_tuple(value: &Value) -> bool {
    matches!(value, Value::Tuple(tuple) if tuple.names.is_some())
}
