//! Finds the FileCheck commands that a test could run, on any machine.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use litrun_config::TestFormat;
use litrun_filecheck::outline::{self, Usage};

use super::features::IF_CONDITION;
use crate::format::{Context, sh_test};
use crate::script::{Expander, Script};
use crate::shell;
use crate::test::Test;

/// Every outcome of this many distinct `%if` conditions is tried. Further ones follow these.
const FREE_CONDITIONS: usize = 6;

/// What the FileCheck commands that read one file look for.
#[derive(Default)]
pub(super) struct Readers {
    pub check_prefixes: BTreeSet<String>,
    pub comment_prefixes: BTreeSet<String>,
    /// The check prefixes of the commands that do not stand behind `not`.
    pub meant_to_pass: BTreeSet<String>,
    /// A command that we cannot see into may look for more.
    pub is_partial: bool,
}

impl Readers {
    pub fn join(&mut self, other: Self) {
        self.check_prefixes.extend(other.check_prefixes);
        self.comment_prefixes.extend(other.comment_prefixes);
        self.meant_to_pass.extend(other.meant_to_pass);
        self.is_partial |= other.is_partial;
    }
}

/// What one test's RUN lines check.
#[derive(Default)]
pub(super) struct Survey {
    /// The test's real path, if it is a regular file.
    pub file: Option<PathBuf>,
    pub own: Readers,
    pub others: BTreeMap<PathBuf, Readers>,
    /// Why the test cannot run.
    pub error: Option<String>,
}

pub(super) fn survey(context: &Context<'_>, test: &Test) -> Survey {
    let mut survey = Survey {
        file: regular_file(&test.file()),
        ..Survey::default()
    };
    match Script::read(&test.file()).map(|script| possible_lines(context, test, script)) {
        Ok(Some(lines)) => lines.iter().for_each(|line| survey.add_line(test, line)),
        Ok(None) => {
            survey.own.is_partial = true;
            // A branch or a test that does not run here may lack its substitutions here.
            survey.error = (sh_test::prepare(context, test).err())
                .filter(|result| result.verdict.is_failure() && !test.config.unsupported)
                .map(|result| result.log);
        }
        Err(error) => {
            survey.own.is_partial = true;
            survey.error = Some(error.located(&test.file()));
        }
    }
    survey
}

/// The RUN lines after substitution, with each `%if` going both ways.
fn possible_lines(
    context: &Context<'_>,
    test: &Test,
    mut script: Script,
) -> Option<BTreeSet<String>> {
    let switch = |index: usize| format!("litrun-branch-{}", index % FREE_CONDITIONS);
    let mut conditions = HashMap::new();
    for step in &mut script.steps {
        let rewritten = IF_CONDITION.replace_all(&step.text, |found: &regex::Captures<'_>| {
            let Some(condition) = found.get(1) else {
                return found[0].to_owned();
            };
            let next = conditions.len();
            let index = conditions.entry(condition.as_str().trim().to_owned());
            format!("%if {} %{{", switch(*index.or_insert(next)))
        });
        step.text = rewritten.into_owned();
    }
    let preamble = match &test.config.format {
        Some(TestFormat::ShTest { preamble, .. }) => preamble.as_slice(),
        _ => &[],
    };
    let free = conditions.len().min(FREE_CONDITIONS);
    sh_test::with_expander(context, test, |expander| {
        let mut lines = BTreeSet::new();
        for outcome in 0..1 << free {
            let mut features = expander.features.clone();
            features.extend((0..free).filter(|bit| outcome >> bit & 1 == 1).map(switch));
            let expander = Expander {
                features: &features,
                ..*expander
            };
            let expansion = expander.script(preamble, &script).ok()?;
            lines.extend(expansion.lines.into_iter().map(|line| line.text));
        }
        Some(lines)
    })
}

impl Survey {
    fn add_line(&mut self, test: &Test, line: &str) {
        let Ok(list) = shell::parse_line(line) else {
            self.own.is_partial = true;
            return;
        };
        for command in shell::commands(&list) {
            let words = Vec::from_iter(command.words.iter().map(|word| word.text.as_str()));
            // It may follow `not`, `env` or any other wrapper.
            let is_filecheck = |word: &&str| shell::unversioned_name(word) == "FileCheck";
            let Some(start) = words.iter().position(is_filecheck) else {
                self.own.is_partial |= may_hide_filecheck(&words);
                continue;
            };
            let inherited = test
                .config
                .environment
                .get("FILECHECK_OPTS")
                .map(String::as_str);
            let mut wrapper = words[..start].iter().rev();
            let options = wrapper
                .find_map(|word| word.strip_prefix("FILECHECK_OPTS="))
                .or(inherited);
            let args = (["FileCheck"].into_iter())
                .chain(options.unwrap_or_default().split_whitespace())
                .chain(words[start + 1..].iter().copied());
            match outline::usage(&Vec::from_iter(args.map(OsString::from))) {
                Some(usage) => {
                    let is_not = |word: &&str| shell::unversioned_name(word) == "not";
                    self.add_call(test, usage, words[..start].iter().any(is_not));
                }
                None => self.own.is_partial = true,
            }
        }
    }

    fn add_call(&mut self, test: &Test, usage: Usage, is_negated: bool) {
        // A check file that the test makes, with split-file or sed, is taken to be its own text.
        let scratch = test.temp_base();
        let other = (usage.check_file.map(|file| test.working_dir().join(file)))
            .filter(|file| !scratch.parent().is_some_and(|made| file.starts_with(made)))
            .and_then(|file| regular_file(&file))
            .filter(|file| Some(file) != self.file.as_ref());
        let readers = match other {
            Some(file) => self.others.entry(file).or_default(),
            None => &mut self.own,
        };
        if !is_negated {
            readers.meant_to_pass.extend(usage.check_prefixes.clone());
        }
        readers.check_prefixes.extend(usage.check_prefixes);
        readers.comment_prefixes.extend(usage.comment_prefixes);
    }
}

/// A script, a substitution that this machine lacks, or a tool that reads checks by itself.
fn may_hide_filecheck(words: &[&str]) -> bool {
    let program = words.first().map_or("", |it| shell::unversioned_name(it));
    let is_interpreter = matches!(program, "sh" | "bash") || program.starts_with("python");
    is_interpreter
        || program.starts_with('%')
        || words.iter().any(|word| {
            let name = word.rsplit('/').next().unwrap_or(word).to_ascii_lowercase();
            let is_another_filecheck =
                name.ends_with("filecheck") || name.starts_with("filecheck.");
            is_another_filecheck
                || name.ends_with(".py")
                || name.ends_with(".sh")
                || word.contains("FileCheck ")
                || word.contains("-check-prefix")
        })
}

fn regular_file(path: &Path) -> Option<PathBuf> {
    path.canonicalize().ok().filter(|real| real.is_file())
}
