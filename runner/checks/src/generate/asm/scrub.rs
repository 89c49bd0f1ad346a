//! Removes from assembly what a test should not depend on.

use std::sync::LazyLock;

use regex::Regex;

use crate::generate::header::{Options, Switch};
use crate::text::{is_blank, is_word, map_lines, push_words, split_digits, split_while};

/// Shrinks each run of blanks to a space. The first character of the indentation stays apart from
/// the rest, and counts twice if it is a tab.
pub(super) fn tidy(body: &str) -> String {
    map_lines(body, |line| {
        let (indentation, text) = split_while(line, is_blank);
        if text.is_empty() {
            return String::new();
        }
        let width = indentation.len().min(2) + usize::from(indentation.starts_with('\t'));
        let mut tidied = " ".repeat(width);
        push_words(&mut tidied, text);
        tidied
    })
}

/// The body with x86's incidental operands as patterns; and the same with a `ret` that serves both
/// 32-bit and 64-bit RUN lines.
pub(super) fn x86(body: &str, options: &Options) -> (String, String) {
    static OPERANDS: LazyLock<[Regex; 5]> = LazyLock::new(|| {
        [
            r"-?[0-9]+\(%(?<width>[er])[sb]p\)(?<note>.*(?:Spill|Reload))$",
            r"[0-9]+(?<base>\(%[er]sp\))",
            r"[\w.]+\(%rip\)",
            r"\.?LCPI[0-9]+_[0-9]+",
            r"ret[lq]",
        ]
        .map(|pattern| Regex::new(pattern).expect("valid"))
    });
    let [spill, stack, rip, constant, ret] = &*OPERANDS;
    let rules = [
        (true, spill, "{{[-0-9]+}}(%${width}{{[sb]}}p)${note}"),
        (
            !options.has(Switch::KeepStackOffsets),
            stack,
            "{{[0-9]+}}${base}",
        ),
        (options.has(Switch::ScrubRip), rip, "{{.*}}(%rip)"),
        (true, constant, r"{{\.?LCPI[0-9]+_[0-9]+}}"),
    ];
    let keep_memory = options.has(Switch::KeepMemoryShuffles);
    let exact = map_lines(without_leading_kill(body), |line| {
        let line = shuffle(line, keep_memory).unwrap_or_else(|| line.to_owned());
        let active = rules.iter().filter(|(is_active, ..)| *is_active);
        active.fold(line, |line, (_, regex, with)| {
            regex.replace_all(&line, *with).into_owned()
        })
    });
    let loose = ret.replace_all(&exact, "ret{{[l|q]}}").into_owned();
    (exact, loose)
}

/// A note on a dead register is dropped only when a filter has made it the first line.
fn without_leading_kill(body: &str) -> &str {
    match body.split_once('\n') {
        Some((first, rest)) if first.trim_start_matches([' ', '#']).starts_with("kill:") => rest,
        _ => body,
    }
}

/// Where a comment such as `# xmm0 = xmm1[1,0]` explains an instruction, it replaces the operands.
fn shuffle(line: &str, keep_memory: bool) -> Option<String> {
    let (code, comment) = line.split_once('#')?;
    let (mnemonic, operands) = split_while(code.trim_start(), is_word);
    let comment = comment.trim_start_matches('#').strip_prefix(' ')?;
    let (destination, value) = comment.split_once(" = ")?;
    let is_explained = !mnemonic.is_empty()
        && operands
            .strip_prefix(' ')
            .is_some_and(|rest| !rest.is_empty())
        && is_vector_destination(destination)
        && !(keep_memory && value.contains("mem"));
    let head = &code[..code.len() - operands.len()];
    is_explained.then(|| [head, " {{.*#+}} ", comment].concat())
}

/// `xmm0`, `mem`, `zmm1 {%k1}` or `zmm1 {%k1} {z}`.
fn is_vector_destination(text: &str) -> bool {
    let is_numbered = |word: &str, start: &str, end: &str| {
        let parts = word.strip_prefix(start).map(split_digits);
        parts.is_some_and(|(digits, rest)| !digits.is_empty() && rest == end)
    };
    let (place, mask) = text
        .split_once(' ')
        .map_or((text, None), |(a, b)| (a, Some(b)));
    (place == "mem"
        || ["xmm", "ymm", "zmm"]
            .iter()
            .any(|bank| is_numbered(place, bank, "")))
        && mask.is_none_or(|mask| is_numbered(mask.trim_end_matches(" {z}"), "{%k", "}"))
}
