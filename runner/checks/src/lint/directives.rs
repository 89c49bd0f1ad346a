//! Lines that look like FileCheck directives, and that no FileCheck command reads as one.

use std::collections::{BTreeMap, HashSet};

use bstr::ByteSlice;
use litrun_filecheck::outline::{self, Kind};

use super::Readers;
use super::finding::{Finding, LintRule};
use super::head::{Colon, Head, intended_suffix, is_name_char};
use super::wording::{has_filecheck_syntax, is_code, is_deliberate, is_prose, is_slip_for, plain};

/// What FileCheck makes of a line.
#[derive(Clone, Copy, PartialEq, Eq)]
enum LineKind {
    Text,
    Comment,
    Check,
    /// A directive that it refuses, at this column.
    Refused(usize),
}

/// The lines that share a prefix which is not enabled.
struct Stray<'a> {
    line: usize,
    first: Head<'a>,
    count: usize,
    /// One of them is surely meant for FileCheck.
    is_certain: bool,
}

struct LintedChecks<'a> {
    readers: &'a Readers,
    /// Words on FileCheck command lines that enable nothing here, such as a RUN line that was
    /// switched off.
    parked: HashSet<&'a str>,
    /// Directives need no comment character here, so a line without one may be a directive.
    has_bare_directives: bool,
}

pub(super) fn examine(text: &[u8], readers: &Readers, knows_all_prefixes: bool) -> Vec<Finding> {
    // Only a line's start matters, so it may stop at the first byte that is not UTF-8.
    let lines = Vec::from_iter(
        (text.lines()).map(|line| line.utf8_chunks().next().map_or("", |chunk| chunk.valid())),
    );
    let readings = readings(text, readers, lines.len());
    let checks = LintedChecks::new(readers, &lines, &readings);

    let mut findings = Vec::new();
    let mut strays = BTreeMap::new();
    for (index, content) in lines.iter().enumerate() {
        let head = match readings[index] {
            LineKind::Text => Head::of(content),
            LineKind::Refused(column) => Head::at(content, column - 1),
            LineKind::Comment | LineKind::Check => None,
        };
        let Some(head) = head else { continue };
        let is_refused = readings[index] != LineKind::Text;
        if !(is_refused || checks.may_be_directive(&head)) || checks.is_meant_to_fail(head.word) {
            continue;
        }
        let mut around = readings[index.saturating_sub(1)..].iter().take(3);
        let among_checks = around.any(|reading| *reading == LineKind::Check);
        if let Some((rule, message)) = checks.fault(&head, is_refused) {
            findings.push(Finding {
                line: index + 1,
                column: head.column,
                rule,
                message,
            });
        } else if head.colon == Colon::Present && !checks.is_accounted_for(head.prefix) {
            let is_certain = is_surely_a_check(&head, among_checks);
            let stray = strays.entry(head.prefix).or_insert(Stray {
                line: index + 1,
                first: head,
                count: 0,
                is_certain,
            });
            stray.count += 1;
            stray.is_certain |= is_certain;
        }
    }
    let strays = strays.values();
    findings.extend(strays.filter_map(|stray| checks.judge(stray, knows_all_prefixes)));
    findings
}

fn readings(text: &[u8], readers: &Readers, lines: usize) -> Vec<LineKind> {
    let checks = Vec::from_iter(readers.check_prefixes.iter().cloned());
    let mut comments = Vec::from_iter(readers.comment_prefixes.iter().cloned());
    if checks.is_empty() {
        comments = vec!["COM".into(), "RUN".into()];
    }
    let mut readings = vec![LineKind::Text; lines];
    for directive in outline::directives(text, &checks, &comments) {
        if let Some(reading) = readings.get_mut(directive.line - 1) {
            *reading = match directive.kind {
                Kind::Comment => LineKind::Comment,
                Kind::Misspelled | Kind::BadNot | Kind::BadCount => {
                    LineKind::Refused(directive.column)
                }
                _ => LineKind::Check,
            };
        }
    }
    readings
}

fn is_surely_a_check(head: &Head<'_>, among_checks: bool) -> bool {
    let is_upper_case = head.prefix.starts_with(|c: char| c.is_ascii_uppercase())
        && !head.prefix.contains(|c: char| c.is_ascii_lowercase());
    let is_check_family = head.prefix.split('-').next() == Some("CHECK");
    let is_pattern = has_filecheck_syntax(head.body) || (among_checks && is_code(head.body));
    !head.suffix().is_empty() || is_check_family || (is_upper_case && is_pattern)
}

impl<'a> LintedChecks<'a> {
    fn new(readers: &'a Readers, lines: &[&'a str], readings: &[LineKind]) -> Self {
        let mut checks = Self {
            readers,
            parked: HashSet::new(),
            has_bare_directives: false,
        };
        for (line, reading) in lines.iter().zip(readings) {
            if *reading != LineKind::Text && !checks.has_bare_directives {
                checks.has_bare_directives = Head::at(line, 0).is_some_and(|head| {
                    !head.in_comment && (head.word == "RUN" || checks.is_enabled(head.prefix))
                });
            }
            if *reading == LineKind::Check {
                continue;
            }
            // A live RUN line may name a prefix for sed to rewrite.
            let is_live = *reading == LineKind::Comment && !line.contains("COM:");
            let has_prefixes = line.contains("check-prefix");
            if (is_live && line.contains("sed ")) || (!is_live && has_prefixes) {
                checks.parked.extend(line.split(|c| !is_name_char(c)));
            } else if !is_live && line.contains("FileCheck %s") {
                checks.parked.insert("CHECK");
            }
        }
        checks
    }

    fn is_enabled(&self, prefix: &str) -> bool {
        self.readers.check_prefixes.contains(prefix)
    }

    fn is_accounted_for(&self, prefix: &str) -> bool {
        self.is_enabled(prefix) || self.parked.contains(prefix)
    }

    /// The word's prefix is only used by `not FileCheck`, where a broken line may be the point.
    fn is_meant_to_fail(&self, word: &str) -> bool {
        let ends = word.rmatch_indices(['-', '_']).map(|(at, _)| &word[..at]);
        let prefix = [word]
            .into_iter()
            .chain(ends)
            .find(|it| self.is_enabled(it));
        prefix.is_some_and(|prefix| !self.readers.meant_to_pass.contains(prefix))
    }

    fn may_be_directive(&self, head: &Head<'_>) -> bool {
        head.in_comment
            || self.has_bare_directives
            || !head.suffix().is_empty()
            || head.word.starts_with("CHECK")
    }

    /// What is wrong with a line that starts with an enabled prefix.
    fn fault(&self, head: &Head<'_>, is_refused: bool) -> Option<(LintRule, String)> {
        let word = head.word;
        if !is_refused && (self.is_enabled(head.prefix) || self.is_enabled(word)) {
            return punctuation_fault(head);
        }
        if !is_refused && (head.colon == Colon::Absent || self.is_accounted_for(head.prefix)) {
            return None;
        }
        let mut splits = (1..word.len()).rev().map(|at| word.split_at(at));
        let (prefix, tail, suffix) = splits.find_map(|(prefix, tail)| {
            let suffix = self.is_enabled(prefix).then(|| intended_suffix(tail))??;
            Some((prefix, tail, suffix))
        })?;
        // `CHECK-XNOT` and `CHECK-NOTX` are switched off on purpose.
        if tail.trim_matches(['-', 'X', 'x']) == suffix && tail.contains(['X', 'x']) {
            return None;
        }
        let rule = match (tail.strip_suffix(&suffix), head.colon) {
            (Some("_"), _) => LintRule::UnderscoreSuffix,
            (Some("-"), Colon::Absent) => LintRule::MissingColon,
            (Some("-"), Colon::AfterSpace) => LintRule::SpaceBeforeColon,
            _ => LintRule::UnknownSuffix,
        };
        let fate = if is_refused { "refuses" } else { "ignores" };
        let message = format!("FileCheck {fate} '{word}'; write '{prefix}-{suffix}:'");
        Some((rule, message))
    }

    /// One finding stands for all the lines of a prefix.
    fn judge(&self, stray: &Stray<'_>, knows_all_prefixes: bool) -> Option<Finding> {
        let (head, enabled) = (&stray.first, &self.readers.check_prefixes);
        let prefix = head.prefix;
        let is_upper_case = |text: &str| !text.contains(|c: char| c.is_ascii_lowercase());
        // `Check:` and `check:` open remarks, but nobody writes `CHECk:` for one.
        let is_shouted = prefix.bytes().filter(u8::is_ascii_uppercase).count() > 1;
        let is_plausible = stray.is_certain
            || (is_shouted && !head.body.trim().is_empty() && !is_prose(head.body))
            || (!is_upper_case(prefix) && head.in_comment && is_code(head.body));
        if !is_plausible || is_deliberate(prefix, |name| self.is_enabled(name)) {
            return None;
        }
        // CHECK-A is a sibling of CHECK-B, and so is a name that is written again and again.
        let has_short_ending = prefix
            .rsplit_once('-')
            .is_some_and(|(_, last)| last.len() < 4);
        let may_be_slip = !has_short_ending && stray.count <= 3;
        let meant = enabled.iter().find(|name| {
            is_slip_for(prefix, name) && (may_be_slip || plain(prefix) == plain(name))
        });
        let lines = match stray.count {
            1 => "this line checks".to_owned(),
            count => format!("its {count} lines check"),
        };
        let (rule, fix) = match meant {
            Some(name) if knows_all_prefixes || name == "CHECK" => (
                LintRule::MisspeltPrefix,
                format!("write '{name}{}:'", head.suffix()),
            ),
            _ if !stray.is_certain || !knows_all_prefixes => return None,
            _ if enabled.is_empty() => {
                let flag = (prefix != "CHECK").then(|| format!(" --check-prefix={prefix}"));
                let command = format!("| FileCheck %s{}", flag.unwrap_or_default());
                (
                    LintRule::NoFileCheck,
                    format!("add '{command}' to a RUN line"),
                )
            }
            _ => {
                let mut names = Vec::from_iter(enabled.iter().take(8).map(String::as_str));
                names.extend((enabled.len() > names.len()).then_some("..."));
                let names = names.join(", ");
                let fix = format!("add it to --check-prefixes, use one of {names}, or delete it");
                (LintRule::UnusedPrefix, fix)
            }
        };
        let cause = match rule {
            LintRule::NoFileCheck => {
                format!("no RUN line gives this file to FileCheck for '{prefix}'")
            }
            _ => format!("no RUN line enables the prefix '{prefix}'"),
        };
        Some(Finding {
            line: stray.line,
            column: head.column,
            rule,
            message: format!("{cause}, so {lines} nothing; {fix}"),
        })
    }
}

/// What is wrong after a word that would be a directive if a colon followed it.
fn punctuation_fault(head: &Head<'_>) -> Option<(LintRule, String)> {
    let (word, body) = (head.word, head.body);
    let is_unmistakable = !head.suffix().is_empty() || word.starts_with("CHECK");
    // A legend such as `CHECK-SOFT -mfloat-abi=soft` explains a prefix by its flags.
    let is_legend = head.suffix().is_empty() && body.trim_start().starts_with('-');
    let is_check = match is_unmistakable {
        _ if is_legend => false,
        true => !is_prose(body),
        false => is_code(body),
    };
    let ignored = |rule, why: &str, fixed: &str| {
        let message = format!("FileCheck ignores '{word}' {why}; write '{fixed}:'");
        Some((rule, message))
    };
    match head.colon {
        Colon::Present => None,
        Colon::AfterSpace if is_unmistakable || !is_prose(body) => ignored(
            LintRule::SpaceBeforeColon,
            "with a space before its colon",
            word,
        ),
        Colon::AfterSpace => None,
        Colon::Absent => {
            let next = Head::at(body, 0).filter(|next| next.colon == Colon::Present);
            if let Some(next) = next
                && intended_suffix(next.word).is_some_and(|suffix| suffix == next.word)
            {
                let fixed = format!("{word}-{}", next.word);
                return ignored(
                    LintRule::UnknownSuffix,
                    "with a space before its suffix",
                    &fixed,
                );
            }
            let has_pattern = body.starts_with([' ', '\t', ';', '{']) && !body.trim().is_empty();
            let is_complete = has_pattern || (head.suffix() == "-EMPTY" && body.trim().is_empty());
            (is_complete && is_check)
                .then(|| ignored(LintRule::MissingColon, "with no colon", word))?
        }
    }
}
