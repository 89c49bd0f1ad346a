//! One command of a pipeline, from the moment that it is prepared to its record.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::fs::File;
use std::io::{PipeReader, PipeWriter};
use std::path::PathBuf;
use std::time::Instant;

use crate::commands::Dialect;
use crate::halt::Halt;
use crate::log::{MEMORY_LIMIT, Recorder, over_limit};
use crate::negation::Negation;
use crate::prepare::Reply;
use crate::redirect::{self, Streams};
use crate::tools::{self, Tool};
use crate::{CommandRecord, Probe};
use litrun_process::{self as process, Child, Launch, Moment, Status};

/// What a pipe holds before its writer has to wait.
pub(super) const PIPE_CAPACITY: usize = 64 << 10;

pub(crate) enum Action<'a> {
    Spawn(Launch<'a>),
    /// A tool, its command line, and the value of `FILECHECK_OPTS`.
    Call(Tool, Vec<OsString>, Option<String>),
    Reply(Reply),
}

pub(crate) struct Stage<'a> {
    pub action: Action<'a>,
    pub negation: Negation,
    pub(super) streams: Streams,
    /// Filled in as the command runs.
    pub(super) record: CommandRecord,
    pub(super) child: Option<Child>,
    pub(super) ended: Option<Moment>,
    /// It was still running when the pipeline was cut short.
    pub(super) was_cut_short: bool,
    /// Standard output and standard error.
    pub(super) logs: [Recorder; 2],
    /// Input that has been produced and not yet taken.
    pub(super) inbox: VecDeque<u8>,
    /// The pipe through which this program gets its inbox. Holding its other end too means that a
    /// short write never races with the program's exit.
    pub(super) feed: Option<(PipeWriter, PipeReader)>,
    /// How much it wrote that the next stage ended without reading.
    pub(super) unread: usize,
    /// The program's standard error, for what a `not` around it would add.
    pub(super) not_stderr: Option<File>,
    pub(super) remark: Vec<u8>,
    pub(super) copy: Option<OutputCopy>,
}

/// A copy of what a program sends to the next stage.
pub(super) struct OutputCopy {
    bytes: Vec<u8>,
    limit: usize,
    is_complete: bool,
}

pub(crate) struct FinishedStage {
    /// Complete but for its words.
    pub record: CommandRecord,
    /// What followed each marker on standard output and on standard error.
    pub sections: [Vec<(Instant, Vec<u8>)>; 2],
    /// What [`Stage::keep_output`] asked for, if all of it was read and it fitted.
    pub kept_output: Option<Vec<u8>>,
}

impl<'a> Stage<'a> {
    pub fn new(action: Action<'a>, streams: Streams, negation: Negation) -> Self {
        Self {
            action,
            negation,
            streams,
            record: CommandRecord::blank(Status::Exited(1), 1, Instant::now()),
            child: None,
            ended: None,
            was_cut_short: false,
            logs: Default::default(),
            inbox: VecDeque::new(),
            feed: None,
            unread: 0,
            not_stderr: None,
            remark: Vec::new(),
            copy: None,
        }
    }

    pub fn is_program(&self) -> bool {
        matches!(self.action, Action::Spawn(_))
    }

    /// The file that its standard input is redirected from.
    pub fn input_path(&self) -> Option<PathBuf> {
        self.streams.input_path.clone()
    }

    /// Asks for a copy of what this program sends to the next stage, unless that is over `limit`.
    pub fn keep_output(&mut self, limit: usize) {
        self.copy = Some(OutputCopy {
            bytes: Vec::new(),
            limit,
            is_complete: false,
        });
    }

    /// Adds to the copy, if one is kept. No bytes mean the end of the output.
    pub(super) fn copy_output(&mut self, bytes: &[u8]) {
        (self.copy).take_if(|copy| copy.bytes.len() + bytes.len() > copy.limit);
        if let Some(copy) = &mut self.copy {
            copy.bytes.extend_from_slice(bytes);
            copy.is_complete = bytes.is_empty();
        }
    }

    pub(super) fn is_under_not(&self) -> bool {
        !self.negation.programs.is_empty()
    }

    pub(super) fn add_args_of(&mut self, probe: &dyn Probe) {
        if let Action::Spawn(Launch { program, args, .. }) = &mut self.action {
            let extra = probe.extra_args(program, &args[1..]);
            args.splice(1..1, extra);
        }
    }

    pub(super) fn prepare_logs(&mut self, captures_output: bool, marker: Option<&[u8]>) {
        self.logs[0].whole = captures_output.then(Vec::new);
        if let Some(marker) = marker {
            self.logs.iter_mut().for_each(|log| log.divide_at(marker));
        }
    }

    /// Why this stage, having ended, leaves the script without a verdict.
    pub(super) fn take_refusal(&self) -> Option<Halt> {
        let Action::Spawn(launch) = &self.action else {
            return None;
        };
        let own = tools::take_refusal(&launch.environment);
        let was_cut_off = self.unread > MEMORY_LIMIT && self.negation.is_present();
        let cut_off = was_cut_off.then(|| over_limit("the unread output of a negated command"));
        let is_set_id = (launch.watcher.as_ref()).is_some_and(|it| it.has_met_set_id_program());
        let set_id = is_set_id.then(|| {
            "the command started a set-id program, which cannot run beside other lines; \
             use --no-parallel-lines"
                .into()
        });
        cut_off.or(own).or(set_id).map(Halt::Refused)
    }

    pub(super) fn finish(mut self, dialect: Dialect, has_timed_out: bool) -> FinishedStage {
        let mut record = self.record;
        if let Action::Spawn(launch) = self.action {
            record.program = Some(launch.program);
        } else if !dialect.drains_unread_output() && self.unread > PIPE_CAPACITY {
            record.status = Status::Signalled(process::SIGPIPE);
        }
        record.exit_code = match record.status {
            // No `not` makes a success of a command that did not get to finish.
            Status::Signalled(signal) if self.was_cut_short => -signal,
            Status::Exited(code) if self.was_cut_short => code.max(1),
            status => self.negation.apply(status),
        };
        record.timed_out = self.was_cut_short && has_timed_out;
        if record.exit_code == 0 {
            record.mismatch = None;
        } else {
            record.redirected = redirect::contents(&self.streams.written);
        }
        let [stdout, stderr] = self.logs.each_mut().map(Recorder::finish);
        (record.stdout, record.stderr) = (stdout.0, stderr.0);
        FinishedStage {
            record,
            sections: [stdout.1, stderr.1],
            kept_output: self.copy.filter(|it| it.is_complete).map(|it| it.bytes),
        }
    }
}
