//! The expanded RUN lines that `litrun --print-commands` gives, and the llc and opt calls in them.

use std::process::{Command, Stdio};
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use regex::Regex;

pub struct Script {
    /// The test's path in its suite.
    pub test: String,
    pub lines: Vec<String>,
}

/// The scripts of the tests that this litrun command selects.
pub fn scripts(mut litrun: Command) -> Result<Vec<Script>> {
    let output = litrun
        .arg("--print-commands")
        .stderr(Stdio::inherit())
        .output()?;
    ensure!(
        output.status.success(),
        "{litrun:?} ended with {}",
        output.status
    );
    let mut scripts = Vec::new();
    for line in String::from_utf8_lossy(&output.stdout).lines() {
        if let Some(comment) = line.strip_prefix('#') {
            scripts.extend(comment.split_once(" :: ").map(|(_, test)| Script {
                test: test.to_owned(),
                lines: Vec::new(),
            }));
        } else if !line.trim().is_empty() {
            let script = scripts.last_mut().context("a command before any test")?;
            script.lines.push(line.to_owned());
        }
    }
    Ok(scripts)
}

/// For each llc or opt call in a line, the pipeline up to and including it, without `not`.
pub fn tool_pipelines(line: &str) -> Vec<String> {
    static STAGE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(?:'[^']*'|"[^"]*"|\|\||[^|])+"#).expect("valid"));
    static NOT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(^|\s)not\s+(--crash\s+)?").expect("valid"));
    let calls = STAGE
        .find_iter(line)
        .filter(|stage| names_tool(stage.as_str()));
    calls
        .map(|stage| {
            NOT.replace_all(line[..stage.end()].trim(), "$1")
                .into_owned()
        })
        .collect()
}

/// Whether llc or opt is a word of this command.
pub fn names_tool(command: &str) -> bool {
    static TOOL: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(^|[\s/])(llc|opt)(\s|$)").expect("valid"));
    TOOL.is_match(command)
}

#[test]
fn finds_each_call() {
    for (line, expected) in [
        ("llc < a | FileCheck a", &["llc < a"][..]),
        (
            "not --crash /bin/llc a 2>&1|FileCheck a",
            &["/bin/llc a 2>&1"],
        ),
        (
            "opt -p='a|b' a | not llc",
            &["opt -p='a|b' a", "opt -p='a|b' a | llc"],
        ),
        ("FileCheck --check-prefix=opt llc.ll", &[]),
    ] {
        assert_eq!(tool_pipelines(line), expected);
    }
}
