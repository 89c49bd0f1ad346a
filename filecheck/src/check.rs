//! Matches the directives against the input: labels first, and then each block between them.

use std::collections::BTreeSet;
use std::ops::Range;

use crate::directive::{Directives, ParsedDirective};
use crate::ere::Match;
use crate::limits::Refusal;
use crate::options::{Options, Verbosity};
use crate::report::{Attempt, Misplaced, Report};
use crate::scan::Kind;
use crate::search::{Search, Searcher};
use crate::source::Source;
use crate::survey::Survey;

/// What a repeated match costs when it makes no progress, so that a huge count is refused.
const STALLED_MATCH_STEPS: usize = 256;

/// Why a block was not checked to its end. Either has been reported.
enum Halt {
    Mismatch,
    Refused,
}

/// No verdict could be reached.
pub(crate) struct Refused;

pub(crate) struct Checker<'a, 'r, 'w> {
    pub options: &'a Options,
    pub input: &'a Source,
    pub directives: &'a Directives<'a>,
    pub searcher: Searcher<'a>,
    pub report: &'r mut Report<'w>,
}

impl<'a> Checker<'a, '_, '_> {
    /// Whether every directive holds.
    pub fn run(&mut self) -> Result<bool, Refused> {
        let mut passed = true;
        let mut rest = 0..self.input.text.len();
        let blocks = self
            .directives
            .listed
            .split_inclusive(|last| last.kind == Kind::Label);
        for (index, block) in blocks.enumerate() {
            let mut region = rest.clone();
            let label = block.last().filter(|last| last.kind == Kind::Label);
            if let Some(label) = label {
                region.end = match self.expect(label, rest.clone(), 1) {
                    Ok(found) => found.end,
                    Err(Halt::Mismatch) => return Ok(false),
                    Err(Halt::Refused) => return Err(Refused),
                };
                rest.start = region.end;
            }
            // The first block keeps the command line's variables.
            if index > 0 && self.options.enable_var_scope {
                self.searcher.variables.start_scope();
            }
            let earlier_failures = self.report.failures.len();
            match self.check_block(block, region) {
                Ok(()) => {}
                Err(Halt::Mismatch) => passed = false,
                Err(Halt::Refused) => return Err(Refused),
            }
            if let Some(label) = label {
                self.report.ended_by(label, earlier_failures);
            }
        }
        Ok(passed)
    }

    fn check_block(
        &mut self,
        block: &'a [ParsedDirective<'a>],
        mut region: Range<usize>,
    ) -> Result<(), Halt> {
        for step in block.split_inclusive(|last| !last.is_unordered()) {
            let (ordered, unordered) = step.split_last().expect("a split is never empty");
            region.start = self.check_step(unordered, ordered, region.clone())?;
        }
        Ok(())
    }

    /// Checks one directive and the DAG and NOT directives before it, and returns where it ends.
    fn check_step(
        &mut self,
        mut unordered: &'a [ParsedDirective<'a>],
        ordered: &'a ParsedDirective<'a>,
        mut region: Range<usize>,
    ) -> Result<usize, Halt> {
        let mut implicit = self.directives.implicit_nots.as_slice();
        let nots = loop {
            let nots = take_run(&mut unordered, Kind::Not);
            let dags = take_run(&mut unordered, Kind::Dag);
            if dags.is_empty() {
                break nots;
            }
            let covered = self.check_dags(dags, region.clone())?;
            self.check_nots(
                std::mem::take(&mut implicit),
                nots,
                region.start..covered.start,
            )?;
            region.start = covered.end;
        };

        let mut found = self.expect(ordered, region.clone(), 1)?;
        if let Kind::Count(count) = ordered.kind {
            for nth in 2..=count {
                let end = self.expect(ordered, found.end..region.end, nth)?.end;
                if std::mem::replace(&mut found.end, end) == end {
                    let spent = self.searcher.budget.spend(STALLED_MATCH_STEPS);
                    spent.map_err(|refusal| self.refuse(ordered, refusal))?;
                }
            }
        }
        let skipped = region.start..found.start;
        if let Some(how) = misplacement(ordered.kind, &self.input.text, skipped.clone()) {
            let attempt = self.attempt(ordered, region, 1);
            self.report
                .misplaced(&attempt, found, how, &self.searcher.variables);
            return Err(Halt::Mismatch);
        }
        self.check_nots(implicit, nots, skipped)?;
        Ok(found.end)
    }

    /// Every directive is tried, so that each excluded string is reported.
    fn check_nots(
        &mut self,
        implicit: &'a [ParsedDirective<'a>],
        listed: &'a [ParsedDirective<'a>],
        range: Range<usize>,
    ) -> Result<(), Halt> {
        let mut result = Ok(());
        let survey = self.survey(listed, range.clone())?;
        let listed = listed
            .iter()
            .enumerate()
            .map(|(nth, not)| (not, survey.earliest(nth)));
        for (directive, earliest) in implicit.iter().map(|not| (not, 0)).chain(listed) {
            let search = self.search(directive, range.clone(), earliest)?;
            if !matches!(search, Search::Missing) {
                result = Err(Halt::Mismatch);
            }
            let attempt = self.attempt(directive, range.clone(), 1);
            self.report
                .searched(&attempt, &search, &self.searcher.variables);
        }
        result
    }

    /// Matches a group of DAG directives, and returns the span from the first match to the last.
    fn check_dags(
        &mut self,
        dags: &'a [ParsedDirective<'a>],
        region: Range<usize>,
    ) -> Result<Range<usize>, Halt> {
        let show_discarded = self.options.verbosity == Verbosity::Everything;
        // Each match's end and start. They do not overlap, so this is also their order.
        let mut taken: BTreeSet<(usize, usize)> = BTreeSet::new();
        let (mut first, mut last) = (region.end, region.start);
        let survey = self.survey(dags, region.clone())?;
        for (nth, directive) in dags.iter().enumerate() {
            let mut range = region.clone();
            loop {
                let search = self.search(directive, range.clone(), survey.earliest(nth))?;
                let attempt = self.attempt(directive, range.clone(), 1);
                let Search::Found(Match { span, .. }) = &search else {
                    self.report
                        .searched(&attempt, &search, &self.searcher.variables);
                    return Err(Halt::Mismatch);
                };
                let next_taken = taken.range((span.start + 1, 0)..).next();
                let overlapped = next_taken.filter(|(_, start)| *start < span.end);
                if overlapped.is_none() || show_discarded {
                    self.report
                        .searched(&attempt, &search, &self.searcher.variables);
                }
                if let Some(&(end, start)) = overlapped {
                    if show_discarded {
                        self.report.discarded(&attempt, start..end);
                    }
                    range.start = end;
                    continue;
                }
                (first, last) = (first.min(span.start), last.max(span.end));
                if !self.options.allow_dag_overlap {
                    taken.insert((span.end, span.start));
                }
                break;
            }
        }
        Ok(first..last)
    }

    /// Finds the nth match of a directive that must match in `range`.
    fn expect(
        &mut self,
        directive: &'a ParsedDirective<'a>,
        range: Range<usize>,
        nth: u32,
    ) -> Result<Range<usize>, Halt> {
        let search = self.search(directive, range.clone(), 0)?;
        let attempt = self.attempt(directive, range, nth);
        self.report
            .searched(&attempt, &search, &self.searcher.variables);
        match search {
            Search::Found(found) => Ok(found.span),
            Search::Missing | Search::Invalid(_) => Err(Halt::Mismatch),
        }
    }

    fn survey(
        &mut self,
        group: &[ParsedDirective<'a>],
        range: Range<usize>,
    ) -> Result<Survey, Halt> {
        self.searcher
            .survey(group, range)
            .map_err(|refusal| self.refuse(&group[0], refusal))
    }

    fn search(
        &mut self,
        directive: &ParsedDirective<'a>,
        range: Range<usize>,
        earliest: usize,
    ) -> Result<Search, Halt> {
        self.searcher
            .search(directive, range, earliest)
            .map_err(|refusal| self.refuse(directive, refusal))
    }

    fn attempt(
        &self,
        directive: &'a ParsedDirective<'a>,
        range: Range<usize>,
        nth: u32,
    ) -> Attempt<'a> {
        Attempt {
            directive,
            input: self.input,
            range,
            nth,
        }
    }

    fn refuse(&mut self, directive: &ParsedDirective<'a>, refusal: Refusal) -> Halt {
        self.report.refused(directive, refusal);
        Halt::Refused
    }
}

/// Splits off the directives of one kind at the front.
fn take_run<'a>(
    directives: &mut &'a [ParsedDirective<'a>],
    kind: Kind,
) -> &'a [ParsedDirective<'a>] {
    let length = directives
        .iter()
        .take_while(|directive| directive.kind == kind)
        .count();
    let (run, rest) = directives.split_at(length);
    *directives = rest;
    run
}

/// What is wrong with a match of this kind that comes after `skipped`.
fn misplacement(kind: Kind, text: &[u8], skipped: Range<usize>) -> Option<Misplaced> {
    // A CR or an LF breaks a line, and so does a pair of the two in either order.
    let after_break = |from: usize| {
        let rest = &text[from..skipped.end];
        let at = rest.iter().position(|byte| matches!(byte, b'\n' | b'\r'))?;
        Some(
            from + at
                + if matches!(rest[at..], [b'\n', b'\r', ..] | [b'\r', b'\n', ..]) {
                    2
                } else {
                    1
                },
        )
    };
    match kind {
        Kind::Same => after_break(skipped.start).map(|_| Misplaced::NotSameLine),
        Kind::Next | Kind::Empty => match after_break(skipped.start) {
            None => Some(Misplaced::SameLine),
            Some(next_line) => after_break(next_line).map(|_| Misplaced::TooLate { next_line }),
        },
        _ => None,
    }
}
