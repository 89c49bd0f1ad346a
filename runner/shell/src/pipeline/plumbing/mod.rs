//! Moves a running pipeline's bytes and notices its children's exits, all on the calling thread.
//!
//! Two programs are joined by a pipe of their own. Bytes for or from an in-process stage pass
//! through the consumer's inbox, and that stage drives [`Plumbing::pump`] whenever it must wait.

mod ending;
mod wiring;

use std::io::{self, PipeReader, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::time::{Duration, Instant};

use litrun_filecheck::cli::Mismatch;

use super::stage::{Action, PIPE_CAPACITY, Stage};
use crate::commands::Dialect;
use crate::halt::{Deadline, Halt};
use crate::log::{MEMORY_LIMIT, over_limit};
use crate::negation::Not;
use crate::prepare::Reply;
use crate::probe::Lookout;
use crate::redirect::Streams;
use litrun_process::{self as process, Child, Family, Interest, Moment, Status, Usage};

/// About how long a real tool takes to start and exit, during which its input stays open.
const TOOL_LIFETIME: Duration = Duration::from_millis(10);
/// How long a tool that is stopped for its cost gets to start saying where it was, and to finish.
const STACK_DUMP_GRACES: [Duration; 2] = [Duration::from_secs(2), Duration::from_millis(200)];

/// Where the bytes of a pipe that we read go.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Route {
    Log(usize),
    /// To the next stage's inbox.
    Onward,
    /// The next stage is a program with its own end of the pipe. We take only what it leaves.
    Leftovers,
}

struct OutputPipe {
    pipe: PipeReader,
    /// The stage that writes to it.
    stage: usize,
    route: Route,
}

#[derive(Clone, Copy)]
enum Readiness {
    Exit(usize),
    Output(usize),
    Feed(usize),
    Remark(usize),
}

pub(super) struct Plumbing<'a> {
    stages: Vec<Stage<'a>>,
    dialect: Dialect,
    deadline: Deadline<'a>,
    lookout: Option<Lookout<'a>>,
    outputs: Vec<OutputPipe>,
    /// The pipe from the program that was connected last, for the next one to read.
    to_next: Option<PipeReader>,
    /// The in-process stage that is running.
    current: Option<usize>,
    halt: Option<Halt>,
    strays: Family,
    held_outputs: Vec<PipeReader>,
    notes: Vec<String>,
    buffer: Vec<u8>,
}

impl<'a> Plumbing<'a> {
    pub fn new(
        stages: Vec<Stage<'a>>,
        dialect: Dialect,
        deadline: Deadline<'a>,
        lookout: Option<Lookout<'a>>,
    ) -> Self {
        Self {
            stages,
            dialect,
            deadline,
            lookout,
            outputs: Vec::new(),
            to_next: None,
            current: None,
            halt: None,
            strays: Family::default(),
            held_outputs: Vec::new(),
            notes: Vec::new(),
            buffer: Vec::new(),
        }
    }

    pub fn stages(&self) -> &[Stage<'a>] {
        &self.stages
    }

    /// Cuts the pipeline short. The first reason stands.
    pub fn halt(&mut self, halt: Halt) {
        self.halt.get_or_insert(halt);
        self.to_next = None;
    }

    /// Notes that a program has started.
    pub fn attach(&mut self, stage: usize, child: Child, stderr: OwnedFd) {
        let it = &mut self.stages[stage];
        it.record.warm = child.is_warm();
        it.child = Some(child);
        it.not_stderr = it.is_under_not().then(|| stderr.into());
    }

    /// Hands over what an in-process stage needs to run. `None` for a program, or after a halt.
    pub fn begin_in_process(&mut self, stage: usize) -> Option<(Action<'a>, Streams)> {
        let it = &mut self.stages[stage];
        if it.is_program() || self.halt.is_some() {
            return None;
        }
        self.current = Some(stage);
        it.record.started = Instant::now();
        let streams = Streams {
            input: it.streams.input.take(),
            outputs: it.streams.outputs.clone(),
            ..Streams::default()
        };
        let spent = Action::Reply(Reply::default());
        Some((std::mem::replace(&mut it.action, spent), streams))
    }

    pub fn end_in_process(
        &mut self,
        stage: usize,
        result: Result<i32, Halt>,
        usage: Usage,
        mismatch: Option<Box<Mismatch>>,
    ) {
        self.current = None;
        let code = result.unwrap_or_else(|halt| {
            self.halt(halt);
            2
        });
        self.stages[stage].was_cut_short = self.halt.is_some();
        self.stages[stage].record.mismatch = mismatch;
        self.end(stage, Status::Exited(code), usage);
    }

    pub fn log_error(&mut self, stage: usize, bytes: &[u8]) {
        self.stages[stage].logs[1].push(bytes);
    }

    /// Whether more of a program's output may come for the next stage's inbox.
    fn is_relaying(&self, stage: usize) -> bool {
        (self.outputs.iter()).any(|output| output.route == Route::Onward && output.stage == stage)
    }

    fn now(&self) -> Moment {
        self.deadline.control.now()
    }

    /// Runs a step for an in-process stage, which sees a halt as an I/O error.
    pub fn guard<T>(&mut self, step: impl FnOnce(&mut Self) -> Result<T, Halt>) -> io::Result<T> {
        if self.halt.is_none() {
            match self.deadline.check().and_then(|()| step(self)) {
                Ok(value) => return Ok(value),
                Err(halt) => self.halt = Some(halt),
            }
        }
        Err(io::Error::other("the script was cut short"))
    }

    /// Reads what the previous stage wrote, for in-process `stage`.
    pub fn read(&mut self, stage: usize, buffer: &mut [u8]) -> Result<usize, Halt> {
        // A leaked child that holds the pipe is waited for up to the time limit, as under lit.
        while self.stages[stage].inbox.is_empty() && stage > 0 && self.is_relaying(stage - 1) {
            self.pump(None)?;
        }
        Ok(self.stages[stage].inbox.read(buffer)?)
    }

    /// Passes on what in-process `stage` wrote, waiting as a pipe would for a program to take it.
    pub fn write_onward(&mut self, stage: usize, bytes: &[u8]) -> Result<(), Halt> {
        self.deliver(stage, bytes)?;
        if self.stages[stage].unread > MEMORY_LIMIT {
            return Err(Halt::Refused(over_limit(
                "the unread output of a built-in tool",
            )));
        }
        self.feed(stage + 1);
        while let Some(next) = self.stages.get(stage + 1)
            && next.feed.is_some()
            && next.inbox.len() > PIPE_CAPACITY
        {
            self.pump(None)?;
        }
        Ok(())
    }

    fn deliver(&mut self, stage: usize, bytes: &[u8]) -> Result<(), Halt> {
        match self.stages.get_mut(stage + 1) {
            None => self.stages[stage].logs[0].push(bytes),
            Some(next) if next.ended.is_some() => self.leave_unread(stage, bytes),
            Some(next) if next.inbox.len() + bytes.len() > MEMORY_LIMIT => {
                return Err(Halt::Refused(over_limit(
                    "the input waiting for a built-in tool",
                )));
            }
            Some(next) => next.inbox.extend(bytes),
        }
        Ok(())
    }

    fn leave_unread(&mut self, stage: usize, bytes: &[u8]) {
        self.stages[stage].unread += bytes.len();
        if self.dialect.drains_unread_output() {
            self.stages[stage].logs[0].push(bytes);
        }
    }

    /// Records that a stage has ended.
    pub fn end(&mut self, stage: usize, status: Status, usage: Usage) {
        self.stages[stage].ended = Some(self.now());
        let it = &mut self.stages[stage];
        (it.record.status, it.record.usage) = (status, usage);
        match Not::remark(status).filter(|_| it.not_stderr.is_some()) {
            Some(remark) => it.remark = remark.into(),
            None => it.not_stderr = None,
        }
        let was_fed = it.feed.take().is_some();
        let mut inbox = std::mem::take(&mut it.inbox);
        if !inbox.is_empty() {
            self.leave_unread(stage - 1, inbox.make_contiguous());
            if was_fed {
                // Its pipe was full as well.
                self.stages[stage - 1].unread += PIPE_CAPACITY;
            }
        }
        self.feed(stage + 1);
    }

    /// Gives a program as much of its inbox as its pipe takes, and then the end of its input.
    fn feed(&mut self, stage: usize) {
        let is_complete = self.stages[stage - 1].ended.is_some() && !self.is_relaying(stage - 1);
        if let Some(Stage {
            feed: feed @ Some(_),
            inbox,
            ..
        }) = self.stages.get_mut(stage)
        {
            while let Some((pipe, _)) = feed.as_mut().filter(|_| !inbox.is_empty())
                && let Ok(count) = pipe.write(inbox.as_slices().0)
            {
                inbox.drain(..count);
            }
            if is_complete && inbox.is_empty() {
                *feed = None;
            }
        }
    }

    /// When bash would have closed the pipe, because the stage that read it has ended.
    fn closing_time(&self, output: &OutputPipe) -> Option<Moment> {
        let applies = output.route == Route::Onward && !self.dialect.drains_unread_output();
        let ended = applies.then(|| self.stages[output.stage + 1].ended)??;
        Some(ended + TOOL_LIFETIME)
    }

    fn wants(&self, output: &OutputPipe) -> bool {
        let next = || &self.stages[output.stage + 1];
        match output.route {
            Route::Log(_) => true,
            _ if next().ended.is_some() => self.dialect.drains_unread_output(),
            Route::Leftovers => false,
            Route::Onward if next().is_program() => next().inbox.len() <= PIPE_CAPACITY,
            // A stage that has yet to run cannot be waited for, so its input piles up.
            Route::Onward => self.current != Some(output.stage + 1) || next().inbox.is_empty(),
        }
    }

    /// Waits for something to happen, but not past `limit`, and deals with it.
    fn pump(&mut self, limit: Option<Moment>) -> Result<(), Halt> {
        self.deadline.check()?;
        let running = self.stages.iter().filter_map(|it| it.child.as_ref());
        if (self.lookout.as_mut()).is_some_and(|lookout| lookout.must_stop(running)) {
            self.collect_stack_dumps();
            return Err(Halt::Refused("the line was stopped for its cost".into()));
        }
        let now = self.now();
        let closing = self
            .outputs
            .iter()
            .filter_map(|output| self.closing_time(output));
        let limits = closing
            .chain(limit)
            .chain(self.lookout.as_ref().map(|lookout| lookout.next_look))
            .map(|it| it - now);
        self.step(limits.chain(self.deadline.time_left()).min())
            .map(drop)
    }

    fn collect_stack_dumps(&mut self) {
        let running = self.stages.iter().filter_map(|it| it.child.as_ref());
        running.for_each(Child::provoke_stack_dump);
        let [to_start, to_finish] = STACK_DUMP_GRACES;
        // The pipeline is about to be cut short, whatever happens here.
        let _ = self.step(Some(to_start));
        std::thread::sleep(to_finish);
    }

    /// Says whether anything happened.
    fn step(&mut self, mut timeout: Option<Duration>) -> Result<bool, Halt> {
        let (mut watched, mut events, mut due) = (Vec::new(), Vec::new(), Vec::new());
        let mut watch = |fd, interest, event| {
            watched.push((fd, interest));
            events.push(event);
        };
        // From the last, so that removing a pipe leaves the positions of those to come.
        for (index, output) in self.outputs.iter().enumerate().rev() {
            if self.wants(output) {
                watch(
                    output.pipe.as_fd(),
                    Interest::Read,
                    Readiness::Output(index),
                );
            }
        }
        for (stage, it) in self.stages.iter().enumerate() {
            if let Some((pipe, _)) = it.feed.as_ref().filter(|_| !it.inbox.is_empty()) {
                watch(pipe.as_fd(), Interest::Write, Readiness::Feed(stage));
            }
            if let Some(stderr) = it.not_stderr.as_ref().filter(|_| !it.remark.is_empty()) {
                watch(stderr.as_fd(), Interest::Write, Readiness::Remark(stage));
            }
            let Some(child) = &it.child else { continue };
            if let Some(fd) = child.exit_descriptor() {
                watch(fd, Interest::Read, Readiness::Exit(stage));
            } else {
                due.extend(child.has_ended().then_some(Readiness::Exit(stage)));
                timeout = timeout
                    .into_iter()
                    .chain([process::EXIT_POLL_INTERVAL])
                    .min();
            }
        }
        let ready = self.deadline.control.wait(&watched, timeout)?;
        let ready = events.into_iter().zip(ready).filter(|&(_, ready)| ready);
        due.extend(ready.map(|(event, _)| event));
        for &event in &due {
            match event {
                Readiness::Output(index) => self.take_output(index)?,
                Readiness::Feed(stage) => self.feed(stage),
                Readiness::Exit(stage) => self.reap(stage)?,
                Readiness::Remark(stage) => {
                    let it = &mut self.stages[stage];
                    // Like the program's own, this message is lost if nobody is reading.
                    let _ = (it.not_stderr.take()).map(|mut file| file.write(&it.remark));
                }
            }
        }
        let is_due = |output| self.closing_time(output).is_some_and(|it| it <= self.now());
        if let Some(index) = self.outputs.iter().position(is_due) {
            self.outputs.remove(index);
        }
        Ok(!due.is_empty())
    }

    fn take_output(&mut self, index: usize) -> Result<(), Halt> {
        let OutputPipe { stage, route, .. } = self.outputs[index];
        if route == Route::Leftovers {
            // A child that the reader left behind may take the bytes first.
            process::set_nonblocking(&self.outputs[index].pipe)?;
        }
        let mut buffer = std::mem::take(&mut self.buffer);
        buffer.resize(PIPE_CAPACITY, 0);
        match (self.outputs[index].pipe.read(&mut buffer), route) {
            (Ok(0), _) => {
                self.outputs.remove(index);
                if route == Route::Onward {
                    self.stages[stage].copy_output(&[]);
                    self.feed(stage + 1);
                }
            }
            (Ok(count), Route::Log(stream)) => {
                self.stages[stage].logs[stream].push(&buffer[..count])
            }
            (Ok(count), _) => {
                self.stages[stage].copy_output(&buffer[..count]);
                self.deliver(stage, &buffer[..count])?;
                // lit would go on reading the likes of `yes | head` until memory ran out.
                if self.stages[stage].unread > MEMORY_LIMIT {
                    self.outputs.remove(index);
                    self.notes
                        .push(over_limit("closed a pipe, as its unread output"));
                }
            }
            (Err(error), _) => match error.kind() {
                io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted => {}
                _ => return Err(error.into()),
            },
        }
        self.buffer = buffer;
        Ok(())
    }

    fn reap(&mut self, stage: usize) -> Result<(), Halt> {
        if let Some(child) = self.stages[stage].child.take() {
            let (status, usage) = child.wait(&mut self.strays)?;
            self.end(stage, status, usage);
        }
        Ok(())
    }
}
