//! What the files of one test take from each other by name.
//!
//! A call from one file into another shows in the callee's marks. Nothing shows a use of the other's
//! data, or that a name has come to mean something else, so those are compared here.

use std::path::Path;

use super::digest::mix;
use super::program::Program;

/// Libraries here are taken not to look into the tools under test with `dlsym`.
const SYSTEM_FOLDERS: [&str; 4] = ["/lib", "/lib64", "/usr/lib", "/usr/lib64"];

/// Whether the file may have called `dlsym`, given the functions that were entered.
pub(super) fn may_look_up(path: &Path, program: &Program, marks: &[u8]) -> bool {
    let is_system = || SYSTEM_FOLDERS.iter().any(|folder| path.starts_with(folder));
    (program.may_always_look_up && (program.image.is_some() || !is_system()))
        || (program.lookups.iter()).any(|&function| marks.get(function) != Some(&0))
}

/// With `any_name`, every export counts.
pub(super) fn digest(programs: &[&Program], any_name: bool) -> u64 {
    if programs.iter().all(|program| program.image.is_none()) {
        return 0;
    }
    let mut sum = 0_u64;
    for (index, program) in programs.iter().enumerate() {
        for import in &program.imports {
            let places = programs.iter().enumerate();
            let found = places.filter_map(|(at, it)| Some((at, it.exports.get(&import.name)?)));
            let mut first_two = found.clone();
            let is_plain = match (first_two.next(), first_two.next()) {
                (Some((at, only)), None) => at == index || !(only.is_unmarked || import.is_weak),
                _ => false,
            };
            if !is_plain {
                let meanings = found.map(|(at, export)| mix(at as u64, export.digest));
                sum = sum.wrapping_add(meanings.fold(import.name, mix));
            }
        }
        for (name, export) in program.exports.iter().filter(|_| any_name) {
            sum = sum.wrapping_add(mix(*name, export.digest));
        }
    }
    sum
}
