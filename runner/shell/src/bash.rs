//! Runs a whole script in one bash, and divides its output and cost among the lines.
//!
//! The lines are braced, chained and traced as lit does it, since tests can tell. Before each, the
//! script writes a marker to copies of its first output streams, which no redirect can move.

use std::borrow::Cow;
use std::path::PathBuf;
use std::time::Duration;

use super::halt::{Halt, describe};
use super::interpreter::Shell;
use super::lookup::Search;
use super::negation::Negation;
use super::pipeline::{self, Action, FinishedStage, Stage};
use super::prepare::Environment;
use super::redirect::Streams;
use super::tools::{self, Tool};
use super::{CommandRecord, Line, LineRecord, readfile};
use litrun_process::{self as process, Status, Usage};

pub(crate) fn run(
    shell: &mut Shell<'_>,
    lines: &[Line],
    records: &mut Vec<LineRecord>,
) -> Result<i32, Halt> {
    shell.deadline.check()?;
    let marker = format!("@litrun-{:016x}@", fastrand::u64(..));
    let mut path = shell.setting.temp_base.as_os_str().to_owned();
    path.push(".script");
    std::fs::write(&path, script(shell, lines, &marker)?).map_err(|error| {
        Halt::Refused(format!(
            "cannot write {}: {}",
            path.display(),
            describe(&error)
        ))
    })?;
    let environment = environment_with_tools(shell)?;
    let mut launch = shell.launch(find_bash(shell)?, vec!["bash".into(), path], environment)?;
    launch.warm = process::WarmMode::Off(process::ColdReason::NeedsBash);
    let stage = Stage::new(
        Action::Spawn(launch),
        Streams::default(),
        Negation::default(),
    );
    let mut finished = pipeline::run(shell, vec![stage], Some(marker.as_bytes()));
    let stage = finished.stages.remove(0);
    let code = stage.record.exit_code;
    records.extend(divide(stage, lines));
    shell.take_leftovers(finished).map(|()| code)
}

fn find_bash(shell: &Shell<'_>) -> Result<PathBuf, Halt> {
    let found = shell.find("bash".as_ref(), shell.setting.environment, Search::Posix);
    (found.map(|found| found.path))
        .or_else(|| which::which("bash").ok())
        .or_else(|| which::which("/bin/bash").ok())
        .ok_or_else(|| Halt::Refused("this script needs bash, which is not on PATH".into()))
}

/// Puts our own tools at the end of `PATH`, if one of LLVM's is missing from it.
fn environment_with_tools<'s>(shell: &'s Shell<'_>) -> Result<Environment<'s>, Halt> {
    let mut environment = Cow::Borrowed(shell.setting.environment);
    let names = Tool::LLVM.map(Tool::name);
    let found = names.map(|name| shell.find(name.as_ref(), &environment, Search::Posix));
    let is_real = |name: &str| shell.setting.real_tools.contains(name);
    let missing = || (names.iter().zip(&found)).filter(|(_, found)| found.is_none());
    // Ours must not stand in for a real tool that is missing.
    let adds_ours = missing().count() > 0 && !missing().any(|(name, _)| is_real(name));
    if adds_ours {
        let folder = process::alias_folder(&names)?;
        let path = environment.to_mut().entry("PATH".into());
        *path.or_insert(super::lookup::DEFAULT_PATH.into()) += &format!(":{}", folder.display());
    }
    if adds_ours || found.iter().flatten().any(|found| found.is_litrun()) {
        tools::ask_for_refusals(environment.to_mut(), shell.setting.temp_base);
    }
    Ok(environment)
}

/// The script has one line for each RUN line, so that bash's line numbers lead back to them.
fn script(shell: &Shell<'_>, lines: &[Line], marker: &str) -> Result<String, Halt> {
    // In two pieces, so that a script that shows itself does not print the marker.
    let (head, tail) = marker.split_at(1);
    let mark = format!("builtin printf %s {head} {tail}");
    let announce = format!("{mark} >&250; {mark} >&251; builtin times >&251; set -x");
    let mut script = String::from("exec 250>&1 251>&2; _litrun_lines=0; ");
    if shell.setting.pipefail {
        script += "set -o pipefail; ";
    }
    for (index, line) in lines.iter().enumerate() {
        let mut checks = String::new();
        let text = readfile::replace(line.text.trim(), |name| {
            let name = shlex::try_quote(name).map_err(|error| Halt::Refused(error.to_string()))?;
            // The status of a command substitution is lost, so a missing file needs its own test.
            checks += &format!(" && test -e {name}");
            Ok(format!("$(cat {name})"))
        })?;
        let joint = if index == 0 { "" } else { " &&\n" };
        let text = if text.is_empty() { ":" } else { &text };
        let prelude = format!(
            "{{ set +x; {}; {announce}; }} 2>/dev/null",
            expect_started(index)
        );
        script += &format!("{joint}{{ {prelude} && {{ {text}{checks}; }}; }}");
    }
    // `set -e` acts only on the last command of a chain, so the last line must end this one.
    let ending = expect_started(lines.len());
    Ok(format!(
        "{script}\n{{ _litrun_status=$?; set +x; }} 2>/dev/null; \
         (( _litrun_status )) || {ending}; builtin exit $_litrun_status\n"
    ))
}

/// Ends the script unless `count` lines have started. Two stray quotes pair up across lines, and
/// all that is between them never runs. So this text has no quote or `$` of its own.
fn expect_started(count: usize) -> String {
    let complaint = "litrun: bash skipped RUN lines, so look for an unclosed quote";
    format!("(( _litrun_lines++ == {count} )) || {{ builtin echo {complaint} >&251; exit 2; }}")
}

/// Makes a record for each line that started. The last has bash's status.
fn divide(stage: FinishedStage, lines: &[Line]) -> Vec<LineRecord> {
    let FinishedStage {
        record: whole,
        sections: [stdout, stderr],
        ..
    } = stage;
    let line_record = |index: usize, command| LineRecord {
        index,
        commands: vec![CommandRecord {
            args: vec!["bash".into(), "-c".into(), lines[index].text.trim().into()],
            ..command
        }],
    };
    if stderr.is_empty() {
        let index = line_of_syntax_error(&whole.stderr).unwrap_or(1);
        let index = index.clamp(1, lines.len().max(1)) - 1;
        return lines
            .get(index)
            .map(|_| line_record(index, whole))
            .into_iter()
            .collect();
    }
    let mut stdout = stdout.into_iter().map(|(_, text)| text);
    let mut sections = (stderr.into_iter().take(lines.len()))
        .map(|(started, text)| (started, split_times(&text)))
        .peekable();
    let mut records = Vec::new();
    while let Some((started, (cpu_before, stderr))) = sections.next() {
        let mut command = CommandRecord {
            stdout: stdout.next().unwrap_or_default(),
            stderr,
            started,
            ..whole.clone()
        };
        let (mut ended, mut cpu_after) = (whole.started + whole.usage.wall, whole.usage.cpu);
        if let Some(&(next_started, (next_cpu, _))) = sections.peek() {
            (ended, cpu_after) = (next_started, next_cpu);
            (command.status, command.exit_code, command.timed_out) = (Status::Exited(0), 0, false);
        }
        command.usage = Usage {
            wall: ended.saturating_duration_since(started),
            cpu: cpu_after.saturating_sub(cpu_before),
            ..whole.usage
        };
        records.push(line_record(records.len(), command));
    }
    records
}

fn line_of_syntax_error(stderr: &[u8]) -> Option<usize> {
    let text = String::from_utf8_lossy(stderr);
    let (_, rest) = text.split_once(".script: line ")?;
    rest.split_once(':')?.0.parse().ok()
}

/// Splits off the two lines that `times` printed, such as `0m0.004s 0m0.001s`, and sums them.
fn split_times(section: &[u8]) -> (Duration, Vec<u8>) {
    let mut parts = section.splitn(3, |&byte| byte == b'\n');
    let figures = parts
        .by_ref()
        .take(2)
        .flat_map(|it| it.split(|&byte| byte == b' '));
    let seconds = figures.filter_map(|figure| {
        let (minutes, seconds) = str::from_utf8(figure)
            .ok()?
            .strip_suffix('s')?
            .split_once('m')?;
        Some(minutes.parse::<f64>().ok()? * 60.0 + seconds.replace(',', ".").parse::<f64>().ok()?)
    });
    let total = Duration::try_from_secs_f64(seconds.sum()).unwrap_or_default();
    (total, parts.next().unwrap_or_default().to_owned())
}
