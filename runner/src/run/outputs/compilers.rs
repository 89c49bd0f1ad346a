//! What each of a test's compiler commands prints, whether or not anything checks it.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::LazyLock;

use bstr::ByteSlice;
use litrun_shell::commands::{Call, Output, Role};
use regex::bytes::Regex;

use super::{OutputError, Pipefail, Workbench};
use crate::support::quote;

/// Where a compiler is called in a script.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct CallSite {
    /// The RUN line's number.
    pub line: Option<usize>,
    pipeline: usize,
    call: usize,
}

/// What the two compilers printed at one site.
pub(crate) struct OutputDifference {
    pub site: CallSite,
    pub old: Vec<u8>,
    pub new: Vec<u8>,
}

impl Workbench<'_> {
    /// The sites whose outputs differ. `None` when the run was stopped.
    pub fn differences(old: &Self, new: &Self) -> Option<Vec<OutputDifference>> {
        let mut seen = HashSet::new();
        let mut sites = new.sites();
        sites.retain(|site| {
            let is_last = !new
                .sites_in_pipeline(*site)
                .iter()
                .any(|it| it.call > site.call);
            is_last && old.call(*site).is_some() && seen.insert(new.text(*site))
        });
        let outputs = old.outputs(&sites)?.into_iter().zip(new.outputs(&sites)?);
        let pairs = sites.into_iter().zip(outputs);
        let differing = pairs.filter(|(_, (old, new))| old != new);
        Some(
            differing
                .map(|(site, (old, new))| OutputDifference { site, old, new })
                .collect(),
        )
    }

    /// Every call of a compiler, in order.
    pub fn sites(&self) -> Vec<CallSite> {
        let mut sites = Vec::new();
        for (commands, &line) in self
            .model
            .lines
            .iter()
            .zip(&self.open.ready.expansion.numbers)
        {
            for (pipeline, calls) in commands.pipelines.iter().map(|it| &it.calls).enumerate() {
                let compilers = (0..calls.len()).filter(|&call| is_compiler(&calls[call]));
                sites.extend(compilers.map(|call| CallSite {
                    line,
                    pipeline,
                    call,
                }));
            }
        }
        sites.retain(|site| site.line.is_some());
        sites
    }

    pub fn sites_in_pipeline(&self, site: CallSite) -> Vec<CallSite> {
        let calls = self.calls(site).unwrap_or_default();
        let compilers = (0..calls.len()).filter(|&call| is_compiler(&calls[call]));
        compilers.map(|call| CallSite { call, ..site }).collect()
    }

    pub fn call(&self, site: CallSite) -> Option<&Call> {
        self.calls(site)?.get(site.call)
    }

    /// What the compiler at `site` writes to standard error with more flags.
    pub fn errors_with(&self, site: CallSite, flags: &str) -> Option<PathBuf> {
        let command = format!(
            "{} {flags} > /dev/null 2> {}",
            self.text(site),
            self.quoted("errors")
        );
        self.run_after_their_lines(&[(site, command)])?;
        Some(self.path("errors"))
    }

    fn outputs(&self, sites: &[CallSite]) -> Option<Vec<Vec<u8>>> {
        let command = |(index, &site): (usize, &CallSite)| {
            let written = self.call(site).and_then(|call| match &call.output {
                Output::File(file) => Some(file.clone()),
                _ => (call.option("o").filter(|it| *it != "-")).map(|it| call.folder.join(it)),
            });
            let source = match written {
                Some(file) => quote::command(&["cat", &file.to_string_lossy()]),
                None => format!("{} | cat", self.text(site)),
            };
            (
                site,
                format!("{source} > {}", self.quoted(&index.to_string())),
            )
        };
        self.run_after_their_lines(&Vec::from_iter(sites.iter().enumerate().map(command)))?;
        // The two sides have their own `%t`, which an output may name.
        let temp = self.open.test.temp_base();
        let read = |index: usize| self.take(&index.to_string()).unwrap_or_default();
        let outputs = (0..sites.len()).map(read);
        Some(
            outputs
                .map(|it| it.replace(temp.as_os_str().as_encoded_bytes(), "%t"))
                .collect(),
        )
    }

    /// Runs each command after its site's line. Of the test's own lines, only those run that may
    /// leave something behind. Nothing that fails stops the rest.
    fn run_after_their_lines(&self, commands: &[(CallSite, String)]) -> Option<()> {
        let expansion = &self.open.ready.expansion;
        let mut lines = Vec::new();
        let last = commands
            .iter()
            .filter_map(|(site, _)| self.index(*site))
            .max();
        for index in 0..last.map_or(0, |last| last + 1) {
            let has_effect = !self.model.lines[index].has_no_effect_but_ptxas_object();
            let own = has_effect.then_some(&expansion.lines[index].text);
            let added = commands
                .iter()
                .filter(|(site, _)| site.line == expansion.numbers[index]);
            let texts = own.into_iter().chain(added.map(|(_, text)| text));
            lines.extend(texts.map(|text| (index, format!("{text} || :"))));
        }
        let ran = self.run_in_place_of(lines, Pipefail::AsTheSuiteSays);
        (!matches!(ran, Err(OutputError::Stopped))).then_some(())
    }

    fn index(&self, site: CallSite) -> Option<usize> {
        (self.open.ready.expansion.numbers.iter()).position(|number| *number == site.line)
    }

    fn calls(&self, site: CallSite) -> Option<&[Call]> {
        Some(
            &self.model.lines[self.index(site)?]
                .pipelines
                .get(site.pipeline)?
                .calls,
        )
    }

    /// The site's pipeline as it is written, up to and with its compiler.
    fn text(&self, site: CallSite) -> &str {
        self.index(site).map_or("", |index| {
            let line = &self.open.ready.expansion.lines[index].text;
            self.model.lines[index].pipelines[site.pipeline].text_before(site.call + 1, line)
        })
    }
}

pub(crate) fn is_compiler(call: &Call) -> bool {
    call.role == Role::Compiler || call.name().starts_with("clang")
}

/// The instructions in assembly, IR or MIR, with single spaces and no comments. They are the indented
/// lines, other than directives, labels, braces and YAML.
pub(crate) fn instructions(text: &[u8]) -> Vec<Vec<u8>> {
    static COMMENT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?-u)(?:^|\s)(?:;|//|# ).*").expect("the pattern is valid"));
    let instruction = |line: &[u8]| {
        let code = COMMENT.replace(line, b"");
        let words = Vec::from_iter(code.fields());
        let first = words.first()?;
        let is_other =
            b".#-{}()".contains(&first[0]) || (first.ends_with(b":") && !first.starts_with(b"%"));
        (line[0].is_ascii_whitespace() && !is_other).then(|| words.join(&b' '))
    };
    text.lines().filter_map(instruction).collect()
}
