//! Flags for finding out where the tools under test spend their time.

use std::path::PathBuf;

use crate::cli::output_file;
use crate::jobs::profile::Profiling;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Measuring compile time (docs/compile-time.md)")]
pub(crate) struct ProfileArgs {
    /// Print the time of each pass of llc and opt, summed over the tests
    #[arg(long)]
    pub time_passes: bool,

    /// Draw one flame graph of the tests' commands and passes
    #[arg(long, value_name = "FILE.svg", value_parser = output_file::report())]
    pub flamegraph: Option<PathBuf>,

    /// Write each command's time, memory and passes, for --compare-profile
    #[arg(long, value_name = "FILE", value_parser = output_file::report())]
    pub save_profile: Option<PathBuf>,

    /// List the commands that are slower or larger than in a saved profile
    #[arg(long, value_name = "FILE")]
    pub compare_profile: Option<PathBuf>,

    /// With --compare-profile, exit with status 1 if a command grew by more than this
    #[arg(long, value_name = "PERCENT", default_value = "20", requires = "compare_profile", value_parser = percent)]
    pub regression_threshold: f64,
}

impl ProfileArgs {
    pub fn settings(&self) -> Profiling {
        Profiling {
            time_passes: self.time_passes,
            flamegraph: self.flamegraph.clone(),
            save: self.save_profile.clone(),
            compare: self.compare_profile.clone(),
            threshold: self.regression_threshold / 100.0,
        }
    }
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let number = text.strip_suffix('%').unwrap_or(text).parse().ok();
    number
        .filter(|number: &f64| number.is_finite() && *number >= 0.0)
        .ok_or("expected a percentage, such as 20")
}
