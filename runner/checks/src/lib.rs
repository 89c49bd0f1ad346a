//! Pure functions on the text of a test. Nothing here runs a tool or touches a file.
//!
//! [`generate`] writes checks in the formats of LLVM's update scripts, [`mend`] rewords hand-written
//! ones, and [`lint`] finds those that check nothing. [`ownership`] holds every rewrite to the text
//! that it owns.
//!
//! This crate is a part of litrun, and has no stable API.

#![forbid(unsafe_code)]

pub mod conflicts;
pub mod functions;
pub mod generate;
pub mod keywords;
pub mod lint;
pub mod mend;
pub mod ownership;
pub mod parts;
pub mod reference;
pub mod review;
pub mod skipped;
mod text;
