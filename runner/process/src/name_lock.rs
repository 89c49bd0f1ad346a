//! A lock on a name in a folder, between threads and processes, that leaves no file behind.
//!
//! It is a lock on one byte of the folder itself, chosen by the name. A folder can only have read
//! locks, so each taker sets one and then looks whether anybody else has too.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::Path;

/// Released when it is dropped, or when the process ends in any way.
pub struct NameLock {
    folder: File,
    byte: libc::off_t,
}

impl NameLock {
    /// `None` if somebody else has the lock, or is asking for it at this moment.
    pub fn try_take(folder: &Path, name: &OsStr) -> io::Result<Option<Self>> {
        let hash = xxhash_rust::xxh3::xxh3_64(name.as_encoded_bytes());
        let lock = Self {
            folder: File::open(folder)?,
            byte: (hash >> 2) as libc::off_t,
        };
        lock.request(libc::F_OFD_SETLK, libc::F_RDLCK.into())?;
        let rival = lock.request(libc::F_OFD_GETLK, libc::F_WRLCK.into())?;
        Ok((i64::from(rival.l_type) == i64::from(libc::F_UNLCK)).then_some(lock))
    }

    fn request(&self, command: i32, kind: i64) -> io::Result<libc::flock> {
        // SAFETY: all zeroes is a valid `flock`, counted from the start of the file.
        let mut range: libc::flock = unsafe { std::mem::zeroed() };
        (range.l_type, range.l_start, range.l_len) = (kind as _, self.byte, 1);
        // SAFETY: these commands take a pointer to a `flock`.
        match unsafe { libc::fcntl(self.folder.as_raw_fd(), command, &mut range) } {
            -1 => Err(io::Error::last_os_error()),
            _ => Ok(range),
        }
    }
}

impl Drop for NameLock {
    /// Closing is not enough while another thread's child, not yet started, has a copy.
    fn drop(&mut self) {
        let _ = self.request(libc::F_OFD_SETLK, libc::F_UNLCK.into());
    }
}
