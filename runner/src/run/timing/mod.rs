//! The time that LLVM's passes take, for budgets and for profiles.

pub(crate) mod instrument;
pub(crate) mod timers;
pub(crate) mod units;
