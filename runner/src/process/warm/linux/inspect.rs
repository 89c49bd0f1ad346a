//! Looks through `/proc` at a server whose constructors have run, for state that a fork cannot copy.

use std::fs;
use std::path::Path;

use bstr::ByteSlice;

use super::tool;

/// A server's memory when it became ready.
pub(super) struct Startup {
    /// The bounds that each request's header carries.
    pub layout: [u64; 7],
    /// How much of its files was resident.
    pub file_kibibytes: u64,
}

/// `None` if the server's children would not be like fresh runs.
pub(super) fn startup_if_forkable(pid: i32, working_dir: &Path) -> Option<Startup> {
    let process = Path::new("/proc").join(pid.to_string());
    let stat = fs::read(process.join("stat")).ok()?;
    let (_, after_name) = stat.rsplit_once_str(")")?;
    let fields: Vec<_> = after_name.fields().collect();
    // Numbered as in proc_pid_stat(5).
    let field = |number: usize| fields.get(number - 3)?.to_str().ok()?.parse::<u64>().ok();

    let is_our_child = field(4)? == u64::from(std::process::id());
    let has_one_thread = field(20)? == 1;
    let stayed = fs::read_link(process.join("cwd")).ok()? == fs::canonicalize(working_dir).ok()?;
    let forkable = is_our_child
        && has_one_thread
        && stayed
        && has_private_memory(&fs::read(process.join("maps")).ok()?)
        && opened_nothing(&process)?;
    // The child knows the end of its heap.
    let layout = [
        field(26)?,
        field(27)?,
        field(45)?,
        field(46)?,
        field(47)?,
        0,
        field(28)?,
    ];
    let pages = fs::read_to_string(process.join("statm")).ok()?;
    let file_pages: u64 = pages.split(' ').nth(2)?.parse().ok()?;
    forkable.then_some(Startup {
        layout,
        file_kibibytes: file_pages * rustix::param::page_size() as u64 / 1024,
    })
}

/// Memory that is shared and writable would carry state from one command to the next.
fn has_private_memory(maps: &[u8]) -> bool {
    let is_shared = |line: &[u8]| matches!(line.fields().nth(1), Some([_, b'w', _, b's']));
    !maps.lines().any(is_shared) && !tool::is_instrumented(maps)
}

/// Children would share the position of a file that a constructor opened. What litrun itself
/// inherited reaches a cold command too.
fn opened_nothing(process: &Path) -> Option<bool> {
    for entry in fs::read_dir(process.join("fd")).ok()? {
        let entry = entry.ok()?;
        let number = entry.file_name();
        let ours = fs::read_link(Path::new("/proc/self/fd").join(&number)).ok();
        let is_standard = number == "0" || number == "1" || number == "2";
        if !is_standard && fs::read_link(entry.path()).ok() != ours {
            return Some(false);
        }
    }
    Some(true)
}
