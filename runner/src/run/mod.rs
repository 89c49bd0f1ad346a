//! Running tests: the scheduler, test formats and verdicts.

pub(crate) mod format;
pub(crate) mod judge;
pub(crate) mod result;
pub(crate) mod schedule;
