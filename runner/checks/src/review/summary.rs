//! Writes a review for a person: the totals first, and then what is left to read.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};

use super::difference::{self, Row, Sign};
use super::function::{Comparison, Figures, Kind};
use super::test_file::{Function, Review};

const MAX_OPCODES: usize = 8;
const MAX_GROWN: usize = 5;
const MAX_PLACES: usize = 4;

/// How a line of a review should look.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Style {
    /// Ordinary text.
    Plain,
    /// The start of a section, or the place of a difference.
    Heading,
    /// What only the old version has.
    Old,
    /// What only the new version has.
    New,
}

/// One line of a review. Its text comes from tests, and may hold any character.
#[derive(Debug, Clone, PartialEq)]
pub struct Line {
    /// How it should look.
    pub style: Style,
    /// It has no line break.
    pub text: String,
}

/// The sums over many functions.
#[derive(Debug, Clone, Default)]
pub struct Totals {
    /// How many functions there are of each kind.
    pub kinds: BTreeMap<Kind, usize>,
    /// Before and after, of the functions that both versions have.
    pub figures: [Figures; 2],
    opcodes: BTreeMap<String, isize>,
}

impl<'a> FromIterator<&'a Comparison> for Totals {
    fn from_iter<T: IntoIterator<Item = &'a Comparison>>(comparisons: T) -> Self {
        let mut totals = Self::default();
        comparisons.into_iter().for_each(|it| totals.add(it));
        totals
    }
}

impl Totals {
    fn add(&mut self, comparison: &Comparison) {
        *self.kinds.entry(comparison.kind).or_default() += 1;
        if matches!(comparison.kind, Kind::Added | Kind::Removed) {
            return;
        }
        for (total, part) in self.figures.iter_mut().zip(comparison.figures) {
            total
                .0
                .iter_mut()
                .zip(part.0)
                .for_each(|(total, part)| *total += part);
        }
        for (opcode, count) in &comparison.opcodes {
            *self.opcodes.entry(opcode.clone()).or_default() += count;
        }
    }

    /// Such as `3 function(s): 2 registers, 1 changed`.
    pub fn counts(&self) -> String {
        let kinds = self
            .kinds
            .iter()
            .map(|(kind, count)| format!("{count} {}", kind.word()));
        format!(
            "{} function(s): {}",
            self.kinds.values().sum::<usize>(),
            Vec::from_iter(kinds).join(", ")
        )
    }

    /// Each figure that is not zero throughout, with its name.
    pub fn named_figures(&self) -> impl Iterator<Item = (&'static str, usize, usize)> {
        let [old, new] = self.figures.map(|it| it.0);
        let all = (0..old.len()).map(move |at| (Figures::NAMES[at], old[at], new[at]));
        all.filter(|&(_, old, new)| old + new > 0)
    }

    /// The counts of each kind, the figures, and the opcodes that came and went.
    pub fn lines(&self) -> Vec<String> {
        let mut lines = Vec::from_iter(self.kinds.iter().map(|(kind, count)| {
            let meaning = match kind {
                Kind::Registers => "the same data flow in other registers (folded)",
                Kind::Order => "the same, with independent instructions moved (folded)",
                Kind::Added => "no checks before",
                Kind::Removed => "no checks now",
                Kind::Changed => "to be read",
            };
            format!("{count:7}  {}: {meaning}", kind.word())
        }));
        lines.extend(self.named_figures().map(|(name, old, new)| {
            format!(
                "  {name}: {old} -> {new} ({:+})",
                new as isize - old as isize
            )
        }));
        for (heading, sign) in [("more", 1), ("fewer", -1)] {
            let mut opcodes =
                Vec::from_iter(self.opcodes.iter().filter(|it| it.1.signum() == sign));
            opcodes.sort_by_key(|it| Reverse(it.1.abs()));
            let words = opcodes
                .iter()
                .map(|(name, count)| format!("{name} {count:+}"));
            if !opcodes.is_empty() {
                lines.push(format!("  {heading}: {}", listed(words, MAX_OPCODES)));
            }
        }
        lines
    }
}

fn listed(words: impl ExactSizeIterator<Item = String>, most: usize) -> String {
    let rest = words.len().checked_sub(most).filter(|&rest| rest > 0);
    let words = words
        .take(most)
        .chain(rest.map(|rest| format!("and {rest} more")));
    Vec::from_iter(words).join(", ")
}

impl Function {
    fn place(&self) -> String {
        format!(
            "{}:{}: {} ({})",
            self.file, self.line, self.name, self.prefix
        )
    }

    fn growth(&self) -> isize {
        let [old, new] = self.comparison.figures.map(|it| it.instructions() as isize);
        new - old
    }
}

#[derive(Default)]
struct Page(Vec<Line>);

impl Page {
    fn add(&mut self, style: Style, text: impl Into<String>) {
        self.0.push(Line {
            style,
            text: text.into(),
        });
    }

    fn heading(&mut self, text: String) {
        self.add(Style::Plain, "");
        self.add(Style::Heading, text);
    }

    fn rows(&mut self, rows: &[Row]) {
        for Row { sign, text } in rows {
            let (style, remark) = match sign {
                Sign::Context | Sign::Gap => (Style::Plain, ""),
                Sign::Old => (Style::Old, ""),
                Sign::New => (Style::New, ""),
                Sign::OtherValue => (Style::New, "    <- reads another value"),
            };
            self.add(
                style,
                format!("{}   {text}{remark}", sign.mark()).trim_end(),
            );
        }
    }
}

impl Review {
    /// The sums over all its functions.
    pub fn totals(&self) -> Totals {
        self.functions.iter().map(|it| &it.comparison).collect()
    }

    /// The whole review, from the totals to the last difference.
    pub fn lines(&self) -> Vec<Line> {
        let mut page = Page::default();
        let files = self
            .functions
            .iter()
            .map(|it| &it.file)
            .chain(self.edits.iter().map(|it| &it.file));
        let files = HashSet::<_>::from_iter(files).len();
        let count = self.functions.len();
        page.add(
            Style::Heading,
            match files {
                0 => "Review: no checks or tests differ".to_owned(),
                _ => format!("Review: {count} function(s) differ, in {files} file(s)"),
            },
        );
        for line in self.totals().lines() {
            page.add(Style::Plain, line);
        }
        let mut grown = self.of_kind(|it| it.is_folded() || it == Kind::Changed);
        grown.retain(|it| it.growth() > 0);
        grown.sort_by_key(|it| Reverse(it.growth()));
        if !grown.is_empty() {
            page.heading("Grew most:".into());
        }
        for function in grown.iter().take(MAX_GROWN) {
            page.add(
                Style::Plain,
                format!("{:+7}  {}", function.growth(), function.place()),
            );
        }
        for edit in &self.edits {
            page.heading(format!("{}:{}: {}", edit.file, edit.line, edit.what));
            page.rows(&edit.difference);
        }
        for kind in [Kind::Removed, Kind::Added] {
            let functions = self.of_kind(|it| it == kind);
            if !functions.is_empty() {
                page.heading(format!("Checks {} ({}):", kind.word(), functions.len()));
            }
            for alike in functions.chunk_by(|a, b| (&a.file, &a.name) == (&b.file, &b.name)) {
                let prefixes = Vec::from_iter(alike.iter().map(|it| it.prefix.as_str())).join(", ");
                let Function {
                    file, line, name, ..
                } = alike[0];
                page.add(
                    Style::Plain,
                    format!("  {file}:{line}: {name} ({prefixes})"),
                );
            }
        }
        for group in self.alike() {
            page.heading(group[0].place());
            if group.len() > 1 {
                let others = listed(group[1..].iter().map(|it| it.place()), MAX_PLACES);
                page.add(Style::Plain, format!("  and the same in {others}"));
            }
            page.rows(&group[0].comparison.difference);
        }
        page.0
    }

    fn of_kind(&self, is_wanted: impl Fn(Kind) -> bool) -> Vec<&Function> {
        self.functions
            .iter()
            .filter(|it| is_wanted(it.comparison.kind))
            .collect()
    }

    /// The changed functions, grouped by their difference. Short differences come first: a fault is
    /// often one line, and would be lost behind a function that was scheduled anew.
    fn alike(&self) -> Vec<Vec<&Function>> {
        let (mut groups, mut positions) = (Vec::<Vec<&Function>>::new(), HashMap::new());
        for function in self.of_kind(|it| it == Kind::Changed) {
            let key = difference::fingerprint(&function.comparison.difference);
            let position = *positions.entry(key).or_insert(groups.len());
            groups.resize(groups.len().max(position + 1), Vec::new());
            groups[position].push(function);
        }
        groups.sort_by_key(|group| group[0].comparison.difference.len());
        groups
    }
}
