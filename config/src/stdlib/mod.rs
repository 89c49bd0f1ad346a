//! The parts of Python's standard library that configs use.
//!
//! To add a function, add a row to its module's table. To add a module, also list it here.

mod file;
mod glob;
mod json;
mod os;
pub(crate) mod os_path;
mod pathlib;
mod re;
pub(crate) mod subprocess;
pub(crate) mod sys;
mod text;
pub(crate) mod tools;

pub(crate) use pathlib::PATH;

use crate::python::{Args, Res, Table, Value, Vm};

pub(crate) static MODULES: &[&Table] = &[
    &os::OS,
    &os::ERRNO,
    &os::SHUTIL,
    &os::MULTIPROCESSING,
    &os_path::OS_PATH,
    &os_path::POSIXPATH,
    &pathlib::PATHLIB,
    &glob::GLOB,
    &glob::FNMATCH,
    &file::IO,
    &file::TEMPFILE,
    &subprocess::SUBPROCESS,
    &re::RE,
    &json::JSON,
    &sys::SYS,
    &sys::PLATFORM,
    &sys::SITE,
    &sys::IMPORTLIB,
    &sys::IMPORTLIB_UTIL,
    &sys::LOCALE,
    &sys::TIME,
    &sys::WARNINGS,
    &text::SHLEX,
    &text::PIPES,
    &text::STRING,
    &text::TEXTWRAP,
    &tools::COPY,
    &tools::ITERTOOLS,
    &tools::FUNCTOOLS,
    &tools::COLLECTIONS,
    &tools::CONTEXTLIB,
    &tools::MATH,
    &tools::TYPES,
    &tools::TYPING,
    &tools::FUTURE,
];

/// Modules that configs often import and then never use. Using one is unsupported.
pub(crate) static IMPORT_ONLY: [Table; 12] = [
    Table::module("abc", &[]),
    Table::module("argparse", &[]),
    Table::module("codecs", &[]),
    Table::module("datetime", &[]),
    Table::module("getpass", &[]),
    Table::module("inspect", &[]),
    Table::module("logging", &[]),
    Table::module("random", &[]),
    Table::module("signal", &[]),
    Table::module("stat", &[]),
    Table::module("sysconfig", &[]),
    Table::module("traceback", &[]),
];

/// For a function with nothing to do here.
pub(crate) fn nothing(_: &mut Vm, _: Args) -> Res {
    Ok(Value::None)
}

/// For a function that returns its first argument.
pub(crate) fn identity(_: &mut Vm, a: Args) -> Res {
    Ok(a[0].clone())
}
