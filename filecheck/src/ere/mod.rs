//! POSIX extended regexes with leftmost-longest matching, as LLVM has them.
//!
//! Most patterns are used once, so a search first backtracks, which needs no automaton. It hands
//! over to the general matcher when its work outgrows the input that it has seen.

mod anchors;
mod automaton;
mod backtrack;
mod bracket;
mod byte_set;
mod groups;
mod restart;
mod starts;
mod syntax;
#[cfg(test)]
mod tests;

use std::cell::OnceCell;
use std::ops::Range;

use self::anchors::AnchorRules;
use self::automaton::{Automaton, Direction, Walker};
use self::backtrack::{Backtracker, Program};
use self::starts::Prefilter;
pub(crate) use self::syntax::RegexError;
use self::syntax::{Count, Dialect, Tree};
use crate::limits::{Budget, Refusal};

/// Backtracking gets this many steps, and `QUICK_STEPS_PER_BYTE` for the input that it covers.
const QUICK_STEPS: usize = 4096;
const QUICK_STEPS_PER_BYTE: usize = 16;

/// Checks a regex that a user wrote, and returns how many groups it has.
pub(crate) fn validate(regex: &[u8]) -> Result<usize, RegexError> {
    syntax::parse(regex, Dialect::User).map(|tree| tree.groups)
}

/// Appends a regex that matches exactly `text`.
pub(crate) fn push_literal(regex: &mut Vec<u8>, text: &[u8]) {
    for &byte in text {
        if syntax::is_special(byte) {
            regex.push(b'\\');
        }
        regex.push(byte);
    }
}

/// Appends a back-reference to any group, even one past the ninth.
pub(crate) fn push_backref(regex: &mut Vec<u8>, group: usize) {
    regex.extend(
        if group <= 9 {
            format!("\\{group}")
        } else {
            format!("(?{group})")
        }
        .bytes(),
    );
}

#[derive(Debug)]
pub(crate) struct Match {
    pub span: Range<usize>,
    /// The span of group 1, 2 and so on. Only the outermost groups are meaningful.
    pub groups: Vec<Range<usize>>,
}

pub(crate) struct Regex {
    tree: Tree,
    program: Program,
    prefilter: Prefilter,
    /// Backtracking alone gives LLVM's answer.
    quick: bool,
    automaton: OnceCell<Result<Automaton, Refusal>>,
}

impl Regex {
    /// `None` if valid pieces joined into an invalid regex, which then matches nothing.
    pub fn new(regex: &[u8], ignore_case: bool) -> Result<Option<Self>, Refusal> {
        let Ok(tree) = syntax::parse(regex, Dialect::Assembled { ignore_case }) else {
            return Ok(None);
        };
        let may_restart = restart::is_possible(&tree);
        Ok(Some(Self {
            program: Program::new(&tree)?,
            // Even a start that cannot lead to a match has a say in where the search restarts.
            prefilter: match may_restart {
                true => Prefilter::default(),
                false => Prefilter::new(&tree),
            },
            quick: !AnchorRules::matter(&tree) && !may_restart,
            automaton: OnceCell::new(),
            tree,
        }))
    }

    /// How many steps and states have been built.
    pub fn size(&self) -> usize {
        let automaton = self.automaton.get().and_then(|built| built.as_ref().ok());
        self.program.size() + automaton.map_or(0, Automaton::size)
    }

    /// The first place where a match could start, if it must reach past `offset`.
    pub fn earliest_start(&self, text: &[u8], offset: usize) -> usize {
        if offset == text.len() {
            offset
        } else if self.prefilter.one_line {
            memchr::memrchr(b'\n', &text[..offset]).map_or(0, |newline| newline + 1)
        } else {
            0
        }
    }

    /// The leftmost-longest match at or after `from`. The ends of `text` count as those of a line.
    pub fn find(
        &self,
        text: &[u8],
        from: usize,
        budget: &mut Budget<'_>,
    ) -> Result<Option<Match>, Refusal> {
        budget.start_search(from);
        if !self.quick {
            return self.find_general(text, from, budget);
        }
        let mut starts = self.prefilter.starts(text);
        let mut backtracker = Backtracker::new(&self.program, text);
        let (mut steps, mut reached, mut next) = (0, from, from);
        while let Some(start) = starts.next(next) {
            let attempt = backtracker.longest(start, None, |work, at| {
                steps += work;
                reached = reached.max(at);
                if steps > QUICK_STEPS + QUICK_STEPS_PER_BYTE * (reached - from) {
                    return Err(Refusal::Work);
                }
                budget.poll(work)
            });
            match attempt {
                Ok(None) => next = self.program.start_after_failure(text, start),
                Ok(Some(found)) if self.tree.has_backrefs || !found.ambiguous => {
                    return Ok(Some(Match {
                        span: start..found.end,
                        groups: found.groups,
                    }));
                }
                Ok(Some(_)) | Err(Refusal::Work) => return self.find_general(text, start, budget),
                Err(refusal) => return Err(refusal),
            }
        }
        if self.tree.has_backrefs && self.prefilter.starts(text).next(text.len()).is_some() {
            return self.find_general(text, text.len(), budget);
        }
        Ok(None)
    }

    /// Each offset at which a match from `start` can end. A back-reference is not compared.
    pub fn ends(
        &self,
        text: &[u8],
        start: usize,
        budget: &mut Budget<'_>,
    ) -> Result<Vec<usize>, Refusal> {
        Walker::new(self.automaton()?, text, budget)?.ends(start..text.len(), budget)
    }

    fn automaton(&self) -> Result<&Automaton, Refusal> {
        let tree = &self.tree;
        let build = || Automaton::new(tree, &[(&tree.nodes, Count::ONCE)], Direction::Forward);
        let built = self.automaton.get_or_init(build);
        built.as_ref().map_err(|refusal| *refusal)
    }

    fn find_general(
        &self,
        text: &[u8],
        mut from: usize,
        budget: &mut Budget<'_>,
    ) -> Result<Option<Match>, Refusal> {
        let tree = &self.tree;
        let mut walker = Walker::new(self.automaton()?, text, budget)?;
        let mut backtracker = Backtracker::new(&self.program, text);
        while let Some(span) = walker.search(&mut self.prefilter.starts(text), from, budget)? {
            if !tree.has_backrefs {
                let groups = match tree.groups {
                    0 => Vec::new(),
                    _ => groups::locate(tree, text, span.clone(), budget)?,
                };
                return Ok(Some(Match { span, groups }));
            }
            let ends = walker.ends(span.clone(), budget)?;
            let meter = |work, _| budget.spend(work);
            if let Some(found) = backtracker.longest(span.start, Some(&ends), meter)? {
                return Ok(Some(Match {
                    span: span.start..found.end,
                    groups: found.groups,
                }));
            }
            // At the end of the text LLVM accepts a match that its back-references have ruled out.
            if span.start == text.len() {
                let groups = vec![span.clone(); tree.groups];
                return Ok(Some(Match { span, groups }));
            }
            from = span.start + 1;
        }
        Ok(None)
    }
}
