//! The file that a held system call names.

use std::io;
use std::path::{Path, PathBuf};

use super::Held;
use super::calls::Name;
use crate::trace::Access;

/// The path that a name stands for. `None` if it is of a file that is open already, or of a process.
pub fn of(held: &Held, name: Name, access: Access) -> io::Result<Option<PathBuf>> {
    let text = match name.text {
        0 => PathBuf::new(),
        address => held.text_at(address)?.into(),
    };
    if text.as_os_str().is_empty() && matches!(access, Access::Look | Access::Measure) {
        return Ok(None);
    }
    let path = match name.folder {
        _ if text.is_absolute() => text,
        libc::AT_FDCWD => in_proc(held, "cwd").read_link()?.join(text),
        folder => (in_proc(held, format!("fd/{folder}")).read_link()?).join(text),
    };
    Ok(outside_processes(held, path.components().collect()))
}

/// Follows a path such as `/dev/stdin` or `/proc/self/exe`, which means something else to us.
fn outside_processes(held: &Held, path: PathBuf) -> Option<PathBuf> {
    const OWN: [(&str, &str); 6] = [
        ("/proc/self", ""),
        ("/proc/thread-self", ""),
        ("/dev/fd", "fd"),
        ("/dev/stdin", "fd/0"),
        ("/dev/stdout", "fd/1"),
        ("/dev/stderr", "fd/2"),
    ];
    let own = OWN.iter().find_map(|(start, inside)| {
        let rest = path.strip_prefix(start).ok()?;
        Some(in_proc(held, inside).join(rest).components().collect())
    });
    let path = own.unwrap_or(path);
    let is_of_process = |path: &Path| {
        let below = path.strip_prefix("/proc").ok();
        let bytes = below.map(|below| below.as_os_str().as_encoded_bytes());
        bytes.is_some_and(|bytes| bytes.first().is_none_or(u8::is_ascii_digit))
    };
    if !is_of_process(&path) {
        return Some(path);
    }
    // The end of the path may be missing, and a pipe has no path at all.
    let (found, real) =
        (path.ancestors()).find_map(|each| Some((each, each.canonicalize().ok()?)))?;
    let rest = path.strip_prefix(found).ok()?;
    (!is_of_process(&real)).then(|| real.join(rest).components().collect())
}

pub fn in_proc(held: &Held, name: impl AsRef<Path>) -> PathBuf {
    Path::new(&format!("/proc/{}", held.thread())).join(name)
}
