//! Runs an expanded script, again if it may be retried or failed under warm tools.

use std::time::Instant;

use super::replay::{Replay, for_measuring};
use super::{Ready, needs_earlier_lines, unresolved};
use crate::format::{Context, log, verdict_of};
use crate::profile::budget;
use crate::quote;
use crate::script::ScriptError;
use crate::shell::{self, Setting, Transcript};
use crate::test::{CommandCost, FailedLine, Test, TestResult, Verdict};

pub(super) fn run(context: &Context<'_>, test: &Test, ready: &Ready) -> Option<TestResult> {
    let began = Instant::now();
    let place = context.place(test);
    if let Err(error) = place.make_output_dir() {
        return Some(TestResult::new(Verdict::Unresolved, error));
    }
    let retries = ready
        .script
        .allow_retries
        .or(test.config.retry_attempts)
        .unwrap_or(0);
    let mut allowed = retries.saturating_add(1);
    let mut made = 0;
    let mut cold = false;
    let mut earlier_logs = String::new();
    loop {
        let mut setting = context.setting(test, &place);
        setting.warm_tools &= !cold;
        if context.args.profiling.any() {
            setting = for_measuring(setting);
        }
        let (mut result, was_warm) = attempt(context, test, ready, setting, began)?;
        made += 1;
        let confirm_cold = was_warm && result.verdict != Verdict::Pass;
        if confirm_cold {
            cold = true;
            allowed = allowed.saturating_add(1);
        } else if result.verdict != Verdict::Fail || made == allowed {
            // A failure that the cold run confirms is reported once, as it would be without warm tools.
            let hidden = u32::from(cold && result.verdict != Verdict::Pass);
            result.attempts = (made - hidden > 1).then_some((made - hidden, allowed - hidden));
            if result.verdict == Verdict::Pass && made > 1 {
                // lit would have seen this pass at its first attempt, and called it unexpected.
                if !(ready.expects_failure && cold && made == 2) {
                    result.verdict = Verdict::FlakyPass;
                }
                result.log = format!(
                    "{earlier_logs}Attempt {made}, which passed:\n{}",
                    result.log
                );
            }
            if ready.expects_failure {
                result.verdict = result.verdict.under_xfail();
            }
            return Some(result);
        }
        if made <= MAX_LOGGED_ATTEMPTS {
            let how = if was_warm { " under warm tools" } else { "" };
            earlier_logs += &format!("Attempt {made}, which failed{how}:\n{}\n", result.log);
        }
    }
}

/// How many failed attempts keep their logs when a later one passes.
const MAX_LOGGED_ATTEMPTS: u32 = 10;

/// One run of the script, and whether any of its commands was forked warm.
fn attempt(
    context: &Context<'_>,
    test: &Test,
    ready: &Ready,
    setting: Setting<'_>,
    began: Instant,
) -> Option<(TestResult, bool)> {
    let expansion = &ready.expansion;
    let ran = match ready.budgets.is_empty() {
        true => shell::run(&expansion.lines, setting).map(|transcript| (transcript, None)),
        false => budget::enforce(&Replay {
            context,
            test,
            ready,
        }),
    };
    let (mut transcript, ruling) = match ran {
        Ok(ran) => ran,
        Err(error) => {
            let line = &expansion.lines[error.index];
            let error = ScriptError {
                line: expansion.numbers[error.index],
                message: format!(
                    "{}\n# shell parser error on {}: {}",
                    error.message, line.label, line.text
                ),
            };
            return Some((unresolved(&test.file(), &error), false));
        }
    };
    let verdict = verdict_of(&transcript.ending)?;
    let log = log::script(
        &expansion.lines,
        &transcript,
        test.config.timeout,
        context.args.output_limit,
    );
    let mut result = TestResult::new(verdict, log);
    if context.args.wants_command_costs() {
        result.commands = costs(&transcript, ready, began);
    }
    result.skipped_branches = expansion
        .skipped_branches
        .iter()
        .map(|(_, why)| why.clone())
        .collect();
    result.notes = [ready.notes.as_slice(), &transcript.notes].concat();
    let was_warm = transcript
        .lines
        .iter()
        .flat_map(|line| &line.commands)
        .any(|command| command.warm);
    if verdict != Verdict::Pass
        && let Some(last) = transcript.lines.pop()
    {
        result.line = expansion.numbers[last.index];
        result.failed_line = Some(Box::new(FailedLine {
            text: expansion.lines[last.index].text.clone(),
            commands: last.commands,
            stands_alone: result
                .line
                .is_some_and(|line| needs_earlier_lines(expansion, test, line).is_empty()),
        }));
    }
    if let Some(ruling) = ruling {
        ruling.apply(&mut result);
    }
    Some((result, was_warm))
}

pub(super) fn costs(transcript: &Transcript, ready: &Ready, began: Instant) -> Vec<CommandCost> {
    let commands = transcript
        .lines
        .iter()
        .flat_map(|line| line.commands.iter().map(|command| (line.index, command)));
    commands
        .map(|(index, command)| CommandCost {
            line: ready.expansion.numbers[index],
            command: quote::command(&command.args),
            program: command.program.clone(),
            exit_code: command.exit_code,
            cut_short: command.timed_out,
            warm: command.warm,
            offset: command.started.saturating_duration_since(began),
            usage: command.usage,
        })
        .collect()
}
