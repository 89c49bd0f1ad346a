//! Finds a test suite's configuration and returns it as plain data.
//!
//! This crate is a part of `litrun`, which pins its exact version. It offers
//! no stable API: everything in it is hidden and may change in any release.
#![doc(hidden)]
#![forbid(unsafe_code)]

mod build_tree;
mod environment;
mod error;
mod lit;
mod load;
mod local_configs;
mod locate;
mod model;
mod scratch;
mod stamp;
mod toml;
mod toolchain;

pub use error::Error;
pub use lit::*;
pub use litrun_python::host::{Host, Invocation, Program};
pub use litrun_python::pattern::{PatternError, compile_python_regex, expand_python_template};
pub use load::Loader;
pub use model::*;
pub use scratch::{passed_over_folder, user_folder};
pub use stamp::{Stamp, is_llvm_library, tool_libraries};
pub use toml::STARTER_TOML;
pub use toolchain::{Llvm, Ptxas, Toolchain, version_banner};
