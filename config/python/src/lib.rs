//! A small Python interpreter, with the parts of the standard library that configs use.
//!
//! This crate is a part of `litrun`, which pins its exact version. It offers
//! no stable API: everything in it is hidden and may change in any release.
#![doc(hidden)]
#![forbid(unsafe_code)]

pub mod host;
mod interpreter;
pub mod paths;
pub mod pattern;

pub use interpreter::*;
