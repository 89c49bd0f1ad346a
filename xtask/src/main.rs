//! Conformance checks and benchmarks, which need a corpus or a reference tool.

mod affected;
mod bench;
mod common;
mod config_diff;
mod conformance;
mod filecheck;
mod lit_diff;
mod review;
mod script_diff;
mod stress;
mod update_diff;
mod warm_diff;

use clap::Parser;

#[derive(Parser)]
#[command(name = "cargo xtask")]
enum Task {
    /// Compare verdicts on the corpus with the recorded ones
    Conformance(conformance::Args),
    /// Compare our FileCheck with LLVM's: verdicts, damaged cases and speed
    #[command(name = "filecheck")]
    FileCheck(filecheck::Args),
    /// Compare each folder's resolved configuration with lit's
    ConfigDiff(config_diff::Args),
    /// Compare test lists and verdicts with lit's on any suites
    LitDiff(lit_diff::Args),
    /// Compare verdicts and written files with lit's on scripts drawn from a grammar
    ScriptDiff(script_diff::Args),
    /// Measure time and memory beside lit
    Bench(bench::Args),
    /// Compare each tool call's output and status, warm and cold
    WarmDiff(warm_diff::Args),
    /// Look for tests that --affected wrongly leaves out, on generated programs with random edits
    Affected(affected::Args),
    /// Compare regenerated checks with those of LLVM's scripts
    UpdateDiff(update_diff::Args),
    /// Check that --review folds no fault, knows what instructions do, and scales
    #[command(subcommand)]
    Review(review::Task),
    /// Check for leaks and torn files under load and interruption
    Stress(stress::Args),
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Conformance(args) => conformance::run(args),
        Task::FileCheck(args) => filecheck::run(args),
        Task::ConfigDiff(args) => config_diff::run(args),
        Task::LitDiff(args) => lit_diff::run(args),
        Task::ScriptDiff(args) => script_diff::run(args),
        Task::Bench(args) => bench::run(args),
        Task::WarmDiff(args) => warm_diff::run(args),
        Task::Affected(args) => affected::run(args),
        Task::UpdateDiff(args) => update_diff::run(args),
        Task::Review(task) => review::run(task),
        Task::Stress(args) => stress::run(args),
    }
}
