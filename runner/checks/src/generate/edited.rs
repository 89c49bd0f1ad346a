//! Finds a person's edits inside a check: a regex that the format never writes, or a remark.

use std::sync::LazyLock;

use regex::Regex;

use super::authorship::Scope;
use super::format::Format;
use super::header::Switch;
use crate::text::{Check, is_blank};

/// What every format writes to have brackets taken literally, or to mark the end of a line.
const COMMON: &str = r"\{\{(?:(?:\\[\[{}])+|\$)\}\}";
/// These include what the scripts of earlier releases wrote.
const ASSEMBLY: &str = r"(?x)
    \{\{ (?: \.\*\#\+ | \[l\|q\] | \\\.\??LCPI (?: \.\* | \[0-9\]\+_\[0-9\]\+ ) ) \}\}
    | \{\{ (?: \[-?0-9\]\+ | \.\* ) \}\} \(% (?: [er][sbi]p | [er]\{\{\[sb\]\}\}p )";
const MIR: &str = r"\{\{ *\$\}\}|:%\[0-9\]\+\]\]";
const IR: &str = r#"(?x)
    : [%@!\#]? (?: \.\*:? | \[0-9\]\+ | \[a-zA-Z0-9_\$"\\\\\.-\]\+ ) \]\]
    | \{\{\[\^@\]\+\}\}"#;
const ANALYSIS: &str = r"\{\{\^ \$\}\}|:0x\[0-9a-f\]\+\]\]";

/// Whether the format cannot have written this pattern.
pub(super) fn is_edited(scope: &Scope<'_>, check: Check<'_>) -> bool {
    static BLOCK: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\{\{(.*?)\}\}|\[\[\$?\w+:.*?\]\]").expect("valid"));
    let format = scope.options.format;
    // A variable that is defined in the format's own way becomes a use of it.
    let rest = own_regexes(format).replace_all(check.pattern, "]]");
    let is_foreign = |block: regex::Captures<'_>| match block.get(1).map(|it| it.as_str()) {
        Some(".*") if matches!(format, Format::Ir | Format::Clang) => !may_leave_open(scope, check),
        Some(regex) => !(scope.options.value_patterns.iter()).any(|it| it.may_give(regex)),
        None => true,
    };
    BLOCK.captures_iter(&rest).any(is_foreign) || has_remark(scope, &rest)
}

fn own_regexes(format: Format) -> &'static Regex {
    static OWN: LazyLock<[Regex; 5]> = LazyLock::new(|| {
        [COMMON, ASSEMBLY, MIR, IR, ANALYSIS]
            .map(|own| Regex::new(&format!("(?:{own})|{COMMON}")).expect("valid"))
    });
    &OWN[match format {
        Format::Assembler => 0,
        Format::Assembly => 1,
        Format::Mir => 2,
        Format::Ir | Format::Clang => 3,
        Format::Analysis => 4,
    }]
}

/// IR has `{{.*}}` for what a signature has attached, and for paths and versions in metadata.
fn may_leave_open(scope: &Scope<'_>, check: Check<'_>) -> bool {
    matches!(check.suffix, "-LABEL" | "-SAME")
        || (check.suffix.is_empty() && check.pattern.contains('!'))
        || (scope.options.value_patterns.iter()).any(|it| it.may_give(".*"))
}

/// Whether a comment that the tool cannot have printed follows the code. A comment in the tool's
/// own style is the tool's: it is part of the pattern, so the check passed only if it was printed.
fn has_remark(scope: &Scope<'_>, pattern: &str) -> bool {
    static REMARK: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#""[^"]*"|[ \t](;+|#+|//+)[ \t]+\S"#).expect("valid"));
    let is_printed = |marker: &str| {
        let has_it = |output: &String| {
            (output.match_indices(marker))
                .any(|(at, _)| output[at + marker.len()..].starts_with(is_blank))
        };
        scope.outputs.iter().any(has_it)
    };
    let mut markers = REMARK.captures_iter(pattern).filter_map(|it| it.get(1));
    markers.any(|marker| match scope.options.format {
        Format::Ir | Format::Clang => !scope.options.has(Switch::Comments),
        Format::Mir => true,
        Format::Assembly | Format::Analysis => !is_printed(marker.as_str()),
        Format::Assembler => pattern[..marker.start()].contains("encoding: ["),
    })
}
