//! The prefixes of the FileCheck calls that a `%if` leaves out on this machine.
//!
//! No run here can show that an edit to their checks is right, so those checks stay as they are.

use std::collections::BTreeSet;

/// A call of FileCheck that is written in a RUN line, but does not run.
#[derive(Debug, Clone, PartialEq)]
pub struct SkippedCall {
    /// Its RUN line, from 1.
    pub line: usize,
    /// Every prefix that it may have, in any branch.
    pub prefixes: BTreeSet<String>,
}

/// The calls in a RUN line's `text` but those that `ran`, which are known by their prefixes.
pub fn calls(line: usize, text: &str, mut ran: Vec<BTreeSet<String>>) -> Vec<SkippedCall> {
    const NAME: &str = "filecheck";
    if !text.contains("%if ") {
        return Vec::new();
    }
    // Some suites call it through a substitution such as `%filecheck`.
    let lower_case = text.to_ascii_lowercase();
    let is_call = |&at: &usize| {
        let before = text[..at].chars().next_back();
        let is_named = match text[at..].starts_with("FileCheck") {
            true => before.is_none_or(|c| c.is_whitespace() || "|;&{%/".contains(c)),
            false => matches!(before, Some('%' | '{')),
        };
        is_named && !text[at + NAME.len()..].starts_with(['/', '.'])
    };
    let starts = lower_case.match_indices(NAME).map(|(at, _)| at);
    let mut skipped = Vec::new();
    for start in starts.filter(is_call) {
        let prefixes = prefixes(command(&text[start..]));
        match ran.iter().position(|other| *other == prefixes) {
            Some(index) => _ = ran.swap_remove(index),
            None => skipped.push(SkippedCall { line, prefixes }),
        }
    }
    skipped
}

/// The text up to the end of its first command, or of the branch that holds it.
fn command(text: &str) -> &str {
    let (mut depth, mut quote) = (0, None);
    for (at, c) in text.char_indices() {
        let rest = &text[at..];
        match (quote, c) {
            (Some(open), _) => quote = quote.filter(|_| c != open),
            (None, '"' | '\'') => quote = Some(c),
            _ if rest.starts_with("%if ") || rest.starts_with("%else") => depth += 1,
            _ if rest.starts_with("%}") && depth > 0 => depth -= 1,
            _ if depth == 0 && ["%}", "|", ";", "&&"].iter().any(|it| rest.starts_with(it)) => {
                return &text[..at];
            }
            _ => {}
        }
    }
    text
}

fn prefixes(command: &str) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    for (at, flag) in command.match_indices("-check-prefix") {
        let rest = &command[at + flag.len()..];
        let rest = rest.strip_prefix("es").unwrap_or(rest);
        let value = rest.trim_start_matches(['=', ' ', '\t']);
        let word = value.split_whitespace().next().unwrap_or_default();
        // A `%if` in the value has blanks in it. Any name up to the next flag may then be a prefix.
        let value = match word.contains("%if") {
            true => value.split(" -").next().unwrap_or(value),
            false => word,
        };
        let names = value.split(|c: char| !c.is_alphanumeric() && !"-_".contains(c));
        found.extend(names.filter(|it| !it.is_empty()).map(str::to_owned));
    }
    let is_always_named = (command.split("%if ").next())
        .is_some_and(|start| start.contains("-check-prefix"))
        || command.contains("%else");
    if found.is_empty() || !is_always_named {
        found.insert("CHECK".to_owned());
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_prefixes_of_each_call_that_did_not_run() {
        let set = |names: &str| BTreeSet::from_iter(names.split(',').map(str::to_owned));
        let table: [(&str, &[&str], &[&str]); 7] = [
            ("llc | FileCheck %s", &[], &[]),
            ("%if a %{ llc | FileCheck %s %}", &["CHECK"], &[]),
            (
                "%if a %{ llc | FileCheck %s %} --check-prefix=X",
                &[],
                &["CHECK"],
            ),
            (
                "llc | FileCheck %s && %if a %{ llc | ptxas %}",
                &["CHECK"],
                &[],
            ),
            (
                "%if a %{ llc | FileCheck -check-prefix A %s %} %else %{ llc | FileCheck %s \
                 --implicit-check-not='a|b' --check-prefixes=A,B-2 %}",
                &["A"],
                &["A,B-2"],
            ),
            (
                "llc | FileCheck %s %if a %{ --check-prefix=A %}",
                &["A"],
                &["A,CHECK"],
            ),
            (
                "%if a %{ llc FileCheck/a.ll | %filecheck %}",
                &[],
                &["CHECK"],
            ),
        ];
        for (text, ran, expected) in table {
            let found = calls(1, text, ran.iter().copied().map(set).collect());
            let found = Vec::from_iter(found.into_iter().map(|call| call.prefixes));
            assert_eq!(
                found,
                Vec::from_iter(expected.iter().copied().map(set)),
                "{text}"
            );
        }
    }
}
