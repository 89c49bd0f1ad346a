//! The `lit` package, as configs see it.

mod clang;
mod formats;
pub(crate) mod lit_config;
pub(crate) mod llvm;
pub(crate) mod resolve;
mod subst;
pub(crate) mod testing_config;
mod util;

use litrun_python::{Table, Value};

/// The release of lit whose behaviour this follows.
const VERSION: [i32; 3] = [23, 1, 0];

pub(crate) static MODULES: &[&Table] = &[
    &LIT,
    &TEST,
    &TEST_RUNNER,
    &testing_config::MODULE,
    &util::UTIL,
    &formats::FORMATS,
    &formats::BASE,
    &formats::SHTEST,
    &formats::GOOGLETEST,
    &llvm::LLVM,
    &llvm::CONFIG,
    &subst::SUBST,
];

static LIT: Table = Table::module(
    "lit",
    &[
        ("__versioninfo__", |_, _| {
            Ok(Value::tuple(VERSION.map(Value::from)))
        }),
        ("__version__", |_, _| {
            Ok(VERSION.map(|number| number.to_string()).join(".").into())
        }),
    ],
);

// These serve test formats written in Python, which need a real one. Configs also import them idly.
static TEST: Table = Table::module("lit.Test", &[]);
static TEST_RUNNER: Table = Table::module("lit.TestRunner", &[]);
