//! Gives variables the values of `-D` and `-D#`.

use std::ops::Range;

use crate::cursor::{Cursor, SyntaxError};
use crate::numeric::{self, NoValue, Style};
use crate::source::Source;
use crate::variables::{Variables, is_pseudo, take_name};

/// The definitions, listed as a text that errors can point into.
pub(crate) struct Definitions {
    pub source: Source,
    spans: Vec<Range<usize>>,
}

impl Definitions {
    /// Each definition must hold a `=`.
    pub fn new(definitions: &[Vec<u8>]) -> Self {
        let (mut text, mut spans) = (Vec::new(), Vec::new());
        for (index, definition) in definitions.iter().enumerate() {
            text.extend(format!("Global define #{}: ", index + 1).bytes());
            let mut parsed = definition.clone();
            let mut close = "\n";
            if let (Some(b'#'), Some(equals)) = (parsed.first(), memchr::memchr(b'=', &parsed)) {
                parsed[equals] = b':';
                text.extend(definition.iter().chain(b" (parsed as: [["));
                close = "]])\n";
            }
            spans.push(text.len()..text.len() + parsed.len());
            text.extend(parsed.iter().chain(close.as_bytes()));
        }
        Self {
            source: Source::new("Global defines", text),
            spans,
        }
    }

    /// Applies those that are valid, and returns what is wrong with the others.
    pub fn apply<'a>(&'a self, variables: &mut Variables<'a>) -> Vec<SyntaxError> {
        let errors = self.spans.iter().filter_map(|span| {
            let mut text = Cursor::within(&self.source.text, span.clone());
            let define = if text.eat("#") {
                define_number
            } else {
                define_string
            };
            define(text, variables).err()
        });
        errors.map(SyntaxError::in_block).collect()
    }
}

fn define_string<'a>(
    mut text: Cursor<'a>,
    variables: &mut Variables<'a>,
) -> Result<(), SyntaxError> {
    let written = text.take_through("=").unwrap_or(text);
    let mut rest = written;
    let name = take_name(&mut rest)?;
    if is_pseudo(name) || !rest.is_empty() {
        let shown = written.shown();
        return Err(written.error(format!(
            "invalid name in string variable definition '{shown}'"
        )));
    }
    let id = variables.declare_string(name)?;
    // Of two definitions of a string, LLVM keeps the first.
    if variables.string(id).is_none() {
        variables.set_string(id, text.rest());
    }
    Ok(())
}

fn define_number<'a>(text: Cursor<'a>, variables: &mut Variables<'a>) -> Result<(), SyntaxError> {
    let block = numeric::parse_block(text, Style::Full, None, variables)?;
    let (Some(id), Some(expression)) = (block.defines, block.expression) else {
        return Err(text.error("a numeric definition needs a name and a value"));
    };
    let mut problems = Vec::new();
    let value = expression
        .evaluate(variables, &mut problems)
        .map_err(|why| text.refuse(why))?;
    let value = value.ok_or_else(|| problems.first().unwrap_or(&NoValue::Overflow).error(text))?;
    variables.set_number(id, value);
    Ok(())
}
