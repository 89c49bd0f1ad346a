//! Small helpers that know nothing of tests.

pub(crate) mod atomic;
pub(crate) mod console;
pub(crate) mod quote;
