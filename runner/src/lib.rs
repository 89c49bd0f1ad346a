//! A drop-in replacement for LLVM's `lit` and `FileCheck` that needs no Python.
//!
//! The product is the `litrun` program. This library offers no stable API.

mod process;
mod shell;
mod update;

/// Runs the `litrun` program.
#[doc(hidden)]
pub fn main() -> std::process::ExitCode {
    unimplemented!()
}
