//! Finds a test suite's configuration and returns it as plain data.
//!
//! This crate is a part of `litrun`, which pins its exact version. It offers
//! no stable API: everything in it is hidden and may change in any release.
#![doc(hidden)]

mod checkout;
mod environment;
mod error;
mod init;
mod lit_api;
mod lit_suite;
mod llvm;
mod llvm_lit;
mod llvm_profile;
mod load;
mod locate;
mod model;
mod python;
mod python_regex;
mod scratch;
mod stdlib;
mod toml;

pub use checkout::checkout_site_config;
pub use error::Error;
pub use init::STARTER_TOML;
pub use llvm::{Llvm, Ptxas, Toolchain};
pub use load::Loader;
pub use model::*;
pub use python_regex::{compile_python_regex, expand_python_template};
