//! Rewords a test's failing directives, one after another, until every FileCheck call passes.

use std::collections::HashSet;

use litrun_filecheck::cli::Failure;
use litrun_filecheck::outline::Kind;
use litrun_filecheck::wording::{Change, Part, Rewording, Wording};

use super::MendError;
use super::draft::{DirectivePlace, Draft, FailedTest};
use super::rule::MendRule;
use super::term::{Outputs, Term};

/// A round gets past one failure in each labelled block, and past all that have the same rename.
const MAX_ROUNDS: usize = 200;

/// A line of output that a rule made a directive match.
#[derive(Debug, Clone)]
pub(super) struct Sighting {
    pub rule: MendRule,
    pub place: DirectivePlace,
    /// See [`Term::head`].
    pub head: Option<Vec<u8>>,
    /// The line as it presumably was, and as it is.
    pub lines: [Vec<u8>; 2],
    /// Likewise the part of it between blanks that has the word.
    pub fields: [Vec<u8>; 2],
}

/// One test, with its directives reworded as far as some rules go.
pub struct Repair<'a> {
    pub(super) draft: Draft<'a>,
    pub(super) sightings: Vec<Sighting>,
    /// Why a call still fails, if one does.
    pub(super) obstacle: Option<MendError>,
    /// The input of each call.
    outputs: Vec<Outputs<'a>>,
    accepts: &'a (dyn Fn(&MendRule) -> bool + Sync),
}

impl<'a> Repair<'a> {
    /// Goes as far as the rules that `accepts` allows can take it.
    pub fn of(test: &'a FailedTest, accepts: &'a (dyn Fn(&MendRule) -> bool + Sync)) -> Self {
        let inputs = test.calls.iter().map(|call| call.input.as_slice());
        let mut repair = Self {
            draft: Draft::new(test),
            sightings: Vec::new(),
            obstacle: None,
            outputs: inputs.map(|input| Outputs::new([input])).collect(),
            accepts,
        };
        let mut hopeless = HashSet::new();
        for _ in 0..MAX_ROUNDS {
            if !repair.round(&mut hopeless) {
                break;
            }
        }
        repair
    }

    /// Checks each call once, and says whether anything was reworded.
    /// `hopeless` has the searches for which no line was found.
    fn round(&mut self, hopeless: &mut HashSet<(usize, usize, usize, Vec<u8>)>) -> bool {
        let mut has_changed = false;
        self.obstacle = None;
        for (index, call) in self.draft.test.calls.iter().enumerate() {
            let mismatch = match call.check(&self.draft.check_text(index)) {
                Ok(()) => continue,
                Err(Some(mismatch)) => mismatch,
                Err(None) => {
                    self.obstacle = Some(MendError::MalformedCall);
                    return false;
                }
            };
            for failure in &mismatch.failures {
                let place = (self.draft.sheets[index], failure.line.unwrap_or(0));
                self.obstacle.get_or_insert_with(|| match failure.line {
                    Some(_) => MendError::NoRule {
                        place: self.draft.locate(place),
                    },
                    None => MendError::ImplicitNotMatches,
                });
                let pattern = failure.wording.text().to_vec();
                let search = (index, place.1, failure.searched.start, pattern);
                if hopeless.contains(&search) || !self.is_current(place, failure) {
                    continue;
                }
                match self.nearest(place, failure, &mismatch.input) {
                    Some(nearest) => {
                        self.reword(place, &nearest);
                        has_changed = true;
                    }
                    None => _ = hopeless.insert(search),
                }
            }
        }
        has_changed
    }

    /// Whether the failure is of the directive as it now stands, and not as a rename has left it.
    fn is_current(&self, place: DirectivePlace, failure: &Failure) -> bool {
        let words = |wording: &Wording| {
            let words = wording.text().split(u8::is_ascii_whitespace);
            Vec::from_iter(words.filter(|word| !word.is_empty()).map(<[u8]>::to_vec))
        };
        (self.draft.sites.get(&place))
            .is_some_and(|site| words(&site.wording) == words(&failure.wording))
    }

    /// The changes count the tokens of the site, which has no blank at its start.
    fn nearest<'t>(
        &self,
        place: DirectivePlace,
        failure: &Failure,
        input: &'t [u8],
    ) -> Option<Rewording<'t>> {
        let indent = usize::from(failure.wording.part(0) == Some(Part::Blank));
        let moved = |change: &Change<'_>| change.tokens.start - indent..change.tokens.end - indent;
        let allow = |change: &Change<'_>| {
            let tokens = moved(change);
            self.rule_for(place, &Change { tokens, ..*change })
                .is_some()
        };
        let mut nearest = failure.nearest(input, &allow)?;
        (nearest.changes.iter_mut()).for_each(|change| change.tokens = moved(change));
        let wording = &self.draft.sites[&place].wording;
        let is_fragment = |change| super::rule::is_fragment(wording, change, nearest.line);
        (!nearest.changes.iter().any(is_fragment)).then_some(nearest)
    }

    /// The accepted rule that a change to this directive would be, if any.
    fn rule_for(&self, place: DirectivePlace, change: &Change<'_>) -> Option<MendRule> {
        let site = &self.draft.sites[&place];
        let rule = MendRule::of(&site.wording, change).filter(self.accepts)?;
        // A word is changed once, so that two rules never add up to a third.
        let is_own_work = |earlier: &MendRule| super::term::has_word(&earlier.new, &rule.old);
        let is_gone = |&call: &usize| {
            !self.outputs[call].have(Term::of(&site.wording, change.tokens.clone()))
        };
        let is_shown = rule.adds_words() || site.callers.iter().all(is_gone);
        (is_shown && !site.rules.iter().any(is_own_work)).then_some(rule)
    }

    fn reword(&mut self, place: DirectivePlace, nearest: &Rewording<'_>) {
        let wording = &self.draft.sites[&place].wording;
        let mut old_line = nearest.line.to_vec();
        let mut rules = Vec::new();
        let first = self.sightings.len();
        for change in nearest.changes.iter().rev() {
            let rule = MendRule::of(wording, change).expect("it was allowed");
            let (before, after) = nearest.line.split_at(change.at);
            let after = &after[change.new.len()..];
            let before = before
                .rsplit(u8::is_ascii_whitespace)
                .next()
                .unwrap_or_default();
            let after = after
                .split(u8::is_ascii_whitespace)
                .next()
                .unwrap_or_default();
            old_line.splice(change.at..change.at + change.new.len(), rule.old.to_vec());
            self.sightings.push(Sighting {
                place,
                head: Term::of(wording, change.tokens.clone()).head,
                lines: [Vec::new(), nearest.line.to_vec()],
                fields: [&rule.old, &rule.new].map(|word| [before, word, after].concat()),
                rule: rule.clone(),
            });
            rules.push(rule);
        }
        let site = self.draft.sites.get_mut(&place).expect("it is current");
        site.apply(&nearest.changes, rules);
        for index in first..self.sightings.len() {
            self.sightings[index].lines[0].clone_from(&old_line);
            let Sighting { rule, head, .. } = self.sightings[index].clone();
            if !rule.adds_words() {
                self.rename_elsewhere(&rule, head.as_deref());
            }
        }
    }

    /// Any other directive that wants the old name is bound to fail, so it need not wait its turn.
    fn rename_elsewhere(&mut self, rule: &MendRule, head: Option<&[u8]>) {
        let mut found = Vec::new();
        for (&place, site) in &self.draft.sites {
            let fits = |change: &Change<'_>| {
                super::term::head(&site.wording, change.tokens.start) == head
                    && self.rule_for(place, change).as_ref() == Some(rule)
            };
            let changes = rule.places(&site.wording).filter(fits);
            let tokens = Vec::from_iter(changes.map(|change| change.tokens));
            if site.kind != Kind::Not && !tokens.is_empty() {
                found.push((place, tokens));
            }
        }
        for (place, tokens) in found {
            let change = |tokens| Change {
                tokens,
                new: &rule.new,
                at: 0,
            };
            let site = self.draft.sites.get_mut(&place).expect("it was just seen");
            site.apply(
                &Vec::from_iter(tokens.into_iter().map(change)),
                [rule.clone()],
            );
        }
    }
}
