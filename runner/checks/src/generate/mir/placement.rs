//! Where MIR checks go in a test, whose functions may be written in MIR or in IR.

use std::collections::HashSet;

use super::{indentation, starts_body};
use crate::functions::{defined_function, mir_function};
use crate::text::{is_word, split_while};

#[derive(Clone, Copy)]
pub(in crate::generate) struct Placement<'a> {
    pub function: &'a str,
    /// That of the code which follows. A comment with less would end the function's block of YAML.
    pub indentation: &'a str,
    /// The checks of a function with one block stand inside it, and leave out its label.
    pub in_only_block: bool,
}

/// For each line, the checks that go just before it.
pub(super) fn sites<'a>(lines: &[&'a str]) -> Vec<Option<Placement<'a>>> {
    let single_blocks = single_block_functions(lines);
    let mut sites = vec![None; lines.len()];
    let find = |from: usize, wanted: &dyn Fn(&str) -> bool| {
        (from..lines.len())
            .find(|&index| wanted(lines[index]))
            .unwrap_or(lines.len())
    };
    let mut start = 0;
    while let Some(line) = lines.get(start) {
        start += 1;
        // `at` is where the checks go, and `end` closes the function or document.
        let (function, in_only_block, at, end);
        if line.trim_end_matches(['|', ' ']) == "---" {
            let ends = |line: &str| line.trim_start() == "...";
            let named = find(start, &|line| ends(line) || mir_function(line).is_some());
            function = lines.get(named).and_then(|line| mir_function(line));
            in_only_block = function.is_some_and(|name| single_blocks.contains(name));
            let body = function.map_or(named, |_| find(named, &starts_body) + 1);
            at = find(body, &|line| !(in_only_block && is_block_preamble(line)));
            // An empty block has its checks just before the `...`, which then goes unseen.
            end = find(at + usize::from(in_only_block), &ends);
        } else if let Some(name) = plain_ir_function(line) {
            (function, in_only_block) = (Some(name), false);
            at = find(start, &|line| !is_comment_or_blank(line));
            end = find(at + 1, &|line| line.trim_start() == "}");
        } else {
            continue;
        }
        let code = lines.get(find(at, &|line| !is_comment_or_blank(line)));
        if let Some(site) = sites.get_mut(at) {
            *site = function.map(|function| Placement {
                function,
                indentation: code.map_or("", |line| indentation(line)),
                in_only_block,
            });
        }
        start = end + 1;
    }
    sites
}

fn plain_ir_function(line: &str) -> Option<&str> {
    defined_function(line).filter(|name| name.chars().all(|c| is_word(c) || c == '.'))
}

fn single_block_functions<'a>(lines: &[&'a str]) -> HashSet<&'a str> {
    let sections = lines.chunk_by(|_, next| mir_function(next).is_none());
    sections
        .filter(|section| section.iter().filter(|line| is_block_label(line)).count() == 1)
        .filter_map(|section| mir_function(section[0]))
        .collect()
}

pub(super) fn is_block_label(line: &str) -> bool {
    let number = line.trim_start_matches(' ').strip_prefix("bb.");
    number.is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()) && rest.ends_with(':'))
}

/// What may precede a block's first instruction, such as `liveins: $x0`.
fn is_block_preamble(line: &str) -> bool {
    let (key, rest) = split_while(line.trim_start_matches(' '), |c| c.is_ascii_lowercase());
    let is_property = !key.is_empty() && (rest == ":" || rest.starts_with(": "));
    is_property || is_block_label(line) || is_comment_or_blank(line)
}

pub(super) fn is_comment_or_blank(line: &str) -> bool {
    line.is_empty() || line.trim_start().starts_with(';')
}
