//! Runs a test's tools for the generators of checks.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use litrun_checks::generate::{Assembled, Release, RunLine, ToolError, Tools};
use litrun_shell::commands::{Call, Input};

use super::real;
use crate::run::outputs::{Splice, Workbench};
use crate::support::quote;

/// For a tool that does not say which it is.
const USUAL_RELEASE: Release = Release(22);

/// The release of each program that was asked, by its path.
#[derive(Default)]
pub(super) struct Releases(Mutex<HashMap<String, Release>>);

pub(super) struct TestTools<'a> {
    pub bench: &'a Workbench<'a>,
    pub releases: &'a Releases,
}

impl Tools for TestTools<'_> {
    fn outputs(&self, runs: &[RunLine<'_>]) -> Result<Vec<Option<Vec<u8>>>, ToolError> {
        let splice = |(number, run): (usize, &RunLine<'_>)| Splice {
            index: run.index,
            span: run.checker().span.clone(),
            text: format!("cat > {}", self.bench.quoted(&number.to_string())),
        };
        let splices = runs.iter().enumerate().map(splice).collect();
        self.bench.run_spliced(splices).map_err(failure)?;
        let read = |number: usize| self.bench.take(&number.to_string()).ok();
        Ok((0..runs.len()).map(read).collect())
    }

    fn release(&self, tool: &Call) -> Release {
        let known = || (self.releases.0.lock()).unwrap_or_else(PoisonError::into_inner);
        if let Some(&release) = known().get(&tool.program) {
            return release;
        }
        let banner = (self.bench).output_of(&quote::command(&[&tool.program, "--version"]));
        let release = banner.and_then(|banner| {
            let banner = String::from_utf8_lossy(&banner);
            let mut names = ["LLVM version ", "clang version "].iter();
            let (_, version) = names.find_map(|name| banner.split_once(name))?;
            let major = version.split(|c: char| !c.is_ascii_digit()).next()?;
            major.parse().ok().map(Release)
        });
        // A bare name may mean another program in another suite.
        if let Some(release) = release.filter(|_| tool.program.starts_with('/')) {
            known().insert(tool.program.clone(), release);
        }
        release.unwrap_or(USUAL_RELEASE)
    }

    fn assemble(&self, run: &RunLine<'_>, inputs: &[String]) -> Result<Vec<Assembled>, ToolError> {
        let (mc, open) = (&run.stages()[0], &self.bench.open);
        let is_kept = |word: &&String| !mc.is_negated() || word.contains('=') || *word == "env";
        let is_the_test = |word: &&String| real(&mc.folder.join(word)) == real(&open.test.file());
        let args = mc.args.iter().filter(|word| !is_the_test(word));
        let words = (mc.wrappers.iter().filter(is_kept))
            .chain([&mc.program])
            .chain(args);
        let command = quote::command(&Vec::from_iter(words));
        let line = &open.ready.expansion.lines[run.index].text;
        let rest = &line[mc.span.end..run.checker().span.start];
        let mut commands = Vec::new();
        for (number, text) in inputs.iter().enumerate() {
            (self.bench.put(&format!("{number}.in"), text)).map_err(failure)?;
            let [input, output, errors] =
                ["in", "out", "err"].map(|end| self.bench.quoted(&format!("{number}.{end}")));
            // Statements may be wrong on purpose.
            commands.push(format!(
                "{command} < {input} 2> {errors} {rest} cat > {output} || true"
            ));
        }
        self.run_in_place_of(run, commands.join(" ; "))?;
        let read = |number: usize| Assembled {
            output: self.bench.take(&format!("{number}.out")).ok(),
            errors: (self.bench.take(&format!("{number}.err"))).unwrap_or_default(),
        };
        Ok((0..inputs.len()).map(read).collect())
    }

    fn syntax_tree(&self, run: &RunLine<'_>) -> Result<Vec<u8>, ToolError> {
        let clang = &run.stages()[0];
        let dump = match clang.has_flag("cc1") {
            true => "-ast-dump=json",
            false => "-Xclang -ast-dump=json",
        };
        let words = (clang.wrappers.iter().chain([&clang.program])).chain(&clang.args);
        let redirect = |file: &Path| format!("< {}", quote::word(&file.to_string_lossy()));
        let input = match &clang.input {
            Input::File(file) => redirect(file),
            _ => String::new(),
        };
        let command = format!(
            "{} -fsyntax-only -o - {dump} {input} > {}",
            quote::command(&Vec::from_iter(words)),
            self.bench.quoted("tree")
        );
        self.run_in_place_of(run, command)?;
        self.bench.take("tree").map_err(failure)
    }
}

impl TestTools<'_> {
    /// Runs `text` in place of the whole pipeline.
    fn run_in_place_of(&self, run: &RunLine<'_>, text: String) -> Result<(), ToolError> {
        let splice = Splice {
            index: run.index,
            span: run.pipeline.calls[0].span.start..run.checker().span.end,
            text,
        };
        self.bench.run_spliced(vec![splice]).map_err(failure)
    }
}

fn failure(error: impl std::error::Error + Send + Sync + 'static) -> ToolError {
    ToolError(error.into())
}
