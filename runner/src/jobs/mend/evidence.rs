//! What all the failed tests together say of each rule.

use std::collections::{BTreeMap, BTreeSet};

use super::draft::Subject;
use super::repair::{Repair, Sighting};
use super::rule::Rule;
use super::term::Outputs;

/// A rule that fewer tests need may be a bug that they have caught.
pub(super) const COMMON: usize = 3;
/// Enough lines to show the forms that a rule occurs in.
const MAX_SAMPLES: usize = 64;

pub(super) struct Evidence<'a> {
    pub findings: BTreeMap<Rule, Finding>,
    /// The input of every call of every test.
    pub outputs: Outputs<'a>,
}

#[derive(Default)]
pub(super) struct Finding {
    /// The files of tests that need the rule, and how many of their directives do.
    pub tests: usize,
    pub checks: usize,
    /// With it and others, some test passes.
    pub can_mend: bool,
    /// The kinds of line that it was seen on.
    pub heads: BTreeSet<Option<Vec<u8>>>,
    /// One for each form that it was seen in.
    pub samples: Vec<Sighting>,
    pub example: Example,
}

/// A directive that needs a rule.
#[derive(Default)]
pub(super) struct Example {
    rank: (bool, usize),
    pub place: String,
    pub pattern: Vec<u8>,
    pub output: Vec<u8>,
}

impl<'a> Evidence<'a> {
    /// `repairs` were made with every rule allowed.
    pub fn gather(subjects: &[&'a Subject], repairs: &[Repair<'_>]) -> Self {
        let mut findings = BTreeMap::<Rule, Finding>::new();
        // Two suites may run one file, which is still one test's word.
        let mut counted = BTreeSet::new();
        for repair in repairs {
            let draft = &repair.draft;
            let is_new_file = counted.insert(&draft.subject.file);
            for sighting in &repair.sightings {
                let finding = findings.entry(sighting.rule.clone()).or_default();
                let can_mend = repair.obstacle.is_none();
                // The best example is of a test that is mended, and needs the fewest other rules.
                let rank = (!can_mend, draft.sites[&sighting.place].rules.len());
                if finding.samples.is_empty() || rank < finding.example.rank {
                    finding.example = Example {
                        rank,
                        place: draft.locate(sighting.place),
                        pattern: draft.sites[&sighting.place].written.clone(),
                        output: sighting.lines[1].trim_ascii().to_vec(),
                    };
                }
                finding.can_mend |= can_mend;
                finding.heads.insert(sighting.head.clone());
                let is_known = |sample: &Sighting| sample.fields == sighting.fields;
                if finding.samples.len() < MAX_SAMPLES && !finding.samples.iter().any(is_known) {
                    finding.samples.push(sighting.clone());
                }
            }
            let mut checks = BTreeMap::<&Rule, usize>::new();
            for site in draft.sites.values().filter(|_| is_new_file) {
                for rule in BTreeSet::from_iter(&site.rules) {
                    *checks.entry(rule).or_default() += 1;
                }
            }
            for (rule, checks) in checks {
                let finding = findings.get_mut(rule).expect("it was sighted");
                finding.tests += 1;
                finding.checks += checks;
            }
        }
        let calls = subjects.iter().flat_map(|subject| &subject.calls);
        Self {
            findings,
            outputs: Outputs::new(calls.map(|call| call.input.as_slice())),
        }
    }

    /// The rules worth a decision, the commonest first.
    pub fn offers(&self) -> Vec<(&Rule, &Finding)> {
        let is_offered = |(_, finding): &(_, &Finding)| finding.can_mend || finding.tests >= COMMON;
        let mut offers = Vec::from_iter(self.findings.iter().filter(is_offered));
        offers.sort_by_key(|(_, finding)| std::cmp::Reverse((finding.tests, finding.checks)));
        offers
    }
}
