//! Compares two versions of generated code, and folds away what only moved or changed registers.
//!
//! [`Review::of_test`] takes two versions of a test, and [`Comparison::of`] two of one function.
//! Folding a miscompile would hide it from its reviewer, so whatever is in doubt counts as changed.

mod amdgpu;
mod checks;
mod code;
mod difference;
mod function;
mod names;
mod output;
mod ptx;
mod summary;
mod test_file;
#[cfg(test)]
mod tests;
mod values;

pub use amdgpu::{Convention, Operation, Processor};
pub use checks::{CheckBlock, Checks};
pub use difference::{Row, Sign};
pub use function::{Comparison, Figures, Kind, Language};
pub use output::without_register_names;
pub use summary::{Line, Style, Totals};
pub use test_file::{Edit, Function, Review};
