//! `json`.

use indexmap::IndexMap;
use serde_json::value::RawValue;

use crate::interpreter::exception::{VALUE_ERROR, exception_class};
use crate::interpreter::operator::too_large;
use crate::interpreter::{Args, Dict, Raised, Res, Table, Value, Vm, error, unsupported};

pub(super) static JSON: Table = Table::module(
    "json",
    &[
        ("JSONDecodeError", |_, _| Ok(Value::Type(&DECODE_ERROR))),
        ("loads(s)", |vm, a| parse(vm, &a[0])),
        ("load(fp)", |vm, a| {
            vm.call_method(&a[0], "read", [])
                .and_then(|text| parse(vm, &text))
        }),
        (
            "dumps(obj, *, indent?, sort_keys?, separators?)",
            |vm, a| Ok(Layout::from(vm, &a, 1)?.write(vm, &a[0], 0)?.into()),
        ),
        (
            "dump(obj, fp, *, indent?, sort_keys?, separators?)",
            |vm, a| {
                let text = Layout::from(vm, &a, 2)?.write(vm, &a[0], 0)?;
                vm.call_method(&a[1], "write", [text.into()])
                    .map(|_| Value::None)
            },
        ),
    ],
);

static DECODE_ERROR: Table = exception_class("JSONDecodeError", &VALUE_ERROR);

const MAX_DEPTH: usize = 128;

fn parse(vm: &mut Vm, text: &Value) -> Res {
    let bytes = text.bytes().or_else(|_| text.str().map(Vec::from))?;
    vm.spend(bytes.len() / 2)?;
    let whole = serde_json::from_slice(&bytes).map_err(|why| {
        // Python reads these words, which JSON itself lacks.
        let text = String::from_utf8_lossy(&bytes);
        if text.contains("NaN") || text.contains("Infinity") {
            unsupported("NaN or Infinity in JSON")
        } else {
            invalid(why)
        }
    })?;
    value_of(whole, 0)
}

fn invalid(why: serde_json::Error) -> Raised {
    error(&DECODE_ERROR, why.to_string())
}

/// Reads one level at a time, since a number's spelling decides between `int` and `float`.
fn value_of(json: &RawValue, depth: usize) -> Res {
    if depth > MAX_DEPTH {
        return Err(unsupported(format!(
            "JSON nested more than {MAX_DEPTH} deep"
        )));
    }
    let text = json.get();
    Ok(match text.as_bytes()[0] {
        b'n' => Value::None,
        b't' | b'f' => (text == "true").into(),
        b'"' => serde_json::from_str::<String>(text)
            .map_err(invalid)?
            .into(),
        b'[' => {
            let items: Vec<&RawValue> = serde_json::from_str(text).map_err(invalid)?;
            Value::list(
                items
                    .iter()
                    .map(|item| value_of(item, depth + 1))
                    .collect::<Res<Vec<_>>>()?,
            )
        }
        b'{' => {
            let entries: IndexMap<String, &RawValue> =
                serde_json::from_str(text).map_err(invalid)?;
            let dict = Dict::empty();
            for (key, value) in entries {
                dict.set(&key, value_of(value, depth + 1)?);
            }
            Value::Dict(dict)
        }
        _ if text.contains(['.', 'e', 'E']) => {
            Value::Float(text.parse().expect("a JSON number is one in Rust"))
        }
        _ => Value::Int(text.parse().map_err(|_| too_large())?),
    })
}

struct Layout {
    indent: Option<usize>,
    sort_keys: bool,
    comma: String,
    colon: String,
}

impl Layout {
    /// Reads the three keywords, of which `first` is the index.
    fn from(vm: &mut Vm, a: &Args, first: usize) -> Res<Self> {
        let indent = a
            .some(first)
            .map(Value::int)
            .transpose()?
            .map(|width| width.clamp(0, 1000) as usize);
        let [comma, colon] = match a.some(first + 2) {
            Some(separators) => vm.pair(separators)?,
            None => [
                if indent.is_some() { "," } else { ", " }.into(),
                ": ".into(),
            ],
        };
        Ok(Self {
            indent,
            sort_keys: a[first + 1].truth(),
            comma: comma.str()?.into(),
            colon: colon.str()?.into(),
        })
    }

    fn write(&self, vm: &mut Vm, value: &Value, depth: usize) -> Res<String> {
        let mut parts = Vec::new();
        let (open, close) = match value {
            Value::None => return Ok("null".into()),
            Value::Bool(flag) => return Ok(flag.to_string()),
            Value::Int(_) | Value::Float(_) => return vm.repr_of(value),
            Value::Str(_) => return vm.str_of(value).map(|text| quote(&text)),
            Value::List(_) | Value::Tuple(_) => {
                for item in vm.collect(value)? {
                    parts.push(vm.nested(|vm| self.write(vm, &item, depth + 1))?);
                }
                ('[', ']')
            }
            Value::Dict(dict) => {
                for key in if self.sort_keys {
                    vm.sorted(value, &Value::None, false)?
                } else {
                    dict.keys()
                } {
                    let name = if let Value::Str(name) = &key {
                        name.to_string()
                    } else {
                        self.write(vm, &key, 0)?
                    };
                    let item = vm.get_item(value, key)?;
                    parts.push(
                        quote(&name)
                            + &self.colon
                            + &vm.nested(|vm| self.write(vm, &item, depth + 1))?,
                    );
                    vm.spend_bytes(name.len() + self.colon.len())?;
                }
                ('{', '}')
            }
            _ => return Err(value.is_not("something JSON serializable")),
        };
        let line = |depth: usize| {
            self.indent
                .filter(|_| !parts.is_empty())
                .map_or(String::new(), |width| {
                    "\n".to_owned() + &" ".repeat(width * depth)
                })
        };
        let separator = self.comma.clone() + &line(depth + 1);
        vm.spend_bytes(parts.iter().map(|part| part.len() + separator.len()).sum())?;
        Ok(format!(
            "{open}{}{}{}{close}",
            line(depth + 1),
            parts.join(&separator),
            line(depth)
        ))
    }
}

/// Python writes only ASCII.
fn quote(text: &str) -> String {
    let escape = |unit: u16| {
        if unit < 0x7f {
            char::from(unit as u8).to_string()
        } else {
            format!("\\u{unit:04x}")
        }
    };
    serde_json::Value::from(text)
        .to_string()
        .encode_utf16()
        .map(escape)
        .collect()
}
