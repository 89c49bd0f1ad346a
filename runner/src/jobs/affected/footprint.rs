//! Notes what one test uses while it runs, with each file as it was before the test touched it.

use std::any::Any;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use litrun_config::Stamp;
use litrun_process::trace::{Access, Image, Observer};
use litrun_process::{lock, trace};

use super::disk::{Disk, Fact, Version, in_real_folder, way_to};
use super::scope::Scope;

/// Devices that hold nothing which an edit could change.
const PLAIN_DEVICES: [&str; 6] = ["null", "zero", "full", "random", "urandom", "tty"];

/// A script is more likely than a compiler to act on the clock, or on what else is running.
const INTERPRETERS: [&str; 7] = ["sh", "bash", "dash", "zsh", "python", "perl", "ruby"];

const UNTRACED: &str = "start a script, or a program that cannot be traced";

pub(super) struct Footprint {
    disk: Arc<Disk>,
    scope: Scope,
    marks: File,
    notes: Mutex<Notes>,
}

#[derive(Default)]
struct Notes {
    facts: HashMap<(PathBuf, Fact), u64>,
    /// What the test has written, by real path. Reading it tells the test nothing new.
    made: HashSet<PathBuf>,
    /// The `%t` files that were missing when the test first named them.
    missing: Vec<PathBuf>,
    /// By real path.
    opened: HashMap<PathBuf, Opened>,
    unknown: Option<String>,
    servers: Vec<Arc<Footprint>>,
}

#[derive(Default)]
struct Opened {
    stamp: Option<Stamp>,
    /// How often it was opened or started, started, announced by the loader, and given probes.
    times: usize,
    runs: usize,
    announced: usize,
    probed: usize,
    version: Option<Arc<Version>>,
}

/// All that a test has used, with what its fork servers did for it.
#[derive(Default)]
pub(super) struct Used {
    pub facts: BTreeMap<(PathBuf, Fact), u64>,
    pub programs: BTreeMap<PathBuf, UsedProgram>,
    /// It ran a program of its own making, whose imports are not known.
    pub ran_own_program: bool,
    /// Why the rest is not all.
    pub unknown: Option<String>,
}

pub(super) struct UsedProgram {
    pub version: Arc<Version>,
    /// Each is zero unless its function was entered. Empty if the file never ran with probes.
    pub marks: Vec<u8>,
    /// It was also read, or run without probes.
    is_read: bool,
}

impl UsedProgram {
    /// Why the marks do not show all that the test used of the file, if they do not.
    pub fn whole_because(&self) -> Option<String> {
        let obstacle = self.version.program.obstacle.as_ref();
        let read = || "the test reads it, or runs it where it can have no probes".into();
        obstacle
            .map(ToString::to_string)
            .or_else(|| (self.is_read || self.marks.is_empty()).then(read))
    }
}

impl Footprint {
    pub fn new(disk: Arc<Disk>, scope: Scope) -> io::Result<Self> {
        Ok(Self {
            disk,
            scope,
            marks: trace::memory_file()?,
            notes: Mutex::default(),
        })
    }

    pub fn used(&self) -> Used {
        let mut used = Used::default();
        let servers = lock(&self.notes).servers.clone();
        self.look_again();
        for footprint in std::iter::once(self).chain(servers.iter().map(Arc::as_ref)) {
            footprint.add_to(&mut used);
        }
        // A warm command sets marks for files that only its server has loaded.
        for (path, program) in &mut used.programs {
            program.is_read = used.facts.contains_key(&(path.clone(), Fact::Contents));
            if !program.marks.is_empty() && self.add_marks(program).is_err() {
                used.unknown = Some(UNTRACED.into());
            }
        }
        used
    }

    fn add_to(&self, used: &mut Used) {
        let notes = lock(&self.notes);
        let mut unknown = notes.unknown.as_deref();
        for (key @ (path, fact), state) in &notes.facts {
            // A file that was only ever loaded with its probes counts function by function.
            let is_divided = |it: &Opened| it.probed > 0 && it.probed >= it.times;
            if !(*fact == Fact::Contents && notes.opened.get(path).is_some_and(is_divided)) {
                used.facts.entry(key.clone()).or_insert(*state);
            }
        }
        for (path, opened) in &notes.opened {
            if opened.runs > opened.announced {
                unknown = Some(UNTRACED);
            }
            let Some(version) = &opened.version else {
                used.ran_own_program |= opened.announced > 0;
                continue;
            };
            let program = used.programs.entry(path.clone()).or_insert(UsedProgram {
                version: Arc::clone(version),
                marks: Vec::new(),
                is_read: false,
            });
            if program.version.contents != version.contents {
                unknown = Some("ran while a tool was being replaced");
            } else if opened.probed > 0 && self.add_marks(program).is_err() {
                unknown = Some(UNTRACED);
            }
        }
        used.unknown = used.unknown.take().or(unknown.map(String::from));
    }

    fn add_marks(&self, program: &mut UsedProgram) -> io::Result<()> {
        let version = &program.version;
        let image = version
            .program
            .image
            .as_ref()
            .ok_or(io::ErrorKind::NotFound)?;
        let mut marks = vec![0; version.program.build.mark_count as usize + 1];
        self.marks
            .read_exact_at(&mut marks, image.layout.marks.offset)?;
        (marks.iter_mut().zip(&program.marks)).for_each(|(mark, earlier)| *mark |= earlier);
        program.marks = marks;
        Ok(())
    }

    /// Removes the `%t` files that the test has made, so that another attempt starts as this one did.
    pub fn clear_up(&self) {
        for path in &lock(&self.notes).missing {
            let _ = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
        }
    }

    /// A fact that another process changes while the test runs gets a state that no file has. The
    /// test may have seen either.
    fn note(&self, notes: &mut Notes, path: &Path, fact: Fact) {
        let key = (path.to_owned(), fact);
        match notes.facts.get(&key) {
            Some(_) if self.may_have_written(notes, path) => {}
            Some(noted) if *noted == self.disk.state(path, fact) => {}
            Some(_) => _ = notes.facts.insert(key, fastrand::u64(..)),
            None => _ = notes.facts.insert(key, self.disk.state(path, fact)),
        }
    }

    /// A file may have changed after it was opened and before it was read, and even have changed back.
    fn look_again(&self) {
        let notes = &mut *lock(&self.notes);
        for (path, fact) in Vec::from_iter(notes.facts.keys().cloned()) {
            let opened = notes.opened.get(&path).filter(|_| fact == Fact::Contents);
            let is_touched = opened.is_some_and(|it| it.stamp != Stamp::of(&path));
            if is_touched && !self.may_have_written(notes, &path) {
                notes.facts.insert((path, fact), fastrand::u64(..));
            } else {
                self.note(notes, &path, fact);
            }
        }
    }

    fn may_have_written(&self, notes: &Notes, path: &Path) -> bool {
        let is_made = |path: &Path| path.ancestors().any(|it| notes.made.contains(it));
        self.scope.is_temporary(path)
            || (!notes.made.is_empty() && way_to(path).iter().any(|it| is_made(it)))
    }

    fn is_own(&self, notes: &Notes, path: &Path) -> bool {
        notes.made.contains(path) || self.scope.starts_afresh(path)
    }
}

impl Observer for Footprint {
    fn access(&self, path: &Path, access: Access) {
        let notes = &mut *lock(&self.notes);
        let found = fs::metadata(path).ok();
        // The entry itself, and what it leads to.
        let entry = in_real_folder(path).unwrap_or_else(|| path.to_owned());
        let real = path.canonicalize().unwrap_or_else(|_| entry.clone());
        if found.is_none() && self.scope.is_temporary(path) && !path.is_symlink() {
            notes
                .missing
                .extend((!notes.made.contains(&entry)).then(|| path.to_owned()));
        }

        let is_own_name = self.is_own(notes, path) || self.is_own(notes, &entry);
        let is_own = self.is_own(notes, &real);
        let fact = if access == Access::Overwrite {
            Fact::Writable
        } else {
            Fact::Kind
        };
        if !is_own_name && !self.scope.is_made_if_missing(path) {
            self.note(notes, path, fact);
        } else if is_own_name {
            // A link of the test's own making may lead through others that are not.
            for step in way_to(path) {
                if !self.is_own(notes, &step) {
                    let fact = if step == real { fact } else { Fact::Kind };
                    self.note(notes, &step, fact);
                }
            }
        }

        match (access, &found) {
            (Access::Create | Access::Overwrite, None) => _ = notes.made.insert(entry),
            (Access::Measure, Some(found)) if found.is_file() && !is_own => {
                self.note(notes, &real, Fact::Size);
            }
            (Access::Look | Access::Measure | Access::Create, _) | (_, None) => {}
            (Access::Overwrite, Some(found)) if found.is_file() => {
                notes.made.extend((entry == real).then_some(entry));
            }
            (_, Some(found)) if found.is_file() => {
                if !is_own {
                    self.note(notes, &real, Fact::Contents);
                }
                if access == Access::Run && is_interpreter(&real) {
                    notes.unknown = Some(UNTRACED.into());
                }
                let stamp = Stamp::of(&real);
                let opened = notes.opened.entry(real).or_default();
                opened.stamp = opened.stamp.or(stamp);
                opened.times += 1;
                opened.runs += usize::from(access == Access::Run);
            }
            _ if is_own || is_plain_device(&real) => {}
            (Access::List, _) => self.note(notes, &real, Fact::Entries),
            (Access::Move, _) => {
                notes.unknown = Some("move a folder that they did not make".into())
            }
            (_, Some(found)) if found.is_dir() => {}
            _ => notes.unknown = Some("use a device or a named pipe".into()),
        }
    }

    fn unknown(&self, what: &str) {
        lock(&self.notes).unknown.get_or_insert_with(|| what.into());
    }

    fn loaded(&self, path: &Path) -> Option<Arc<Image>> {
        let real = path.canonicalize().ok()?;
        // The kernel opens the loader itself, where no tracer sees it.
        if !lock(&self.notes).opened.contains_key(&real) {
            self.access(path, Access::Read);
        }
        let notes = &mut *lock(&self.notes);
        let is_own = self.is_own(notes, &real);
        let opened = notes.opened.get_mut(&real)?;
        opened.announced += 1;
        if is_own {
            return None;
        }
        // The stamp is from before the loader opened the file, so this is the version that it has.
        let version = self.disk.version(&real);
        let Some(version) = version.filter(|_| Stamp::of(&real) == opened.stamp) else {
            notes.unknown = Some(UNTRACED.into());
            return None;
        };
        opened.version.insert(version).program.image.clone()
    }

    fn probed(&self, path: &Path) -> Option<Arc<Image>> {
        let mut notes = lock(&self.notes);
        let opened = notes.opened.get_mut(&path.canonicalize().ok()?)?;
        let image = opened.version.as_ref()?.program.image.clone()?;
        opened.probed += 1;
        Some(image)
    }

    fn marks(&self) -> &File {
        &self.marks
    }

    fn for_server(&self) -> io::Result<Arc<dyn Observer>> {
        Ok(Arc::new(Self::new(
            Arc::clone(&self.disk),
            self.scope.of_server(),
        )?))
    }

    fn inherit(&self, server: Arc<dyn Observer>) {
        let server = Arc::downcast(server as Arc<dyn Any + Send + Sync>);
        let server = server.expect("`for_server` made it");
        let servers = &mut lock(&self.notes).servers;
        if !servers.iter().any(|known| Arc::ptr_eq(known, &server)) {
            servers.push(server);
        }
    }
}

fn is_plain_device(path: &Path) -> bool {
    let name = path.strip_prefix("/dev").ok().and_then(Path::to_str);
    name.is_some_and(|name| PLAIN_DEVICES.contains(&name))
}

fn is_interpreter(program: &Path) -> bool {
    let name = program.file_name().unwrap_or_default().to_string_lossy();
    INTERPRETERS.contains(&name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.'))
}
