//! Turns each call that a filter holds into news for an observer, and answers it.

use std::collections::HashMap;
use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use rustix::process::{Pid, getpgid};

use super::Tracer;
use super::calls::{self, Meaning, Name};
use super::listener::{Answer, Held, Listener};
use crate::trace::question::{ADOPT, IDENTIFY, LOADED, MAX_PROBED, PROBED};
use crate::trace::{Access, Piece};

struct Desk<'a> {
    listener: &'a Listener,
    own: &'a Arc<Tracer>,
    /// For a fork server: the tracer of each command, by its process group.
    commands: HashMap<i32, Weak<Tracer>>,
    /// For a fork server: where its marks are, which each command must make its own.
    marks: Vec<Piece>,
}

/// Returns when nothing is left that has the filter.
pub(super) fn serve(listener: &Listener, own: &Arc<Tracer>) {
    let mut desk = Desk {
        listener,
        own,
        commands: HashMap::new(),
        marks: Vec::new(),
    };
    while let Some(held) = listener.next() {
        let tracer = desk.tracer_of(&held);
        let answer = match held.call() {
            (libc::SYS_ioctl, &[_, _, question, first, second, _]) => desk
                .reply(&held, &tracer, question as usize, first, second)
                .map_or(Answer::Refuse, Answer::Value),
            (number, arguments) => {
                match calls::meaning(number, arguments) {
                    Some(Meaning::One(name, access)) => desk.report(&held, &tracer, name, access),
                    Some(Meaning::Two(both)) => {
                        for (name, access) in both {
                            desk.report(&held, &tracer, name, access);
                        }
                    }
                    Some(Meaning::Unknown(what)) => tracer.observer.unknown(what),
                    None => {}
                }
                Answer::GoOn
            }
        };
        listener.answer(&held, answer);
    }
}

impl Desk<'_> {
    /// What no command of a server has done is the server's own, and so counts for them all.
    fn tracer_of(&self, held: &Held) -> Arc<Tracer> {
        let of_command = || {
            let group = getpgid(Pid::from_raw(held.thread())).ok()?;
            self.commands.get(&group.as_raw_pid())?.upgrade()
        };
        let found = (!self.commands.is_empty()).then(of_command).flatten();
        found.unwrap_or_else(|| Arc::clone(self.own))
    }

    fn report(&self, held: &Held, tracer: &Tracer, name: Name, access: Access) {
        match path_of(held, name, access) {
            Ok(Some(path)) => tracer.observer.access(&path, access),
            // The call is about to fail for the same reason.
            Err(error) if matches!(error.raw_os_error(), Some(libc::EFAULT | libc::ENOENT)) => {}
            Err(_) if self.listener.is_waiting(held) => {
                tracer
                    .observer
                    .unknown("start a program that cannot be traced");
            }
            Ok(None) | Err(_) => {}
        }
    }

    fn reply(
        &mut self,
        held: &Held,
        tracer: &Arc<Tracer>,
        question: usize,
        first: u64,
        second: u64,
    ) -> Option<i64> {
        let give = |file: &std::fs::File| self.listener.hand_over(held, file.as_fd()).ok();
        match question {
            IDENTIFY => i64::try_from(tracer.number).ok(),
            LOADED => {
                let image = tracer.observer.loaded(&loaded_file(held, first)?)?;
                held.write_at(second, &mut [image.layout])?;
                give(&image.file)
            }
            PROBED => {
                let marks = give(tracer.observer.marks())?;
                let image = tracer.observer.probed(&loaded_file(held, first)?)?;
                if Arc::ptr_eq(tracer, self.own) && self.marks.len() <= MAX_PROBED {
                    self.marks.push(Piece {
                        address: second,
                        ..image.layout.marks
                    });
                }
                Some(marks)
            }
            ADOPT if self.marks.len() <= MAX_PROBED => {
                let tracer = Tracer::numbered(first)?;
                let mut pieces = self.marks.clone();
                pieces.resize(MAX_PROBED, Piece::EMPTY);
                held.write_at(second, &mut pieces)?;
                tracer.observer.inherit(Arc::clone(&self.own.observer));
                self.commands.retain(|_, tracer| tracer.strong_count() > 0);
                self.commands.insert(held.thread(), Arc::downgrade(&tracer));
                give(tracer.observer.marks())
            }
            _ => None,
        }
    }
}

fn loaded_file(held: &Held, text: u64) -> Option<PathBuf> {
    if held.text_at(text).ok()?.is_empty() {
        return in_proc(held, "exe").read_link().ok();
    }
    let folder = libc::AT_FDCWD;
    path_of(held, Name { folder, text }, Access::Read).ok()?
}

/// The path that a name stands for. `None` if it is of a file that is open already, or of a process.
fn path_of(held: &Held, name: Name, access: Access) -> io::Result<Option<PathBuf>> {
    let text = match name.text {
        0 => PathBuf::new(),
        address => held.text_at(address)?.into(),
    };
    if text.as_os_str().is_empty() && access == Access::Look {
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

fn in_proc(held: &Held, name: impl AsRef<Path>) -> PathBuf {
    Path::new(&format!("/proc/{}", held.thread())).join(name)
}
