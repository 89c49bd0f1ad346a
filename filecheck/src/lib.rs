//! A native FileCheck.

#[doc(hidden)]
pub mod cli;
