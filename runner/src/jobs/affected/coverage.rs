//! Which tests enter a function, and which changed functions no test enters.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::SystemTime;

use litrun_process::lock;
use regex::Regex;

use super::Tracker;
use super::store::{BuildName, ProgramUse, Store};
use crate::suite::test::Test;
use crate::support::console::{self, Diagnostics};

/// What the selected tests of a run enter, tool by tool.
#[derive(Default)]
pub(super) struct Coverage(Mutex<BTreeMap<PathBuf, OfTool>>);

#[derive(Default)]
struct OfTool {
    /// For each build that records refer to, when it was last used, and a digest of its contents.
    earlier: HashMap<(Store, BuildName), (Option<SystemTime>, u64)>,
    /// By each mark of a build.
    entered: HashMap<(Store, BuildName), Vec<bool>>,
}

impl Coverage {
    fn update(&self, programs: &[ProgramUse], change: impl Fn(&mut OfTool, &ProgramUse)) {
        for used in programs.iter().filter(|used| used.has_marks()) {
            change(
                lock(&self.0).entry(used.path.clone().into()).or_default(),
                used,
            );
        }
    }

    /// Takes note of the builds that a record from before this run refers to.
    pub fn add_earlier(&self, store: &Store, programs: &[ProgramUse]) {
        self.update(programs, |tool, used| {
            let entry = tool.earlier.entry((store.clone(), used.build()));
            entry.or_insert_with(|| (store.last_use(used.build()), used.contents));
        });
    }

    pub fn add_entered(&self, store: &Store, programs: &[ProgramUse]) {
        self.update(programs, |tool, used| {
            let entered = tool
                .entered
                .entry((store.clone(), used.build()))
                .or_default();
            for place in used.entered().map(|mark| mark as usize) {
                if entered.len() <= place {
                    entered.resize(place + 1, false);
                }
                entered[place] = true;
            }
        });
    }
}

impl Tracker {
    /// The functions that are new or changed since each tool's last recorded build, and were not entered.
    pub(super) fn untested_changes(&self) -> Vec<String> {
        let mut names = Vec::new();
        for (path, tool) in &*lock(&self.coverage.0) {
            let latest = tool.earlier.iter().max_by_key(|(_, (time, _))| *time);
            let latest =
                latest.filter(|(_, (_, contents))| self.disk.contents(path) != Some(*contents));
            let old = latest.and_then(|((store, name), _)| store.build(*name, self.disk.litrun));
            let Some((old, now)) = old.and_then(|old| Some((old, self.disk.version(path)?))) else {
                continue;
            };
            let old = HashSet::<_>::from_iter(old.functions.iter().map(|it| (it.key, it.digest)));
            let functions = now.program.build.functions.iter().enumerate();
            let changed = functions.filter(|(_, it)| {
                !(it.is_assertion || it.traits.is_in_doubt || old.contains(&(it.key, it.digest)))
            });
            let mut changed =
                HashMap::<_, _>::from_iter(changed.map(|(place, it)| (it.key, place)));
            for ((store, name), entered) in &tool.entered {
                let functions = store
                    .build(*name, self.disk.litrun)
                    .unwrap_or_default()
                    .functions;
                for function in functions
                    .iter()
                    .filter(|it| entered.get(it.mark as usize) == Some(&true))
                {
                    changed.remove(&function.key);
                }
            }
            names.extend(
                changed
                    .into_values()
                    .map(|place| now.program.name_of(place)),
            );
        }
        names.sort();
        names.dedup();
        names
    }

    /// Prints the tests whose records have a matching function.
    pub fn list_covering(&self, tests: &[Test], regex: &Regex, diagnostics: &Diagnostics) {
        let (mut matching, mut builds) = (HashMap::new(), HashMap::new());
        let (mut unrecorded, mut listed) = (0, 0);
        for test in tests {
            let store = self.store(test);
            let record = store
                .record(test)
                .filter(|record| record.litrun == self.disk.litrun);
            unrecorded += usize::from(record.is_none());
            let mut programs = record.iter().flat_map(|record| &record.programs);
            let enters_one = |used: &ProgramUse| {
                // A record has no names. They come from the tool as it is now.
                let keys = matching.entry(used.path.clone()).or_insert_with(|| {
                    let now = self.disk.version(used.path.as_ref());
                    HashSet::<_>::from_iter(now.iter().flat_map(|it| it.program.matching(regex)))
                });
                let matches = builds
                    .entry((store.clone(), used.build()))
                    .or_insert_with(|| {
                        let build = store
                            .build(used.build(), self.disk.litrun)
                            .unwrap_or_default();
                        let functions = build.functions.iter().filter(|it| keys.contains(&it.key));
                        HashSet::<_>::from_iter(functions.map(|it| it.mark))
                    });
                used.entered().any(|mark| matches.contains(&mark))
            };
            if programs
                .by_ref()
                .filter(|used| used.has_marks())
                .any(enters_one)
            {
                console::print(&format!("{}\n", test.name));
                listed += 1;
            }
        }
        if unrecorded > 0 {
            diagnostics.warning(format_args!(
                "{unrecorded} of {} tests have no record; they get one when they pass under --affected",
                tests.len()
            ));
        }
        if listed == 0 && unrecorded < tests.len() {
            diagnostics.note(match matching.values().map(HashSet::len).sum() {
                _ if matching.is_empty() => {
                    "each tool of these tests counts as a whole, with no functions of its own"
                        .into()
                }
                0 => format!(
                    "no function matches '{regex}'; one that was inlined counts as its callers"
                ),
                count => format!("{count} function(s) match '{regex}', and no test enters any"),
            });
        }
    }
}
