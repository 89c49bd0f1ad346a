//! Runs a test's compiler commands on their own, to get at what they print.

use std::collections::HashSet;
use std::path::PathBuf;

use bstr::ByteSlice;
use tempfile::TempDir;

use crate::commands::{Call, Line, Model, Output, Role};
use crate::run::format::{Executor, Job};
use crate::shell::{self, Ending};
use crate::suite::test::Test;
use crate::support::quote;

/// A test that has been entered, with a folder for the outputs.
pub(crate) struct Workbench<'a> {
    job: Job<'a>,
    model: Model,
    folder: TempDir,
}

/// Where a compiler is called in a script.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Site {
    /// The RUN line's number.
    pub line: Option<usize>,
    pipeline: usize,
    call: usize,
}

/// What the two compilers printed at one site.
pub(crate) struct Difference {
    pub site: Site,
    pub old: Vec<u8>,
    pub new: Vec<u8>,
}

impl<'a> Workbench<'a> {
    pub fn new(executor: &'a Executor<'a>, test: &'a Test) -> anyhow::Result<Self> {
        let job = executor.enter(test, &|| {});
        let job = job.map_err(|_| anyhow::anyhow!("{} cannot be run", test.name))?;
        Ok(Self {
            model: job.ready.model(&job.test),
            folder: TempDir::with_prefix("lit-outputs-")?,
            job,
        })
    }

    /// The sites whose outputs differ. `None` when the run was stopped.
    pub fn differences(old: &Self, new: &Self) -> Option<Vec<Difference>> {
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
                .map(|(site, (old, new))| Difference { site, old, new })
                .collect(),
        )
    }

    /// Every call of a compiler, in order.
    pub(super) fn sites(&self) -> Vec<Site> {
        let mut sites = Vec::new();
        for (commands, &line) in self
            .model
            .lines
            .iter()
            .zip(&self.job.ready.expansion.numbers)
        {
            for (pipeline, calls) in commands.pipelines.iter().map(|it| &it.calls).enumerate() {
                let compilers = (0..calls.len()).filter(|&call| is_compiler(&calls[call]));
                sites.extend(compilers.map(|call| Site {
                    line,
                    pipeline,
                    call,
                }));
            }
        }
        sites.retain(|site| site.line.is_some());
        sites
    }

    pub(super) fn sites_in_pipeline(&self, site: Site) -> Vec<Site> {
        let calls = self.calls(site).unwrap_or_default();
        let compilers = (0..calls.len()).filter(|&call| is_compiler(&calls[call]));
        compilers.map(|call| Site { call, ..site }).collect()
    }

    pub(super) fn call(&self, site: Site) -> Option<&Call> {
        self.calls(site)?.get(site.call)
    }

    /// What the compiler at `site` writes to standard error with more flags.
    pub(super) fn errors_with(&self, site: Site, flags: &str) -> Option<PathBuf> {
        let file = self.folder.path().join("errors");
        let target = quote::word(&file.to_string_lossy()).into_owned();
        self.run(&[(
            site,
            format!("{} {flags} > /dev/null 2> {target}", self.text(site)),
        )])?;
        Some(file)
    }

    fn outputs(&self, sites: &[Site]) -> Option<Vec<Vec<u8>>> {
        let file = |index: usize| self.folder.path().join(index.to_string());
        let command = |(index, &site): (usize, &Site)| {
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
                format!("{source} > {}", quote::word(&file(index).to_string_lossy())),
            )
        };
        self.run(&Vec::from_iter(sites.iter().enumerate().map(command)))?;
        // The two sides have their own `%t`, which an output may name.
        let temp = self.job.test.temp_base();
        let read = |index| std::fs::read(file(index)).unwrap_or_default();
        let outputs = (0..sites.len()).map(read);
        Some(
            outputs
                .map(|it| it.replace(temp.as_os_str().as_encoded_bytes(), "%t"))
                .collect(),
        )
    }

    /// Runs each command after its site's line. Of the test's own lines, only those run that may
    /// leave something behind. Nothing that fails stops the rest.
    fn run(&self, commands: &[(Site, String)]) -> Option<()> {
        let expansion = &self.job.ready.expansion;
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
            lines.extend(
                own.into_iter()
                    .chain(added.map(|(_, text)| text))
                    .map(|text| Line {
                        label: expansion.lines[index].label.clone(),
                        text: format!("{text} || :"),
                    }),
            );
        }
        let ran = shell::run(&lines, self.job.setting());
        (!ran.is_ok_and(|transcript| transcript.ending == Ending::Stopped)).then_some(())
    }

    fn index(&self, site: Site) -> Option<usize> {
        (self.job.ready.expansion.numbers.iter()).position(|number| *number == site.line)
    }

    fn calls(&self, site: Site) -> Option<&[Call]> {
        Some(
            &self.model.lines[self.index(site)?]
                .pipelines
                .get(site.pipeline)?
                .calls,
        )
    }

    /// The site's pipeline as it is written, up to and with its compiler.
    fn text(&self, site: Site) -> &str {
        self.index(site).map_or("", |index| {
            let line = &self.job.ready.expansion.lines[index].text;
            self.model.lines[index].pipelines[site.pipeline].text_before(site.call + 1, line)
        })
    }
}

pub(super) fn is_compiler(call: &Call) -> bool {
    call.role == Role::Compiler || call.name().starts_with("clang")
}
