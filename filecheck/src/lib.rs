//! A native [FileCheck](https://llvm.org/docs/CommandGuide/FileCheck.html): checks text against
//! `CHECK` directives, with the verdicts and diagnostics of LLVM 22's.
//!
//! ```
//! use litrun_filecheck::FileCheck;
//!
//! let checks = FileCheck::new(
//!     "CHECK:      load [[REG:r[0-9]+]]
//!      CHECK-NEXT: store [[REG]]",
//! );
//! let captures = checks.check("load r7\nstore r7\n")?;
//! assert_eq!(captures.get("REG"), Some("r7"));
//!
//! let error = checks.check("load r7\nstore r8\n").unwrap_err();
//! assert!(error.to_string().contains("CHECK-NEXT: expected string not found in input"));
//! # Ok::<(), litrun_filecheck::Error>(())
//! ```
#![forbid(unsafe_code)]

mod api;
mod call;
mod check;
#[doc(hidden)]
pub mod cli;
mod cursor;
mod definitions;
mod directive;
mod ere;
mod limits;
mod near_miss;
mod numeric;
mod options;
#[doc(hidden)]
pub mod outline;
mod pattern;
mod render;
mod report;
mod scan;
mod search;
mod source;
mod survey;
mod variables;
#[doc(hidden)]
pub mod wording;

pub use api::{Captures, Error, ErrorKind, FileCheck};

/// Settings for a property test that tries the same cases on every run.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}

#[cfg(test)]
mod properties;
