//! Reports that are written to a file when the run ends.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::artefacts::Artefacts;
use super::{Event, Reporter, Run, json, junit};
use crate::report::settings::{ReportSettings, Reports};
use crate::run::result::{Outcome, Verdict};
use crate::support::atomic;

/// What goes into one report.
pub(super) struct Contents<'a> {
    pub run: &'a Run,
    pub outcomes: &'a [&'a Outcome],
    /// How many bytes of each output a log shows.
    pub output_limit: usize,
    pub artefacts: Option<&'a Artefacts<'a>>,
}

type WriteReport = fn(&Contents<'_>, &mut dyn Write) -> std::io::Result<()>;

pub(super) struct FileReport<'a> {
    path: PathBuf,
    format: WriteReport,
    failures_only: bool,
    output_limit: usize,
    /// Only the JSON report has them.
    artefacts: Option<Artefacts<'a>>,
}

pub(super) fn requested<'a>(
    settings: &'a ReportSettings,
    options: &litrun_config::Options,
) -> Result<Vec<FileReport<'a>>> {
    let flags = &settings.reports;
    let artefacts = Artefacts::new(&settings.display, options.clone());
    let formats: [(_, WriteReport, _); 4] = [
        (&flags.json, json::results, Some(artefacts)),
        (&flags.junit, junit::write, None),
        (&flags.resultdb, json::resultdb, None),
        (&flags.time_trace, json::time_trace, None),
    ];
    let mut reports = Vec::new();
    for (path, format, artefacts) in formats {
        let Some(path) = path else { continue };
        reports.push(FileReport {
            path: destination(path, flags)?,
            artefacts,
            format,
            failures_only: flags.failures_only,
            output_limit: settings.display.output_limit,
        });
    }
    if let Some(path) = &flags.bazel_junit {
        atomic::check_writable(path).with_context(|| cannot_write(path))?;
        reports.push(FileReport {
            path: path.clone(),
            format: junit::write_for_bazel,
            artefacts: None,
            failures_only: false,
            output_limit: settings.display.output_limit,
        });
    }
    Ok(reports)
}

impl Reporter for FileReport<'_> {
    fn report(&mut self, event: &Event<'_>) -> Result<()> {
        if let (Event::Finished(test, result), Some(artefacts)) = (event, &mut self.artefacts) {
            artefacts.keep(test, result);
        }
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
        let contents = Contents {
            run,
            outcomes: &outcomes,
            output_limit: self.output_limit,
            artefacts: self.artefacts.as_ref(),
        };
        atomic::write_with(&self.path, |out| (self.format)(&contents, out))
            .with_context(|| cannot_write(&self.path))
    }
}

/// Where the report that the user named `path` goes. Fails now if it could not be written later.
pub(super) fn destination(path: &Path, flags: &Reports) -> Result<PathBuf> {
    atomic::check_writable(path).with_context(|| cannot_write(path))?;
    Ok(match flags.unique_names {
        true => unique(path),
        false => path.to_owned(),
    })
}

/// `results.xml` becomes `results.<random>.xml`.
fn unique(path: &Path) -> PathBuf {
    let random = path.with_extension(format!("{:016x}", fastrand::u64(..)));
    random.with_added_extension(path.extension().unwrap_or_default())
}

pub(super) fn cannot_write(path: &Path) -> String {
    format!("cannot write the report {}", path.display())
}
