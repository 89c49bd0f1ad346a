//! `json`.

use indexmap::IndexMap;
use serde::Deserialize;

use crate::python::exception::{VALUE_ERROR, exception_class};
use crate::python::{Args, Dict, Res, Table, Value, Vm, error};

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
            |vm, a| Ok(Style::from(vm, &a, 1)?.write(vm, &a[0], 0)?.into()),
        ),
        (
            "dump(obj, fp, *, indent?, sort_keys?, separators?)",
            |vm, a| {
                let text = Style::from(vm, &a, 2)?.write(vm, &a[0], 0)?;
                vm.call_method(&a[1], "write", [text.into()])
                    .map(|_| Value::None)
            },
        ),
    ],
);

static DECODE_ERROR: Table = exception_class("JSONDecodeError", &VALUE_ERROR);

/// Unlike `serde_json::Value`, this keeps the order of keys.
#[derive(Deserialize)]
#[serde(untagged)]
enum Json {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Str(String),
    List(Vec<Json>),
    Map(IndexMap<String, Json>),
}

impl From<Json> for Value {
    fn from(json: Json) -> Self {
        match json {
            Json::Null => Self::None,
            Json::Bool(flag) => flag.into(),
            Json::Int(number) => Self::Int(number.into()),
            Json::Float(number) => Self::Float(number),
            Json::Str(text) => text.into(),
            Json::List(items) => Self::list(items),
            Json::Map(entries) => {
                let dict = Dict::empty();
                entries
                    .into_iter()
                    .for_each(|(key, value)| dict.set(&key, value));
                Self::Dict(dict)
            }
        }
    }
}

fn parse(vm: &mut Vm, text: &Value) -> Res {
    let bytes = text.bytes().or_else(|_| text.str().map(Vec::from))?;
    vm.spend(bytes.len() / 2)?;
    serde_json::from_slice::<Json>(&bytes)
        .map(Value::from)
        .map_err(|why| error(&DECODE_ERROR, why.to_string()))
}

struct Style {
    indent: Option<usize>,
    sort_keys: bool,
    comma: String,
    colon: String,
}

impl Style {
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
