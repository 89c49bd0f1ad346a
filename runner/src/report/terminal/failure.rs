//! The failure view: which RUN line failed, why, and how to see it again.

use std::fmt::Write;
use std::path::PathBuf;

use bstr::ByteSlice;

use super::mismatch;
use super::style::{BOLD, DIM, ERROR, printable};
use crate::cli::Args;
use crate::process::{self, Status};
use crate::report::short_path;
use crate::shell::CommandRecord;
use crate::test::{FailedLine, Kind, Test, TestResult, Verdict};
use crate::{atomic, quote};

/// How many lines are shown from each end of a command's output.
const EDGE_LINES: usize = 10;

pub(super) fn explain(args: &Args, test: &Test, result: &TestResult) -> String {
    let mut view = String::from("\n");
    let mut saved = None;
    match (&result.failed_line, result.verdict) {
        (_, Verdict::XPass) => {
            view +=
                "  The test is expected to fail, but it passed. If it is fixed, remove its XFAIL.\n"
        }
        (Some(line), _) => {
            let place = result
                .line
                .map(|line| format!(":{line}"))
                .unwrap_or_default();
            let file = printable(short_path(&test.file()).as_os_str().as_encoded_bytes());
            let _ = writeln!(
                view,
                "  {BOLD}RUN line at {file}{place}{BOLD:#}\n    {}",
                printable(line.text.as_bytes())
            );
            add_causes(&mut view, test, result, line);
            saved = save_output(test, line);
        }
        (None, _) => add_excerpt(&mut view, "  ", result.log.as_bytes(), 10 * EDGE_LINES),
    }
    view.push('\n');
    if let Some(file) = saved {
        let _ = writeln!(
            view,
            "  {DIM}Output:{DIM:#}    {}",
            printable(short_path(&file).as_os_str().as_encoded_bytes())
        );
    }
    let _ = writeln!(
        view,
        "  {DIM}Reproduce:{DIM:#} {}\n",
        reproduction(args, test, result)
    );
    view
}

/// The line of an unresolved test's log that says why.
pub(super) fn unresolved_cause(result: &TestResult) -> String {
    let cause = result
        .log
        .lines()
        .find(|line| !line.starts_with("Exit Code"));
    printable(cause.unwrap_or_default().as_bytes())
}

fn add_causes(view: &mut String, test: &Test, result: &TestResult, line: &FailedLine) {
    if result.verdict == Verdict::Unresolved {
        let _ = writeln!(view, "\n  {ERROR}{}{ERROR:#}", unresolved_cause(result));
    }
    let failed = line
        .commands
        .iter()
        .filter(|command| command.exit_code != 0 || command.timed_out);
    let mut tool_failed = false;
    for command in failed {
        match &command.mismatch {
            // Its checks failed only because the tool before it did.
            Some(_) if tool_failed => {}
            None if tool_failed
                && command
                    .stderr
                    .starts_with(b"FileCheck error: '<stdin>' is empty") => {}
            Some(found) => mismatch::explain(view, found, &command.args),
            None => {
                tool_failed = command.status != Status::Signalled(libc::SIGPIPE);
                let _ = writeln!(
                    view,
                    "\n  {ERROR}{}{ERROR:#}",
                    printable(what_happened(command, test).as_bytes())
                );
                for output in outputs(command) {
                    add_excerpt(view, "    ", output, EDGE_LINES);
                }
            }
        }
    }
}

fn what_happened(command: &CommandRecord, test: &Test) -> String {
    let program = command
        .program
        .as_deref()
        .and_then(|program| program.file_name());
    let name = program.map_or_else(
        || quote::command(&command.args),
        |name| name.display().to_string(),
    );
    let was_negated = |status: i32| status != command.exit_code;
    match command.status {
        _ if command.timed_out => {
            format!(
                "{name} was still running at the time limit of {:?}",
                test.config.timeout.unwrap_or_default()
            )
        }
        Status::Signalled(libc::SIGPIPE) => format!("{name} lost its reader (SIGPIPE)"),
        Status::Signalled(signal) => {
            format!("{name} crashed with {}", process::signal_name(signal))
        }
        Status::Exited(0) => format!("{name} succeeded, but was expected to fail"),
        Status::Exited(status) if was_negated(status) => {
            format!("{name} exited with status {status}, which was not the expected failure")
        }
        Status::Exited(status) => format!("{name} exited with status {status}"),
    }
}

fn outputs(command: &CommandRecord) -> impl Iterator<Item = &[u8]> {
    let redirected = command.redirected.iter().map(|(_, contents)| contents);
    [&command.stdout, &command.stderr]
        .into_iter()
        .chain(redirected)
        .map(Vec::as_slice)
}

/// Adds up to `edge` lines from each end of the text.
fn add_excerpt(view: &mut String, indent: &str, text: &[u8], edge: usize) {
    let lines: Vec<&[u8]> = text.trim_ascii_end().lines().collect();
    let left_out = edge..lines.len().saturating_sub(edge);
    for (index, line) in lines.iter().enumerate() {
        if !left_out.contains(&index) {
            let _ = writeln!(view, "{indent}{}", printable(line));
        } else if index == left_out.start {
            let _ = writeln!(
                view,
                "{indent}{DIM}… {} more lines …{DIM:#}",
                left_out.len()
            );
        }
    }
}

/// Keeps what FileCheck read, or else what the line printed, beside the test's temporary files.
fn save_output(test: &Test, line: &FailedLine) -> Option<PathBuf> {
    let printed = |command| outputs(command).flatten().copied();
    let mut output = line
        .mismatch()
        .map(|found| found.input.clone())
        .unwrap_or_default();
    output.extend(
        line.commands
            .iter()
            .filter(|command| command.mismatch.is_none())
            .flat_map(printed),
    );
    let file = test.temp_base().with_added_extension("actual");
    (!output.is_empty() && atomic::write(&file, &output).is_ok()).then_some(file)
}

fn reproduction(args: &Args, test: &Test, result: &TestResult) -> String {
    // A build tree's configuration is only found from the build tree.
    let built = test
        .config
        .sources
        .first()
        .is_some_and(|file| file.starts_with(&test.suite.exec_root));
    let root = if built {
        &test.suite.exec_root
    } else {
        &test.suite.source_root
    };
    let path = match test.kind {
        Kind::GoogleTest { .. } => test.file(),
        _ => root.join(&test.path),
    };
    let mut path = short_path(&path).display().to_string();
    if path.starts_with(['-', '@']) {
        path.insert_str(0, "./");
    }
    if let (Some(number), Some(line)) = (result.line, &result.failed_line)
        && line.stands_alone
    {
        let _ = write!(path, ":{number}");
    }
    let program = std::env::args_os()
        .next()
        .unwrap_or_default()
        .display()
        .to_string();
    quote::command(&[vec![program], args.flags_to_reproduce(), vec![path]].concat())
}
