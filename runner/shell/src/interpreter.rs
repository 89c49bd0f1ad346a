//! Walks a line's pipelines, and keeps what one command leaves for the next.

use std::borrow::Cow;
use std::io::PipeReader;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use super::halt::{Deadline, HELD_OUTPUT_NOTE, Halt};
use super::log::{MEMORY_LIMIT, over_limit};
use super::pipeline::{self, Action, Finished};
use super::plan::Plan;
use super::prepare::{Environment, Prepared, Reply};
use super::shared_run::SharedRuns;
use super::{CommandRecord, Ending, LineRecord, Probe, Setting, Transcript, WarmMode, readfile};
use crate::commands::READFILE;
use crate::commands::syntax::{self, Command, Joint};
use litrun_process::{Family, Interest, Resource, Status, Turn, Usage, UsedServers};

/// The status of a command that lit's shell rejects.
const REJECTED: i32 = 127;

/// What built-ins change.
#[derive(Debug, Clone)]
pub(crate) struct State<'a> {
    pub working_dir: Cow<'a, Path>,
    pub environment: Environment<'a>,
    pub pushed_dirs: Vec<PathBuf>,
    pub umask: Option<u32>,
    pub limits: Vec<(Resource, Option<u64>)>,
}

/// One run of one script.
pub(crate) struct Shell<'a> {
    pub setting: Setting<'a>,
    pub state: State<'a>,
    pub deadline: Deadline<'a>,
    pub probe: Option<&'a dyn Probe>,
    pub began: SystemTime,
    pub used_servers: Arc<UsedServers>,
    /// The running line's place among those beside it.
    pub turn: Option<Arc<dyn Turn>>,
    pub failed_lines: Vec<usize>,
    /// What finished commands left running. It lives until the script ends.
    pub strays: Family,
    /// Each ends when such a process has closed an output that it held.
    pub held_outputs: Vec<PipeReader>,
    pub notes: Vec<String>,
    /// All of the script's standard output, for a caller that asked.
    pub captured: Option<Vec<u8>>,
}

impl<'a> Shell<'a> {
    pub fn new(setting: Setting<'a>) -> Self {
        Self {
            setting,
            state: State {
                working_dir: Cow::Borrowed(setting.working_dir),
                environment: Cow::Borrowed(setting.environment),
                pushed_dirs: Vec::new(),
                umask: None,
                limits: Vec::new(),
            },
            deadline: Deadline {
                control: setting.control,
                at: (setting.time_limit).map(|limit| setting.control.now() + limit),
            },
            probe: None,
            began: SystemTime::now(),
            used_servers: Arc::default(),
            turn: None,
            failed_lines: Vec::new(),
            strays: Family::default(),
            held_outputs: Vec::new(),
            notes: Vec::new(),
            captured: None,
        }
    }

    /// Exports `PWD` as bash does, since LLVM's tools prefer it to asking the system.
    pub fn start_as_bash(&mut self) {
        if let Ok(folder) = self.state.working_dir.canonicalize() {
            let shown = folder.to_string_lossy().into_owned();
            self.state.environment.to_mut().insert("PWD".into(), shown);
            self.state.working_dir = folder.into();
        }
    }

    /// Whether someone looks at each command, so that all must run, and in turn.
    pub fn is_observed(&self) -> bool {
        !self.setting.wrapper.is_empty() || self.probe.is_some()
    }

    pub fn shared_runs<'p>(&self, plan: &'p Plan<'_>) -> Option<&'p SharedRuns> {
        let is_off = matches!(self.setting.warm, WarmMode::Off(_)) || self.is_observed();
        (!is_off).then(|| plan.shared_runs())?
    }

    /// To be called before the shell itself has a side effect.
    pub fn await_turn(&self) -> Result<(), Halt> {
        match self.turn.as_ref().is_none_or(|turn| turn.wait()) {
            true => Ok(()),
            false => Err(Halt::Stopped),
        }
    }

    /// To be called before the shell itself reads a file.
    pub fn await_turn_to_read(&self, path: &Path) -> Result<(), Halt> {
        let is_noticed = |turn: &Arc<dyn Turn>| path.metadata().is_ok_and(|it| !turn.may_read(&it));
        match self.turn.as_ref().is_some_and(is_noticed) {
            true => self.await_turn(),
            false => Ok(()),
        }
    }

    pub fn run_list(
        &mut self,
        plan: &Plan<'_>,
        index: usize,
        records: &mut Vec<CommandRecord>,
    ) -> Result<i32, Halt> {
        let list = &plan.script[index];
        if list.iter().any(|it| it.joint == Joint::Background) {
            let halt = Halt::Refused("unsupported shell operator: '&'".into());
            return Err(blame(&list[0].commands[0], halt, records));
        }
        // lit reads these files to log the line too, so they must exist before any of it runs.
        for command in syntax::commands(list) {
            if command
                .words
                .iter()
                .any(|word| word.text.contains(READFILE))
            {
                // The file may be a named pipe.
                self.await_turn()?;
            }
            readfile::expand(&command.words, &self.state.working_dir)
                .map_err(|halt| blame(command, halt, records))?;
        }
        let mut code = 0;
        for (position, pipeline) in list.iter().enumerate() {
            match pipeline.joint {
                Joint::And if code != 0 => {}
                Joint::Or if code == 0 => {}
                _ => code = self.run_pipeline(plan, index, position, records)?,
            }
        }
        Ok(code)
    }

    /// Runs the pipeline at `position` in the line at `index`.
    fn run_pipeline(
        &mut self,
        plan: &Plan<'_>,
        index: usize,
        position: usize,
        records: &mut Vec<CommandRecord>,
    ) -> Result<i32, Halt> {
        let commands = &plan.script[index][position].commands;
        (self.deadline.check()).map_err(|halt| blame(&commands[0], halt, records))?;
        let mut stages = Vec::with_capacity(commands.len());
        for command in commands {
            let prepared = self.prepare(command, commands.len() == 1);
            match prepared.map_err(|halt| blame(command, halt, records))? {
                Prepared::Stage(stage) => stages.push(*stage),
                Prepared::Builtin(builtin, words, negation) => {
                    drop(stages);
                    if command.words[0].text != ":" {
                        self.await_turn()?;
                    }
                    let started = Instant::now();
                    let reply = builtin(&mut self.state, &words);
                    let reply = reply.map_err(|halt| blame(command, halt, records))?;
                    let mut record = record_of(command, reply, started);
                    record.exit_code = negation.apply(record.status);
                    let code = record.exit_code;
                    records.push(record);
                    return Ok(code);
                }
            }
        }
        for (call, stage) in stages.iter_mut().enumerate() {
            if let Action::Spawn(launch) = &mut stage.action {
                launch.is_only_checked = plan.is_only_checked(index, position, call);
            }
        }
        let shared_runs = (stages[0].is_program())
            .then(|| self.shared_runs(plan))
            .flatten();
        let sharing = shared_runs.map(|runs| (runs, runs.set_up(index, &mut stages[0])));
        let mut finished = pipeline::run(self, stages, None);
        if let Some((runs, sharing)) = sharing {
            runs.finish(index, sharing, &mut finished.stages[0]);
        }
        if let Some((stage, halt)) = finished.unstartable.take() {
            self.strays.absorb(finished.strays);
            return Err(blame(&commands[stage], halt, records));
        }
        let first = records.len();
        for (command, stage) in commands.iter().zip(finished.stages.drain(..)) {
            let args = words_of(command);
            records.push(CommandRecord {
                args,
                ..stage.record
            });
        }
        self.take_leftovers(finished)?;
        let mut codes = records[first..].iter().rev().map(|it| it.exit_code);
        Ok(codes
            .find(|&code| code != 0 || !self.setting.pipefail)
            .unwrap_or(0))
    }

    /// Keeps what outlasts a pipeline, and passes on why it was cut short.
    pub fn take_leftovers(&mut self, finished: Finished) -> Result<(), Halt> {
        self.strays.absorb(finished.strays);
        self.held_outputs.extend(finished.held_outputs);
        self.notes.extend(finished.notes);
        if let Some(captured) = &mut self.captured {
            captured.extend(finished.captured);
            if captured.len() > MEMORY_LIMIT {
                return Err(Halt::Refused(over_limit("the command's output")));
            }
        }
        finished.halt.map_or(Ok(()), Err)
    }

    /// When bash has ended, lit still reads its output until nobody holds that.
    pub fn await_held_outputs(&mut self) -> Result<(), Halt> {
        let (control, limit) = (self.deadline.control, self.deadline.end_of_patience());
        for ended in std::mem::take(&mut self.held_outputs) {
            let watched = [(ended.as_fd(), Interest::Read)];
            while !control.wait(&watched, limit.map(|it| control.until(it)))?[0] {
                self.deadline.check()?;
                if limit.is_some_and(|limit| control.now() >= limit) {
                    self.notes.push(HELD_OUTPUT_NOTE.into());
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    /// Ends what the script left running, and sums it up.
    pub fn finish(&mut self, lines: Vec<LineRecord>, result: Result<i32, Halt>) -> Transcript {
        let leaked = self.strays.end();
        if !leaked.is_empty() {
            let names = leaked.join(", ");
            (self.notes).push(format!(
                "ended leaked processes that the test left running: {names}"
            ));
        }
        let ending = match result {
            Ok(code) => Ending::Exited(code),
            Err(Halt::Rejected(_)) => Ending::Exited(REJECTED),
            Err(Halt::Refused(reason)) => Ending::Refused(reason),
            Err(Halt::TimedOut) => Ending::TimedOut,
            Err(Halt::Stopped) => Ending::Stopped,
        };
        let notes = std::mem::take(&mut self.notes);
        Transcript {
            lines,
            failed_lines: std::mem::take(&mut self.failed_lines),
            ending,
            notes,
        }
    }
}

fn words_of(command: &Command) -> Vec<String> {
    command.words.iter().map(|word| word.text.clone()).collect()
}

fn record_of(command: &Command, reply: Reply, started: Instant) -> CommandRecord {
    CommandRecord {
        args: words_of(command),
        stdout: reply.stdout,
        stderr: reply.stderr,
        usage: Usage {
            wall: started.elapsed(),
            ..Usage::default()
        },
        ..CommandRecord::blank(Status::Exited(reply.code), reply.code, started)
    }
}

/// Records the command that a script halted at before it could run.
fn blame(command: &Command, halt: Halt, records: &mut Vec<CommandRecord>) -> Halt {
    let message = match &halt {
        Halt::Rejected(message) | Halt::Refused(message) => message.as_str(),
        Halt::TimedOut | Halt::Stopped => "",
    };
    records.push(CommandRecord {
        timed_out: halt == Halt::TimedOut,
        ..record_of(command, Reply::failure(REJECTED, message), Instant::now())
    });
    halt
}
