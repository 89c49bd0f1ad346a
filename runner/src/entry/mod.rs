//! The ways in which build systems start litrun: through Python, as they start lit, or as a
//! Bazel test.

mod bazel;
mod launcher;

pub(crate) use bazel::Bazel;
pub(crate) use launcher::write_launcher;
