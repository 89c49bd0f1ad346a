//! A tracer shows what some work uses: the files that it and its children touch, and the programs and
//! libraries that they load.
//!
//! The work runs on a thread with a seccomp filter, which every thread and process that it starts
//! inherits. The filter holds each system call that names a file until an [`Observer`] has seen it.
//! The library in `preload/audit.rs` reports what the loader maps, and puts a probed image in its place.

#[cfg(tracer)]
mod linux;
#[path = "../../preload/question.rs"]
mod question;
#[cfg(not(tracer))]
mod unsupported;

use std::any::Any;
use std::fs::File;
use std::path::Path;
use std::sync::Arc;

#[cfg(tracer)]
use linux as platform;
#[cfg(not(tracer))]
use unsupported as platform;

#[cfg(fork_server)]
pub(super) use platform::Tracer;
pub use platform::{memory_file, observe, prepare, unobserved};
pub use question::{Layout, Piece};

/// The variable that must hold what [`prepare`] gives, for programs to report what they load.
pub const AUDIT_VARIABLE: &str = "LD_AUDIT";

/// The size of a file of marks. Only the pages that are written take room.
pub const MARKS_SIZE: u64 = 256 << 20;

/// What a system call is about to do with a path.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(not(tracer), allow(dead_code))]
pub enum Access {
    /// Learns at most whether it exists, and what it is.
    Look,
    /// A program may also learn its size. litrun's own looks, as when it finds a tool, take no notice.
    Measure,
    Read,
    Run,
    /// Reads a folder's entries.
    List,
    /// Makes it, unless it exists.
    Create,
    /// Makes it, whatever it held.
    Overwrite,
    /// Gives its contents another name.
    Move,
}

/// A program's code with a probe in each function.
#[cfg_attr(not(tracer), allow(dead_code))]
pub struct Image {
    pub file: File,
    pub layout: Layout,
}

/// Hears of the work, on a thread that is not traced. The work waits meanwhile, and may hold any of
/// the runner's locks.
#[cfg_attr(not(tracer), allow(dead_code))]
pub trait Observer: Any + Send + Sync {
    /// The path is absolute, and may have links and `..` in it.
    fn access(&self, path: &Path, access: Access);

    /// Whether each change to a file needs the leave of [`Self::may_change`].
    fn protects_files(&self) -> bool {
        false
    }

    /// Asked after [`Self::access`], of a path without links, when a call is about to make, write, move,
    /// link or remove it, or to change its attributes. A call that may not fails with `EROFS`.
    fn may_change(&self, _path: &Path) -> bool {
        true
    }

    /// The work did something that a tracer cannot follow, such as "uses a socket".
    fn unknown(&self, what: &str);

    /// The loader has mapped this file. The answer is the image to run in its place, if any.
    fn loaded(&self, path: &Path) -> Option<Arc<Image>>;

    /// The file's image will run. Returns the one that [`Self::loaded`] gave.
    fn probed(&self, path: &Path) -> Option<Arc<Image>>;

    /// The file in which probes set their marks.
    fn marks(&self) -> &File;

    /// An observer for a fork server that the work is about to start.
    fn for_server(&self) -> std::io::Result<Arc<dyn Observer>>;

    /// A command was forked from a server, and so has used all that the server has.
    fn inherit(&self, server: Arc<dyn Observer>);
}
