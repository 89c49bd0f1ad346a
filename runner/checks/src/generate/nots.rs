//! Keeps a hand-written `-NOT` on its side of a function's checks. It covers the output between its
//! neighbours, and a format puts new checks in one fixed place, whatever comments are around.

use super::authorship::{Authorship, Scope};
use super::layout::UNUSED;
use crate::ownership::Owner;

/// Moves new lines past each such check that they have overtaken. `origins` has the index in `scope`
/// of each of the `lines` that was kept.
pub(super) fn keep_in_place(
    scope: &Scope<'_>,
    authorship: &Authorship<'_>,
    lines: Vec<String>,
    origins: Vec<Option<usize>>,
) -> Vec<String> {
    let mut lines = Vec::from_iter(lines.into_iter().zip(origins));
    let is_comment = |line: &str| !scope.is_code(line) && !line.contains(UNUSED);
    for &not in &authorship.nots {
        let Some(at) = lines.iter().position(|(_, origin)| *origin == Some(not)) else {
            continue;
        };
        let follows_checks = (1..not)
            .rev()
            .take_while(|&index| is_comment(scope.lines[index]))
            .any(|index| authorship.owners[index] == Owner::Job);
        let is_near = |index: &usize| is_comment(&lines[*index].0);
        if follows_checks {
            let end = (at..lines.len()).take_while(is_near).last().unwrap_or(at);
            lines[at..=end].sort_by_key(|(_, origin)| origin.is_some());
        } else if (not..scope.lines.len())
            .take_while(|&index| is_comment(scope.lines[index]))
            .any(|index| authorship.owners[index] == Owner::Job)
        {
            let start = (1..at).rev().take_while(is_near).last().unwrap_or(at);
            lines[start..=at].sort_by_key(|(_, origin)| origin.is_none());
        }
    }
    lines.into_iter().map(|(line, _)| line).collect()
}
