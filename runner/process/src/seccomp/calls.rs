//! What each system call does with the paths that it is given.

#![allow(non_upper_case_globals, reason = "these are libc's names")]

use libc::*;

use crate::trace::Access::{self, *};

/// This call and those after it are newer than the table.
pub const FIRST_UNKNOWN: i64 = 463;

/// A path as a call is given it.
#[derive(Clone, Copy)]
pub struct Name {
    /// The descriptor of the folder that it is relative to, or `AT_FDCWD`.
    pub folder: i32,
    /// Where its text is. Zero means the descriptor's own file.
    pub text: u64,
}

pub enum Meaning {
    One(Name, Access),
    Two([(Name, Access); 2]),
    /// What it does, in words.
    Unknown(&'static str),
}

/// `None` for a call that learns nothing new of the world outside the work.
pub fn meaning(number: i64, arguments: &[u64; 6]) -> Option<Meaning> {
    use Meaning::*;
    let name = |folder, text| Name { folder, text };
    let plain = |index: usize| name(AT_FDCWD, arguments[index]);
    let at = |index: usize| name(arguments[index] as i32, arguments[index + 1]);
    let renamed = |flags: u64| match flags {
        0 => Overwrite,
        _ => Move,
    };
    Some(match number {
        SYS_open => One(plain(0), opening(arguments[1] as i32)),
        SYS_openat => One(at(0), opening(arguments[2] as i32)),
        // Its flags are elsewhere, and to read is the most that it can do.
        SYS_openat2 => One(at(0), Read),
        SYS_creat => One(plain(0), Overwrite),
        SYS_truncate => One(plain(0), Read),
        SYS_execve => One(plain(0), Run),
        SYS_execveat => One(at(0), Run),
        SYS_getdents | SYS_getdents64 => One(name(arguments[0] as i32, 0), List),
        SYS_stat | SYS_lstat => One(plain(0), Measure),
        SYS_newfstatat | SYS_statx => One(at(0), Measure),
        SYS_access | SYS_readlink | SYS_chdir | SYS_statfs | SYS_unlink | SYS_chmod | SYS_chown
        | SYS_lchown | SYS_utime | SYS_utimes | SYS_getxattr | SYS_lgetxattr | SYS_listxattr
        | SYS_llistxattr | SYS_setxattr | SYS_lsetxattr | SYS_removexattr | SYS_lremovexattr => {
            One(plain(0), Look)
        }
        SYS_faccessat | SYS_faccessat2 | SYS_readlinkat | SYS_fchmodat | SYS_fchmodat2
        | SYS_fchownat | SYS_utimensat | SYS_futimesat => One(at(0), Look),
        // A folder goes only if it is empty.
        SYS_rmdir => One(plain(0), List),
        SYS_unlinkat if arguments[2] as i32 & AT_REMOVEDIR != 0 => One(at(0), List),
        SYS_unlinkat => One(at(0), Look),
        SYS_mkdir | SYS_mknod => One(plain(0), Create),
        SYS_mkdirat | SYS_mknodat => One(at(0), Create),
        SYS_symlink => One(plain(1), Create),
        SYS_symlinkat => One(at(1), Create),
        SYS_link => Two([(plain(0), Move), (plain(1), Create)]),
        SYS_linkat => Two([(at(0), Move), (at(2), Create)]),
        SYS_rename => Two([(plain(0), Move), (plain(1), Overwrite)]),
        SYS_renameat => Two([(at(0), Move), (at(2), Overwrite)]),
        SYS_renameat2 => Two([(at(0), Move), (at(2), renamed(arguments[4]))]),
        SYS_connect | SYS_bind => Unknown("use a socket"),
        SYS_socket if arguments[0] as i32 != AF_UNIX => Unknown("use a socket"),
        SYS_ptrace => Unknown("use a debugger"),
        SYS_mount
        | SYS_chroot
        | SYS_pivot_root
        | SYS_unshare
        | SYS_setns
        | SYS_open_tree
        | SYS_open_by_handle_at
        | SYS_io_uring_setup
        | SYS_shmget
        | SYS_msgget
        | SYS_semget
        | SYS_mq_open
        | FIRST_UNKNOWN.. => Unknown("make a system call that cannot be followed"),
        _ => return None,
    })
}

fn opening(flags: i32) -> Access {
    let has = |wanted| flags & wanted == wanted;
    match () {
        () if has(O_DIRECTORY) => Look,
        () if has(O_PATH) => Measure,
        () if has(O_CREAT | O_EXCL) => Create,
        () if has(O_CREAT | O_TRUNC) => Overwrite,
        () => Read,
    }
}
