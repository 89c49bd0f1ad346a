//! RUN lines that pass on their author's machine and fail on another.
//!
//! Each rule imagines a machine that lacks something, and asks whether the test's conditions keep the
//! line from running there. So it does not matter how a condition is spelt, or what this machine has.

mod assertions;
mod ptxas;
mod read_only;
pub mod targets;

use std::path::Path;

use bstr::ByteSlice;
use litrun_shell::commands::{Call, LineModel};

use super::finding::LintRule;
use super::run_lines::Slip;

/// Says whether a machine has a feature. `None` leaves it open.
pub type Machine<'a> = &'a dyn Fn(&str) -> Option<bool>;

/// A condition that decides whether a line runs and must pass.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Guard {
    /// As written.
    pub condition: String,
    /// False for `UNSUPPORTED`, `XFAIL` and `%else`.
    pub must_hold: bool,
}

/// A RUN line after substitution, for one way in which its `%if` conditions can go.
pub struct GuardedLine {
    /// Where it starts in the file.
    pub number: usize,
    /// What it then runs.
    pub commands: LineModel,
    /// How the conditions went.
    pub branches: Vec<Guard>,
}

/// What the rules need to know of a test and its suite.
pub struct TestFacts<'a> {
    /// What `%s` stands for.
    pub file: &'a Path,
    /// Its contents.
    pub text: &'a [u8],
    /// In the order of the file, for each way that the conditions can go.
    pub lines: &'a [GuardedLine],
    /// The conditions of the whole test.
    pub guards: &'a [Guard],
    /// Whether a condition holds on a machine, if that is certain.
    pub decide: &'a dyn Fn(&str, Machine<'_>) -> Option<bool>,
    /// Whether a path is among the suite's sources.
    pub is_source: &'a dyn Fn(&Path) -> bool,
    /// The text of the configurations between the suite's and the test.
    pub local_configs: &'a str,
    /// Gives the text of the suite's own.
    pub suite_configs: &'a dyn Fn() -> String,
    /// The suite has features such as `x86-registered-target`.
    pub has_target_features: bool,
    /// A folder named for a target is taken to run only where that target is built.
    pub trusts_folder_names: bool,
}

/// The findings of every rule here.
pub fn examine(test: &TestFacts<'_>) -> Vec<Slip> {
    let mut slips = Vec::from_iter(assertions::examine(test));
    slips.extend(targets::unguarded(test));
    slips.extend(targets::default_triple(test));
    slips.extend(ptxas::examine(test));
    slips.extend(read_only::examine(test));
    slips
}

impl TestFacts<'_> {
    fn calls(&self) -> impl Iterator<Item = (&GuardedLine, &Call)> {
        (self.lines.iter()).flat_map(|line| line.commands.calls().map(move |call| (line, call)))
    }

    /// Whether no condition keeps the line from running on the machine, or excuses its failure.
    fn runs_on(&self, line: &GuardedLine, machine: Machine<'_>) -> bool {
        let mut guards = self.guards.iter().chain(&line.branches);
        guards.all(|guard| (self.decide)(&guard.condition, machine) != Some(!guard.must_hold))
    }

    /// A rule that reports only its first fault must pass over the lines that a marker allows.
    fn allows(&self, line: &GuardedLine, rule: LintRule) -> bool {
        let finding = line.slip(rule, "", String::new()).place(self.text);
        (super::not_silenced(self.text, vec![finding]).iter()).all(|it| it.rule != rule)
    }

    /// A `REQUIRES` line, with the comment character that the RUN line has.
    fn requires(&self, line: &GuardedLine, feature: &str) -> String {
        let content = self.text.lines().nth(line.number - 1).unwrap_or_default();
        let before = &content[..content.find("RUN:").unwrap_or(0)];
        format!("{}REQUIRES: {feature}", before.trim_start().to_str_lossy())
    }
}

impl GuardedLine {
    /// A finding that points at `text`.
    fn slip(&self, rule: LintRule, text: &str, message: String) -> Slip {
        Slip {
            line: self.number,
            text: text.to_owned(),
            rule,
            message,
        }
    }
}

fn is_listed(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}
