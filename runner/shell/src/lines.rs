//! Takes a script line by line, and chooses how each is run.

use super::halt::Halt;
use super::interpreter::Shell;
use super::plan::Plan;
use super::shared_run::Share;
use super::{CommandRecord, LineRecord, WarmMode, side_by_side};
use crate::commands::unversioned_name;
use litrun_process::Status;

/// One run of one line.
pub(crate) struct LineRun {
    pub record: LineRecord,
    pub result: Result<i32, Halt>,
}

impl Shell<'_> {
    /// Runs lines up to the first that fails, or past it under `all_lines`, and returns its status.
    pub(crate) fn run_script(
        &mut self,
        plan: &Plan<'_>,
        records: &mut Vec<LineRecord>,
    ) -> Result<i32, Halt> {
        let mut first_failure = None;
        let mut next = 0;
        while next < plan.script.len() {
            if plan.depends_on_any(next, &self.failed_lines) {
                next += 1;
                continue;
            }
            self.is_at_last_line = next + 1 == plan.script.len();
            self.probe.inspect(|probe| probe.start_line(records));
            let runs = side_by_side::try_run(self, plan, next);
            for LineRun { record, result } in
                runs.unwrap_or_else(|| vec![self.run_line(plan, next)])
            {
                let index = record.index;
                next = index + 1;
                records.push(record);
                match result {
                    Ok(0) => continue,
                    Err(Halt::Stopped) => return result,
                    _ => self.failed_lines.push(index),
                }
                let goes_on = self.goes_on_after(&result);
                if !goes_on && first_failure.is_some() {
                    self.notes.push(unfinished_note(plan.label(index), &result));
                }
                let first = first_failure.get_or_insert(result);
                if !goes_on {
                    return first.clone();
                }
            }
        }
        first_failure.unwrap_or(Ok(0))
    }

    /// Whether later lines may run after one that ended so.
    pub(crate) fn goes_on_after(&self, result: &Result<i32, Halt>) -> bool {
        match result {
            Ok(0) => true,
            Ok(_) | Err(Halt::Rejected(_)) => self.setting.all_lines,
            Err(_) => false,
        }
    }

    /// Runs a line, and once more with no shortcut if one may have made it fail.
    pub(crate) fn run_line(&mut self, plan: &Plan<'_>, index: usize) -> LineRun {
        let warm = plan.warm_mode(self, index);
        let share = plan.share_of(self, index);
        let may_need_confirming = warm == WarmMode::Safe || matches!(share, Share::Reuses(..));
        let (deadline, notes) = (self.deadline, self.notes.len());
        let captured = self.captured.as_ref().map_or(0, Vec::len);
        let started = deadline.control.now();

        let first = self.run_once(plan, index, warm, share);
        let is_left_to_caller = self.setting.caller_confirms && first.result != Ok(0);
        if !may_need_confirming || is_left_to_caller || !first.is_in_doubt() {
            if let Share::Kept(output) = std::mem::take(&mut self.share) {
                plan.keep_for_later(index, output);
            }
            return first;
        }
        // The first run counts for nothing, not even against the time limit.
        self.deadline = deadline.extended_by(deadline.control.since(started));
        self.notes.truncate(notes);
        if let Some(output) = &mut self.captured {
            output.truncate(captured);
        }
        let cold = self.run_once(plan, index, WarmMode::Off, Share::None);
        if cold.result != Err(Halt::Stopped) {
            (self.notes).extend(difference_note(plan.label(index), &first, &cold));
        }
        cold
    }

    fn run_once(&mut self, plan: &Plan<'_>, index: usize, warm: WarmMode, share: Share) -> LineRun {
        (self.warm, self.share) = (warm, share);
        let mut commands = Vec::new();
        let result = self.run_list(&plan.script[index], &mut commands);
        let record = LineRecord { index, commands };
        LineRun { record, result }
    }
}

impl LineRun {
    /// Whether a shortcut was taken and something failed, even if `||` or `;` then hid it.
    fn is_in_doubt(&self) -> bool {
        let commands = || self.record.commands.iter();
        let has_failure = self.result != Ok(0) || commands().any(|it| it.exit_code != 0);
        has_failure
            && self.result != Err(Halt::Stopped)
            && commands().any(|it| it.warm || it.shared_with.is_some())
    }
}

/// Names the first command that ended otherwise in the cold run, if one did.
fn difference_note(label: &str, first: &LineRun, cold: &LineRun) -> Option<String> {
    let shortcut = match first.record.commands.iter().any(|it| it.warm) {
        true => "with warm tools",
        false => "on the output of a shared run",
    };
    let difference = match &first.result {
        Err(Halt::Refused(reason)) if first.result != cold.result => {
            format!("there was no verdict {shortcut} ({reason}), unlike")
        }
        _ => {
            let mut pairs = first.record.commands.iter().zip(&cold.record.commands);
            let (quick, plain) = pairs.find(|(quick, plain)| ending(quick) != ending(plain))?;
            let name = unversioned_name(quick.args.first()?);
            format!("{name} {} {shortcut}, but {}", ending(quick), ending(plain))
        }
    };
    Some(format!(
        "{label}: {difference} when the line was run again cold. The cold result stands."
    ))
}

fn ending(command: &CommandRecord) -> String {
    match command.status {
        _ if command.timed_out => "timed out".into(),
        Status::Exited(code) => format!("exited with {code}"),
        Status::Signalled(signal) => format!("died of {}", litrun_process::signal_name(signal)),
    }
}

fn unfinished_note(label: &str, result: &Result<i32, Halt>) -> String {
    let cause = match result {
        Err(Halt::Refused(reason)) => reason,
        _ => "the time limit was reached",
    };
    format!("{label}: {cause}, so no later line was run")
}
