//! What `not` and `!` make of a command's status.
//!
//! There are two kinds of `not`: the word that lit's shell understands, and LLVM's program, which
//! bash runs, and which lit runs for `--crash` or when it is named by its path.

use std::collections::BTreeMap;

use litrun_process::{self as process, Status};

/// One use of LLVM's `not` program.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Not {
    pub expects_crash: bool,
}

impl Not {
    /// Added to the environment of a command that is expected to crash, to spare it a backtrace.
    const CRASH_VARIABLES: [&str; 2] = ["LLVM_DISABLE_CRASH_REPORT", "LLVM_DISABLE_SYMBOLIZATION"];

    pub fn silence_crash(environment: &mut BTreeMap<String, String>) {
        for name in Self::CRASH_VARIABLES {
            environment.entry(name.into()).or_insert("1".into());
        }
    }

    /// By convention, 126 and 127 say that a command could not be run. LLVM counts that as a crash.
    pub fn apply(self, status: Status) -> i32 {
        let succeeds = match status {
            Status::Signalled(_) | Status::Exited(126 | 127) => self.expects_crash,
            Status::Exited(code) => !self.expects_crash && code != 0,
        };
        i32::from(!succeeds)
    }

    /// What the program adds to its command's standard error.
    pub fn remark(status: Status) -> Option<String> {
        let cause = match status {
            Status::Signalled(signal) => process::signal_description(signal),
            Status::Exited(126) => "Program could not be executed".into(),
            Status::Exited(127) => "No such file or directory".into(),
            Status::Exited(_) => return None,
        };
        Some(format!("error: {cause}\n"))
    }

    pub fn cannot_find(name: &str) -> String {
        format!("error: unable to find `{name}' in PATH: No such file or directory\n")
    }
}

/// Everything between a command's own status and the one that the shell uses.
#[derive(Debug, Clone, Default)]
pub(crate) struct Negation {
    /// The `not` programs around the command, outermost first.
    pub programs: Vec<Not>,
    /// How many of lit's own `not` and `!` stand before those.
    pub words: usize,
    /// They are a single `not`, the only form for which lit does not count a signal as failing.
    pub is_lone_not: bool,
    /// The status that a signal is seen as, where that is not its negative.
    pub signal_as_code: Option<fn(i32) -> i32>,
}

impl Negation {
    pub fn is_present(&self) -> bool {
        self.words > 0 || !self.programs.is_empty()
    }

    pub fn apply(&self, status: Status) -> i32 {
        let programs = self.programs.iter().rev();
        let code = match programs.fold(status, |status, not| Status::Exited(not.apply(status))) {
            Status::Exited(code) => code,
            Status::Signalled(signal) => self.signal_as_code.map_or(-signal, |it| it(signal)),
        };
        match self.words {
            0 => code,
            _ if self.is_lone_not => i32::from(code <= 0),
            words => i32::from((code == 0) == (words % 2 == 1)),
        }
    }
}
