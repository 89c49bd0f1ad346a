//! What the files of one test take from each other by name.
//!
//! A call from one file into another shows in the callee's marks. Nothing shows a use of the other's
//! data, or that a name has come to mean something else, so those are compared here.

use std::collections::BTreeSet;
use std::path::Path;

use rustc_hash::FxHashMap;

use super::digest::{digest_of, mix};
use super::program::{Build, Program};

/// LLVM and `sed` load these, which call `dlsym` only for plugins of their own.
const SELF_CONTAINED: [&str; 3] = ["libicuuc.so", "libselinux.so", "libxml2.so"];

/// Whether the file may have called `dlsym`. `marks` is `None` if they do not show all that it did.
pub(super) fn may_look_up(path: &Path, program: &Program, marks: Option<&[u8]>) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_self_contained = SELF_CONTAINED.iter().any(|it| name.starts_with(it));
    let is_set = |mark: &u32| marks.is_none_or(|marks| marks[*mark as usize] != 0);
    (program.may_always_look_up && (program.image.is_some() || !is_self_contained))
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
        let mut names_at = FxHashMap::<_, BTreeSet<u64>>::default();
        let libraries = libraries(programs);
        for (index, (program, _)) in programs.iter().enumerate() {
            // Any other file may be in another process, or be a plugin that keeps its names to itself.
            let is_at_hand = loaded_with(index, programs, &libraries);
            for import in &program.imports {
                let found = &definers[&import.name][..];
                let meanings = found.iter().map(|(at, it)| mix(*at as u64, it.digest));
                let meaning = meanings.fold(import.name, mix);
                let is_met = !import.is_weak
                    && (found.iter()).any(|(at, it)| {
                        is_at_hand[*at]
                            && (import.version == 0 || it.versions.contains(&import.version))
                    });
                for (at, export) in found.iter().filter(|_| !import.is_call) {
                    if let Some(address) = export.function_address {
                        names_at
                            .entry((*at, address))
                            .or_default()
                            .insert(import.name);
                    }
                }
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
                    // Whether the loader minds a missing name, and when, depends on how it is asked for.
                    _ => this.add(mix(meaning, digest_of(import))),
                }
            }
        }
        // Pointers to two functions can be compared without entering either.
        for names in names_at.values().filter(|names| names.len() > 1) {
            this.add(names.iter().copied().fold(0, mix));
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

/// The place of the file that has each soname. It is `None` if several have.
fn libraries(programs: &[(&Program, bool)]) -> FxHashMap<u64, Option<usize>> {
    let mut places = FxHashMap::default();
    for (at, (program, _)) in programs.iter().enumerate() {
        if let Some(soname) = program.soname {
            places
                .entry(soname)
                .and_modify(|it| *it = None)
                .or_insert(Some(at));
        }
    }
    places
}

/// For each file, whether it is the one at `index`, or a library that this needs, directly or not.
fn loaded_with(
    index: usize,
    programs: &[(&Program, bool)],
    libraries: &FxHashMap<u64, Option<usize>>,
) -> Vec<bool> {
    let (mut is_loaded, mut pending) = (vec![false; programs.len()], vec![index]);
    while let Some(at) = pending.pop() {
        if !std::mem::replace(&mut is_loaded[at], true) {
            let needed = programs[at].0.needed.iter();
            pending.extend(needed.filter_map(|name| *libraries.get(name)?));
        }
    }
    is_loaded
}
