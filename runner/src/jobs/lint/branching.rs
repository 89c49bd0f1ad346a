//! Expands a test's RUN lines with each `%if` going both ways, as it does on one machine or another.

use std::sync::LazyLock;

use indexmap::IndexSet;
use litrun_checks::lint::portability::Guard;
use litrun_config::TestFormat;
use regex::Regex;

use crate::run::Preparer;
use crate::suite::script::{Expander, Expansion, Script, StepKind};
use crate::suite::test::Test;

/// `%if condition %{` with the condition as a group, or an escaped percent sign.
pub(super) static IF_CONDITION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"%%|%if ([^%]*)%\{").expect("it is valid"));

/// Every outcome of this many distinct `%if` conditions is tried. Further ones follow these.
const FREE_CONDITIONS: usize = 6;

pub(super) struct Branching {
    /// One for each outcome. The bits of its position say which conditions held.
    pub expansions: Vec<Expansion>,
    conditions: IndexSet<String>,
    /// The position of each condition, with its RUN line. One in a `DEFINE` may reach any line.
    uses: Vec<(usize, Option<usize>)>,
}

impl Branching {
    /// `None` if a line cannot be expanded. The script's steps are of no use afterwards.
    pub fn of(preparer: &Preparer<'_>, test: &Test, script: &mut Script) -> Option<Self> {
        let switch = |index: usize| format!("litrun-branch-{}", index % FREE_CONDITIONS);
        let (mut conditions, mut uses) = (IndexSet::new(), Vec::new());
        for step in &mut script.steps {
            let line = (step.kind == StepKind::Run).then_some(*step.lines.start());
            let rewritten = IF_CONDITION.replace_all(&step.text, |found: &regex::Captures<'_>| {
                let Some(condition) = found.get(1) else {
                    return found[0].to_owned();
                };
                let (index, _) = conditions.insert_full(condition.as_str().trim().to_owned());
                uses.push((index, line));
                format!("%if {} %{{", switch(index))
            });
            // LLVM's config defines these only where there is a ptxas, and their default GPU varies.
            step.text =
                (rewritten.replace("%ptxas-verify", "ptxas -c -")).replace("%ptxas", "ptxas");
        }
        let preamble = match &test.config.format {
            Some(TestFormat::ShTest { preamble, .. }) => preamble.as_slice(),
            _ => &[],
        };
        let free = conditions.len().min(FREE_CONDITIONS);
        let expansions = preparer.with_expander(test, |expander| {
            let expand = |outcome: usize| {
                let mut features = expander.features.clone();
                features.extend((0..free).filter(|bit| outcome >> bit & 1 == 1).map(switch));
                let features = &features;
                Expander {
                    features,
                    ..*expander
                }
                .script(preamble, script)
                .ok()
            };
            (0..1 << free).map(expand).collect::<Option<_>>()
        })?;
        Some(Self {
            expansions,
            conditions,
            uses,
        })
    }

    /// How the conditions that bear on a RUN line went in one outcome.
    pub fn guards(&self, line: usize, outcome: usize) -> Vec<Guard> {
        let uses = self
            .uses
            .iter()
            .filter(|(_, used_in)| used_in.is_none_or(|it| it == line));
        let guards = uses.map(|&(index, _)| Guard {
            condition: self.conditions[index].clone(),
            must_hold: outcome >> (index % FREE_CONDITIONS) & 1 == 1,
        });
        guards.collect()
    }
}
