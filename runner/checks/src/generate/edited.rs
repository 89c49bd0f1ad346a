//! Finds a person's edits inside a check: a regex that the format never writes, or a remark.

use std::sync::LazyLock;

use regex::Regex;

use super::authorship::Scope;
use super::format::Format;
use super::header::Switch;
use crate::text::{Check, is_blank};

/// What every format writes to have brackets taken literally.
const COMMON: &str = r"\{\{(?:\\[\[{}])+\}\}";
const ASSEMBLER: &str = r"\{\{\$\}\}";
/// These include what the scripts of earlier releases wrote.
const ASSEMBLY: &str = r"(?x)
    \{\{ (?: \.\*\#\+ | \[l\|q\] | \\\.\??LCPI (?: \.\* | \[0-9\]\+_\[0-9\]\+ ) ) \}\}
    | \{\{ (?: \[-?0-9\]\+ | \.\* ) \}\} \(% (?: [er][sbi]p | [er]\{\{\[sb\]\}\}p )";
const MIR: &str = r"(?:^\{\{|\{\{ +)\$\}\}|:%\[0-9\]\+\]\]";
const IR: &str = r#"(?x)
    : [%@!\#]? (?: \.\*:? | \[0-9\]\+ | \[a-zA-Z0-9_\$"\\\\\.-\]\+ ) \]\]
    | \{\{\[\^@\]\+\}\}"#;
const ANALYSIS: &str = r"\{\{(?:\^ )?\$\}\}|:0x\[0-9a-f\]\+\]\]";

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
    BLOCK.captures_iter(&rest).any(is_foreign)
        || has_remark(scope, &rest)
        || has_block_remark(scope, &rest)
}

fn own_regexes(format: Format) -> &'static Regex {
    static OWN: LazyLock<[Regex; 5]> = LazyLock::new(|| {
        [ASSEMBLER, ASSEMBLY, MIR, IR, ANALYSIS]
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

/// The comments that back ends put after code. The new output need not have one like them.
const USUAL_COMMENTS: &str = r"(?x) ^ (?:
      [%@=] \S* | 0x[0-9a-fA-F]+ | -?[0-9]+ | [A-Z_]+CALL
    | (?:[0-9]+-byte|Unknown-size) \ (?:Folded\ )? (?:Spill|Reload) | Reload\ Reuse | SGPR\ spill\ to\ VGPR\ lane
    | (?:encoding|kill|implicit-def|sched): .* | encoding | fixup\ [A-Z]\ -\ offset: .* | <MC(?:Inst|Operand)\ .*
    | (?:=>)? \s* This\ (?:Inner\ )?Loop\ Header: .* | in\ Loop:\ Header= .* | (?:Parent|Child)\ Loop\ BB .*
    | (?:Block\ address\ taken|Label\ of\ block\ must\ be\ emitted|Inline\ asm\ indirect\ target)
    | (?: [xyz]?mm[0-9]+ | k[0-7] | mem | imm | [er]?[a-z]{2} ) (?:\ \{\S+\})* \ =\ \S .*
    | (?:half|float|double|x86_fp80|fp128) \ \S+ | EVEX\ TO\ \w+\ Compression .* | callseq\ [0-9]+ .*
    | --\ (?:Begin|End)\ function .* | [0-9]+:\ (?:up|down)\ to\ \w+ | label[0-9]+:
    | \[\S+\] | <\S+> | cr[0-7] | \S+:[0-9]+:[0-9]+ (?:\ @\[.*)? | target-flags\(\S+\)\ \S+
    | (?:\$?\w+|\$?\w+\ @\ cfa) (?:\ [-+]\ [0-9]+)+ \ \*\ (?:VG|vlenb)
    ) $";

/// Whether a comment that the tool cannot have printed follows the code.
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
    let markers = Vec::from_iter(REMARK.captures_iter(pattern).filter_map(|it| it.get(1)));
    let ends = (markers.iter().skip(1).map(|it| it.start())).chain([pattern.len()]);
    markers
        .iter()
        .zip(ends)
        .any(|(marker, end)| match scope.options.format {
            Format::Ir | Format::Clang => !scope.options.has(Switch::Comments),
            Format::Mir => true,
            Format::Assembly => {
                let comment = pattern[marker.end()..end].trim();
                !is_printed(marker.as_str())
                    || !is_back_end_comment(marker.as_str(), comment, scope.outputs)
            }
            // What an analysis prints after a marker is its result, which may change freely.
            Format::Analysis => !is_printed(marker.as_str()),
            Format::Assembler => pattern[..marker.start()].contains("encoding: ["),
        })
}

/// The same for `/* … */`, with which MIR explains a number.
fn has_block_remark(scope: &Scope<'_>, pattern: &str) -> bool {
    static BLOCK_COMMENT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#""[^"]*"|[ (]-?\d+ /\*|(/\*.*?\*/)"#).expect("valid"));
    let mut comments = BLOCK_COMMENT
        .captures_iter(pattern)
        .filter_map(|it| it.get(1));
    let is_printed = |comment: &str| scope.outputs.iter().any(|it| it.contains(comment));
    comments.any(|it| !is_printed(it.as_str()))
}

/// Whether it is one of the usual comments, or the outputs have it with other numbers.
fn is_back_end_comment(marker: &str, comment: &str, outputs: &[String]) -> bool {
    static USUAL: LazyLock<Regex> = LazyLock::new(|| Regex::new(USUAL_COMMENTS).expect("valid"));
    fn letters(text: &str) -> impl Iterator<Item = char> {
        text.chars().filter(|c| c.is_alphabetic())
    }
    let lines = outputs.iter().flat_map(|it| it.lines());
    let mut printed = lines.flat_map(|line| line.split(marker).skip(1));
    USUAL.is_match(comment) || printed.any(|it| letters(it).eq(letters(comment)))
}

#[cfg(test)]
mod tests {
    use super::is_back_end_comment;

    #[test]
    fn tells_a_remark_from_a_comment_of_the_back_end() {
        let outputs = ["; %bb.0:\n\ts_nop 0 ; uses v12\n".to_owned()];
        for (comment, expected) in [
            ("4-byte Folded Spill", true),
            ("%atomicrmw.start", true),
            ("=>This Inner Loop Header: Depth=1", true),
            ("xmm0 = xmm1[0],zero", true),
            ("uses v3", true),
            ("uses", false),
            ("the ABI wants this", false),
            ("%a must stay in v0", false),
            ("4-byte Folded Spill, sadly", false),
        ] {
            assert_eq!(
                is_back_end_comment(";", comment, &outputs),
                expected,
                "{comment}"
            );
        }
    }
}
