//! Compares a test's record with the world as it is now.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::disk::{Fact, Memo, Version};
use super::store::{BuildName, ProgramUse, Record, Store};
use super::{Tracker, linkage};
use crate::suite::test::Test;

/// Why a test must run.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reason {
    NoRecord,
    /// What the tests do that cannot be followed.
    Unknown(String),
    Litrun,
    OwnFile,
    Recipe,
    File(PathBuf),
    Function(String),
    /// Something that every run of the tool uses.
    Common(PathBuf),
    Linkage,
}

/// How a tool differs from one of its earlier builds.
struct Difference {
    is_common: bool,
    /// For each function of the earlier build that has changed: its place now, unless it is gone.
    changed: Vec<Option<Option<usize>>>,
}

/// Each answer is worked out once for all tests.
pub(super) struct Checker<'a> {
    tracker: &'a Tracker,
    states: Memo<(PathBuf, Fact), u64>,
    differences: Memo<(Store, BuildName), Option<Arc<Difference>>>,
    linkages: Memo<(Vec<PathBuf>, bool), Option<u64>>,
}

impl<'a> Checker<'a> {
    pub fn new(tracker: &'a Tracker) -> Self {
        Self {
            tracker,
            states: Memo::default(),
            differences: Memo::default(),
            linkages: Memo::default(),
        }
    }

    pub fn check(&self, test: &Test, recipe: u64, record: &Record) -> Result<(), Reason> {
        if record.litrun != self.tracker.litrun {
            return Err(Reason::Litrun);
        } else if let Some(what) = &record.unknown {
            return Err(Reason::Unknown(what.clone()));
        }
        let mut facts = record.facts.iter();
        if let Some((path, ..)) =
            facts.find(|(path, fact, state)| self.state(path.as_ref(), *fact) != *state)
        {
            let is_own = Path::new(path).canonicalize().ok() == test.file().canonicalize().ok();
            return Err(if is_own {
                Reason::OwnFile
            } else {
                Reason::File(path.into())
            });
        } else if record.recipe != recipe {
            return Err(Reason::Recipe);
        }
        let has_changed =
            |used: &&ProgramUse| self.state(used.path.as_ref(), Fact::Contents) != used.contents;
        let changed = Vec::from_iter(record.programs.iter().filter(has_changed));
        for used in &changed {
            self.check_functions(&self.tracker.store(test), used)?;
        }
        match changed.is_empty() || self.linkage(record) == Some(record.linkage) {
            true => Ok(()),
            false => Err(Reason::Linkage),
        }
    }

    fn state(&self, path: &Path, fact: Fact) -> u64 {
        self.states
            .get((path.into(), fact), || self.tracker.disk.state(path, fact))
    }

    fn check_functions(&self, store: &Store, used: &ProgramUse) -> Result<(), Reason> {
        let path = Path::new(&used.path);
        let now = self.tracker.disk.version(path);
        let now = now.filter(|now| now.program.image.is_some() && used.is_divided());
        let now = now.ok_or_else(|| Reason::File(path.into()))?;
        let key = (store.clone(), used.build());
        let difference = self
            .differences
            .get(key, || self.difference(store, used, &now));
        let difference = difference.ok_or(Reason::NoRecord)?;

        let change_of = |place| difference.changed.get(place).copied().unwrap_or(Some(None));
        let changes = Vec::from_iter(used.entered().filter_map(change_of));
        // What is gone has no name, but a function that called it has changed too.
        match changes.iter().flatten().next() {
            Some(&place) => Err(Reason::Function(now.program.name_of(place))),
            None if difference.is_common => Err(Reason::Common(path.into())),
            None if !changes.is_empty() => Err(Reason::Function(
                "a function that is gone or renamed".into(),
            )),
            None => Ok(()),
        }
    }

    fn difference(
        &self,
        store: &Store,
        used: &ProgramUse,
        now: &Version,
    ) -> Option<Arc<Difference>> {
        let (old, new) = (
            store.build(used.build(), self.tracker.litrun)?,
            &now.program.build,
        );
        let places = new
            .functions
            .iter()
            .enumerate()
            .map(|(place, it)| (it.key, place));
        let places = HashMap::<_, _>::from_iter(places);
        let changed = old.functions.iter().map(|function| {
            let place = places.get(&function.key).copied();
            let is_same = place.is_some_and(|place| new.functions[place].digest == function.digest);
            (!is_same).then_some(place)
        });
        Some(Arc::new(Difference {
            is_common: old.common != new.common,
            changed: changed.collect(),
        }))
    }

    fn linkage(&self, record: &Record) -> Option<u64> {
        let paths = Vec::from_iter(record.programs.iter().map(|used| PathBuf::from(&used.path)));
        self.linkages
            .get((paths.clone(), record.uses_any_name), || {
                let versions = paths.iter().map(|path| self.tracker.disk.version(path));
                let versions = versions.collect::<Option<Vec<_>>>()?;
                let programs = Vec::from_iter(versions.iter().map(|version| &version.program));
                Some(linkage::digest(&programs, record.uses_any_name))
            })
    }
}
