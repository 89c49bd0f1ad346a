//! Runs a test that is a program, and words what it printed.

use std::collections::BTreeMap;
use std::time::Duration;

use litrun_shell::commands::Line;
use litrun_shell::{self as shell, Setting, Transcript};

use super::Executor;
use crate::run::result::describe_ending;
use crate::suite::test::Test;
use crate::support::quote;

/// Runs from the user's own folder, as lit does, with the program's two outputs joined.
pub(super) fn run(
    executor: &Executor<'_>,
    test: &Test,
    command: &[String],
    environment: &BTreeMap<String, String>,
) -> Transcript {
    let (folder, temp_base) = (&executor.settings.config.working_dir, test.temp_base());
    let base = Setting::new(&executor.control, folder, environment, &temp_base);
    let setting = Setting {
        real_tools: &executor.every_tool,
        ..executor.setting(test, base)
    };
    let line = Line {
        label: "command line".into(),
        text: format!("{} 2>&1", quote::command(command)),
    };
    shell::run(&[line], setting).expect("quoted words are a valid command")
}

/// Everything that the commands printed, with no decoration.
pub(super) fn printed(transcript: &Transcript) -> String {
    let commands = transcript.lines.iter().flat_map(|line| &line.commands);
    commands
        .flat_map(|command| [&command.stdout, &command.stderr])
        .map(|bytes| String::from_utf8_lossy(bytes))
        .collect()
}

/// What the commands printed, and how they ended.
pub(crate) fn describe_failure(transcript: &Transcript, time_limit: Option<Duration>) -> String {
    printed(transcript) + &describe_ending(&transcript.ending, time_limit)
}
