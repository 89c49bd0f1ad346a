//! Moves a running pipeline's bytes and notices its children's exits, all on the calling thread.
//!
//! Two programs are joined by a pipe of their own. Bytes for or from an in-process stage pass
//! through the consumer's inbox, and that stage drives [`Plumbing::pump`] whenever it must wait.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use super::halt::{Halt, Watch};
use super::log::{MEMORY_LIMIT, Recorder, over_limit};
use super::negation::Not;
use super::probe::Lookout;
use crate::process::{self, Child, Family, Interest, Status, Usage};

/// What a pipe holds before its writer has to wait.
pub(super) const PIPE_CAPACITY: usize = 64 << 10;
/// How long a leaked child may keep a log open before the script goes on without it. lit waits
/// for ever, so the next command may count on the child's work being done.
const LOG_GRACE: Duration = Duration::from_secs(5);
/// The same, when no command follows.
const LAST_LOG_GRACE: Duration = Duration::from_millis(250);
/// How long a leaked child may keep an in-process tool waiting for the end of its input.
const INPUT_GRACE: Duration = Duration::from_secs(10);
/// About how long a real tool takes to start and exit, during which its input stays open.
const TOOL_LIFETIME: Duration = Duration::from_millis(10);
/// How often a child is asked whether it has ended, on a kernel that cannot tell us.
const EXIT_POLL_INTERVAL: Duration = Duration::from_millis(2);
/// How long a tool that is stopped for its cost gets to start saying where it was, and to finish.
const STACK_DUMP_GRACES: [Duration; 2] = [Duration::from_secs(2), Duration::from_millis(200)];

/// The running state of one stage.
#[derive(Default)]
pub(super) struct Slot {
    pub child: Option<Child>,
    pub ended: Option<(Status, Usage, Instant)>,
    /// It was still running when the pipeline was cut short.
    pub was_cut_short: bool,
    /// Standard output and standard error.
    pub logs: [Recorder; 2],
    /// Input that has been produced and not yet taken.
    inbox: VecDeque<u8>,
    /// The pipe through which an in-process stage feeds this program. Holding its other end too
    /// means that a short write never races with the program's exit.
    pub feed: Option<(PipeWriter, PipeReader)>,
    /// How much it wrote that the next stage ended without reading.
    pub unread: usize,
    /// The program's standard error, for what a `not` around it would add.
    pub not_stderr: Option<File>,
    remark: Vec<u8>,
}

/// Where the bytes of a pipe that we read go.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Route {
    Log(usize),
    /// To the next stage, which is in-process.
    Onward,
    /// The next stage is a program with its own end of the pipe. We take only what it leaves.
    Leftovers,
}

pub(super) struct Tap {
    pub pipe: PipeReader,
    /// The stage that writes to it.
    pub stage: usize,
    pub route: Route,
}

#[derive(Clone, Copy)]
enum Event {
    Exit(usize),
    Output(usize),
    Feed(usize),
    Remark(usize),
}

pub(super) struct Plumbing<'a> {
    watch: Watch<'a>,
    pub lookout: Option<Lookout<'a>>,
    /// lit reads whatever a stage leaves unread, so its writers never meet a closed pipe.
    pub drains_leftovers: bool,
    pub slots: Vec<Slot>,
    pub taps: Vec<Tap>,
    /// The in-process stage that is running.
    pub current: Option<usize>,
    pub halt: Option<Halt>,
    pub strays: Family,
    pub notes: Vec<String>,
    buffer: Vec<u8>,
}

impl<'a> Plumbing<'a> {
    pub fn new(stages: usize, watch: Watch<'a>, drains_leftovers: bool) -> Self {
        Self {
            watch,
            lookout: None,
            drains_leftovers,
            slots: (0..stages).map(|_| Slot::default()).collect(),
            taps: Vec::new(),
            current: None,
            halt: None,
            strays: Family::default(),
            notes: Vec::new(),
            buffer: Vec::new(),
        }
    }

    /// Runs a step for an in-process stage, which sees a halt as an I/O error.
    pub fn guard<T>(&mut self, step: impl FnOnce(&mut Self) -> Result<T, Halt>) -> io::Result<T> {
        if self.halt.is_none() {
            match self.watch.check().and_then(|()| step(self)) {
                Ok(value) => return Ok(value),
                Err(halt) => self.halt = Some(halt),
            }
        }
        Err(io::Error::other("the script was cut short"))
    }

    /// Reads what the previous stage wrote, for in-process `stage`.
    pub fn read(&mut self, stage: usize, buffer: &mut [u8]) -> Result<usize, Halt> {
        let mut silent_since = None;
        while self.slots[stage].inbox.is_empty()
            && (self.taps.iter()).any(|tap| tap.route == Route::Onward && tap.stage + 1 == stage)
        {
            let writer_has_ended = self.slots[stage - 1].ended.is_some();
            let limit = writer_has_ended
                .then(|| *silent_since.get_or_insert_with(Instant::now) + INPUT_GRACE);
            if limit.is_some_and(|limit| Instant::now() >= limit) {
                return Err(Halt::Refused(format!(
                    "a leaked process held a pipe open for {} s after its command had ended",
                    INPUT_GRACE.as_secs()
                )));
            }
            self.pump(limit)?;
        }
        Ok(self.slots[stage].inbox.read(buffer)?)
    }

    /// Passes on what in-process `stage` wrote, waiting as a pipe would for a program to take it.
    pub fn write_onward(&mut self, stage: usize, bytes: &[u8]) -> Result<(), Halt> {
        self.deliver(stage, bytes)?;
        if self.slots[stage].unread > MEMORY_LIMIT {
            return Err(Halt::Refused(over_limit(
                "the unread output of a built-in tool",
            )));
        }
        self.feed(stage + 1);
        while let Some(next) = self.slots.get(stage + 1)
            && next.feed.is_some()
            && next.inbox.len() > PIPE_CAPACITY
        {
            self.pump(None)?;
        }
        Ok(())
    }

    fn deliver(&mut self, stage: usize, bytes: &[u8]) -> Result<(), Halt> {
        match self.slots.get_mut(stage + 1) {
            None => self.slots[stage].logs[0].push(bytes),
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
        self.slots[stage].unread += bytes.len();
        if self.drains_leftovers {
            self.slots[stage].logs[0].push(bytes);
        }
    }

    /// Records that a stage has ended.
    pub fn end(&mut self, stage: usize, status: Status, usage: Usage) {
        let slot = &mut self.slots[stage];
        slot.ended = Some((status, usage, Instant::now()));
        match Not::remark(status).filter(|_| slot.not_stderr.is_some()) {
            Some(remark) => slot.remark = remark.into(),
            None => slot.not_stderr = None,
        }
        let was_fed = slot.feed.take().is_some();
        let mut inbox = std::mem::take(&mut slot.inbox);
        if !inbox.is_empty() {
            self.leave_unread(stage - 1, inbox.make_contiguous());
            if was_fed {
                // Its pipe was full as well.
                self.slots[stage - 1].unread += PIPE_CAPACITY;
            }
        }
        self.feed(stage + 1);
    }

    /// Gives a program as much of its inbox as its pipe takes, and then the end of its input.
    fn feed(&mut self, stage: usize) {
        let is_complete = self.slots[stage - 1].ended.is_some();
        if let Some(Slot {
            feed: feed @ Some(_),
            inbox,
            ..
        }) = self.slots.get_mut(stage)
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

    /// When bash would have closed the pipe, because the in-process tool that read it has ended.
    fn closing_time(&self, tap: &Tap) -> Option<Instant> {
        let applies = tap.route == Route::Onward && !self.drains_leftovers;
        let (_, _, ended) = applies.then(|| self.slots[tap.stage + 1].ended)??;
        Some(ended + TOOL_LIFETIME)
    }

    fn wants(&self, tap: &Tap) -> bool {
        let next = || &self.slots[tap.stage + 1];
        match tap.route {
            Route::Log(_) => true,
            _ if next().ended.is_some() => self.drains_leftovers,
            Route::Leftovers => false,
            // A stage that has yet to run cannot be waited for, so its input piles up.
            Route::Onward => self.current != Some(tap.stage + 1) || next().inbox.is_empty(),
        }
    }

    /// Waits for something to happen, but not past `limit`, and deals with it.
    fn pump(&mut self, limit: Option<Instant>) -> Result<(), Halt> {
        self.watch.check()?;
        if (self.lookout.as_mut()).is_some_and(|lookout| lookout.must_stop(&self.slots)) {
            self.collect_stack_dumps();
            return Err(Halt::Refused("the line was stopped for its cost".into()));
        }
        let now = Instant::now();
        let closing = self.taps.iter().filter_map(|tap| self.closing_time(tap));
        let limits = closing
            .chain(limit)
            .chain(self.lookout.as_ref().map(|lookout| lookout.next_look))
            .map(|it| it.saturating_duration_since(now));
        self.step(limits.chain(self.watch.patience()).min())
            .map(drop)
    }

    fn collect_stack_dumps(&mut self) {
        let running = self.slots.iter().filter_map(|slot| slot.child.as_ref());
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
        // From the last, so that removing a tap leaves the positions of those to come.
        for (index, tap) in self.taps.iter().enumerate().rev() {
            if self.wants(tap) {
                watch(tap.pipe.as_fd(), Interest::Read, Event::Output(index));
            }
        }
        for (stage, slot) in self.slots.iter().enumerate() {
            if let Some((pipe, _)) = slot.feed.as_ref().filter(|_| !slot.inbox.is_empty()) {
                watch(pipe.as_fd(), Interest::Write, Event::Feed(stage));
            }
            if let Some(stderr) = slot.not_stderr.as_ref().filter(|_| !slot.remark.is_empty()) {
                watch(stderr.as_fd(), Interest::Write, Event::Remark(stage));
            }
            let Some(child) = &slot.child else { continue };
            if let Some(fd) = child.exit_descriptor() {
                watch(fd, Interest::Read, Event::Exit(stage));
            } else {
                due.extend(child.has_ended().then_some(Event::Exit(stage)));
                timeout = timeout.into_iter().chain([EXIT_POLL_INTERVAL]).min();
            }
        }
        let ready = process::wait_for(&watched, timeout, self.halt.is_none())?;
        let ready = events.into_iter().zip(ready).filter(|&(_, ready)| ready);
        due.extend(ready.map(|(event, _)| event));
        for &event in &due {
            match event {
                Event::Output(index) => self.take_output(index)?,
                Event::Feed(stage) => self.feed(stage),
                Event::Exit(stage) => self.reap(stage)?,
                Event::Remark(stage) => {
                    let slot = &mut self.slots[stage];
                    // Like the program's own, this message is lost if nobody is reading.
                    let _ = (slot.not_stderr.take()).map(|mut it| it.write(&slot.remark));
                }
            }
        }
        let is_due = |tap| {
            self.closing_time(tap)
                .is_some_and(|it| it <= Instant::now())
        };
        if let Some(index) = self.taps.iter().position(is_due) {
            self.taps.remove(index);
        }
        Ok(!due.is_empty())
    }

    fn take_output(&mut self, index: usize) -> Result<(), Halt> {
        let Tap { stage, route, .. } = self.taps[index];
        if route == Route::Leftovers {
            // A child that the reader left behind may take the bytes first.
            process::set_nonblocking(&self.taps[index].pipe)?;
        }
        let mut buffer = std::mem::take(&mut self.buffer);
        buffer.resize(PIPE_CAPACITY, 0);
        match (self.taps[index].pipe.read(&mut buffer), route) {
            (Ok(0), _) => drop(self.taps.remove(index)),
            (Ok(count), Route::Log(stream)) => {
                self.slots[stage].logs[stream].push(&buffer[..count])
            }
            (Ok(count), _) => {
                self.deliver(stage, &buffer[..count])?;
                // lit would go on reading the likes of `yes | head` until memory ran out.
                if self.slots[stage].unread > MEMORY_LIMIT {
                    self.taps.remove(index);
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
        if let Some(child) = self.slots[stage].child.take() {
            let pid = child.pid();
            let result = child.wait();
            self.strays.add_survivors_of(pid);
            let (status, usage) = result?;
            self.end(stage, status, usage);
        }
        Ok(())
    }

    /// Waits for every program and for the end of its output, or ends them all after a halt.
    pub fn finish(&mut self, ends_script: bool) {
        if self.halt.is_none() {
            let grace = if ends_script {
                LAST_LOG_GRACE
            } else {
                LOG_GRACE
            };
            self.halt = self.run_out(grace).err();
        }
        if self.halt.is_some() {
            self.cut_short();
        }
    }

    fn run_out(&mut self, grace: Duration) -> Result<(), Halt> {
        while self.slots.iter().any(|slot| slot.child.is_some()) {
            self.pump(None)?;
        }
        let half_the_rest = self.watch.time_left().map_or(grace, |left| left / 2);
        let limit = Instant::now() + grace.min(half_the_rest);
        while !self.taps.is_empty() || self.slots.iter().any(|slot| slot.not_stderr.is_some()) {
            if Instant::now() >= limit {
                self.take_what_is_there();
                return self.abandon_taps();
            }
            self.pump(Some(limit))?;
        }
        Ok(())
    }

    /// Bounded, since a leaked child may be writing still.
    fn take_what_is_there(&mut self) {
        for _ in 0..32 {
            if self.step(Some(Duration::ZERO)) != Ok(true) {
                break;
            }
        }
    }

    /// Stops waiting for the children that hold our pipes. A later line may need them, so their
    /// output is read and dropped until they end, with the test at the latest.
    fn abandon_taps(&mut self) -> Result<(), Halt> {
        if !self.taps.is_empty() {
            let note = "a command ended, but a leaked child of it kept its output open";
            self.notes.push(note.into());
        }
        for Tap { mut pipe, .. } in self.taps.drain(..) {
            self.strays.add_holders_of(&pipe);
            std::thread::Builder::new().spawn(move || io::copy(&mut pipe, &mut io::sink()))?;
        }
        Ok(())
    }

    fn cut_short(&mut self) {
        let mut running = Family::default();
        for slot in &mut self.slots {
            slot.was_cut_short |= slot.ended.is_none();
            slot.not_stderr = None;
            if let Some(child) = &slot.child {
                running.add_running(child.pid());
            }
        }
        (self.taps.iter()).for_each(|tap| running.add_holders_of(&tap.pipe));
        running.end();
        for stage in 0..self.slots.len() {
            // The halt already says why there is no status.
            let _ = self.reap(stage);
        }
        self.take_what_is_there();
        // What no tool got to read is the output so far.
        for stage in 1..self.slots.len() {
            let mut inbox = std::mem::take(&mut self.slots[stage].inbox);
            self.slots[stage - 1].logs[0].push(inbox.make_contiguous());
        }
    }
}
