//! `%if condition %{ … %} %else %{ … %}`.

use std::collections::BTreeSet;

use super::condition::ConditionError;
use super::{Condition, MAX_NESTING};

#[derive(Debug, thiserror::Error)]
pub(super) enum BranchError {
    #[error("'{marker}' is missing for {keyword} substitution")]
    Missing {
        marker: &'static str,
        keyword: &'static str,
    },
    #[error("%if nests more than {MAX_NESTING} deep")]
    TooDeep,
    #[error(transparent)]
    Condition(#[from] ConditionError),
}

/// Replaces each `%if` by its chosen branch. For each `%if` that was reached and did not hold,
/// adds the reason to `skipped`.
pub(super) fn choose(
    line: &str,
    features: &BTreeSet<String>,
    skipped: &mut Vec<String>,
) -> Result<String, BranchError> {
    let mut chooser = Chooser {
        rest: line,
        chosen: String::with_capacity(line.len()),
        features,
        skipped,
    };
    chooser.text(0, true)?;
    Ok(chooser.chosen)
}

struct Chooser<'a> {
    rest: &'a str,
    chosen: String,
    features: &'a BTreeSet<String>,
    skipped: &'a mut Vec<String>,
}

impl Chooser<'_> {
    /// Reads to the end of the line or, inside a branch, past its `%}`. Says whether that was found.
    fn text(&mut self, depth: usize, keep: bool) -> Result<bool, BranchError> {
        loop {
            let is_marker = |&at: &usize| {
                let text = &self.rest[at..];
                text.starts_with("%if ") || (depth > 0 && text.starts_with("%}"))
            };
            let marker = self
                .rest
                .match_indices('%')
                .map(|(at, _)| at)
                .find(is_marker);
            let (plain, rest) = self.rest.split_at(marker.unwrap_or(self.rest.len()));
            if keep {
                self.chosen += plain;
            }
            if let Some(rest) = rest.strip_prefix("%if ") {
                self.rest = rest;
                self.conditional(depth + 1, keep)?;
            } else {
                self.rest = rest.strip_prefix("%}").unwrap_or(rest);
                return Ok(marker.is_some());
            }
        }
    }

    fn conditional(&mut self, depth: usize, keep: bool) -> Result<(), BranchError> {
        if depth > MAX_NESTING {
            return Err(BranchError::TooDeep);
        }
        let (condition, rest) = self
            .rest
            .split_once("%{")
            .ok_or_else(|| missing("%{", "%if"))?;
        self.rest = rest;
        let condition = Condition::parse(condition)?;
        let unmet = condition.unmet_part(self.features)?;
        if keep {
            self.skipped.extend(unmet.map(String::from));
        }
        if !self.text(depth, keep && unmet.is_none())? {
            return Err(missing("%}", "%if"));
        }
        if let Some(rest) = self.rest.trim_start().strip_prefix("%else") {
            self.rest = rest
                .trim_start()
                .strip_prefix("%{")
                .ok_or_else(|| missing("%{", "%else"))?;
            if !self.text(depth, keep && unmet.is_some())? {
                return Err(missing("%}", "%else"));
            }
        }
        Ok(())
    }
}

fn missing(marker: &'static str, keyword: &'static str) -> BranchError {
    BranchError::Missing { marker, keyword }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn chosen(line: &str) -> Result<(String, Vec<String>), BranchError> {
        let mut skipped = Vec::new();
        let text = choose(line, &["yes".to_owned()].into(), &mut skipped)?;
        Ok((text, skipped))
    }

    #[test]
    fn keeps_the_chosen_branches() {
        let cases: [(&str, &str, &[&str]); 5] = [
            ("a %if yes %{ b %} c", "a  b  c", &[]),
            ("%if no %{a%} %else %{b%}c", "bc", &["no"]),
            (
                "%if yes %{%if yes && no %{a%}%else%{%{x}%}%}",
                "%{x}",
                &["no"],
            ),
            ("%if no %{ %if never %{a%} %}", "", &["no"]),
            ("%iffy %} %if yes %{a%}", "%iffy %} a", &[]),
        ];
        for (line, text, skipped) in cases {
            let (found_text, found_skipped) = chosen(line).unwrap();
            assert_eq!(found_text, text);
            assert_eq!(found_skipped, skipped);
        }
    }

    #[test]
    fn names_what_is_missing() {
        let cases = [
            ("%if yes a", "'%{' is missing for %if"),
            ("%if yes %{ a", "'%}' is missing for %if"),
            ("%if yes %{ a %} %else b", "'%{' is missing for %else"),
            ("%if yes %{ a %} %else %{ b", "'%}' is missing for %else"),
            ("%if no %{ %if a b %{ %} %}", "in expression: 'a b'"),
            (&"%if yes %{".repeat(10_000), "nests more than"),
        ];
        for (line, message) in cases {
            assert!(
                chosen(line).unwrap_err().to_string().contains(message),
                "{line}"
            );
        }
    }

    proptest! {
        #![proptest_config(crate::seeded_cases(1000))]

        #[test]
        fn choosing_only_removes_text(line in r"(%if (yes|no) %\{|%\}|%else %\{|%if |[%é ]){0,10}") {
            if let Ok((text, _)) = chosen(&line) {
                let mut original = line.chars();
                prop_assert!(text.chars().all(|c| original.any(|other| other == c)));
            }
        }
    }
}
