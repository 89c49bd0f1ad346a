//! Small helpers that know nothing of tests.

pub(crate) mod atomic;
pub(crate) mod console;
pub(crate) mod quote;

/// The cores that this process may use.
pub(crate) fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, std::num::NonZeroUsize::get)
}
