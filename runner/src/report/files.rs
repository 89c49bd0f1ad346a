//! Reports that are written to a file when the run ends.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{Event, Reporter, Run, json, junit};
use crate::atomic;
use crate::cli::Args;
use crate::test::{Outcome, Verdict};

/// Writes some of a run's outcomes in one format.
type Format = fn(&Run, &[&Outcome], &mut dyn Write) -> std::io::Result<()>;

pub(super) struct FileReport {
    path: PathBuf,
    format: Format,
    failures_only: bool,
}

pub(super) fn requested(args: &Args) -> Result<Vec<FileReport>> {
    let flags = &args.reports;
    let formats: [(_, Format); 4] = [
        (&flags.json, json::results),
        (&flags.xunit_xml_output, junit::write),
        (&flags.resultdb_output, json::resultdb),
        (&flags.time_trace_output, json::time_trace),
    ];
    let mut reports = Vec::new();
    for (path, format) in formats {
        let Some(path) = path else { continue };
        atomic::check_writable(path).with_context(|| cannot_write(path))?;
        reports.push(FileReport {
            path: if flags.use_unique_output_file_name {
                unique(path)
            } else {
                path.clone()
            },
            format,
            failures_only: flags.report_failures_only,
        });
    }
    Ok(reports)
}

impl Reporter for FileReport {
    fn report(&mut self, event: &Event<'_>) -> Result<()> {
        let Event::Ended(run) = event else {
            return Ok(());
        };
        // Each shard reports only its own tests, so that merging repeats none.
        let is_reported = |outcome: &&Outcome| match outcome.result.verdict {
            verdict if self.failures_only => verdict.is_failure(),
            Verdict::Excluded => run.shard.is_none() || outcome.result.timing.is_some(),
            _ => true,
        };
        let outcomes: Vec<&Outcome> = run.outcomes.iter().filter(is_reported).collect();
        atomic::write_with(&self.path, |out| (self.format)(run, &outcomes, out))
            .with_context(|| cannot_write(&self.path))
    }
}

/// `results.xml` becomes `results.<random>.xml`.
fn unique(path: &Path) -> PathBuf {
    let random = path.with_extension(format!("{:016x}", fastrand::u64(..)));
    random.with_added_extension(path.extension().unwrap_or_default())
}

pub(super) fn cannot_write(path: &Path) -> String {
    format!("cannot write the report {}", path.display())
}
