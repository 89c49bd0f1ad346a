//! A test's log, in the form that lit prints under `-v`.

use std::fmt::Write;

use litrun_process::{self as process, Status};
use litrun_shell::Ending;
use litrun_shell::commands::Line;

use crate::run::result::{
    Attempt, CommandOutput, CommandResult, ScriptRun, Skip, Stream, TestResult, Verdict,
    describe_ending,
};
use crate::support::quote;

/// `limit` is how many bytes of each output are shown.
pub(crate) fn of(result: &TestResult, limit: usize) -> String {
    match result.attempts.as_slice() {
        [] => result.skip.as_ref().map(skip).unwrap_or_default(),
        [earlier @ .., last] if !earlier.is_empty() && last.verdict == Verdict::Pass => {
            let mut log = String::new();
            for failed in earlier {
                let text = attempt(failed, limit);
                let _ = writeln!(log, "Attempt {}, which failed:\n{text}", failed.number);
            }
            let text = attempt(last, limit);
            log + &format!("Attempt {}, which passed:\n{text}", last.number)
        }
        [.., last] => attempt(last, limit),
    }
}

fn skip(skip: &Skip) -> String {
    let (words, list) = match skip {
        Skip::Requires(list) => ("Test requires the following unavailable features", list),
        Skip::Unsupported(list) => (
            "Test does not support the following features and/or targets",
            list,
        ),
        Skip::OutsideLimit(list) => (
            "Test does not require any of the features specified in limit_to_features",
            list,
        ),
        Skip::BeyondPtxas(why) => return format!("Test is unsupported: {why}"),
        Skip::ByConfig => return "Test is unsupported".into(),
        Skip::ByCommandLine => return "Test is marked unsupported on the command line".into(),
        Skip::ExpectedToFail => return "excluding XFAIL tests".into(),
        Skip::Unaffected => return "Nothing that the test uses has changed since it passed".into(),
        Skip::Interrupted => return "Test was still running when the run was interrupted".into(),
    };
    format!("{words}: {}", list.join(", "))
}

fn attempt(attempt: &Attempt, limit: usize) -> String {
    let report = attempt.report.as_str();
    match (&attempt.script, &attempt.cause) {
        // The commands of a script that only its budgets failed would hide the reason.
        (Some(_), _) if !report.is_empty() && attempt.verdict != Verdict::Pass => report.into(),
        (Some(run), _) => script(run, limit) + report,
        (None, Some(cause)) if report.is_empty() && attempt.verdict == Verdict::Unresolved => {
            cause.located()
        }
        (None, _) => report.into(),
    }
}

fn script(run: &ScriptRun, limit: usize) -> String {
    let last = run.steps.last().and_then(|step| step.commands.last());
    let mut log = match run.ending {
        Ending::Exited(_) => String::new(),
        _ => format!("Exit Code: {}\n", last.map_or(1, |it| it.exit_code)),
    };
    log += &describe_ending(&run.ending, run.time_limit);
    log += "\nCommand Output (stdout):\n--\n";
    for step in &run.steps {
        let Line { label, text } = &step.line;
        let _ = match text.trim() {
            "" => writeln!(log, "# {label} has no command after substitutions"),
            text => writeln!(log, "# {label}\n{text}"),
        };
        for command in &step.commands {
            add_command(&mut log, command, limit);
        }
    }
    log + "\n--\n"
}

fn add_command(log: &mut String, command: &CommandResult, limit: usize) {
    let negations = command.args.iter().take_while(|arg| *arg == "!").count();
    let words = quote::command(&command.args[negations..]);
    let _ = writeln!(log, "# executed command: {}{words}", "! ".repeat(negations));
    if let Some(label) = &command.shared_with {
        let _ = writeln!(
            log,
            "# note: not run again; this is the output of the same command in {label}"
        );
    }
    for output in &command.outputs {
        add_output(log, output, limit);
    }
    if command.exit_code != 0 {
        if (command.outputs.iter()).all(|output| matches!(output.stream, Stream::File(_))) {
            *log += "# note: command had no output on stdout or stderr\n";
        }
        let _ = writeln!(
            log,
            "# error: command failed with exit status: {}",
            command.exit_code
        );
        if let Status::Signalled(signal) = command.status
            && !command.timed_out
        {
            let _ = writeln!(
                log,
                "# note: command was ended by {}",
                process::signal_name(signal)
            );
        }
    }
    if command.timed_out {
        *log += "# error: command reached timeout: True\n";
    }
}

fn add_output(log: &mut String, output: &CommandOutput, limit: usize) {
    let title = match &output.stream {
        Stream::File(name) => format!("redirected output from '{name}'"),
        Stream::Stdout => "command stdout".into(),
        Stream::Stderr => "command stderr".into(),
    };
    let bytes = output.bytes.as_slice();
    let (head, tail, footer) = match output.ends(limit) {
        Some((head, tail)) => (
            head,
            Some(tail),
            format!(
                "data was truncated ({limit}/{}) (change limit with -D output_limit=N)",
                output.length
            ),
        ),
        None => (bytes, None, String::new()),
    };
    let _ = writeln!(log, "# .---{title:-<26}");
    for part in [Some(head), tail.map(|_| b"...".as_slice()), tail]
        .into_iter()
        .flatten()
    {
        for line in String::from_utf8_lossy(part).lines() {
            log.extend(["# | ", line, "\n"]);
        }
    }
    if bytes.contains(&0x1b) {
        // A colour that the command left on must not spread to what follows.
        *log += "\x1b[0m";
    }
    let _ = writeln!(log, "# `---{footer:-<26}");
}
