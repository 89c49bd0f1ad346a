//! Refuses the system calls that would change a file which the observer protects.

#![allow(non_upper_case_globals, reason = "these are libc's names")]

use std::io;
use std::path::{Path, PathBuf};

use libc::*;

use crate::seccomp::calls::{FIRST_UNKNOWN, Name};
use crate::seccomp::{Answer, Held, paths};
use crate::trace::{Access, Observer};

/// These change a file through any descriptor, even one that was opened for reading.
pub(super) const BY_DESCRIPTOR: [i64; 4] =
    [SYS_fchmod, SYS_fchown, SYS_fsetxattr, SYS_fremovexattr];

/// As many as Linux follows in one path.
const MAX_LINKS: usize = 40;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Change {
    /// Fails if the name is taken.
    Make,
    /// Opens the file for writing, or makes it.
    Write,
    /// Changes what the name leads to, which must exist.
    Alter,
    /// The same, but of a link it changes the link.
    AlterEntry,
    /// Gives the name to another file.
    Replace,
}

pub(super) fn answer(held: &Held, observer: &dyn Observer) -> Answer {
    let Some(changes) = changes(held) else {
        return Answer::Fail(ENOSYS);
    };
    for (name, change) in changes {
        match changed_file(held, name, change) {
            Ok(Some(file)) if !observer.may_change(&file) => return Answer::Fail(EROFS),
            Ok(_) => {}
            // Most often the call would fail for the same reason, such as a missing folder.
            Err(error) => return Answer::Fail(error.raw_os_error().unwrap_or(EACCES)),
        }
    }
    Answer::GoOn
}

/// `None` for a call that could change files in ways that cannot be followed.
fn changes(held: &Held) -> Option<Vec<(Name, Change)>> {
    use Change::*;
    let (number, arguments) = held.call();
    let name = |folder, text| Name { folder, text };
    let plain = |index: usize| name(AT_FDCWD, arguments[index]);
    let at = |index: usize| name(arguments[index] as i32, arguments[index + 1]);
    let has = |index: usize, flag: i32| arguments[index] as i32 & flag != 0;
    let alter = |flags: usize| match has(flags, AT_SYMLINK_NOFOLLOW) {
        true => AlterEntry,
        false => Alter,
    };
    let open = |name, flags: u64| Vec::from_iter(opening(flags as i32).map(|it| (name, it)));
    let text = |address| held.text_at(address).unwrap_or_default();
    Some(match number {
        SYS_open => open(plain(0), arguments[1]),
        SYS_openat => open(at(0), arguments[2]),
        SYS_creat => vec![(plain(0), Write)],
        SYS_truncate | SYS_chmod | SYS_chown | SYS_utime | SYS_utimes | SYS_setxattr
        | SYS_removexattr => vec![(plain(0), Alter)],
        SYS_unlink | SYS_rmdir | SYS_lchown | SYS_lsetxattr | SYS_lremovexattr => {
            vec![(plain(0), AlterEntry)]
        }
        SYS_fchmodat | SYS_futimesat => vec![(at(0), Alter)],
        SYS_fchmodat2 | SYS_utimensat => vec![(at(0), alter(3))],
        SYS_fchownat => vec![(at(0), alter(4))],
        SYS_unlinkat => vec![(at(0), AlterEntry)],
        SYS_mkdir | SYS_mknod => vec![(plain(0), Make)],
        SYS_mkdirat | SYS_mknodat => vec![(at(0), Make)],
        SYS_symlink => vec![(plain(1), Make)],
        SYS_symlinkat => vec![(at(1), Make)],
        // A file could be written through its second name.
        SYS_link => vec![(plain(0), AlterEntry), (plain(1), Make)],
        SYS_linkat if has(4, AT_SYMLINK_FOLLOW) => vec![(at(0), Alter), (at(2), Make)],
        SYS_linkat => vec![(at(0), AlterEntry), (at(2), Make)],
        SYS_rename => vec![(plain(0), AlterEntry), (plain(1), Replace)],
        SYS_renameat | SYS_renameat2 => vec![(at(0), AlterEntry), (at(2), Replace)],
        // The address starts with its family, in two bytes.
        SYS_bind if text(arguments[1]).as_encoded_bytes() == [AF_UNIX as u8] => {
            vec![(name(AT_FDCWD, arguments[1] + 2), Make)]
        }
        _ if BY_DESCRIPTOR.contains(&number) => vec![(name(arguments[0] as i32, 0), Alter)],
        // `openat2` has its own ways to resolve a path. Programs do without it, as on older kernels.
        SYS_openat2
        | SYS_io_uring_setup
        | SYS_open_by_handle_at
        | SYS_open_tree
        | SYS_mount
        | SYS_chroot
        | SYS_pivot_root
        | SYS_setns
        | FIRST_UNKNOWN.. => return None,
        _ => Vec::new(),
    })
}

fn opening(flags: i32) -> Option<Change> {
    let has = |wanted| flags & wanted == wanted;
    match () {
        // The second makes a file with no name.
        () if has(O_PATH) || has(O_TMPFILE) => None,
        () if has(O_CREAT | O_EXCL) => Some(Change::Make),
        () if flags & (O_ACCMODE | O_CREAT | O_TRUNC) != 0 => Some(Change::Write),
        () => None,
    }
}

/// Where the file really is. `None` if the call can change no file.
fn changed_file(held: &Held, name: Name, change: Change) -> io::Result<Option<PathBuf>> {
    use std::os::unix::fs::FileTypeExt;
    // A descriptor of a pipe has no absolute path.
    let Some(path) = paths::of(held, name, Access::Read)?.filter(|it| it.is_absolute()) else {
        return Ok(None);
    };
    let names_folder = || {
        let text = held.text_at(name.text).unwrap_or_default();
        [&b"/"[..], b"/."].map(|end| text.as_encoded_bytes().ends_with(end)) != [false; 2]
    };
    let follows = matches!(change, Change::Write | Change::Alter) || names_folder();
    let file = real_place(path, follows)?;
    let kind = file.symlink_metadata().ok().map(|it| it.file_type());
    let is_changed = match change {
        Change::Make => kind.is_none(),
        Change::Write => !kind.is_some_and(|it| it.is_char_device() || it.is_dir()),
        Change::Alter | Change::AlterEntry => kind.is_some(),
        Change::Replace => true,
    };
    Ok(is_changed.then_some(file))
}

/// The path without links. Its last name need not exist, and may be a link unless that is followed.
fn real_place(mut path: PathBuf, follows: bool) -> io::Result<PathBuf> {
    for _ in 0..MAX_LINKS {
        let Some(name) = path.file_name() else {
            return path.canonicalize();
        };
        let folder = path.parent().unwrap_or(Path::new("/")).canonicalize()?;
        let file = folder.join(name);
        match file.read_link() {
            Ok(target) if follows => path = folder.join(target),
            _ => return Ok(file),
        }
    }
    Err(io::Error::from_raw_os_error(ELOOP))
}
