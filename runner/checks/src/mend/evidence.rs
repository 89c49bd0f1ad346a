//! What all the failed tests together say of each rule.

use std::collections::{BTreeMap, BTreeSet};

use super::draft::FailedTest;
use super::repair::{Repair, Sighting};
use super::rule::MendRule;
use super::term::Outputs;

/// A rule that fewer tests need may be a bug that they have caught.
pub const COMMON: usize = 3;
/// Enough lines to show the forms that a rule occurs in.
const MAX_SAMPLES: usize = 64;

/// Each rule that some test needs.
pub struct Evidence<'a> {
    pub(super) findings: BTreeMap<MendRule, RuleEvidence>,
    /// The input of every call of every test.
    pub(super) outputs: Outputs<'a>,
}

/// What speaks for one rule.
#[derive(Default)]
pub struct RuleEvidence {
    /// The files of tests that need the rule.
    pub tests: usize,
    /// How many of their directives do.
    pub checks: usize,
    /// With it and others, some test passes.
    pub(super) can_mend: bool,
    /// The kinds of line that it was seen on.
    pub(super) heads: BTreeSet<Option<Vec<u8>>>,
    /// One for each form that it was seen in.
    pub(super) samples: Vec<Sighting>,
    /// The clearest of those directives.
    pub example: Example,
}

/// A directive that needs a rule.
#[derive(Default)]
pub struct Example {
    rank: (bool, usize),
    /// Such as `a.ll:12`.
    pub place: String,
    /// As it is written.
    pub pattern: Vec<u8>,
    /// The line that it matches with the rule.
    pub output: Vec<u8>,
}

impl<'a> Evidence<'a> {
    /// `repairs` were made with every rule allowed.
    pub fn gather(tests: &[&'a FailedTest], repairs: &[Repair<'_>]) -> Self {
        let mut findings = BTreeMap::<MendRule, RuleEvidence>::new();
        // Two suites may run one file, which is still one test's word.
        let mut counted = BTreeSet::new();
        for repair in repairs {
            let draft = &repair.draft;
            let is_new_file = counted.insert(&draft.test.file);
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
            let mut checks = BTreeMap::<&MendRule, usize>::new();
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
        let calls = tests.iter().flat_map(|test| &test.calls);
        Self {
            findings,
            outputs: Outputs::new(calls.map(|call| call.input.as_slice())),
        }
    }

    /// The rules worth a decision, the commonest first.
    pub fn offers(&self) -> Vec<(&MendRule, &RuleEvidence)> {
        let is_offered =
            |(_, finding): &(_, &RuleEvidence)| finding.can_mend || finding.tests >= COMMON;
        let mut offers = Vec::from_iter(self.findings.iter().filter(is_offered));
        offers.sort_by_key(|(_, finding)| std::cmp::Reverse((finding.tests, finding.checks)));
        offers
    }
}
