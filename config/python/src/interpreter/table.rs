//! How Rust provides a module or a class: as a table with one row for each member.

use std::ops::Index;
use std::rc::Rc;

use super::exception::TYPE_ERROR;
use super::{OBJECT, Res, Value, Vm, error, unsupported};

/// A signature and its code.
///
/// In `split(self, sep?, *, strict?, **)`, `?` marks what may be left out, `*` takes further
/// arguments and `**` further keywords. A bare name is a module's constant or a class's
/// property, and is computed each time it is read. A class is made by `__new__` if it has one,
/// and otherwise as an object handed to `__init__`.
pub type Member = (&'static str, fn(&mut Vm, Args) -> Res);

pub struct Table {
    pub name: &'static str,
    /// The base class, or a module whose members this one shares.
    pub base: Option<&'static Table>,
    pub members: &'static [Member],
    pub gaps: Gaps,
}

/// Which of the names that a table lacks exist in Python. Reading one of those is unsupported,
/// while any other is Python's own `AttributeError`.
#[derive(Clone, Copy)]
pub enum Gaps {
    /// These, separated by spaces.
    Only(&'static str),
    /// All but these, separated by spaces.
    AllBut(&'static str),
    /// All, in a module that is here for a few names only. Importing another from it fails as a
    /// missing module does.
    Sample,
}

impl Table {
    pub const fn module(name: &'static str, members: &'static [Member]) -> Self {
        Self {
            name,
            base: None,
            members,
            gaps: Gaps::AllBut(""),
        }
    }

    pub const fn class(name: &'static str, members: &'static [Member]) -> Self {
        Self::module(name, members).extending(&OBJECT)
    }

    pub const fn extending(self, base: &'static Table) -> Self {
        Self {
            base: Some(base),
            ..self
        }
    }

    pub const fn with_gaps(self, gaps: Gaps) -> Self {
        Self { gaps, ..self }
    }

    pub(super) fn lineage(&'static self) -> impl Iterator<Item = &'static Table> {
        std::iter::successors(Some(self), |table| table.base)
    }

    pub(super) fn find(&'static self, name: &str) -> Option<&'static Member> {
        self.lineage()
            .flat_map(|table| table.members)
            .find(|(signature, _)| {
                signature
                    .strip_prefix(name)
                    .is_some_and(|rest| rest.is_empty() || rest.starts_with('('))
            })
    }

    pub(super) fn has_gap(&self, name: &str) -> bool {
        let among = |names: &str| names.split_whitespace().any(|listed| listed == name);
        match self.gaps {
            Gaps::Only(names) => among(names) || (name.starts_with("__") && name.ends_with("__")),
            Gaps::AllBut(names) => !among(names),
            Gaps::Sample => true,
        }
    }
}

pub(super) fn is_computed(member: &Member) -> bool {
    !member.0.ends_with(')')
}

pub(super) fn name_of(member: &Member) -> &'static str {
    member.0.split_once('(').map_or(member.0, |(name, _)| name)
}

pub type Keywords = Vec<(Rc<str>, Value)>;

/// A call's arguments, in the signature's order. Indexing one that was left out gives `None`.
#[derive(Default)]
pub struct Args {
    declared: Vec<Option<Value>>,
    /// What `*` took.
    pub rest: Vec<Value>,
    /// What `**` took.
    pub keywords: Keywords,
}

impl Args {
    /// What a property's code is given.
    pub(super) fn of(instance: &Value) -> Self {
        Self {
            declared: vec![Some(instance.clone())],
            ..Self::default()
        }
    }

    pub(super) fn bind(
        member: &Member,
        positional: Vec<Value>,
        mut keywords: Keywords,
    ) -> Res<Self> {
        let name = name_of(member);
        let parameters = member.0[name.len()..].trim_matches(['(', ')']);
        let mut positional = positional.into_iter();
        let mut args = Self::default();
        for parameter in parameters
            .split(", ")
            .filter(|parameter| !parameter.is_empty())
        {
            if parameter == "*" {
                args.rest.extend(&mut positional);
            } else if parameter == "**" {
                args.keywords.append(&mut keywords);
            } else {
                let plain = parameter.trim_end_matches('?');
                let value = positional.next().or_else(|| {
                    Some(
                        keywords
                            .remove(keywords.iter().position(|(key, _)| **key == *plain)?)
                            .1,
                    )
                });
                if value.is_none() && plain == parameter && keywords.is_empty() {
                    return Err(error(
                        &TYPE_ERROR,
                        format!("{name}() missing required argument '{plain}'"),
                    ));
                }
                args.declared.push(value);
            }
        }
        // Python's own function may take more than ours does.
        if let Some((keyword, _)) = keywords.first() {
            return Err(unsupported(format!("the argument '{keyword}' of {name}()")));
        }
        if positional.next().is_some() {
            return Err(unsupported(format!("{name}() with so many arguments")));
        }
        Ok(args)
    }

    /// The argument, if the caller passed it.
    pub fn given(&self, index: usize) -> Option<&Value> {
        self.declared.get(index)?.as_ref()
    }

    /// The argument, unless it was left out or is `None`.
    pub fn some(&self, index: usize) -> Option<&Value> {
        self.given(index).filter(|value| !value.is_none())
    }

    pub fn str_or<'a>(&'a self, index: usize, default: &'a str) -> Res<&'a str> {
        self.some(index).map_or(Ok(default), Value::str)
    }

    pub fn int_or(&self, index: usize, default: i128) -> Res<i128> {
        self.some(index).map_or(Ok(default), Value::int)
    }

    pub fn flag_or(&self, index: usize, default: bool) -> bool {
        self.given(index).map_or(default, Value::truth)
    }
}

impl Index<usize> for Args {
    type Output = Value;

    fn index(&self, index: usize) -> &Value {
        self.given(index).unwrap_or(&Value::None)
    }
}
