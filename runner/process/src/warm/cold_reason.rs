//! Why a command started cold, and how often each tool did.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use crate::lock;

/// Each reads as the end of "llc ran cold because".
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum ColdReason {
    #[error("warm tools are turned off")]
    TurnedOff,
    #[error("the run measures its commands, for budgets, a profile or coverage")]
    Measured,
    #[error("it runs under valgrind")]
    Wrapped,
    #[error("litrun ran it to look at its output, and not for a verdict")]
    NotForVerdict,
    #[error("the script needs bash itself, which starts every tool cold")]
    NeedsBash,
    #[error("this system has no fork servers")]
    Unsupported,

    #[error("it is not one of LLVM's own tools")]
    NotKnown,
    #[error("it is not built on LLVM")]
    NotBuiltOnLlvm,
    #[error("it is a script, or is not dynamically linked with glibc")]
    NotDynamic,
    #[error("it is a set-id program")]
    SetId,
    #[error("it is sanitised, or instrumented for coverage or profiling")]
    Instrumented,
    #[error("it has an allocator other than glibc's")]
    OwnAllocator,
    #[error(
        "its static constructors look at something that differs between commands, such as the \
         clock, or the kernel is too old or forbids seccomp"
    )]
    Constructors,
    #[error("its memory cannot be moved to random addresses, as under `ulimit -v` or `setarch -R`")]
    FixedAddresses,
    #[error("the dynamic loader did not say where it looks for its libraries")]
    UnknownLibraries,
    #[error("its file, a library or a file that its constructors read changed after the run began")]
    Changed,

    #[error("a variable such as LD_PRELOAD or GLIBC_TUNABLES steers its loader or allocator")]
    Environment,
    #[error("the command has its own ulimit or umask")]
    OwnLimits,
    #[error("its arguments and environment are too long")]
    TooLong,
    #[error("it had too few commands, with that environment, to be worth a server")]
    TooFewCommands,
    #[error("each of its servers was busy, or had run a command whose output the test may compare")]
    NoFreeServer,
    #[error("its server failed before the command began")]
    ServerFault,
}

/// How many commands of one program started cold for one reason.
pub struct ColdStarts {
    pub program: PathBuf,
    pub reason: ColdReason,
    pub count: u64,
}

static TALLY: Mutex<BTreeMap<(PathBuf, ColdReason), u64>> = Mutex::new(BTreeMap::new());

pub(crate) fn count_cold_start(program: &Path, reason: ColdReason) {
    *lock(&TALLY).entry((program.into(), reason)).or_default() += 1;
}

/// The cold starts since the last call, in the order of their programs.
pub fn take_cold_starts() -> Vec<ColdStarts> {
    let tally = std::mem::take(&mut *lock(&TALLY));
    let row = |((program, reason), count)| ColdStarts {
        program,
        reason,
        count,
    };
    tally.into_iter().map(row).collect()
}
