//! The string and numeric variables of one call: their names, values and scopes.

use std::collections::HashMap;

use num_bigint::BigInt;

use crate::cursor::{Cursor, SyntaxError, is_word};
use crate::numeric::Format;

/// Reads a variable's name, with its `$` or `@`. Nothing is consumed if there is none.
pub(crate) fn take_name<'a>(text: &mut Cursor<'a>) -> Result<Cursor<'a>, SyntaxError> {
    let mut ahead = *text;
    let kind = if ahead.eat("$") {
        "global "
    } else if ahead.eat("@") {
        "pseudo "
    } else {
        ""
    };
    match ahead.take_while(is_word).peek() {
        None if ahead.is_empty() => Err(ahead.error(format!("empty {kind}variable name"))),
        None | Some(b'0'..=b'9') => Err(text.error("invalid variable name")),
        Some(_) => Ok(text.take(ahead.at - text.at)),
    }
}

pub(crate) fn is_pseudo(name: Cursor<'_>) -> bool {
    name.sees("@")
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct StringId(usize);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct NumberId(usize);

/// What a numeric variable's first mention fixes.
#[derive(Clone, Copy)]
pub(crate) struct Declaration {
    pub format: Format,
    pub line: Option<usize>,
}

struct Variable<'a, D, V> {
    name: &'a [u8],
    declared: D,
    value: Option<V>,
    /// The scope in which the value was set.
    scope: usize,
}

/// The variables of one type. Names are looked up while parsing, and indices while matching.
struct Table<'a, D, V> {
    indices: HashMap<&'a [u8], usize>,
    variables: Vec<Variable<'a, D, V>>,
    scope: usize,
}

impl<D, V> Default for Table<'_, D, V> {
    fn default() -> Self {
        Self {
            indices: HashMap::new(),
            variables: Vec::new(),
            scope: 0,
        }
    }
}

impl<'a, D, V> Table<'a, D, V> {
    fn index(&mut self, name: &'a [u8], declared: D) -> usize {
        *self.indices.entry(name).or_insert_with(|| {
            self.variables.push(Variable {
                name,
                declared,
                value: None,
                scope: 0,
            });
            self.variables.len() - 1
        })
    }

    fn get(&self, index: usize) -> Option<&V> {
        let variable = &self.variables[index];
        let in_scope = variable.scope == self.scope || variable.name.starts_with(b"$");
        variable.value.as_ref().filter(|_| in_scope)
    }

    fn set(&mut self, index: usize, value: V) {
        self.variables[index].value = Some(value);
        self.variables[index].scope = self.scope;
    }

    fn values(&self) -> impl Iterator<Item = (&'a [u8], &V)> {
        let named = self.variables.iter().enumerate();
        named.filter_map(|(index, variable)| Some((variable.name, self.get(index)?)))
    }
}

#[derive(Default)]
pub(crate) struct Variables<'a> {
    /// A string variable's declaration says whether anything defines it.
    strings: Table<'a, bool, &'a [u8]>,
    numbers: Table<'a, Declaration, BigInt>,
    /// The value of `@LINE`.
    pub line: Option<usize>,
}

impl<'a> Variables<'a> {
    pub fn mention_string(&mut self, name: &'a [u8]) -> StringId {
        StringId(self.strings.index(name, false))
    }

    pub fn declare_string(&mut self, name: Cursor<'a>) -> Result<StringId, SyntaxError> {
        if self.numbers.indices.contains_key(name.rest()) {
            return Err(name_taken("numeric", name));
        }
        let id = self.mention_string(name.rest());
        self.strings.variables[id.0].declared = true;
        Ok(id)
    }

    pub fn reject_string_named(&self, name: Cursor<'_>) -> Result<(), SyntaxError> {
        match self.strings.indices.get(name.rest()) {
            Some(&index) if self.strings.variables[index].declared => {
                Err(name_taken("string", name))
            }
            _ => Ok(()),
        }
    }

    /// The variable called `name`, which gets `format` and `line` if this is its first mention.
    pub fn declare_number(
        &mut self,
        name: &'a [u8],
        format: Format,
        line: Option<usize>,
    ) -> (NumberId, Declaration) {
        let index = self.numbers.index(name, Declaration { format, line });
        (NumberId(index), self.numbers.variables[index].declared)
    }

    pub fn string(&self, id: StringId) -> Option<&'a [u8]> {
        self.strings.get(id.0).copied()
    }

    pub fn number(&self, id: NumberId) -> Option<&BigInt> {
        self.numbers.get(id.0)
    }

    pub fn set_string(&mut self, id: StringId, value: &'a [u8]) {
        self.strings.set(id.0, value);
    }

    pub fn set_number(&mut self, id: NumberId, value: BigInt) {
        self.numbers.set(id.0, value);
    }

    pub fn string_name(&self, id: StringId) -> &'a [u8] {
        self.strings.variables[id.0].name
    }

    pub fn number_name(&self, id: NumberId) -> &'a [u8] {
        self.numbers.variables[id.0].name
    }

    /// Forgets every value but those of the `$` variables.
    pub fn start_scope(&mut self) {
        self.strings.scope += 1;
        self.numbers.scope += 1;
        self.line = None;
    }

    /// Each variable that has a value. Numbers are in decimal.
    pub fn values(&self) -> impl Iterator<Item = (&'a [u8], Vec<u8>)> {
        let strings = self
            .strings
            .values()
            .map(|(name, text)| (name, text.to_vec()));
        strings.chain(
            self.numbers
                .values()
                .map(|(name, number)| (name, number.to_string().into())),
        )
    }
}

fn name_taken(kind: &str, name: Cursor<'_>) -> SyntaxError {
    name.error(format!(
        "{kind} variable with name '{}' already exists",
        name.shown()
    ))
}
