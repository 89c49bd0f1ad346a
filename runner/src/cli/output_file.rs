//! The one rule for every flag that names a file to write: it never replaces a test.
//!
//! With its file forgotten, as in `litrun --flamegraph *.ll`, a flag takes the first test for it.
//! A test need not have a RUN line, so the rule says what may be replaced, not what may not.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use bstr::ByteSlice;
use clap::builder::{PathBufValueParser, TypedValueParser};
use regex::bytes::Regex;

use super::launcher::is_launcher;
use crate::support::atomic;

/// Enough to tell what a file is, without reading all of a large report.
const BYTES_READ: u64 = 1 << 20;

/// How the reports of lit and litrun start: JSON, JUnit, a flame graph, or test times.
static REPORT: LazyLock<Regex> = LazyLock::new(|| {
    let starts = r#"(?x-u) \A\s* (?:
        \{ \s* "(?: __version__ | traceEvents | format" \s*:\s* "litrun-profile )"
        | <\?xml [^>]* > \s* < (?: testsuites | !DOCTYPE\ svg )
        | -? \d+ \. \d+ (?: e [-+]? \d+ )? \x20 \S )"#;
    Regex::new(starts).expect("the pattern is valid")
});

/// Why a file that exists must stay.
#[derive(Debug, thiserror::Error)]
pub(super) enum Precious {
    #[error("{} is a test, and would be overwritten; this flag takes the name of a file to write", .0.display())]
    Test(PathBuf),
    #[error("{} is not an earlier report, and would be overwritten; name another file, or remove this one", .0.display())]
    NotAReport(PathBuf),
    #[error("{} is not a launcher or llvm-lit, and would be overwritten; name another file, or remove this one", .0.display())]
    NotALauncher(PathBuf),
}

/// Reads the value of a flag that names a report.
pub(super) fn report() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().try_map(|file| check_report(&file).map(|()| file))
}

/// Reads the value of `--write-launcher`, which may replace a launcher or lit's own script.
pub(super) fn launcher() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().try_map(|file| match contents_at_risk(&file)? {
        Some(text) if !is_launcher(&text) => Err(Precious::NotALauncher(file)),
        _ => Ok(file),
    })
}

/// A report may replace an empty file, an earlier report, or a file that is named like one.
pub(super) fn check_report(file: &Path) -> Result<(), Precious> {
    match contents_at_risk(file)? {
        Some(_) if !has_extension(file, &["json", "svg", "xml"]) => {
            Err(Precious::NotAReport(file.to_owned()))
        }
        _ => Ok(()),
    }
}

/// The start of the file, unless nothing would be lost with it. A test is an error.
fn contents_at_risk(file: &Path) -> Result<Option<Vec<u8>>, Precious> {
    if atomic::is_stream(file) || !file.exists() {
        return Ok(None);
    }
    let mut text = Vec::new();
    let read = File::open(file).and_then(|it| it.take(BYTES_READ).read_to_end(&mut text));
    // The logs in a report quote RUN lines, so this comes first.
    if read.is_ok() && (text.trim().is_empty() || REPORT.is_match(&text)) {
        return Ok(None);
    }
    match text.contains_str("RUN:") {
        true => Err(Precious::Test(file.to_owned())),
        false => Ok(Some(text)),
    }
}

fn has_extension(file: &Path, extensions: &[&str]) -> bool {
    (extensions.iter()).any(|it| file.extension() == Some(it.as_ref()))
}
