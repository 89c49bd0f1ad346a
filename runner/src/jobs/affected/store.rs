//! The records on disk: one file for each test, and one for each build of a tool that they refer to.
//!
//! Each is replaced whole and has a checksum. One that is missing or damaged only makes a test run.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::digest::digest;
use super::disk::Fact;
use super::footprint::UsedProgram;
use super::program::Build;
use super::recipe::Recipe;
use crate::suite::test::Test;
use crate::support::atomic;

/// Starts each file.
const FORMAT: &[u8] = b"litrun record 2\n";

/// Past this many builds of one tool in a suite, the quarter that the fewest tests need is dropped.
const MAX_BUILDS: usize = 16;

/// What a test used when it last passed.
#[derive(Serialize, Deserialize)]
pub(super) struct Record {
    /// A digest of litrun itself.
    pub litrun: u64,
    pub recipe: Recipe,
    /// What it did that cannot be followed.
    pub unknown: Option<String>,
    pub facts: Vec<(OsString, Fact, u64)>,
    pub programs: Vec<ProgramUse>,
    /// See [`super::linkage`].
    pub linkage: u64,
    pub uses_any_name: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct ProgramUse {
    pub path: OsString,
    pub contents: u64,
    /// Why it counts as a whole, if it does. Its contents are then among the facts.
    pub whole_because: Option<String>,
    /// The id of its build.
    build: u64,
    /// From each mark that was set to the next. `None` if it had no probes.
    steps: Option<Vec<u32>>,
}

impl ProgramUse {
    pub fn new(path: &Path, used: &UsedProgram) -> Self {
        let mut last = 0;
        let entered = (0..).zip(&used.marks).filter(|(_, mark)| **mark != 0);
        let steps = entered.map(|(place, _)| place - std::mem::replace(&mut last, place));
        Self {
            path: path.into(),
            contents: used.version.contents,
            whole_because: used.whole_because(),
            build: used.version.program.build.id,
            steps: (!used.marks.is_empty()).then(|| steps.collect()),
        }
    }

    pub fn has_marks(&self) -> bool {
        self.steps.is_some()
    }

    /// The marks that were set.
    pub fn entered(&self) -> impl Iterator<Item = u32> {
        self.steps.iter().flatten().scan(0, |place, step| {
            *place += *step;
            Some(*place)
        })
    }

    pub fn build(&self) -> BuildName {
        BuildName {
            tool: digest(self.path.as_encoded_bytes()),
            id: self.build,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct BuildName {
    tool: u64,
    id: u64,
}

/// The records of one suite.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Store(PathBuf);

impl Store {
    pub fn of(root: &Path, test: &Test) -> Self {
        let suite = digest(test.suite.exec_root.as_os_str().as_encoded_bytes());
        Self(root.join(format!("{suite:016x}")))
    }

    fn test_file(&self, test: &Test) -> PathBuf {
        let name = digest(test.path.as_os_str().as_encoded_bytes());
        self.0.join(format!("tests/{name:016x}"))
    }

    fn build_file(&self, BuildName { tool, id }: BuildName) -> PathBuf {
        self.0.join(format!("{tool:016x}/{id:016x}"))
    }

    pub fn record(&self, test: &Test) -> Option<Record> {
        read(&self.test_file(test))
    }

    pub fn save_record(&self, test: &Test, record: &Record) -> io::Result<()> {
        write(&self.test_file(test), record)
    }

    pub fn void(&self, test: &Test) -> io::Result<()> {
        match fs::remove_file(self.test_file(test)) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
            _ => Ok(()),
        }
    }

    /// `litrun` tells apart the builds that another litrun has worked out.
    pub fn build(&self, name: BuildName, litrun: u64) -> Option<Build> {
        let (writer, build): (u64, _) = read(&self.build_file(name))?;
        (writer == litrun).then_some(build)
    }

    /// When a test last ran with the build.
    pub fn last_use(&self, name: BuildName) -> Option<SystemTime> {
        File::open(self.build_file(name))
            .ok()?
            .metadata()
            .ok()?
            .modified()
            .ok()
    }

    pub fn save_build(&self, name: BuildName, litrun: u64, build: &Build) -> io::Result<()> {
        let file = self.build_file(name);
        let mut others = files_in(file.parent().unwrap_or(&self.0));
        others.retain(|other| *other != file);
        if others.len() >= MAX_BUILDS {
            let mut users = HashMap::<PathBuf, usize>::new();
            let records = files_in(&self.0.join("tests")).into_iter();
            for used in records
                .filter_map(|it| read(&it))
                .flat_map(|it: Record| it.programs)
            {
                *users.entry(self.build_file(used.build())).or_default() += 1;
            }
            others.sort_by_key(|other| users.get(other));
            let dropped = others.len() - MAX_BUILDS * 3 / 4;
            others[..dropped]
                .iter()
                .for_each(|other| _ = fs::remove_file(other));
        }
        write(&file, &(litrun, build))
    }
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).collect()
}

pub(super) fn read<T: DeserializeOwned>(file: &Path) -> Option<T> {
    let bytes = fs::read(file).ok()?;
    let (checksum, body) = bytes.strip_prefix(FORMAT)?.split_first_chunk()?;
    (u64::from_le_bytes(*checksum) == digest(body)).then(|| postcard::from_bytes(body).ok())?
}

pub(super) fn write(file: &Path, value: &impl Serialize) -> io::Result<()> {
    let body = postcard::to_stdvec(value).map_err(io::Error::other)?;
    file.parent().map_or(Ok(()), fs::create_dir_all)?;
    atomic::write(
        file,
        &[FORMAT, &digest(&body).to_le_bytes(), &body].concat(),
    )
}
