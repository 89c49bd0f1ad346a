//! The `-D` parameters and variables that LLVM's lit config obeys, for suites that have none.

use super::ToolError;
use super::commands::{self, BUILT_IN_TOOLS, NOT_AFTER, NOT_BEFORE, whole_word};
use crate::environment::{self, variable};
use crate::{Error, Options, Substitution, SuiteConfig, TestFormat};

/// The variable that adds the machine verifier to every `llc`.
pub(crate) const VERIFIER: &str = "LLVM_ENABLE_MACHINE_VERIFIER";

const INTERNAL_SHELL: &str = "LIT_USE_INTERNAL_SHELL";
const LONG_TESTS: &str = "run_long_tests";

/// What follows the command for `tool`, given the value of [`VERIFIER`].
pub(crate) fn extra_arguments(tool: &str, verifier: Option<&str>) -> &'static str {
    if tool == "llc" && verifier == Some("1") {
        " -verify-machineinstrs"
    } else {
        ""
    }
}

/// Whether the built-in profile obeys `-D name`.
pub(crate) fn is_known(name: &str) -> bool {
    name == LONG_TESTS || tools().any(|tool| tool == name)
}

fn tools() -> impl Iterator<Item = String> {
    // lit's way to name another clang is the variable `CLANG`.
    (commands::llvm_tools().filter(|tool| !tool.starts_with("clang")))
        .chain(BUILT_IN_TOOLS.map(String::from))
}

/// Makes the built-in profile obey them. Its own keys, which may name tools, are in place already.
pub(super) fn apply(options: &Options, config: &mut SuiteConfig) -> Result<(), Error> {
    for tool in tools() {
        let given = options
            .params
            .get(&tool)
            .filter(|command| !command.is_empty());
        let extra = extra_arguments(&tool, variable(options, VERIFIER));
        if given.is_some() || !extra.is_empty() {
            config.substitutions.extend(in_place_of(
                &tool,
                format!("{}{extra}", given.unwrap_or(&tool)),
            ));
        }
    }
    if switch(
        LONG_TESTS,
        options.params.get(LONG_TESTS).map(String::as_str),
    )? == Some(true)
    {
        config.features.insert("long_tests".into());
    }
    if switch(INTERNAL_SHELL, variable(options, INTERNAL_SHELL))? == Some(false)
        && let Some(TestFormat::ShTest { external_shell, .. }) = &mut config.format
    {
        *external_shell = true;
        config.features.insert("shell".into());
    }
    Ok(())
}

/// Replaces a tool's name where lit would.
fn in_place_of(tool: &str, command: String) -> Option<Substitution> {
    let (pattern, replacement) = match tool {
        // These two are common words, so lit replaces them only after a pipe.
        "not" | "count" => (format!(r"\| \b{tool}\b"), format!("| {command}")),
        _ => (
            whole_word(&regex::escape(tool), NOT_BEFORE, NOT_AFTER)?,
            command,
        ),
    };
    Some(Substitution {
        pattern,
        replacement,
        captures: false,
    })
}

fn switch(name: &str, value: Option<&str>) -> Result<Option<bool>, Error> {
    let read = |text: &str| {
        environment::switch(text).ok_or_else(|| {
            Error::from(ToolError::NotASwitch {
                name: name.to_owned(),
                value: text.to_owned(),
            })
        })
    };
    value.map(read).transpose()
}
