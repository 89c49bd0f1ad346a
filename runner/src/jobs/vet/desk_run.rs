//! Writes the shell command that shows a finding without `--vet`: the test's own commands, with `%t` in
//! a clean folder.

use std::path::{Path, PathBuf};

use litrun_config::TestFormat;
use litrun_shell::commands::{Input, Role};

use crate::run::{Preparer, Ready};
use crate::suite::script::{Expander, Paths};
use crate::suite::test::Test;
use crate::support::quote;

pub(super) struct DeskRun {
    pub test: Test,
    pub ready: Ready,
    /// Holds `%t`, and is made anew by the command.
    folder: PathBuf,
    /// A link to make, and its target.
    link: Option<[PathBuf; 2]>,
}

fn word(path: &Path) -> String {
    quote::word(&path.to_string_lossy()).into_owned()
}

impl DeskRun {
    /// With `under`, the paths of the test and of `%t` have those folders in them.
    pub fn new(preparer: &Preparer<'_>, test: &Test, under: Option<&Path>) -> Option<Self> {
        let folder = test.working_dir().join("Output/.vet");
        let mut top = folder.clone();
        top.extend(under);
        let mut test = test.clone();
        test.private_output = Some(top.join("Output"));
        let mut ready = preparer.prepare(&test).ok()?;
        let link = under.map(|_| [top.join("s"), test.suite.source_root.clone()]);
        if let Some([sources, _]) = &link {
            // The link is not there yet, so the script cannot be read through it.
            let (source, temp_base) = (&sources.join(&test.path), &test.temp_base());
            let preamble = match &test.config.format {
                Some(TestFormat::ShTest { preamble, .. }) => preamble.as_slice(),
                _ => &[],
            };
            let expansion = preparer.with_expander(&test, |expander| {
                let paths = Paths { source, temp_base };
                Expander { paths, ..*expander }.script(preamble, &ready.script)
            });
            let mut expansion = expansion.ok()?;
            // A line that was left out stays out.
            expansion.lines.retain(|line| {
                ready
                    .expansion
                    .lines
                    .iter()
                    .any(|it| it.label == line.label)
            });
            ready.expansion.lines = expansion.lines;
        }
        Some(Self {
            test,
            ready,
            folder,
            link,
        })
    }

    /// Leaves only the line at `index`, and those that it needs.
    pub fn keep_only(mut self, index: usize) -> Self {
        let needed = self.ready.model(&self.test).needs(index);
        for (at, line) in self.ready.expansion.lines.iter_mut().enumerate() {
            if at != index && !needed.contains(&at) {
                line.text.clear();
            }
        }
        self
    }

    /// Makes each FileCheck call of a line print the checksum of its input.
    pub fn with_checksums(mut self, index: usize) -> Self {
        let model = self.ready.model(&self.test);
        let calls = Vec::from_iter(
            model.lines[index]
                .calls()
                .filter(|it| it.role == Role::FileCheck),
        );
        for call in calls.iter().rev() {
            let redirected = match &call.input {
                Input::File(file) => Some(file.as_path()),
                _ => None,
            };
            let file = call.option("input-file").filter(|it| *it != "-");
            let file = file.map(Path::new).or(redirected);
            let checksum = file.map_or("cksum".into(), |file| format!("cksum < {}", word(file)));
            (self.ready.expansion.lines[index].text).replace_range(call.span.clone(), &checksum);
        }
        self
    }

    pub fn once(&self) -> String {
        // The link leads to a folder above it, and a program that follows links would never end.
        let tidy = self.link.as_ref().map(|[link, _]| {
            format!(
                "trap {} EXIT; ",
                quote::word(&format!("rm -f {}", word(link)))
            )
        });
        format!(
            "({}{}{}{})",
            tidy.unwrap_or_default(),
            self.settings(),
            self.clean_start(),
            self.commands()
        )
    }

    /// The second run meets what the first has left.
    pub fn twice(&self) -> String {
        let (settings, start, commands) = (self.settings(), self.clean_start(), self.commands());
        format!("({settings}{start}for run in 1 2; do ({commands}) || exit; done)")
    }

    /// Each run starts clean.
    pub fn repeated(&self, times: usize) -> String {
        let (settings, start, commands) = (self.settings(), self.clean_start(), self.commands());
        format!("({settings}for run in $(seq {times}); do ({start}{commands}) || exit; done)")
    }

    fn settings(&self) -> String {
        let config = &self.test.config;
        let own = std::env::var("PATH").unwrap_or_default();
        let added = (config
            .environment
            .get("PATH")
            .into_iter()
            .flat_map(|path| path.split(':')))
        .take_while(|folder| Some(*folder) != own.split(':').next());
        let added = Vec::from_iter(added).join(":");
        let mut text = String::from(if config.pipefail {
            "set -o pipefail; "
        } else {
            ""
        });
        if !added.is_empty() {
            text += &format!("PATH={}:$PATH; ", quote::word(&added));
        }
        for (name, value) in &config.environment {
            // The folder for temporary files is gone by then.
            let is_own = !["PATH", "TMP", "TMPDIR", "TEMP", "TEMPDIR"].contains(&name.as_str());
            if is_own && std::env::var(name).as_ref() != Ok(value) {
                text += &format!("export {}; ", quote::word(&format!("{name}={value}")));
            }
        }
        text
    }

    fn clean_start(&self) -> String {
        let (working_dir, output) = (self.test.working_dir(), self.test.private_output.as_deref());
        let name = self.folder.to_string_lossy();
        let is_used = self
            .ready
            .expansion
            .lines
            .iter()
            .any(|line| line.text.contains(&*name));
        let mut steps = Vec::new();
        if is_used || self.link.is_some() {
            steps.push(format!("rm -rf {}", word(&self.folder)));
            steps.extend(output.map(|it| format!("mkdir -p {}", word(it))));
        }
        steps.extend(
            (self.link.iter()).map(|[link, real]| format!("ln -s {} {}", word(real), word(link))),
        );
        if !working_dir.is_dir() {
            steps.push(format!("mkdir -p {}", word(&working_dir)));
        }
        steps.iter().flat_map(|step| [step, " && "]).collect()
    }

    fn commands(&self) -> String {
        let model = self.ready.model(&self.test);
        let mut text = format!("cd {}", word(&self.test.working_dir()));
        for (line, model) in self.ready.expansion.lines.iter().zip(&model.lines) {
            match line.text.trim().trim_end_matches(';') {
                "" => {}
                line if model.is_exact && model.pipelines.len() == 1 => text.extend([" && ", line]),
                line => text.extend([" && { ", line, "; }"]),
            }
        }
        text
    }
}
