//! lit's keywords: those that it finds where none was meant, and those that it misses.

use std::sync::LazyLock;

use bstr::ByteSlice;
use regex::bytes::Regex;

use super::finding::{Finding, LintRule};
use crate::keywords::keyword_lines;

pub(super) fn examine(text: &[u8]) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut end = text.len();
    let mut keywords = keyword_lines(text);
    while let Some(found) = keywords.next() {
        let keyword = found.keyword;
        let is_end = keyword == "END.";
        if is_end && !found.rest.trim().is_empty() {
            continue;
        }
        let start = text[..found.offset]
            .rfind_byte(b'\n')
            .map_or(0, |at| at + 1);
        let before = &text[start..found.offset];
        // An accidental end matters only if it hides something.
        if is_other_text(before) && (!is_end || keywords.next().is_some()) {
            let (name, mark) = keyword.split_at(keyword.len() - 1);
            findings.push(Finding {
                line: found.line,
                column: before.len() + 1,
                rule: LintRule::KeywordInText,
                message: format!(
                    "lit obeys '{keyword}' even inside other text; reword it (in a pattern, \
                     write '{name}{{{{[{mark}]}}}}'), or give it a line of its own"
                ),
            });
        }
        if is_end {
            end = found.offset;
            break;
        }
    }
    findings.extend(without_colons(&text[..end]));
    findings
}

/// Whether what precedes a keyword on its line is more than the opening of a comment.
pub(super) fn is_other_text(before: &[u8]) -> bool {
    let trimmed = before.trim_ascii();
    let is_comment_word = ["c", "rem", "dnl", "@rem"]
        .iter()
        .any(|word| trimmed.eq_ignore_ascii_case(word.as_bytes()) && !before.ends_with(trimmed));
    let is_comment_after_code =
        !trimmed.contains(&b':') && (trimmed.last()).is_some_and(|last| b";#/".contains(last));
    trimmed.iter().any(u8::is_ascii_alphanumeric) && !is_comment_word && !is_comment_after_code
}

fn without_colons(text: &[u8]) -> Vec<Finding> {
    // What follows must look like a command or a condition, to keep prose out.
    static BROKEN: LazyLock<Regex> = LazyLock::new(|| {
        let command = r"(RUN)(?:([ \t]+:)|[ \t;].*%[st])";
        let feature = r"[-!*=.{}\w]+";
        let condition = format!(
            r"(REQUIRES|UNSUPPORTED|XFAIL)(?:([ \t]+:)|[ \t;]+{feature}(?: *(?:,|&&|\|\|) *{feature})*[ \t\r]*$)"
        );
        Regex::new(&format!(r"(?m-u)^[ \t;#/*!@]*(?:{command}|{condition})")).expect("it is valid")
    });
    let (mut line, mut counted) = (1, 0);
    let finding = |found: regex::bytes::Captures<'_>| {
        let (start, keyword) = (found.get(0)?.start(), found.get(1).or(found.get(3))?);
        line += text[counted..start].find_iter("\n").count();
        counted = start;
        let (rule, why) = match found.get(2).or(found.get(4)) {
            Some(_) => (LintRule::SpaceBeforeColon, "with a space before its colon"),
            None => (LintRule::MissingColon, "with no colon"),
        };
        let name = keyword.as_bytes().as_bstr();
        Some(Finding {
            line,
            column: keyword.start() - start + 1,
            rule,
            message: format!("lit ignores '{name}' {why}; write '{name}:'"),
        })
    };
    BROKEN.captures_iter(text).filter_map(finding).collect()
}
