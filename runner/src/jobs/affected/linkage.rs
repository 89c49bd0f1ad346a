//! What the files of one test take from each other by name.
//!
//! A call from one file into another shows in the callee's marks. Nothing shows a use of the other's
//! data, or that a name has come to mean something else, so those are compared here.

use std::path::Path;

use rustc_hash::FxHashMap;

use super::digest::mix;
use super::program::{Build, Program};

/// Libraries here are taken not to look into the tools under test with `dlsym`.
const SYSTEM_FOLDERS: [&str; 4] = ["/lib", "/lib64", "/usr/lib", "/usr/lib64"];

/// Whether the file may have called `dlsym`. `marks` is `None` if they do not show all that it did.
pub(super) fn may_look_up(path: &Path, program: &Program, marks: Option<&[u8]>) -> bool {
    let is_system = || SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder));
    let is_set = |mark: &u32| marks.is_none_or(|marks| marks[*mark as usize] != 0);
    (program.may_always_look_up && (program.image.is_some() || !is_system()))
        || program.lookups.iter().any(is_set)
}

/// The same for all tests that load one set of files.
#[derive(Default)]
pub(super) struct Linkage {
    /// A digest of what counts for each of them.
    common: u64,
    /// For each function that several files define, as they do a template's instances, a digest of
    /// which files. That matters only to a test that entered one of its copies.
    rivals: FxHashMap<u64, u64>,
}

/// What entering each function of one build adds to a test's digest, by the function's mark.
pub(super) type Shares = FxHashMap<u32, u64>;

impl Linkage {
    /// Each file comes with whether its marks show all that it did. With `any_name`, every export counts.
    pub fn of(programs: &[(&Program, bool)], any_name: bool) -> Self {
        let mut this = Self::default();
        if programs.iter().all(|(_, is_marked)| !is_marked) {
            return this;
        }
        let mut definers = FxHashMap::<u64, Vec<_>>::default();
        for import in programs.iter().flat_map(|(program, _)| &program.imports) {
            definers.entry(import.name).or_default();
        }
        for (at, (program, _)) in programs.iter().enumerate() {
            for (name, export) in &program.exports {
                definers
                    .entry(*name)
                    .and_modify(|all| all.push((at, export)));
                if any_name {
                    this.add(mix(mix(at as u64, *name), export.digest));
                }
            }
        }
        for (index, (program, _)) in programs.iter().enumerate() {
            for import in &program.imports {
                let found = &definers[&import.name][..];
                let meanings = found.iter().map(|(at, it)| mix(*at as u64, it.digest));
                let meaning = meanings.fold(import.name, mix);
                let is_met = !import.is_weak
                    && (found.iter()).any(|(_, it)| {
                        import.version == 0 || it.versions.contains(&import.version)
                    });
                match found {
                    // A file that counts as a whole has no unmarked exports, and needs none.
                    [(at, only)] if is_met && (*at == index || !only.is_unmarked) => {}
                    _ if is_met
                        && found
                            .iter()
                            .all(|(at, it)| programs[*at].1 && !it.is_unmarked) =>
                    {
                        this.rivals.insert(import.name, meaning);
                    }
                    _ => this.add(mix(meaning, import.version)),
                }
            }
        }
        this
    }

    fn add(&mut self, digest: u64) {
        self.common = self.common.wrapping_add(digest);
    }

    pub fn has_rivals(&self) -> bool {
        !self.rivals.is_empty()
    }

    /// The build may be an earlier one of one of the files.
    pub fn shares(&self, build: &Build) -> Shares {
        let mut shares = Shares::default();
        for function in &build.functions {
            if let Some(meaning) = self.rivals.get(&function.key) {
                let share = shares.entry(function.mark).or_default();
                *share = share.wrapping_add(*meaning);
            }
        }
        shares
    }

    /// A test's digest, from the shares of the functions that it entered.
    pub fn digest(&self, shares: impl Iterator<Item = u64>) -> u64 {
        shares.fold(self.common, u64::wrapping_add)
    }
}
