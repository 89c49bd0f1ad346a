//! Pure functions on the text of a test. Nothing here runs a tool or touches a file.
//!
//! This crate is a part of litrun, and has no stable API.

#![forbid(unsafe_code)]

pub mod ownership;
pub mod parts;
pub mod reference;
pub mod skipped;
