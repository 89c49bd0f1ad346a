//! What litrun can be asked to do, with a folder for each job.
//!
//! A job asks `run` for what it needs, and knows no other job. `cli::dispatch` starts and combines them.

pub(crate) mod affected;
pub(crate) mod against;
pub(crate) mod inspect;
pub(crate) mod lint;
pub(crate) mod mend;
pub(crate) mod profile;
pub(crate) mod reduce;
pub(crate) mod review;
pub(crate) mod test;
pub(crate) mod update;
pub(crate) mod vet;
pub(crate) mod watch;

/// lit's exit statuses, and one of `git bisect`'s.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Exit {
    Success = 0,
    /// A test failed.
    Failure = 1,
    /// The run itself went wrong.
    Error = 2,
    /// Under `--for-bisect`, the tests could not be run.
    Untestable = 125,
}
