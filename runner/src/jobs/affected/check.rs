//! Compares a test's record with the world as it is now.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Tracker;
use super::disk::{Fact, Memo, Version};
use super::program::{Build, Unexplained};
use super::recipe::Recipe;
use super::store::{BuildName, ProgramUse, Record, Store};
use crate::suite::test::Test;

/// Why a test must run.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reason {
    NoRecord,
    /// What the tests do that cannot be followed.
    Unknown(String),
    Litrun,
    OwnFile,
    /// A part of the recipe, by its name.
    Recipe(String),
    File(PathBuf),
    /// A tool, and why it counts as a whole.
    Whole(PathBuf, String),
    /// A tool, and the name of something that every run of it uses.
    Common(PathBuf, String),
    /// A change in a function, with the function's name.
    Function(Change, String),
    Linkage,
}

/// The one that explains the most comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Change {
    /// It reaches the hash of a commit, and the tool now has another.
    Revision,
    Code,
    /// The object files do not show whether it has changed.
    Doubt,
    /// One of its assertions has another line number.
    Line,
    /// It has no name any more, but a function that called it has changed too.
    Gone,
}

/// How a tool differs from one of its earlier builds.
struct Difference {
    /// Why every test that uses it must run.
    common: Option<Reason>,
    /// By the earlier build's marks, each with the place of the function in the new build.
    changed: Vec<Option<(Change, usize)>>,
}

/// Each answer is worked out once for all tests.
pub(super) struct Checker<'a> {
    tracker: &'a Tracker,
    states: Memo<(PathBuf, Fact), u64>,
    versions: Memo<PathBuf, Option<Arc<Version>>>,
    differences: Memo<(Store, BuildName), Option<Arc<Difference>>>,
}

impl<'a> Checker<'a> {
    pub fn new(tracker: &'a Tracker) -> Self {
        Self {
            tracker,
            states: Memo::default(),
            versions: Memo::default(),
            differences: Memo::default(),
        }
    }

    pub fn check(&self, test: &Test, recipe: &Recipe, record: &Record) -> Result<(), Reason> {
        if record.litrun != self.tracker.disk.litrun {
            return Err(Reason::Litrun);
        } else if let Some(what) = &record.unknown {
            return Err(Reason::Unknown(what.clone()));
        }
        let mut facts = record.facts.iter();
        if let Some((path, fact, _)) =
            facts.find(|(path, fact, state)| self.state(path.as_ref(), *fact) != *state)
        {
            let program = record
                .programs
                .iter()
                .find(|it| it.path == *path && *fact == Fact::Contents);
            let is_own = Path::new(path).canonicalize().ok() == test.file().canonicalize().ok();
            return Err(match program.and_then(|it| it.whole_because.clone()) {
                Some(why) => Reason::Whole(path.into(), why),
                None if is_own => Reason::OwnFile,
                None => Reason::File(path.into()),
            });
        } else if let Some(part) = first_difference(&record.recipe, recipe) {
            return Err(Reason::Recipe(part.into()));
        }
        let has_changed =
            |used: &&ProgramUse| self.state(used.path.as_ref(), Fact::Contents) != used.contents;
        let changed = Vec::from_iter(record.programs.iter().filter(has_changed));
        let store = self.tracker.store(test);
        for used in &changed {
            self.check_functions(&store, used)?;
        }
        match changed.is_empty() || self.linkage(&store, record) == Some(record.linkage) {
            true => Ok(()),
            false => Err(Reason::Linkage),
        }
    }

    fn state(&self, path: &Path, fact: Fact) -> u64 {
        self.states
            .get((path.into(), fact), || self.tracker.disk.state(path, fact))
    }

    fn version(&self, used: &ProgramUse) -> Option<Arc<Version>> {
        let path = Path::new(&used.path);
        self.versions
            .get(path.into(), || self.tracker.disk.version(path))
    }

    fn check_functions(&self, store: &Store, used: &ProgramUse) -> Result<(), Reason> {
        let path = Path::new(&used.path);
        let now = self.version(used).filter(|_| used.whole_because.is_none());
        let now = now.ok_or_else(|| Reason::File(path.into()))?;
        if let Some(why) = &now.program.obstacle {
            return Err(Reason::Whole(path.into(), why.to_string()));
        }
        let difference = self.differences.get((store.clone(), used.build()), || {
            let old = store.build(used.build(), self.tracker.disk.litrun)?;
            Some(Arc::new(Difference::between(
                &old,
                &now.program.build,
                path,
            )))
        });
        let difference = difference.ok_or(Reason::NoRecord)?;
        if let Some(reason) = &difference.common {
            return Err(reason.clone());
        }
        let change_of = |mark| {
            *difference
                .changed
                .get(mark as usize)
                .unwrap_or(&Some((Change::Gone, 0)))
        };
        match used.entered().filter_map(change_of).min() {
            Some((Change::Gone, _)) => Err(Reason::Function(Change::Gone, String::new())),
            Some((change, place)) => Err(Reason::Function(change, now.program.name_of(place))),
            None => Ok(()),
        }
    }

    fn linkage(&self, store: &Store, record: &Record) -> Option<u64> {
        let versions = record.programs.iter().map(|used| self.version(used));
        let versions = versions.collect::<Option<Vec<_>>>()?;
        (self.tracker).linkage(store, &record.programs, &versions, record.uses_any_name)
    }
}

impl Difference {
    /// The two are builds of the file at `path`, with different contents.
    fn between(old: &Build, new: &Build, path: &Path) -> Self {
        let places = new
            .functions
            .iter()
            .enumerate()
            .map(|(place, it)| (it.key, place));
        let places = FxHashMap::from_iter(places);
        let mut changed = vec![None; old.mark_count as usize];
        for before in &old.functions {
            let change = match places.get(&before.key).map(|it| (*it, new.functions[*it])) {
                Some((_, now)) if now.digest == before.digest => continue,
                Some((place, now)) if now.is_assertion => (Change::Line, place),
                Some((place, now)) if now.traits.is_in_doubt => (Change::Doubt, place),
                Some((place, now)) if now.traits.has_revision && old.revision != new.revision => {
                    (Change::Revision, place)
                }
                Some((place, _)) => (Change::Code, place),
                None => (Change::Gone, 0),
            };
            let noted = &mut changed[before.mark as usize];
            *noted = Some(change.min(noted.unwrap_or(change)));
        }
        let common = match first_difference(&old.common, &new.common) {
            _ if old.inputs == new.inputs => Some(Reason::Whole(
                path.into(),
                Unexplained::SameInputs.to_string(),
            )),
            part => part.map(|part| Reason::Common(path.into(), part.into())),
        };
        Self { common, changed }
    }
}

/// The name of a part that only one of the lists has, or that has another digest in each.
fn first_difference<'a>(old: &'a [(String, u64)], new: &'a [(String, u64)]) -> Option<&'a str> {
    if old == new {
        return None;
    }
    let mut parts = new.iter().chain(old);
    let part = parts.find(|part| !old.contains(part) || !new.contains(part));
    // Otherwise only their order differs.
    part.or(new.first()).map(|(name, _)| name.as_str())
}
