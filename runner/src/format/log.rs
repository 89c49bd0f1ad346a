//! The log of a script, in the form that lit prints under `-v`.

use std::fmt::Write;
use std::time::Duration;

use crate::process::{self, Status};
use crate::quote;
use crate::shell::{CommandRecord, Ending, Line, Transcript};

pub(super) fn script(
    lines: &[Line],
    transcript: &Transcript,
    timeout: Option<Duration>,
    output_limit: usize,
) -> String {
    let last = transcript
        .lines
        .last()
        .and_then(|line| line.commands.last());
    let mut log = match transcript.ending {
        Ending::Exited(_) => String::new(),
        _ => format!(
            "Exit Code: {}\n",
            last.map_or(1, |command| command.exit_code)
        ),
    };
    log += &ending(&transcript.ending, timeout);
    log += "\nCommand Output (stdout):\n--\n";
    for record in &transcript.lines {
        let Line { label, text } = &lines[record.index];
        let _ = match text.trim() {
            "" => writeln!(log, "# {label} has no command after substitutions"),
            text => writeln!(log, "# {label}\n{text}"),
        };
        for command in &record.commands {
            add_command(&mut log, command, output_limit);
        }
    }
    log + "\n--\n"
}

/// One line on how a script ended.
pub(super) fn ending(ending: &Ending, timeout: Option<Duration>) -> String {
    match ending {
        Ending::Exited(code) => format!("Exit Code: {code}\n"),
        Ending::Refused(reason) => format!("No verdict: {reason}\n"),
        Ending::TimedOut => {
            format!(
                "Timeout: Reached timeout of {} seconds\n",
                timeout.unwrap_or_default().as_secs_f64()
            )
        }
        Ending::Stopped => "Stopped\n".to_owned(),
    }
}

/// Everything that the commands printed, with no decoration.
pub(super) fn printed(transcript: &Transcript) -> String {
    let commands = transcript.lines.iter().flat_map(|line| &line.commands);
    commands
        .flat_map(|command| [&command.stdout, &command.stderr])
        .map(|bytes| String::from_utf8_lossy(bytes))
        .collect()
}

fn add_command(log: &mut String, command: &CommandRecord, limit: usize) {
    let negations = command.args.iter().take_while(|arg| *arg == "!").count();
    let words = quote::command(&command.args[negations..]);
    let _ = writeln!(log, "# executed command: {}{words}", "! ".repeat(negations));
    for (name, contents) in &command.redirected {
        add_output(
            log,
            &format!("redirected output from '{name}'"),
            contents,
            limit,
        );
    }
    add_output(log, "command stdout", &command.stdout, limit);
    add_output(log, "command stderr", &command.stderr, limit);
    if command.exit_code != 0 {
        if command.stdout.trim_ascii().is_empty() && command.stderr.trim_ascii().is_empty() {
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

fn add_output(log: &mut String, title: &str, bytes: &[u8], limit: usize) {
    if bytes.trim_ascii().is_empty() {
        return;
    }
    let (head, tail, footer) = match bytes.len() > limit {
        true => (
            &bytes[..limit / 2],
            Some(&bytes[bytes.len() - limit.div_ceil(2)..]),
            format!(
                "data was truncated ({limit}/{}) (change limit with -D output_limit=N)",
                bytes.len()
            ),
        ),
        false => (bytes, None, String::new()),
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
