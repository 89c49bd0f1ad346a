//! The parts of Python's standard library that configs use.
//!
//! To add a function, add a row to its module's table. To add a module, also list it here.

mod file;
mod glob;
mod json;
mod names;
mod os;
pub mod os_path;
mod pathlib;
mod re;
mod shutil;
mod sizes;
pub mod subprocess;
pub mod sys;
mod text;
pub mod tools;
mod versions;

pub(super) use names::is_standard;
pub use pathlib::PATH;

use crate::interpreter::{Args, Res, Table, Value, Vm};

pub(super) static MODULES: &[&Table] = &[
    &os::OS,
    &os::ERRNO,
    &shutil::SHUTIL,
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
    &sizes::STRUCT,
    &versions::DISTUTILS,
    &versions::DISTUTILS_VERSION,
    &versions::PACKAGING,
    &versions::PACKAGING_VERSION,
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
pub(super) static IMPORT_ONLY: [Table; 12] = [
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
pub fn nothing(_: &mut Vm, _: Args) -> Res {
    Ok(Value::None)
}

/// For a function that returns its first argument.
pub fn identity(_: &mut Vm, a: Args) -> Res {
    Ok(a[0].clone())
}
