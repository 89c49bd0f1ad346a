//! Compares two versions of a test.
//!
//! Checks are compared by what each RUN line sees of a function, and not by prefix. So checks that
//! only moved to another prefix are no change.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt::Write;

use super::amdgpu::{Convention, Processor};
use super::checks::{CheckBlock, Checks, Run};
use super::difference::{self, Row};
use super::function::{Comparison, Kind, Language};

/// What changed in some tests.
#[derive(Debug, Clone, Default)]
pub struct Review {
    /// Each function whose generated checks differ, once for each prefix.
    pub functions: Vec<Function>,
    /// All other changes.
    pub edits: Vec<Edit>,
}

/// A function whose generated checks under one prefix differ.
#[derive(Debug, Clone)]
pub struct Function {
    /// The test.
    pub file: String,
    /// Where the checks start, from 1. For removed ones, that is in the old version.
    pub line: usize,
    /// The prefix now, or for removed checks before.
    pub prefix: String,
    /// Without `@`, quotes or a colon.
    pub name: String,
    /// What changed.
    pub comparison: Comparison,
}

/// A change outside the generated checks of functions: to IR, a RUN line or a hand-written check.
#[derive(Debug, Clone)]
pub struct Edit {
    /// The test.
    pub file: String,
    /// In the new version, from 1.
    pub line: usize,
    /// A few words on what it is.
    pub what: &'static str,
    /// The lines.
    pub difference: Vec<Row>,
}

impl Review {
    /// A version is `None` if the file was not there.
    pub fn of_test(file: &str, old: Option<&[u8]>, new: Option<&[u8]>) -> Self {
        let edit = |line, what, difference| Edit {
            file: file.to_owned(),
            line,
            what,
            difference,
        };
        let alone = |what| Self {
            functions: Vec::new(),
            edits: vec![edit(1, what, Vec::new())],
        };
        let bytes = [old, new].map(Option::unwrap_or_default);
        if old == new {
            return Self::default();
        } else if new.is_some() && bytes.iter().any(|it| it.contains(&0)) {
            return alone("a binary file differs");
        }
        let texts = bytes.map(decode);
        let sides = [0, 1].map(|side| Checks::of(&texts[side]));
        let mut review = match new {
            None => alone("the file is deleted"),
            Some(_) => {
                let hunks = difference::of_text(&sides[0].rest_lines(), &sides[1].rest_lines());
                let what = if old.is_some() {
                    "changed outside the generated checks of functions"
                } else {
                    "a new file"
                };
                let line = |at: usize| {
                    sides[1]
                        .rest
                        .get(at)
                        .or(sides[1].rest.last())
                        .map_or(1, |it| it + 1)
                };
                let edits = hunks
                    .into_iter()
                    .map(|(at, rows)| edit(line(at), what, rows));
                Self {
                    functions: Vec::new(),
                    edits: edits.collect(),
                }
            }
        };
        review.functions = functions(file, &sides);
        let [before, after] = [0, 1].map(|side| {
            texts[side]
                .trim_start_matches('\u{feff}')
                .lines()
                .map(str::trim_end)
        });
        match before.eq(after) && review.edits.is_empty() {
            true if old.is_none() => alone("a new file"),
            true => alone("only the ends of lines or the byte-order mark differ"),
            false => review,
        }
    }

    /// Whether nothing differs.
    pub fn is_empty(&self) -> bool {
        self.functions.is_empty() && self.edits.is_empty()
    }

    /// Adds the changes to more tests.
    pub fn append(&mut self, mut other: Self) {
        self.functions.append(&mut other.functions);
        self.edits.append(&mut other.edits);
    }
}

/// Bytes that are not UTF-8 become escapes, so that a change to one is seen.
fn decode(bytes: &[u8]) -> std::borrow::Cow<'_, str> {
    str::from_utf8(bytes).map(Into::into).unwrap_or_else(|_| {
        let mut text = String::new();
        for chunk in bytes.utf8_chunks() {
            let _ = write!(text, "{}{}", chunk.valid(), chunk.invalid().escape_ascii());
        }
        text.into()
    })
}

/// Pairs RUN lines by their commands, then by their prefixes, and then by any prefix that they share.
fn pair_runs<'a>([old, new]: &'a [Checks<'a>; 2]) -> Vec<[Option<&'a Run<'a>>; 2]> {
    let mut left = Vec::from_iter(&old.runs);
    let mut pairs = Vec::from_iter(new.runs.iter().map(|run| [None, Some(run)]));
    let rules: [fn(&Run<'_>, &Run<'_>) -> bool; 4] = [
        |old, new| old.command == new.command && old.prefixes == new.prefixes,
        |old, new| old.command == new.command,
        |old, new| old.prefixes == new.prefixes,
        |old, new| old.prefixes.iter().any(|it| new.prefixes.contains(it)),
    ];
    for rule in rules {
        for ([old, _], new) in pairs
            .iter_mut()
            .zip(&new.runs)
            .filter(|it| it.0[0].is_none())
        {
            *old = left
                .iter()
                .position(|it| rule(it, new))
                .map(|at| left.remove(at));
        }
    }
    pairs.extend(left.into_iter().map(|run| [Some(run), None]));
    pairs
}

fn functions<'a>(file: &str, sides: &'a [Checks<'a>; 2]) -> Vec<Function> {
    let by_prefix = sides.each_ref().map(|side| {
        let mut positions = HashMap::<_, Vec<_>>::new();
        for (position, block) in side.blocks.iter().enumerate() {
            positions.entry(block.prefix).or_default().push(position);
        }
        positions
    });
    let names = sides
        .each_ref()
        .map(|side| BTreeSet::from_iter(side.blocks.iter().map(|it| (it.prefix, it.name))));
    // The positions of a new block and an old one, and the processors that they are checked on.
    let mut pairs = BTreeMap::<_, Vec<Processor>>::new();
    for runs in pair_runs(sides) {
        let processor = match runs {
            [Some(old), Some(new)] if old.processor == new.processor => new.processor,
            _ => Processor::default(),
        };
        let mut seen = HashMap::<_, [Vec<usize>; 2]>::new();
        for side in 0..2 {
            let prefixes = BTreeSet::from_iter(runs[side].iter().flat_map(|run| &run.prefixes));
            let positions = prefixes
                .into_iter()
                .filter_map(|it| by_prefix[side].get(it))
                .flatten();
            for &position in BTreeSet::from_iter(positions) {
                let block = &sides[side].blocks[position];
                // A RUN line that comes or goes changes nothing by sharing another's checks.
                if runs[1 - side].is_some()
                    || !names[1 - side].contains(&(block.prefix, block.name))
                {
                    seen.entry(block.name).or_default()[side].push(position);
                }
            }
        }
        for [old, new] in seen.into_values() {
            for at in 0..old.len().max(new.len()) {
                let processors = pairs
                    .entry((new.get(at).copied(), old.get(at).copied()))
                    .or_default();
                processors.extend((!processors.contains(&processor)).then_some(processor));
            }
        }
    }
    // Checks whose RUN lines were all replaced are still compared with their namesakes.
    let paired = BTreeSet::from_iter(pairs.keys().map(|it| it.0));
    for (position, new) in sides[1]
        .blocks
        .iter()
        .enumerate()
        .filter(|it| !paired.contains(&Some(it.0)))
    {
        let old = sides[0]
            .blocks
            .iter()
            .position(|it| (it.prefix, it.name) == (new.prefix, new.name));
        pairs.insert((Some(position), old), vec![Processor::default()]);
    }

    let mut functions = Vec::<Function>::new();
    for ((new, old), processors) in pairs {
        let blocks = [
            old.map(|at| &sides[0].blocks[at]),
            new.map(|at| &sides[1].blocks[at]),
        ];
        let (Some(block), false) = (
            blocks[1].or(blocks[0]),
            matches!(blocks, [Some(old), Some(new)] if old.is_same(new)),
        ) else {
            continue;
        };
        let comparisons = processors.into_iter().map(|it| compare(sides, blocks, it));
        let Some(comparison) = comparisons.max_by_key(|it| it.kind) else {
            continue;
        };
        let function = Function {
            file: file.to_owned(),
            line: block.place.start + 1,
            prefix: block.prefix.to_owned(),
            name: block.name.to_owned(),
            comparison,
        };
        // Where the checks of two prefixes became one, only what must be read is told twice.
        let is_again = |last: &&mut Function| {
            new.is_some() && last.line == function.line && last.comparison.kind != Kind::Removed
        };
        match functions.last_mut().filter(is_again) {
            Some(last) if last.comparison.kind > function.comparison.kind => {}
            Some(last) if last.comparison.kind != Kind::Changed => *last = function,
            _ => functions.push(function),
        }
    }
    functions
}

fn compare(
    sides: &[Checks<'_>; 2],
    blocks: [Option<&CheckBlock<'_>>; 2],
    processor: Processor,
) -> Comparison {
    let [old, new] = blocks.map(|block| block.map(CheckBlock::lines).unwrap_or_default());
    let languages = [0, 1].map(|side| blocks[side].map(|it| sides[side].language(it, processor)));
    let unknown = Language::Assembly(processor, Convention::default());
    let language = match languages {
        [Some(old), Some(new)] if old != new => unknown,
        [old, new] => new.or(old).unwrap_or(unknown),
    };
    if let ([Some(before), Some(after)], true) = (blocks, old == new) {
        let [old, new] = [before, after].map(CheckBlock::directives);
        let [old, new] = [&old, &new].map(|it| Vec::from_iter(it.iter().map(String::as_str)));
        return Comparison::of(&old, &new, &Language::Ir, false);
    }
    let is_whole = (0..2).all(|side| blocks[side].is_some_and(|it| sides[side].is_whole(it)));
    Comparison::of(&old, &new, &language, is_whole)
}
