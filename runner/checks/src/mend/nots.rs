//! Keeps `CHECK-NOT` and `--implicit-check-not` patterns able to match.
//!
//! Such a pattern passes all the better once its words are gone from the output, so no failure shows
//! that it needs a rename. It gets one by what the other directives of the run have shown. Where
//! they leave a doubt, the test is not mended.

use std::collections::BTreeSet;
use std::ops::Range;

use bstr::ByteSlice;
use litrun_filecheck::cli::SavedCall;
use litrun_filecheck::outline::Kind;
use litrun_filecheck::wording::{Change, Part, Wording};

use super::MendError;
use super::draft::Draft;
use super::evidence::{Evidence, RuleEvidence};
use super::rule::{MendRule, open_sides, reworded};
use super::term::{Term, has_word, head};

/// What the failed tests together show of the words that NOT patterns need.
pub struct Nots<'a> {
    evidence: &'a Evidence<'a>,
    accepted: &'a BTreeSet<MendRule>,
    /// The accepted rules, and any other rename that the output bears out.
    at_work: Vec<(&'a MendRule, &'a RuleEvidence)>,
}

impl<'a> Nots<'a> {
    /// `accepted` are the rules that the user took.
    pub fn new(evidence: &'a Evidence<'a>, accepted: &'a BTreeSet<MendRule>) -> Self {
        let is_at_work = |(rule, finding): &(&MendRule, &RuleEvidence)| {
            let is_gone = |head: &Option<Vec<u8>>| {
                !(evidence.outputs).have(Term::starting(rule.old_name(), head.as_deref()))
            };
            accepted.contains(rule) || finding.heads.iter().any(is_gone)
        };
        Self {
            evidence,
            accepted,
            at_work: evidence.findings.iter().filter(is_at_work).collect(),
        }
    }

    /// Renames the draft's patterns, and returns its calls with their own renamed.
    pub(super) fn rename(&self, draft: &mut Draft<'_>) -> Result<Vec<SavedCall>, MendError> {
        let mut calls = draft.test.calls.clone();
        let lost = |pattern: String, rule: &MendRule| MendError::NotLost {
            pattern,
            rule: rule.clone().into(),
        };
        let places = draft
            .sites
            .iter()
            .filter(|(_, site)| site.kind == Kind::Not);
        for place in Vec::from_iter(places.map(|(place, _)| *place)) {
            let site = &draft.sites[&place];
            let callers = Vec::from_iter(site.callers.iter().map(|&call| &calls[call]));
            let renames = self.renames(&site.wording, &callers);
            let (changes, rules) = renames.map_err(|rule| lost(draft.locate(place), rule))?;
            let site = draft.sites.get_mut(&place).expect("it was just seen");
            site.apply(&changes, rules);
        }

        if let Some((line, rule)) = self.unseen_negation(draft) {
            return Err(lost(format!("its line {line}"), rule));
        }

        let mut renamed = Vec::new();
        for call in &mut calls {
            for index in 0..call.implicit_nots().len() {
                let old = call.implicit_nots()[index].clone();
                let flag = format!("--implicit-check-not={}", old.as_bstr());
                let wording = Wording::new(&old, false);
                let renames = self.renames(&wording, &[call]);
                let (changes, rules) = renames.map_err(|rule| lost(flag.clone(), rule))?;
                if let Some(rule) = rules.first() {
                    let new = reworded(&wording, &changes);
                    let spans = in_run_lines(&draft.test.source, &old);
                    renamed.push(old.clone());
                    // A flag that a substitution adds, or one that might become a substitution.
                    let uses = renamed.iter().filter(|each| **each == old).count();
                    if spans.len() < uses || new.contains(&b'%') {
                        return Err(lost(flag, rule));
                    }
                    let changes = spans.into_iter().map(|span| (span, new.clone()));
                    draft.run_line_changes.extend(changes);
                    call.implicit_nots()[index] = new;
                }
            }
        }
        Ok(calls)
    }

    /// A line that forbids an old name where no FileCheck call has seen it, as under a `%if` that is
    /// off, or in `not grep`. A variable that captures the name may take it to a NOT too.
    fn unseen_negation(&self, draft: &Draft<'_>) -> Option<(usize, &'a MendRule)> {
        let nots = draft.sites.values().filter(|site| site.kind == Kind::Not);
        let patterns = Vec::from_iter(nots.map(|site| &site.written[..]));
        (1..)
            .zip(draft.test.source.lines())
            .find_map(|(number, line)| {
                let unseen = (line
                    .split_once_str("-NOT:")
                    .map(|(_, pattern)| pattern.trim_ascii()))
                .filter(|pattern| !patterns.contains(pattern));
                let searched = (line.split_once_str("grep ").map(|(_, rest)| rest))
                    .filter(|_| line.contains_str("RUN:"));
                let captured = line.split_str("[[").skip(1).filter_map(|block| {
                    let (name, regex) = block.split_once_str("]]")?.0.split_once_str(":")?;
                    let is_used = |not: &&[u8]| not.contains_str([b"[[", name, b"]]"].concat());
                    patterns.iter().any(is_used).then_some(regex)
                });
                let texts = Vec::from_iter(unseen.into_iter().chain(searched).chain(captured));
                let is_named = |(rule, finding): &&(&MendRule, &RuleEvidence)| {
                    let mut kinds = finding.heads.iter().flatten();
                    let spells = |word: &[u8]| texts.iter().any(|text| has_word(text, word));
                    // A regex on the same kind of line may stand for the name, as `ld.[us]32` does.
                    let has_regex = texts.iter().any(|text| text.find_byteset("[{*").is_some());
                    spells(&rule.old) || (has_regex && kinds.any(|kind| spells(kind)))
                };
                let at_work = self.at_work.iter();
                let mut renames =
                    at_work.filter(|(rule, _)| self.accepted.contains(rule) && !rule.adds_words());
                renames.find(is_named).map(|&(rule, _)| (number, rule))
            })
    }

    /// A rule for a word that is spelled like one of the pattern's, as `%f` is like `%f2` and `.u32`
    /// like `.U8`, where the output no longer has the pattern's.
    fn akin(&self, wording: &Wording) -> Option<&'a MendRule> {
        let letters = |word: &[u8]| {
            word.trim_end_with(|c| c.is_ascii_digit())
                .to_ascii_lowercase()
        };
        let mut renames = self.accepted.iter().filter(|rule| !rule.adds_words());
        renames.find(|rule| {
            let is_akin = |index: usize| {
                let (word, sigil) = (wording.text_of(index..index + 1), wording.sigil(index));
                let is_left = |name: &[u8]| {
                    (self.evidence.outputs)
                        .have(Term::starting([sigil, name].concat(), head(wording, index)))
                };
                (sigil, letters(word)) == (&rule.sigil[..], letters(&rule.old))
                    && word != rule.old
                    && !is_left(word)
            };
            match rule.new.is_empty() {
                true => wording.text().ends_with(b"+"),
                false => (0..wording.tokens().len()).any(is_akin),
            }
        })
    }

    /// The changes that a pattern needs and their rules, or else a rule that it might not survive.
    fn renames(
        &self,
        wording: &Wording,
        callers: &[&SavedCall],
    ) -> Result<(Vec<Change<'a>>, Vec<MendRule>), &'a MendRule> {
        let mut found: Vec<(Change<'a>, &'a MendRule)> = Vec::new();
        let mut doubts = Vec::new();
        for &(rule, finding) in &self.at_work {
            for Change { tokens, .. } in rule.places(wording) {
                let term = Term::of(wording, tokens.clone());
                let is_same_kind = finding.heads.contains(&term.head);
                if rule.adds_words() {
                    // The new words would stand between this one and the next, or the last.
                    if is_same_kind && wording.tokens().len() > 1 {
                        return Err(rule);
                    }
                    continue;
                }
                let change = Change {
                    tokens,
                    new: &rule.new,
                    at: 0,
                };
                let applies = self.accepted.contains(rule)
                    && MendRule::of(wording, &change).as_ref() == Some(rule);
                match (is_same_kind, self.evidence.outputs.have(term)) {
                    (false, true) => {}
                    (true, false) if applies => found.push((change, rule)),
                    _ => doubts.push((change.tokens, rule)),
                }
            }
        }
        // Each word in doubt must have exactly one rename.
        let renames_of = |tokens: &Range<usize>| {
            found
                .iter()
                .filter(|(change, _)| change.tokens == *tokens)
                .count()
        };
        let renamed = found
            .iter()
            .map(|(change, rule)| (change.tokens.clone(), *rule));
        if let Some((_, rule)) =
            (doubts.into_iter().chain(renamed)).find(|(tokens, _)| renames_of(tokens) != 1)
        {
            return Err(rule);
        }
        found.sort_by_key(|(change, _)| change.tokens.start);
        let (changes, rules): (Vec<_>, Vec<&MendRule>) = found.into_iter().unzip();

        if let Some(rule) = self.akin(&wording.with_text(&reworded(wording, &changes))) {
            return Err(rule);
        }
        for call in callers {
            let mut pair = [
                wording.clone(),
                wording.with_text(&reworded(wording, &changes)),
            ];
            for (name, value) in call.definitions() {
                pair.iter_mut().for_each(|each| each.define(name, value));
            }
            self.check_unseen_words(&pair[0], &pair[1])?;
        }
        Ok((changes, rules.into_iter().cloned().collect()))
    }

    /// A regex, a variable or a piece of a word may also stand for a word that a rule changes.
    fn check_unseen_words(&self, old: &Wording, new: &Wording) -> Result<(), &'a MendRule> {
        let whole = |wording: &Wording| wording.finder(0..wording.tokens().len());
        let (old_whole, new_whole) = (whole(old), whole(new));
        let slots = Vec::from_iter(slots(new).map(|slot| (new.word_finder(slot.clone()), slot)));
        for &(rule, finding) in &self.at_work {
            let loses_line = finding.samples.iter().any(|sample| {
                let [before, after] = &sample.lines;
                old_whole.find(before).is_some() && new_whole.find(after).is_none()
            });
            let loses_word = slots.iter().any(|(finder, slot)| {
                let text = new.text_of(slot.clone());
                let has_block = slot.clone().any(|at| new.part(at) == Some(Part::Block));
                let loses = finding.samples.iter().any(|sample| {
                    let [before, after] = &sample.fields;
                    finder.find(before).is_some() && finder.find(after).is_none()
                });
                let is_named = text
                    .find_iter("{{")
                    .any(|at| has_word(&text[at..], &rule.old));
                let kind = head(new, slot.end - 1).map(<[u8]>::to_vec);
                // As in `renames`: on another kind of line, the old word may be in use still.
                let is_spared = || {
                    let term = Term::starting(rule.old_name(), kind.as_deref());
                    kind.is_some()
                        && !finding.heads.contains(&kind)
                        && self.evidence.outputs.have(term)
                };
                let is_whole_word = !has_block && text == rule.old_name();
                (loses || (is_named && !rule.adds_words())) && !is_whole_word && !is_spared()
            });
            if loses_line || loses_word {
                return Err(rule);
            }
        }
        Ok(())
    }
}

/// The runs of tokens that match words which they do not spell out, each with its sigil.
fn slots(wording: &Wording) -> impl Iterator<Item = Range<usize>> {
    let in_word = |at: usize| matches!(wording.part(at), Some(Part::Word | Part::Block));
    let starts =
        (0..wording.tokens().len()).filter(move |&at| in_word(at) && (at == 0 || !in_word(at - 1)));
    starts.filter_map(move |start| {
        let end = (start..).find(|&at| !in_word(at))?;
        let is_plain = end == start + 1
            && wording.part(start) == Some(Part::Word)
            && open_sides(wording, start) == (false, false);
        (!is_plain).then(|| start - wording.sigil(start).len()..end)
    })
}

/// Where a test spells out `pattern` as the value of the flag.
fn in_run_lines(source: &[u8], pattern: &[u8]) -> Vec<Range<usize>> {
    const FLAG: &str = "-implicit-check-not";
    let is_in_script = |&at: &usize| {
        let line = &source[source[..at].rfind_byte(b'\n').unwrap_or(0)..at];
        line.contains_str("RUN:") || line.contains_str("DEFINE:")
    };
    let values = source
        .find_iter(FLAG)
        .filter(is_in_script)
        .filter_map(|at| {
            let rest = &source[at + FLAG.len()..];
            let value = rest.strip_prefix(b"=").unwrap_or(rest.trim_ascii_start());
            let quote = value.first().filter(|byte| b"'\"".contains(byte));
            let value = &value[usize::from(quote.is_some())..];
            let next = value.strip_prefix(pattern)?.first();
            let is_whole = match quote {
                Some(_) => next == quote,
                None => next.is_none_or(u8::is_ascii_whitespace),
            };
            let start = source.len() - value.len();
            is_whole.then(|| start..start + pattern.len())
        });
    values.collect()
}
