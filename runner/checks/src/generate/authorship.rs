//! Tells the lines that a format could have written from those that a person wrote.
//!
//! A format writes a function's checks in blocks: a label, and then the body line by line. Anything
//! else under its prefixes is hand-written, and stays. Where new checks would change what such a
//! check means, the whole function is left as it is.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::LazyLock;

use crate::ownership::Owner;
use indexmap::IndexMap;
use litrun_filecheck::wording::Wording;
use regex::Regex;

use super::coverage::{labelled_function, printed_function};
use super::edited::is_edited;
use super::format::Format;
use super::header::{ARGUMENTS, Globals, HeaderError, NOTE, Options, Switch};
use super::layout::{ANYTHING, UNUSED};
use super::mc;
use super::run_lines::RunLine;
use crate::functions::opened_function;
use crate::text::{Check, directive};

/// The checks that one format is to write in a test.
#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    pub lines: &'a [&'a str],
    pub options: &'a Options,
    pub runs: &'a [RunLine<'a>],
    /// The output of each of `runs`. Empty for the assembler, which is run on the test's lines.
    pub outputs: &'a [String],
    /// Those of `runs`.
    pub prefixes: &'a [String],
    /// The prefixes that a skipped RUN line uses.
    pub frozen: &'a [String],
    /// The lines of each `split-file` part that is not the tool's input, with the one that names it.
    pub other_parts: &'a [Range<usize>],
    /// What starts a comment at the top of the file.
    pub comment: &'static str,
}

/// Whose each line of a test is.
pub(super) struct Authorship<'a> {
    pub owners: Vec<Owner>,
    /// Whether each line is between `UTC_ARGS: --disable` and `--enable`.
    pub disabled: Vec<bool>,
    /// The functions that keep their checks, each with the index of the hand-written check that is
    /// the reason.
    pub left_alone: IndexMap<&'a str, usize>,
    /// The index of each hand-written `-NOT` in a function that gets new checks.
    pub nots: Vec<usize>,
    /// The prefixes of the checks that stay although a format could have written them.
    pub kept_prefixes: HashSet<&'a str>,
    /// Each function with each frozen prefix that it is checked under.
    frozen_checks: HashSet<(&'a str, &'a str)>,
}

/// The checks under one prefix since the last line of code.
#[derive(Default)]
struct OpenBlock {
    /// The suffix of its last generated check.
    last: Option<&'static str>,
    has_next: bool,
    has_plain: bool,
    /// The hand-written check that ended it.
    ended_by: Option<usize>,
}

/// The checks in one function, each by its index and its prefix.
#[derive(Default)]
struct FunctionChecks<'a> {
    generated: Vec<(usize, &'a str)>,
    hand_written: Vec<(usize, &'a str)>,
    /// The generated checks go through the function line by line.
    has_body: bool,
    /// A hand-written check that stands in the middle of a block, or one of the block that was edited.
    interruption: Option<usize>,
}

impl<'a> Authorship<'a> {
    pub fn of(scope: &Scope<'a>) -> Result<Self, HeaderError> {
        let mut authorship = Self {
            owners: vec![Owner::Author; scope.lines.len()],
            disabled: disabled_lines(scope)?,
            left_alone: IndexMap::new(),
            nots: Vec::new(),
            kept_prefixes: HashSet::new(),
            frozen_checks: HashSet::new(),
        };
        authorship.claim_notes(scope);
        if scope.options.format == Format::Assembler {
            mc::claim(scope, &mut authorship);
        } else {
            if scope.writes_ir() {
                authorship.claim_globals(scope);
            }
            authorship.claim_functions(scope);
            authorship.claim_separators(scope);
        }
        for part in scope.other_parts {
            let owners = &mut authorship.owners[part.clone()];
            if !owners.contains(&Owner::Job) {
                owners.fill(Owner::Sealed);
            }
        }
        Ok(authorship)
    }

    /// Whether the checks that this RUN line has for the function stay, so that it gets no others.
    pub fn keeps(&self, run: &RunLine<'_>, function: &str) -> bool {
        let is_checked = |prefix: &String| self.frozen_checks.contains(&(function, prefix));
        self.left_alone.contains_key(function) || run.prefixes.iter().any(is_checked)
    }

    /// Makes a check the job's, unless it must stay. Says whether it did.
    pub fn claim(&mut self, scope: &Scope<'a>, index: usize, prefix: &'a str) -> bool {
        let check = Check::under(scope.lines[index], &[prefix]);
        if scope.is_frozen(prefix) || check.is_some_and(|it| is_edited(scope, it)) {
            self.kept_prefixes.insert(prefix);
        } else if !self.disabled[index] {
            self.owners[index] = Owner::Job;
        }
        self.owners[index] == Owner::Job
    }

    /// The header, unless someone has added to it, and the list of unused prefixes.
    fn claim_notes(&mut self, scope: &Scope<'_>) {
        let is_marker = |text: &str| text.chars().all(|c| ";#/ \t".contains(c));
        let header = scope.lines.first().and_then(|line| line.split_once(NOTE));
        if let Some((before, note)) = header {
            let after_script = note.split_whitespace().nth(1);
            if is_marker(before) && after_script.is_none_or(|word| word.starts_with(ARGUMENTS)) {
                self.owners[0] = Owner::Job;
            }
        }
        // In YAML there is no such list, and beside MIR it is another format's.
        let format = scope.options.format;
        if format == Format::Mir || (format == Format::Analysis && scope.comment == "#") {
            return;
        }
        let mut is_in_list = false;
        for (line, owner) in scope.lines.iter().zip(&mut self.owners) {
            let is_title = line.strip_suffix(UNUSED).is_some_and(is_marker);
            is_in_list |= is_title;
            let is_entry = |it: Check<'_>| it.suffix.is_empty() && it.pattern == ANYTHING;
            let entry = || Check::under(line, scope.prefixes).or_else(|| Check::parse(line));
            if is_title || (is_in_list && entry().is_some_and(is_entry)) {
                *owner = Owner::Job;
            }
        }
    }

    /// The checks of globals stand between lines of `;.`.
    fn claim_globals(&mut self, scope: &Scope<'a>) {
        // Some scripts left out the first fence, but nobody else names variables in this way.
        static NUMBERED: LazyLock<Regex> = LazyLock::new(|| {
            let stems = "ATTR|META|DBG|DIASSIGNID|ACC_GRP|LOOP|PROF|RNG|\\w*TBAA|TBAA_STRUCT";
            Regex::new(&format!(
                r"^(attributes #)?\[\[\$?({stems})[0-9]+(:\S+)?\]\] = "
            ))
            .expect("valid")
        });
        let lines = scope.lines;
        let last_code = lines.iter().rposition(|line| scope.is_code(line));
        for (index, line) in lines.iter().enumerate().skip(last_code.unwrap_or(0)) {
            if let Some(check) = Check::under(line, scope.prefixes)
                && (check.suffix, check.padding) == ("", 1)
                && scope.options.globals() != Globals::None
                && NUMBERED.is_match(check.pattern)
            {
                self.claim(scope, index, check.prefix);
            }
        }
        let is_fence = |line: &str| line.trim_start().strip_prefix(scope.marker()) == Some(".");
        let fences = Vec::from_iter((0..lines.len()).filter(|&index| is_fence(lines[index])));
        // Whether the section after each fence was generated, if it has any checks.
        let mut sections = vec![None; fences.len()];
        for (section, pair) in sections.iter_mut().zip(fences.windows(2)) {
            let inside = pair[0] + 1..pair[1];
            let is_function = |line: &&str| scope.is_code(line) || line.contains("-LABEL:");
            if lines[inside.clone()].iter().any(is_function) {
                continue;
            }
            // New checks could not be put on both sides of a `-NOT`.
            let is_not = |line: &&str| {
                Check::under(line, scope.prefixes).is_some_and(|it| it.suffix == "-NOT")
            };
            let mut from_not = lines[inside.clone()].iter().skip_while(|it| !is_not(it));
            if from_not.any(|line| !is_not(line) && directive(line, scope.prefixes).is_some()) {
                self.owners[inside].fill(Owner::Author);
                continue;
            }
            for index in inside {
                let is_definition =
                    |it: &Check<'_>| it.suffix.is_empty() && it.pattern.contains(" = ");
                if Check::parse(lines[index]).is_some_and(|it| it.pattern.contains(" = ")) {
                    let check = Check::under(lines[index], scope.prefixes).filter(is_definition);
                    let is_claimed = check.is_some_and(|it| self.claim(scope, index, it.prefix));
                    *section = (*section).max(Some(is_claimed));
                }
            }
        }
        for (position, &index) in fences.iter().enumerate() {
            let before = position.checked_sub(1).and_then(|it| sections[it]);
            let closes_checks = index > 1 && self.owners[index - 1] == Owner::Job;
            let is_generated = before.max(sections[position]).unwrap_or(closes_checks);
            if is_generated && !self.disabled[index] {
                self.owners[index] = Owner::Job;
            }
        }
    }

    fn claim_functions(&mut self, scope: &Scope<'a>) {
        let functions = self.checks_by_function(scope);
        let names: HashSet<&str> = functions.keys().copied().collect();
        let all_generated = || functions.values().flat_map(|it| &it.generated);
        for (&name, checks) in &functions {
            // New checks are written in one piece, so a `-NOT` cannot stay between two of them.
            let is_enclosed = |not: usize, prefix: &str| {
                let is_later = |&(index, other): &(usize, &str)| {
                    let has_both = |run: &RunLine<'_>| run.enables(prefix) && run.enables(other);
                    index > not && scope.runs.iter().any(has_both)
                };
                match scope.options.has(Switch::GeneratedFunctions) {
                    true => all_generated().any(is_later),
                    false => {
                        checks.generated.iter().any(|it| it.0 < not)
                            && checks.generated.iter().any(is_later)
                    }
                }
            };
            let is_at_stake =
                |&&(index, prefix): &&(usize, &str)| match forbidden(scope.lines[index], prefix) {
                    Some(pattern) => {
                        is_enclosed(index, prefix) || scope.prints(name, &names, prefix, pattern)
                    }
                    None => !checks.has_body,
                };
            let at_stake = || checks.hand_written.iter().find(is_at_stake).map(|it| it.0);
            match checks.interruption.or_else(at_stake) {
                _ if !scope.options.selects(name) => {}
                Some(reason) => {
                    self.left_alone.insert(name, reason);
                    let all = checks.generated.iter().chain(&checks.hand_written);
                    self.kept_prefixes.extend(all.map(|(_, prefix)| *prefix));
                }
                None => {
                    let is_not = |it: &&(usize, &str)| forbidden(scope.lines[it.0], it.1).is_some();
                    (self.nots).extend(checks.hand_written.iter().filter(is_not).map(|it| it.0));
                    for &(index, prefix) in &checks.generated {
                        self.claim(scope, index, prefix);
                    }
                }
            }
        }
    }

    /// A check belongs to the function that it stands in. Where the format puts checks outside
    /// functions, it belongs to the one that the last label names.
    fn checks_by_function(&mut self, scope: &Scope<'a>) -> IndexMap<&'a str, FunctionChecks<'a>> {
        let goes_by_labels =
            scope.options.format == Format::Clang || scope.options.has(Switch::GeneratedFunctions);
        let mut functions: IndexMap<&str, FunctionChecks<'_>> = IndexMap::new();
        let mut blocks: HashMap<&str, OpenBlock> = HashMap::new();
        let (mut function, mut is_at_top, mut ends_at_code) = (None, false, false);
        for (index, &line) in scope.lines.iter().enumerate() {
            let check = Check::under(line, scope.prefixes);
            if check.is_none() && scope.is_code(line) {
                blocks.clear();
                is_at_top = false;
                let code = line.split(';').next().unwrap_or(line).trim();
                match opened_function(line) {
                    _ if goes_by_labels => {}
                    Some(name) => {
                        functions.entry(name).or_default();
                        (function, is_at_top, ends_at_code) =
                            (Some(name), true, code.ends_with('}'));
                    }
                    None if ends_at_code || matches!(code, "}" | "..." | "---") => function = None,
                    None => {}
                }
            }
            let prefix = check.map(|it| it.prefix);
            let Some(prefix) = prefix.or_else(|| directive(line, scope.prefixes)) else {
                continue;
            };
            if self.owners[index] == Owner::Job || self.disabled[index] {
                continue;
            }
            let label = check.and_then(|it| scope.label_of(it, index));
            if let Some(label) = label.filter(|_| goes_by_labels) {
                function = Some(labelled_function(label).unwrap_or(label));
            }
            let Some(name) = function else {
                continue;
            };
            if scope.is_frozen(prefix) {
                self.kept_prefixes.insert(prefix);
                self.frozen_checks.extend(label.map(|_| (name, prefix)));
                continue;
            }
            if label.is_some() || (is_at_top && !blocks.contains_key(prefix)) {
                blocks.insert(prefix, OpenBlock::default());
            }
            let checks = functions.entry(name).or_default();
            let is_positive = forbidden(line, prefix).is_none();
            match (check, blocks.get_mut(prefix)) {
                (Some(check), Some(block)) if label.is_some() || block.takes(scope, check) => {
                    checks.generated.push((index, prefix));
                    if is_edited(scope, check) {
                        checks.interruption.get_or_insert(index);
                    }
                    checks.has_body |= check.suffix == "-NEXT" || scope.options.leaves_gaps();
                    block.add(check);
                }
                (_, block) => {
                    checks.hand_written.push((index, prefix));
                    if let Some(block) = block.filter(|it| is_positive && it.last.is_some()) {
                        checks.interruption = checks.interruption.or(block.ended_by);
                        block.ended_by = Some(index);
                    } else if is_positive && is_at_top {
                        blocks.entry(prefix).or_default().ended_by = Some(index);
                    }
                }
            }
        }
        functions
    }

    /// A bare comment marker follows a generated block, and several may stand between two.
    fn claim_separators(&mut self, scope: &Scope<'_>) {
        let is_separator = |line: &&&str| line.trim_start() == scope.marker();
        for start in 2..scope.lines.len() {
            if self.owners[start - 1] != Owner::Job || self.owners[start] == Owner::Job {
                continue;
            }
            if Check::parse(scope.lines[start - 1]).is_some() {
                let count = scope.lines[start..].iter().take_while(is_separator).count();
                let is_between =
                    (self.owners.get(start + count)).is_none_or(|it| *it == Owner::Job);
                self.owners[start..start + if is_between { count } else { count.min(1) }]
                    .fill(Owner::Job);
            }
        }
    }
}

impl OpenBlock {
    /// Whether the format could have written this check next.
    fn takes(&self, scope: &Scope<'_>, check: Check<'_>) -> bool {
        let format = scope.options.format;
        // Outside MIR, every format sets the patterns of a body off by several blanks.
        let is_padded = format == Format::Mir || check.padding >= 2;
        // Filters leave gaps, and the earliest scripts wrote no `-NEXT` at all.
        let may_skip = scope.options.leaves_gaps() || !self.has_next;
        self.ended_by.is_none()
            && match (check.suffix, format) {
                ("-NEXT" | "-EMPTY", _) => true,
                ("-SAME", _) => scope.writes_ir() && matches!(self.last, None | Some("-LABEL")),
                ("", Format::Ir | Format::Clang) => is_padded && (may_skip || check.padding >= 7),
                ("", Format::Analysis) => {
                    is_padded && (may_skip || check.pattern.contains("VPlan"))
                }
                ("", Format::Mir) => {
                    may_skip || !self.has_plain || check.pattern.starts_with("bb.")
                }
                ("", _) => is_padded && may_skip,
                _ => false,
            }
    }

    fn add(&mut self, check: Check<'_>) {
        self.last = Some(check.suffix);
        self.has_next |= check.suffix == "-NEXT";
        self.has_plain |= check.suffix.is_empty() && check.pattern != "fixedStack:";
    }
}

impl<'a> Scope<'a> {
    pub fn is_frozen(&self, prefix: &str) -> bool {
        self.frozen.iter().any(|it| it == prefix)
    }

    fn writes_ir(&self) -> bool {
        matches!(self.options.format, Format::Ir | Format::Clang)
    }

    /// What starts each line of a function's checks.
    fn marker(&self) -> &'static str {
        if self.comment == "//" { "//" } else { ";" }
    }

    pub fn is_code(&self, line: &str) -> bool {
        let text = line.trim_start();
        !(text.is_empty() || text.starts_with(self.marker()) || text.starts_with(self.comment))
    }

    /// The label of the generated block that this check starts, if it starts one.
    fn label_of(&self, check: Check<'a>, index: usize) -> Option<&'a str> {
        let has_attributes =
            check.suffix.is_empty() && check.pattern.starts_with("Function Attrs:");
        let label = match has_attributes {
            true => (self.lines[index + 1..]
                .iter()
                .take_while(|line| !self.is_code(line)))
            .filter_map(|line| Check::under(line, &[check.prefix]))
            .find(|it| it.suffix != "-NOT")?,
            false => check,
        };
        let names_function = match self.options.format {
            Format::Ir | Format::Clang => label.pattern.contains('@'),
            Format::Mir => label.pattern.contains("name:"),
            _ => !has_attributes,
        };
        (label.suffix == "-LABEL" && names_function).then_some(label.pattern)
    }

    /// Whether a RUN line with this prefix prints the pattern in the function, which ends where
    /// another of `functions` starts.
    fn prints(
        &self,
        function: &str,
        functions: &HashSet<&str>,
        prefix: &str,
        pattern: &str,
    ) -> bool {
        let is_in = |output: &String| {
            let mut current = None;
            let own = output.lines().filter(|line| {
                let name = printed_function(line, self.options);
                current = (name.and_then(|it| functions.get(it.as_str()).copied())).or(current);
                current == Some(function)
            });
            matches_any(pattern, own)
        };
        (self.runs.iter().zip(self.outputs))
            .any(|(run, output)| run.enables(prefix) && is_in(output))
    }
}

/// The pattern of a `-NOT` check under this prefix.
pub(super) fn forbidden<'a>(line: &'a str, prefix: &str) -> Option<&'a str> {
    let (_, rest) = line.split_once(&format!("{prefix}-NOT"))?;
    Some(rest.split_once(':')?.1.trim())
}

/// Whether a check's pattern may match one of the lines, whatever its variables hold.
pub(super) fn matches_any<'a>(pattern: &str, mut lines: impl Iterator<Item = &'a str>) -> bool {
    let wording = Wording::new(pattern.as_bytes(), false);
    let finder = wording.finder(0..wording.tokens().len());
    lines.any(|line| line.contains(pattern) || finder.find(line.as_bytes()).is_some())
}

fn disabled_lines(scope: &Scope<'_>) -> Result<Vec<bool>, HeaderError> {
    let mut is_disabled = scope.options.has(Switch::Disabled);
    let state = |(text, number): (&&str, usize)| {
        match text.rsplit_once(ARGUMENTS).map(|(_, rest)| rest.trim()) {
            _ if text.contains(NOTE) => {}
            Some("--disable") => is_disabled = true,
            Some("--enable") => is_disabled = false,
            Some(other) => {
                return Err(HeaderError::NotOnFirstLine {
                    line: number,
                    arguments: other.to_owned(),
                });
            }
            None => {}
        }
        Ok(is_disabled)
    };
    scope.lines.iter().zip(1..).map(state).collect()
}
