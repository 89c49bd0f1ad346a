//! Runs the stages of one pipeline: starts its programs, then calls its in-process tools in order.

use std::cell::RefCell;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, PipeReader, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::time::Instant;

use super::CommandRecord;
use super::halt::{Halt, describe};
use super::interpreter::Shell;
use super::log::{MEMORY_LIMIT, over_limit};
use super::lookup::Rules;
use super::plumbing::{PIPE_CAPACITY, Plumbing, Route, Tap};
use super::prepare::{Action, Reply, Stage};
use super::probe::Lookout;
use super::redirect::{self, Sink};
use super::tools::{self, Call};
use crate::process::{self, Child, Family, Launch, Status, Usage};

pub(super) struct Finished {
    pub stages: Vec<FinishedStage>,
    /// Why the pipeline was cut short.
    pub halt: Option<Halt>,
    /// The stage that could not be started, when that is why.
    pub unstartable: Option<(usize, Halt)>,
    pub strays: Family,
    pub notes: Vec<String>,
    /// All of the last stage's output, when the shell captures it.
    pub captured: Vec<u8>,
}

pub(super) struct FinishedStage {
    /// Complete but for its words.
    pub record: CommandRecord,
    /// What followed each marker on standard output and on standard error.
    pub sections: [Vec<(Instant, Vec<u8>)>; 2],
}

/// Runs the stages. Their logs are divided into sections at each `marker`.
pub(super) fn run(
    shell: &Shell<'_>,
    mut stages: Vec<Stage<'_>>,
    marker: Option<&[u8]>,
) -> Finished {
    let as_bash = shell.setting.external_shell;
    let mut plumbing = Plumbing::new(stages.len(), shell.watch, !as_bash);
    if let Some(probe) = shell.probe {
        plumbing.lookout = Lookout::new(probe);
        for stage in &mut stages {
            if let Action::Spawn(Launch { program, args, .. }) = &mut stage.action {
                let extra = probe.extra_args(program, &args[1..]);
                args.splice(1..1, extra);
            }
        }
    }
    let last = stages.len() - 1;
    plumbing.slots[last].logs[0].whole = shell.captured.as_ref().map(|_| Vec::new());
    if let Some(marker) = marker {
        (plumbing.slots[last].logs.iter_mut()).for_each(|log| log.divide_at(marker));
    }
    let blank = CommandRecord::blank(Status::Exited(1), 1, Instant::now());
    let mut records = vec![blank; stages.len()];

    let unstartable = start_programs(shell, &mut stages, &mut plumbing, &mut records).err();
    plumbing.halt = unstartable.as_ref().map(|(_, halt)| halt.clone());
    let plumbing = RefCell::new(plumbing);
    for (index, stage) in stages.iter().enumerate() {
        if !matches!(stage.action, Action::Spawn(_)) && plumbing.borrow().halt.is_none() {
            run_in_process(shell, index, stage, &plumbing, &mut records[index]);
        }
    }
    let mut plumbing = plumbing.into_inner();
    plumbing.finish(shell.is_at_last_pipeline);

    let mut finished = Finished {
        stages: Vec::with_capacity(stages.len()),
        halt: plumbing.halt,
        unstartable,
        strays: plumbing.strays,
        notes: plumbing.notes,
        captured: Vec::new(),
    };
    for ((stage, mut slot), mut record) in stages.into_iter().zip(plumbing.slots).zip(records) {
        if let Some((status, usage, _)) = slot.ended {
            (record.status, record.usage) = (status, usage);
        }
        if let Action::Spawn(launch) = stage.action {
            let mut refusal = tools::take_refusal(&launch.environment);
            if slot.unread > MEMORY_LIMIT && stage.negation.is_present() {
                refusal = Some(over_limit("the unread output of a negated command"));
            }
            finished.halt = finished.halt.or(refusal.map(Halt::Refused));
            record.program = Some(launch.program);
        } else if as_bash && slot.unread > PIPE_CAPACITY {
            record.status = Status::Signalled(process::SIGPIPE);
        }
        record.exit_code = match record.status {
            // No `not` makes a success of a command that did not get to finish.
            Status::Signalled(signal) if slot.was_cut_short => -signal,
            Status::Exited(code) if slot.was_cut_short => code.max(1),
            status => stage.negation.apply(status),
        };
        record.timed_out = slot.was_cut_short && finished.halt == Some(Halt::TimedOut);
        if record.exit_code == 0 {
            record.mismatch = None;
        } else {
            record.redirected = redirect::contents(&stage.streams.written);
        }
        let [stdout, stderr] = slot.logs.each_mut().map(|log| log.finish());
        (record.stdout, record.stderr) = (stdout.0, stderr.0);
        finished.captured = slot.logs[0].whole.take().unwrap_or_default();
        let sections = [stdout.1, stderr.1];
        finished.stages.push(FinishedStage { record, sections });
    }
    finished
}

/// Starts every stage that is a program. An error comes with the stage that it is about.
fn start_programs(
    shell: &Shell<'_>,
    stages: &mut [Stage<'_>],
    plumbing: &mut Plumbing<'_>,
    records: &mut [CommandRecord],
) -> Result<(), (usize, Halt)> {
    let mut from_previous = None;
    for index in 0..stages.len() {
        let input = from_previous.take();
        let Action::Spawn(launch) = &stages[index].action else {
            continue;
        };
        let blame = |error: io::Error| (index, Halt::from(error));
        let taps_before = plumbing.taps.len();
        let (stdio, to_next) = connect(index, stages, input, plumbing).map_err(blame)?;
        records[index].started = Instant::now();
        let under_not = !stages[index].negation.programs.is_empty();
        match spawn(shell, launch, &stdio, under_not) {
            Ok(child) => {
                records[index].warm = child.is_warm();
                plumbing.slots[index].child = Some(child);
            }
            Err(error) if process::is_shortage(&error) => return Err(blame(error)),
            Err(error) => {
                let message = why_unstartable(launch, &error);
                if !shell.setting.external_shell && !under_not {
                    plumbing.taps.truncate(taps_before);
                    return Err((index, Halt::Rejected(message)));
                }
                // This only fails the command. Its pipes are new, so the message fits.
                let [_, _, stderr] = stdio;
                let _ = writeln!(File::from(stderr), "{message}");
                let code = if error.kind() == io::ErrorKind::NotFound {
                    127
                } else {
                    126
                };
                plumbing.end(index, Status::Exited(code), Usage::default());
                from_previous = to_next;
                continue;
            }
        }
        let [_, _, stderr] = stdio;
        plumbing.slots[index].not_stderr = under_not.then(|| stderr.into());
        from_previous = to_next;
    }
    Ok(())
}

/// Makes a program's three streams, and the pipe from it that the next program is to read.
fn connect(
    index: usize,
    stages: &[Stage<'_>],
    from_previous: Option<PipeReader>,
    plumbing: &mut Plumbing<'_>,
) -> io::Result<([OwnedFd; 3], Option<PipeReader>)> {
    let is_program = |stage: &Stage<'_>| matches!(stage.action, Action::Spawn(_));
    let streams = &stages[index].streams;
    let stdin = match (&streams.input, from_previous) {
        (Some(file), _) => file.try_clone()?.into(),
        (None, Some(pipe)) => pipe.into(),
        (None, None) if index > 0 && !is_program(&stages[index - 1]) => {
            let (reader, writer) = io::pipe()?;
            process::set_nonblocking(&writer)?;
            plumbing.slots[index].feed = Some((writer, reader.try_clone()?));
            reader.into()
        }
        (None, None) => process::null_input()?,
    };

    let mut to_next = None;
    let mut open = |sink: &Sink| -> io::Result<OwnedFd> {
        let route = match (sink, stages.get(index + 1)) {
            (Sink::File(file), _) => return Ok(file.try_clone()?.into()),
            (Sink::ErrorLog, _) => Route::Log(1),
            (Sink::Onward, Some(next)) if next.streams.input.is_none() => match is_program(next) {
                true => Route::Leftovers,
                false => Route::Onward,
            },
            (Sink::Onward, _) => Route::Log(0),
        };
        let (pipe, writer) = io::pipe()?;
        if route == Route::Leftovers {
            to_next = Some(pipe.try_clone()?);
        }
        if route != Route::Leftovers || plumbing.drains_leftovers {
            plumbing.taps.push(Tap {
                pipe,
                stage: index,
                route,
            });
        }
        Ok(writer.into())
    };
    let stdout = open(&streams.outputs[0])?;
    let stderr = match &streams.outputs {
        [Sink::Onward, Sink::Onward] | [Sink::ErrorLog, Sink::ErrorLog] => stdout.try_clone()?,
        [_, sink] => open(sink)?,
    };
    Ok(([stdin, stdout, stderr], to_next))
}

fn spawn(
    shell: &Shell<'_>,
    launch: &Launch<'_>,
    stdio: &[OwnedFd; 3],
    under_not: bool,
) -> io::Result<Child> {
    let stdio = stdio.each_ref().map(AsFd::as_fd);
    launch.spawn(stdio).or_else(|error| {
        // Bash runs a script with no `#!` line itself. lit and `not` do not.
        if shell.setting.external_shell
            && !under_not
            && process::is_missing_interpreter_line(&error)
            && let Some(bash) = shell.find("bash".as_ref(), shell.setting.environment, Rules::Posix)
        {
            let mut launch = launch.clone();
            launch.args[0] = std::mem::replace(&mut launch.program, bash.path).into();
            launch.args.insert(0, OsString::from("bash"));
            return launch.spawn(stdio);
        }
        Err(error)
    })
}

fn why_unstartable(launch: &Launch<'_>, error: &io::Error) -> String {
    let hint = match () {
        () if process::is_missing_interpreter_line(error) => " (a script needs a #! line)".into(),
        () if launch.working_dir.is_dir() => String::new(),
        () => format!(" (the working folder {})", launch.working_dir.display()),
    };
    let (program, cause) = (launch.program.display(), describe(error));
    format!("Could not create process ({program}) due to {cause}{hint}")
}

fn run_in_process(
    shell: &Shell<'_>,
    index: usize,
    stage: &Stage<'_>,
    plumbing: &RefCell<Plumbing<'_>>,
    record: &mut CommandRecord,
) {
    let file = stage.streams.input.as_ref();
    let [mut stdout, mut stderr] = (stage.streams.outputs.each_ref()).map(|sink| Output {
        plumbing,
        stage: index,
        sink,
    });
    plumbing.borrow_mut().current = Some(index);
    record.started = Instant::now();
    let mut usage = Usage::default();
    let working_dir = &*shell.state.working_dir;
    let result = match &stage.action {
        Action::Spawn(_) => return,
        Action::Reply(Reply {
            code,
            stdout: out,
            stderr: err,
        }) => {
            // A write that fails has halted the pipeline.
            let _ = stdout.write_all(out).and_then(|()| stderr.write_all(err));
            Ok(*code)
        }
        // lit's `cd` checks nothing, and a real tool would then fail to start.
        Action::Call(..) if working_dir != shell.setting.working_dir && !working_dir.is_dir() => {
            let message = format!(
                "the working folder {} does not exist\n",
                working_dir.display()
            );
            let _ = stderr.write_all(message.as_bytes());
            Err(Halt::Rejected(message))
        }
        Action::Call(tool, args, options) => {
            let cpu_before = process::thread_cpu_time();
            let result = tool.run(Call {
                args,
                filecheck_options: options.as_deref(),
                working_dir,
                stdin: &mut Input {
                    plumbing,
                    stage: index,
                    file,
                },
                stdout: &mut stdout,
                stderr: &mut stderr,
                cancelled: &|| plumbing.borrow_mut().guard(|_| Ok(())).is_err(),
                mismatch: &mut record.mismatch,
            });
            usage.cpu = process::thread_cpu_time().saturating_sub(cpu_before);
            result.map_err(Halt::Refused)
        }
    };
    usage.wall = record.started.elapsed();
    let mut plumbing = plumbing.borrow_mut();
    plumbing.current = None;
    let status = Status::Exited(*result.as_ref().unwrap_or(&2));
    plumbing.halt = plumbing.halt.take().or(result.err());
    plumbing.slots[index].was_cut_short = plumbing.halt.is_some();
    plumbing.end(index, status, usage);
}

/// The standard input of an in-process stage.
struct Input<'a, 'w> {
    plumbing: &'a RefCell<Plumbing<'w>>,
    stage: usize,
    file: Option<&'a File>,
}

impl Read for Input<'_, '_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut plumbing = self.plumbing.borrow_mut();
        match self.file {
            Some(mut file) => plumbing.guard(|_| Ok(file.read(buffer)))?,
            None => plumbing.guard(|plumbing| plumbing.read(self.stage, buffer)),
        }
    }
}

/// An output stream of an in-process stage.
struct Output<'a, 'w> {
    plumbing: &'a RefCell<Plumbing<'w>>,
    stage: usize,
    sink: &'a Sink,
}

impl Write for Output<'_, '_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.plumbing.borrow_mut().guard(|plumbing| {
            match self.sink {
                Sink::Onward => plumbing.write_onward(self.stage, bytes)?,
                Sink::ErrorLog => plumbing.slots[self.stage].logs[1].push(bytes),
                Sink::File(file) => (&**file).write_all(bytes).map_err(|error| {
                    Halt::Refused(format!(
                        "cannot write redirected output: {}",
                        describe(&error)
                    ))
                })?,
            }
            Ok(bytes.len())
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
