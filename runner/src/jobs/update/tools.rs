//! Gets the tools' output by running the test's own RUN lines, with their FileChecks cut off.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use tempfile::TempDir;

use super::checks::Subject;
use super::plan::Run;
use super::text::split_digits;
use crate::commands::{Call, Input, Line, Role};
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

/// New text for a part of a RUN line.
pub(super) struct Splice {
    index: usize,
    span: Range<usize>,
    text: String,
}

impl Splice {
    /// Runs `text` in place of the whole pipeline.
    pub fn instead_of(run: &Run<'_>, text: String) -> Self {
        Self {
            index: run.index,
            span: run.pipeline.calls[0].span.start..run.checker().span.end,
            text,
        }
    }
}

pub(super) struct Tools<'a> {
    subject: &'a Subject<'a>,
    scratch: TempDir,
}

impl<'a> Tools<'a> {
    pub fn new(subject: &'a Subject<'a>) -> Result<Self, String> {
        let scratch = TempDir::with_prefix("litrun-update-")
            .map_err(|error| format!("cannot make a temporary folder: {error}"))?;
        Ok(Self { subject, scratch })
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
        let program = quote::word(&tool.program);
        let line = Line {
            label: "command line".into(),
            text: format!("{program} --version > {}", self.file("version")),
        };
        let banner = ((self.subject.shell)(&[line]).ok()).and_then(|()| self.take("version").ok());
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
        quote::word(&self.scratch.path().join(name).to_string_lossy()).into_owned()
    }

    pub fn put(&self, name: &str, text: &str) -> Result<(), String> {
        fs::write(self.scratch.path().join(name), text)
            .map_err(|error| format!("cannot write {}: {error}", self.file(name)))
    }

    /// Reads a scratch file, and deletes it.
    pub fn take(&self, name: &str) -> std::io::Result<Vec<u8>> {
        let path = self.scratch.path().join(name);
        fs::read(&path).and_then(|bytes| fs::remove_file(path).map(|()| bytes))
    }

    pub fn take_text(&self, name: &str, run: &Run<'_>) -> Result<String, String> {
        let bytes = (self.take(name)).map_err(|_| run.error("its FileCheck was not reached"))?;
        let text = String::from_utf8(bytes)
            .map_err(|_| run.error("its output is not text; does it lack -S?"))?;
        Ok(text.replace("\r\n", "\n"))
    }

    /// Runs the lines that the splices change, after the earlier lines that they need.
    pub fn execute(&self, mut splices: Vec<Splice>) -> Result<(), String> {
        let Subject {
            model, expansion, ..
        } = self.subject;
        let mut wanted: BTreeSet<usize> = splices.iter().map(|splice| splice.index).collect();
        wanted.extend(
            wanted
                .clone()
                .into_iter()
                .flat_map(|index| model.needs(index)),
        );
        // The checks are about to be replaced, so no FileCheck may stop the script.
        for &index in wanted.iter().filter(|&&it| model.lines[it].is_exact) {
            for call in model.lines[index].calls() {
                let covers = |it: &Splice| it.index == index && it.span.contains(&call.span.start);
                if call.role == Role::FileCheck && !splices.iter().any(covers) {
                    let is_fed = call.input == Input::Pipe;
                    splices.push(Splice {
                        index,
                        span: call.span.clone(),
                        text: if is_fed { "cat > /dev/null" } else { "true" }.to_owned(),
                    });
                }
            }
        }
        splices.sort_by_key(|splice| std::cmp::Reverse(splice.span.start));
        let spliced = |&index: &usize| {
            let mut line = expansion.lines[index].clone();
            for splice in splices.iter().filter(|splice| splice.index == index) {
                line.text.replace_range(splice.span.clone(), &splice.text);
            }
            line
        };
        let lines: Vec<Line> = wanted.iter().map(spliced).collect();
        (self.subject.shell)(&lines).map_err(|(position, why)| {
            let index = wanted.iter().nth(position).copied();
            match index.and_then(|index| expansion.numbers[index]) {
                Some(line) => format!("the RUN line at line {line}: {why}"),
                None => why,
            }
        })
    }
}
