//! The files that decide which code a cold start of a tool would load.

use std::ffi::OsStr;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Stdio;

use bstr::ByteSlice;

use super::process::Key;
use crate::executable::is_instrumented;
use crate::{ColdReason, Snapshot, orphans};

/// The loader reads this one without a word.
const PRELOAD_LIST: &str = "/etc/ld.so.preload";

/// The program, each library, and each place where the loader looked for one in vain.
///
/// The loader itself is asked, as `ldd` does, so none of its rules is repeated here. It then runs
/// nothing of the program. See `LD_TRACE_LOADED_OBJECTS` and `LD_DEBUG` in ld.so(8).
pub(super) fn searched_for(key: &Key, working_dir: &Path) -> Result<Snapshot, ColdReason> {
    let log = loader_log(key, working_dir).map_err(|_| ColdReason::ServerFault)?;
    let path_after = |line, mark| <[u8]>::split_once_str(line, mark).map(|(_, path)| path);
    let tried = (log.lines())
        .filter_map(|line| path_after(line, "trying file=").or(path_after(line, "search cache=")));
    // One that is needed by its full path is not searched for, but is listed with the others.
    let listed = log.lines().filter_map(|line| {
        let (name, _address) = line.strip_prefix(b"\t")?.rsplit_once_str(" (0x")?;
        (name.contains(&b'/') && !name.contains_str(" => ")).then_some(name)
    });
    if tried.clone().next().is_none() {
        return Err(ColdReason::UnknownLibraries);
    }
    let mut files = Snapshot::default();
    for path in tried.chain(listed) {
        let path = Path::new(OsStr::from_bytes(path));
        if is_instrumented(path.file_name().unwrap_or_default().as_bytes()) {
            return Err(ColdReason::Instrumented);
        }
        files.add(path, working_dir);
    }
    files.add(&key.program, working_dir);
    files.add(PRELOAD_LIST.as_ref(), working_dir);
    Ok(files)
}

fn loader_log(key: &Key, working_dir: &Path) -> std::io::Result<Vec<u8>> {
    let (mut reader, writer) = std::io::pipe()?;
    let mut command = key.command(working_dir);
    command
        .env("LD_TRACE_LOADED_OBJECTS", "1")
        .env("LD_DEBUG", "libs")
        .stdin(Stdio::null())
        .stdout(writer.try_clone()?)
        .stderr(writer);
    let pid = orphans::start_awaited(|| Ok(command.spawn()?.id() as i32))?;
    drop(command);
    let mut log = Vec::new();
    let read = reader.read_to_end(&mut log);
    orphans::wait_for(pid);
    read.map(|_| log)
}
