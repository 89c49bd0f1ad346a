//! What the formats need of the tools, which the caller runs.

use litrun_shell::commands::Call;

use super::RunLine;

/// The major version of LLVM. Its scripts changed in small ways without a new `--version`, so we
/// write what the scripts of the tool's own release would.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub struct Release(pub u32);

/// A tool failed, or could not be run.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct ToolError(pub Box<dyn std::error::Error + Send + Sync>);

/// What a RUN line of llvm-mc made of one input.
pub struct Assembled {
    /// What its FileCheck would get, if the line got that far.
    pub output: Option<Vec<u8>>,
    /// What llvm-mc wrote to standard error.
    pub errors: Vec<u8>,
}

/// Runs parts of a test's RUN lines, after the earlier lines that they need.
pub trait Tools {
    /// What each RUN line gives to FileCheck, if it gets that far.
    fn outputs(&self, runs: &[RunLine<'_>]) -> Result<Vec<Option<Vec<u8>>>, ToolError>;

    /// The release that a program belongs to.
    fn release(&self, tool: &Call) -> Release;

    /// Runs a line of llvm-mc on each input in place of the test. Errors in an input are no failure.
    fn assemble(&self, run: &RunLine<'_>, inputs: &[String]) -> Result<Vec<Assembled>, ToolError>;

    /// What the line's clang prints for `-ast-dump=json`.
    fn syntax_tree(&self, run: &RunLine<'_>) -> Result<Vec<u8>, ToolError>;
}
