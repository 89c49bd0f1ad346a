//! Takes a script line by line, and chooses how each is run.

use super::halt::Halt;
use super::interpreter::Shell;
use super::plan::Plan;
use super::{LineRecord, side_by_side};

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

    pub(crate) fn run_line(&mut self, plan: &Plan<'_>, index: usize) -> LineRun {
        let mut commands = Vec::new();
        let result = self.run_list(plan, index, &mut commands);
        let record = LineRecord { index, commands };
        LineRun { record, result }
    }
}

fn unfinished_note(label: &str, result: &Result<i32, Halt>) -> String {
    let cause = match result {
        Err(Halt::Refused(reason)) => reason,
        _ => "the time limit was reached",
    };
    format!("{label}: {cause}, so no later line was run")
}
