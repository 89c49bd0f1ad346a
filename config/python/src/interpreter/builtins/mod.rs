//! The names that need no import.

mod containers;
mod functions;
mod numbers;
mod strings;

pub use containers::DICT;
use containers::TUPLE;

use super::attribute::{CLASS_METHOD, PROPERTY, STATIC_METHOD};
use super::exception::{EXCEPTIONS, OS_ERROR, STOP_ITERATION};
use super::{Gaps, Res, Table, Value, Vm, error, unsupported};

pub static OBJECT: Table = Table::module("object", &[("__init__(self)", |_, _| Ok(Value::None))])
    .with_gaps(Gaps::Only(""));
static NONE: Table = Table::class("NoneType", &[]).with_gaps(Gaps::Only(""));
static TYPE: Table = Table::class("type", &[("__new__(object)", |_, a| Ok(a[0].class()))]);
static FUNCTION: Table = Table::class("function", &[]).with_gaps(Gaps::Only(""));
static ITERATOR: Table = Table::class(
    "iterator",
    &[("__next__(self)", |vm, a| {
        let source = vm.iter(&a[0])?;
        vm.next(&source)?.ok_or_else(|| error(&STOP_ITERATION, ""))
    })],
);

static TYPES: &[&Table] = &[
    &OBJECT,
    &TYPE,
    &strings::STR,
    &strings::BYTES,
    &numbers::INT,
    &numbers::BOOL,
    &numbers::FLOAT,
    &containers::LIST,
    &TUPLE,
    &DICT,
    &containers::SET,
    &containers::FROZEN_SET,
    &containers::RANGE,
    &STATIC_METHOD,
    &CLASS_METHOD,
    &PROPERTY,
];

/// Python's other built-ins. They must not look undefined to a config that catches `NameError`.
const LACKING: &str = "aiter anext ascii breakpoint bytearray compile complex dir help id input memoryview slice hash \
    NotImplemented Ellipsis GeneratorExit MemoryError BufferError FloatingPointError ReferenceError IndentationError \
    BrokenPipeError ChildProcessError ConnectionError InterruptedError BlockingIOError ProcessLookupError FutureWarning \
    SyntaxWarning ImportWarning ResourceWarning ExceptionGroup __builtins__";

pub(super) fn find(vm: &mut Vm, name: &str) -> Res<Option<Value>> {
    if let Some(function) = functions::FUNCTIONS.find(name) {
        return Ok(Some(Value::Native(function)));
    }
    let mut from = |module, member| {
        vm.import(module)
            .and_then(|module| vm.attribute(&module, member))
    };
    Ok(Some(match name {
        "open" => from("io", "open")?,
        "exit" | "quit" => from("sys", "exit")?,
        "IOError" | "EnvironmentError" => Value::Type(&OS_ERROR),
        "__debug__" => true.into(),
        _ if LACKING.split(' ').any(|lacking| lacking == name) => {
            return Err(unsupported(format!("the built-in {name}")));
        }
        _ => {
            return Ok(TYPES
                .iter()
                .chain(EXCEPTIONS)
                .find(|table| table.name == name)
                .map(|table| Value::Type(table)));
        }
    }))
}

pub(super) fn type_of(value: &Value) -> &'static Table {
    match value {
        Value::None => &NONE,
        Value::Bool(_) => &numbers::BOOL,
        Value::Int(_) => &numbers::INT,
        Value::Float(_) => &numbers::FLOAT,
        Value::Str(_) => &strings::STR,
        Value::Bytes(_) => &strings::BYTES,
        Value::Path(_) => &super::stdlib::PATH,
        Value::Tuple(_) => &TUPLE,
        Value::List(_) => &containers::LIST,
        Value::Dict(_) => &DICT,
        Value::Set(_) => &containers::SET,
        Value::FrozenSet(_) => &containers::FROZEN_SET,
        Value::Range { .. } => &containers::RANGE,
        Value::Iter(_) => &ITERATOR,
        Value::Function(_) | Value::Native(_) | Value::Bound(_) => &FUNCTION,
        Value::Type(_) | Value::Class(_) => &TYPE,
        Value::Object(_) => &OBJECT,
    }
}
