//! What litrun can be asked to do, with a folder for each job.

pub(crate) mod affected;
pub(crate) mod against;
pub(crate) mod generate;
pub(crate) mod inspect;
pub(crate) mod lint;
pub(crate) mod mend;
pub(crate) mod profile;
pub(crate) mod reduce;
pub(crate) mod test;
pub(crate) mod update;
pub(crate) mod watch;
