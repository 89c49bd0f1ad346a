//! Turns each call that a filter holds into news for an observer, and answers it.

use std::collections::HashMap;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use rustix::process::{Pid, getpgid};

use super::{Tracer, guard};
use crate::seccomp::calls::{self, Meaning, Name};
use crate::seccomp::{Answer, Held, Listener, paths};
use crate::trace::question::{IDENTIFY, JOIN, LOADED, MAX_PROBED, PROBED};
use crate::trace::{Access, Layout, Piece};

struct Answerer<'a> {
    listener: &'a Listener,
    own: &'a Arc<Tracer>,
    /// For a fork server: the tracer of each command, by its process group.
    commands: HashMap<i32, Weak<Tracer>>,
    /// For a fork server: where its marks are, which each command must make its own.
    marks: Vec<Piece>,
}

/// Returns when nothing is left that has the filter.
pub(super) fn serve(listener: &Listener, own: &Arc<Tracer>) {
    let mut answerer = Answerer {
        listener,
        own,
        commands: HashMap::new(),
        marks: Vec::new(),
    };
    while let Some(held) = listener.next() {
        let tracer = answerer.tracer_of(&held);
        let answer = match held.call() {
            (libc::SYS_ioctl, &[_, _, question, first, second, _]) => answerer
                .reply(&held, &tracer, question as usize, first, second)
                .map_or(Answer::Refuse, Answer::Value),
            (number, arguments) => {
                match calls::meaning(number, arguments) {
                    Some(Meaning::One(name, access)) => {
                        answerer.report(&held, &tracer, name, access)
                    }
                    Some(Meaning::Two(both)) => {
                        for (name, access) in both {
                            answerer.report(&held, &tracer, name, access);
                        }
                    }
                    Some(Meaning::Unknown(what)) => tracer.observer.unknown(what),
                    None => {}
                }
                match tracer.observer.protects_files() {
                    true => guard::answer(&held, &*tracer.observer),
                    false => Answer::GoOn,
                }
            }
        };
        listener.answer(&held, answer);
    }
}

impl Answerer<'_> {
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
        match paths::of(held, name, access) {
            Ok(Some(path)) if access == Access::Measure && is_own_thread(held) => {
                tracer.observer.access(&path, Access::Look);
            }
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
                let Layout {
                    code,
                    probes,
                    marks,
                } = image.layout;
                // SAFETY: only the audit library asks this, with room for a layout, and never in litrun.
                unsafe { held.write_at(second, &[code, probes, marks]) }?;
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
            JOIN if self.marks.len() <= MAX_PROBED => {
                let tracer = Tracer::numbered(first)?;
                let mut pieces = self.marks.clone();
                pieces.resize(MAX_PROBED, Piece::EMPTY);
                // SAFETY: only a fork server's child asks this, with room for that many pieces.
                unsafe { held.write_at(second, &pieces) }?;
                tracer.observer.inherit(Arc::clone(&self.own.observer));
                self.commands.retain(|_, tracer| tracer.strong_count() > 0);
                self.commands.insert(held.thread(), Arc::downgrade(&tracer));
                give(tracer.observer.marks())
            }
            _ => None,
        }
    }
}

fn is_own_thread(held: &Held) -> bool {
    Path::new(&format!("/proc/self/task/{}", held.thread())).exists()
}

fn loaded_file(held: &Held, text: u64) -> Option<PathBuf> {
    if held.text_at(text).ok()?.is_empty() {
        return paths::in_proc(held, "exe").read_link().ok();
    }
    let folder = libc::AT_FDCWD;
    paths::of(held, Name { folder, text }, Access::Read).ok()?
}
