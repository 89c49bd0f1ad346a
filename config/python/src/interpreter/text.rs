//! Turns values into text, and text into bytes and back.

use std::fmt::Write;

use super::exception::{UNICODE_DECODE_ERROR, UNICODE_ENCODE_ERROR};
use super::{Res, Value, Vm, error, unsupported};

pub fn bytes_of(bytes: &[u8]) -> Value {
    Value::Bytes(
        bytes
            .iter()
            .copied()
            .map(char::from)
            .collect::<String>()
            .into(),
    )
}

impl Value {
    pub fn bytes(&self) -> Res<Vec<u8>> {
        let Self::Bytes(text) = self else {
            return Err(self.is_not("bytes"));
        };
        Ok(text.chars().map(|c| c as u8).collect())
    }
}

/// The highest character that an encoding can hold.
fn highest_of(encoding: &str) -> Res<char> {
    match encoding.to_lowercase().replace(['-', '_'], "").as_str() {
        "utf8" => Ok(char::MAX),
        "ascii" | "usascii" => Ok('\x7f'),
        "latin1" | "iso88591" => Ok('\u{ff}'),
        _ => Err(unsupported(format!("the encoding '{encoding}'"))),
    }
}

/// What stands for a character that cannot be converted.
fn substitute(errors: &str, replacement: char, strict: super::Raised) -> Res<Option<char>> {
    match errors {
        "strict" => Err(strict),
        "ignore" => Ok(None),
        "replace" => Ok(Some(replacement)),
        _ => Err(unsupported(format!("errors='{errors}'"))),
    }
}

pub fn decode(bytes: &[u8], encoding: &str, errors: &str) -> Res<String> {
    let highest = highest_of(encoding)?;
    let invalid = || {
        substitute(
            errors,
            '\u{fffd}',
            error(
                &UNICODE_DECODE_ERROR,
                format!("'{encoding}' codec can't decode the bytes"),
            ),
        )
    };
    let mut text = String::with_capacity(bytes.len());
    if highest == char::MAX {
        for chunk in bytes.utf8_chunks() {
            text.push_str(chunk.valid());
            if !chunk.invalid().is_empty() {
                text.extend(invalid()?);
            }
        }
    } else {
        for c in bytes.iter().copied().map(char::from) {
            text.extend(if c <= highest { Some(c) } else { invalid()? });
        }
    }
    Ok(text)
}

pub fn encode(text: &str, encoding: &str, errors: &str) -> Res {
    let highest = highest_of(encoding)?;
    if highest == char::MAX {
        return Ok(bytes_of(text.as_bytes()));
    }
    let invalid = || {
        substitute(
            errors,
            '?',
            error(
                &UNICODE_ENCODE_ERROR,
                format!("'{encoding}' codec can't encode the text"),
            ),
        )
    };
    let chars = text.chars().filter_map(|c| {
        if c <= highest {
            Some(Ok(c))
        } else {
            invalid().transpose()
        }
    });
    Ok(Value::Bytes(chars.collect::<Res<String>>()?.into()))
}

fn quote(text: &str, is_bytes: bool) -> String {
    let mark = if text.contains('\'') && !text.contains('"') {
        '"'
    } else {
        '\''
    };
    let mut out = String::from(mark);
    for c in text.chars() {
        let _ = match c {
            '\n' | '\r' | '\t' | '\\' => write!(out, "{}", c.escape_default()),
            _ if c == mark => write!(out, "\\{c}"),
            _ if c.is_control() || c == '\u{a0}' || (is_bytes && !c.is_ascii()) => {
                write!(out, "\\x{:02x}", u32::from(c))
            }
            _ => write!(out, "{c}"),
        };
    }
    out.push(mark);
    out
}

/// Rust's `1e-7` as Python's `1e-07`.
pub(super) fn respell_exponent(text: String) -> String {
    match text
        .split_once('e')
        .map(|(digits, power)| (digits, power.parse::<i32>()))
    {
        Some((digits, Ok(power))) => format!("{digits}e{power:+03}"),
        _ => text.to_lowercase(),
    }
}

impl Vm {
    pub fn str_of(&mut self, value: &Value) -> Res<String> {
        if let Value::Str(text) | Value::Path(text) = value {
            self.spend_bytes(text.len())?;
            return Ok(text.to_string());
        }
        self.text_from(value, "__str__")?
            .map_or_else(|| self.repr_of(value), Ok)
    }

    fn text_from(&mut self, value: &Value, method: &str) -> Res<Option<String>> {
        let Some(method) = self.special(value, method)? else {
            return Ok(None);
        };
        Ok(Some(self.call(&method, [])?.str()?.to_owned()))
    }

    pub fn repr_of(&mut self, value: &Value) -> Res<String> {
        let text = self.nested(|vm| {
            Ok(match value {
                Value::None => "None".to_owned(),
                Value::Bool(flag) => if *flag { "True" } else { "False" }.to_owned(),
                Value::Int(number) => number.to_string(),
                Value::Float(number) => respell_exponent(format!("{number:?}")),
                Value::Str(text) => quote(text, false),
                Value::Bytes(text) => format!("b{}", quote(text, true)),
                Value::Path(text) => format!("PosixPath({})", quote(text, false)),
                Value::Tuple(tuple) if tuple.items.len() == 1 => {
                    format!("({},)", vm.listed(value)?)
                }
                Value::Tuple(_) => format!("({})", vm.listed(value)?),
                Value::List(_) => format!("[{}]", vm.listed(value)?),
                Value::Set(_) | Value::FrozenSet(_) if !value.truth() => value.type_name() + "()",
                Value::Set(_) => format!("{{{}}}", vm.listed(value)?),
                Value::FrozenSet(_) => format!("frozenset({{{}}})", vm.listed(value)?),
                Value::Dict(dict) => {
                    let entry = |(key, value)| {
                        Ok(format!("{}: {}", vm.repr_of(&key)?, vm.repr_of(&value)?))
                    };
                    format!(
                        "{{{}}}",
                        dict.entries()
                            .into_iter()
                            .map(entry)
                            .collect::<Res<Vec<_>>>()?
                            .join(", ")
                    )
                }
                Value::Range {
                    start,
                    stop,
                    step: 1,
                } => format!("range({start}, {stop})"),
                Value::Range { start, stop, step } => format!("range({start}, {stop}, {step})"),
                Value::Function(function) => format!("<function {}>", function.name),
                Value::Native(member) => {
                    format!("<built-in function {}>", super::table::name_of(member))
                }
                Value::Type(_) | Value::Class(_) => format!("<class '{}'>", value.class_name()),
                _ => vm
                    .text_from(value, "__repr__")?
                    .unwrap_or_else(|| format!("<{} object>", value.type_name())),
            })
        })?;
        self.spend_bytes(text.len())?;
        Ok(text)
    }

    fn listed(&mut self, items: &Value) -> Res<String> {
        Ok(self
            .collect(items)?
            .iter()
            .map(|item| self.repr_of(item))
            .collect::<Res<Vec<_>>>()?
            .join(", "))
    }
}
