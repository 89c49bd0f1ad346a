//! Finds the word replacements that make hand-written checks match again.
//!
//! A [`Repair`] rewords a test's directives with any [`MendRule`] that fits, and [`Evidence`] counts
//! those rules over all the tests. Once the user has taken some, [`edits`] repairs each test again
//! with only those, and has [`Nots`] rename what must not match.

mod draft;
mod evidence;
mod nots;
mod plan;
mod repair;
mod rule;
mod term;

use std::path::PathBuf;

pub use draft::FailedTest;
pub use evidence::{COMMON, Evidence, Example, RuleEvidence};
pub use nots::Nots;
pub use plan::edits;
pub use repair::Repair;
pub use rule::MendRule;

/// Why a test is not mended. A `place` is such as `a.ll:12`.
#[derive(Debug, Clone, thiserror::Error)]
#[allow(missing_docs, reason = "each variant's message says what it means")]
pub enum MendError {
    #[error("a FileCheck call has no input, or is malformed")]
    MalformedCall,
    #[error("no rule makes {place} hold")]
    NoRule { place: String },
    #[error("an --implicit-check-not pattern matches")]
    ImplicitNotMatches,
    #[error("{place} needs a rule that was not taken: {rule}")]
    NotTaken { place: String, rule: Box<MendRule> },
    #[error("its checks held when it was run again")]
    Passes,
    #[error("{pattern} might never match again, given {rule}")]
    NotLost {
        pattern: String,
        rule: Box<MendRule>,
    },
    #[error("once renamed, one of its NOT patterns matches")]
    NotMatches,
    #[error("{place} is also checked by the RUN line at line {line}, which is skipped here")]
    SkippedLine { place: String, line: usize },
    #[error("its checks are in {}, which the test writes", .0.display())]
    WrittenByTest(PathBuf),
    #[error("lit would read a new word as one of its keywords")]
    NewKeyword,
}
