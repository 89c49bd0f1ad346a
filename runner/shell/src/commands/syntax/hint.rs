//! Says what to write in place of syntax that bash has and lit's internal shell lacks.

use std::sync::LazyLock;

use regex::Regex;

/// The start of a command, up to its program. It stands for `^` in the patterns below.
const COMMAND: &str = r"(?:^|[|&;])\s*(?:(?:not|!)\s+)*";

const USE_BASH: &str = "put that part in `bash -c '…'`";

/// A pattern for the line without its quoted text, what it finds, and the advice.
const FORMS: [(&str, &str, &str); 13] = [
    (
        r"^[A-Za-z_]\w*=\S*\s*(?:$|[;&])",
        "NAME=value",
        "write `export NAME=value`",
    ),
    (
        r"^[A-Za-z_]\w*=",
        "NAME=value before a command",
        "write `env NAME=value COMMAND`",
    ),
    (r"\|&", "`|&`", "write `2>&1 |`"),
    (r"&>>", "`&>>`", "write `>> FILE 2>&1`"),
    (r"^(?:\(|\{\s)", "subshell or group", USE_BASH),
    (
        r"^(?:if|for|while|until|case|\[\[)\s",
        "`if`, `[[` or loop",
        USE_BASH,
    ),
    (r"^unset\s", "`unset`", "write `env -u NAME COMMAND`"),
    (
        r"^(?:set|source|\.|eval|exec|exit|trap|alias|read|wait)(?:\s|$)",
        "such built-in",
        USE_BASH,
    ),
    (r"[<>]\(", "`<(…)`", "write the output to a file first"),
    (
        r"<<",
        "`<<`",
        "pipe the text from `echo`, or use split-file",
    ),
    (
        r"\$\(|`",
        "`$(…)`",
        "write the output to a file, and use `%{readfile:FILE}`",
    ),
    (
        r"\$[A-Za-z_?{]",
        "`$NAME`",
        "use a DEFINE line, or put that part in `bash -c '…'`",
    ),
    (
        r"\s1>|\s>&2|[^&>|<]&(?:\s|$)",
        "`1>`, `>&2` or `&`",
        USE_BASH,
    ),
];

/// Advice for a line that failed in lit's internal shell, if it seems to be written for bash.
pub fn bash_only_hint(line: &str) -> Option<String> {
    static QUOTED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"\\.|'[^']*'|"(?:\\.|[^"\\])*""#).expect("it is valid"));
    static PATTERNS: LazyLock<[Regex; FORMS.len()]> = LazyLock::new(|| {
        FORMS.map(|(pattern, ..)| {
            let pattern = match pattern.strip_prefix('^') {
                Some(rest) => format!("{COMMAND}{rest}"),
                None => pattern.to_owned(),
            };
            Regex::new(&pattern).expect("it is valid")
        })
    });
    // Bash expands `"$(…)"` too, but in `sh -c "…"` it is the inner shell's.
    let bare = QUOTED.replace_all(line, |found: &regex::Captures<'_>| {
        if found[0].starts_with("\"$(") {
            "$("
        } else {
            "%"
        }
    });
    let (_, form, advice) = FORMS[PATTERNS.iter().position(|it| it.is_match(&bare))?];
    Some(format!(
        "unlike bash, lit's internal shell has no {form}: {advice}"
    ))
}

#[cfg(test)]
mod tests {
    use super::bash_only_hint;

    #[test]
    fn each_form_gets_its_own_advice() {
        for (line, advice) in [
            ("true && not A='x y' tool", "`env NAME=value"),
            ("A=1; tool", "`export NAME=value`"),
            ("ls |& cat", "`2>&1 |`"),
            ("(echo a; echo b) | sort", "subshell"),
            ("for i in 1; do a; done", "loop"),
            ("diff <(a) b", "to a file first"),
            ("a \"$(b)\"", "%{readfile:FILE}"),
            ("a $HOME/b", "DEFINE"),
            ("a & b", "`&`"),
        ] {
            let hint = bash_only_hint(line).unwrap_or_default();
            assert!(hint.contains(advice), "{line}: {hint}");
        }
    }

    #[test]
    fn a_line_for_the_internal_shell_gets_none() {
        for line in [
            "env A=1 llc -mcpu=a 2>&1 &> b && FileCheck -DA=b c",
            "sh -c \"A=1; echo $A |& cat\" | grep '$(a)' \\$b",
            "opt -passes=function(dce) | grep a$",
        ] {
            assert_eq!(bash_only_hint(line), None, "{line}");
        }
    }
}
