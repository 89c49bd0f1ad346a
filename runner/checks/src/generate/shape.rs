//! Tells generated checks from hand-written ones by their layout.
//!
//! A header names one format. In a test that mixes several, only the layout shows whether the
//! checks of the others were generated too.

use super::format::Format;
use crate::text::Check;

/// How far from its colon the pattern of a check without a suffix stands, in assembly and IR.
const PLAIN_PADDING: usize = 7;

/// Whether there are checks under these prefixes, and all are laid out as `format` writes them.
pub(super) fn is_generated(lines: &[&str], format: Format, prefixes: &[String]) -> bool {
    let mut previous: Option<Check<'_>> = None;
    let (mut has_body, mut among_globals) = (false, false);
    for line in lines {
        let Some(check) = Check::under(line, prefixes) else {
            (previous, among_globals) = (None, line.trim_start() == ";.");
            continue;
        };
        let before = previous.filter(|it| it.prefix == check.prefix);
        let fits = match (check.suffix, before.map(|it| it.suffix)) {
            ("-LABEL", _) => is_label(format, check.pattern),
            ("", _) if check.pattern == "{{.*}}" => true,
            ("", _) if format == Format::Ir && among_globals => true,
            ("", _) if format == Format::Ir && check.pattern.starts_with("Function Attrs") => true,
            (_, None) => false,
            (suffix, Some(before)) => continues(format, before, suffix, check.padding),
        };
        if !fits {
            return false;
        }
        has_body |= check.suffix == "-NEXT";
        previous = Some(check);
    }
    has_body
}

fn is_label(format: Format, pattern: &str) -> bool {
    match format {
        Format::Assembly => pattern.ends_with([':', '(']),
        Format::Mir => pattern.starts_with("name: "),
        Format::Ir => pattern.contains('@'),
        Format::Analysis => pattern.ends_with('\'') || pattern.contains("function"),
        Format::Assembler | Format::Clang => false,
    }
}

/// Whether the format writes a check with this suffix just after one with the suffix `before`.
fn continues(format: Format, before: &str, suffix: &str, padding: usize) -> bool {
    let is_first = before == "-LABEL";
    match (format, suffix) {
        (Format::Mir, "") => is_first,
        (Format::Mir, "-NEXT") => !is_first,
        (Format::Assembly, "") => is_first && padding >= PLAIN_PADDING,
        (Format::Assembly, _) if is_first => false,
        (Format::Ir, "") => padding >= PLAIN_PADDING,
        (Format::Ir, "-SAME") => is_first,
        (_, "-NEXT") => padding >= 2,
        (_, "-EMPTY") => true,
        _ => false,
    }
}
