//! The tools' output and release, in the form that the generators of checks want them.

use std::collections::HashMap;
use std::fs;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use litrun_shell::commands::Call;

use super::checks::Subject;
use super::plan::Run;
use super::text::split_digits;
pub(super) use crate::run::outputs::Splice;
use crate::run::outputs::Workbench;
use crate::support::quote;

/// The major version of LLVM. Its scripts changed in small ways without a new `--version`, so we
/// write what the scripts of the tool's own release would.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) struct Release(pub u32);

/// For a tool that does not say which it is.
const USUAL_RELEASE: Release = Release(22);

/// The release of each program that was asked, by its path.
#[derive(Default)]
pub(super) struct Releases(Mutex<HashMap<String, Release>>);

impl Splice {
    /// Runs `text` in place of the whole pipeline.
    pub(super) fn instead_of(run: &Run<'_>, text: String) -> Self {
        Self {
            index: run.index,
            span: run.pipeline.calls[0].span.start..run.checker().span.end,
            text,
        }
    }
}

pub(super) struct Tools<'a> {
    subject: &'a Subject<'a>,
    bench: &'a Workbench<'a>,
}

impl<'a> Tools<'a> {
    pub fn new(subject: &'a Subject<'a>) -> Result<Self, String> {
        let bench = subject.bench.ok_or("the test can no longer be run")?;
        Ok(Self { subject, bench })
    }

    /// What each of the RUN lines gives to FileCheck.
    pub fn outputs(&self, runs: &[Run<'_>]) -> Result<Vec<String>, String> {
        let splice = |(number, run): (usize, &Run<'_>)| Splice {
            index: run.index,
            span: run.checker().span.clone(),
            text: format!("cat > {}", self.file(&number.to_string())),
        };
        self.execute(runs.iter().enumerate().map(splice).collect())?;
        let read = |(number, run): (usize, &Run<'_>)| self.take_text(&number.to_string(), run);
        runs.iter().enumerate().map(read).collect()
    }

    pub fn release(&self, tool: &Call) -> Release {
        let known = || (self.subject.releases.0.lock()).unwrap_or_else(PoisonError::into_inner);
        if let Some(&release) = known().get(&tool.program) {
            return release;
        }
        let banner = (self.bench).output_of(&quote::command(&[&tool.program, "--version"]));
        let release = banner.and_then(|banner| {
            let banner = String::from_utf8_lossy(&banner);
            let mut names = ["LLVM version ", "clang version "].iter();
            let (_, version) = names.find_map(|name| banner.split_once(name))?;
            split_digits(version).0.parse().ok().map(Release)
        });
        // A bare name may mean another program in another suite.
        if let Some(release) = release.filter(|_| tool.program.starts_with('/')) {
            known().insert(tool.program.clone(), release);
        }
        release.unwrap_or(USUAL_RELEASE)
    }

    /// The text of a RUN line from one of its commands to another.
    pub fn text(&self, run: &Run<'_>, span: Range<usize>) -> &'a str {
        &self.subject.expansion.lines[run.index].text[span]
    }

    pub fn is_the_test(&self, call: &Call, word: &str) -> bool {
        let real = fs::canonicalize(call.folder.join(word));
        real.is_ok_and(|path| fs::canonicalize(self.subject.path).is_ok_and(|test| test == path))
    }

    /// The path of a scratch file, quoted for a command.
    pub fn file(&self, name: &str) -> String {
        self.bench.quoted(name)
    }

    pub fn put(&self, name: &str, text: &str) -> Result<(), String> {
        (self.bench.put(name, text)).map_err(|error| error.to_string())
    }

    /// Reads a scratch file, and deletes it.
    pub fn take(&self, name: &str) -> std::io::Result<Vec<u8>> {
        self.bench.take(name)
    }

    pub fn take_text(&self, name: &str, run: &Run<'_>) -> Result<String, String> {
        let bytes = (self.take(name)).map_err(|_| run.error("its FileCheck was not reached"))?;
        let text = String::from_utf8(bytes)
            .map_err(|_| run.error("its output is not text; does it lack -S?"))?;
        Ok(text.replace("\r\n", "\n"))
    }

    /// Runs the lines that the splices change, after the earlier lines that they need.
    pub fn execute(&self, splices: Vec<Splice>) -> Result<(), String> {
        (self.bench.run_spliced(splices)).map_err(|error| error.to_string())
    }
}
