//! The paths whose earlier state cannot matter to a test.

use std::path::{Path, PathBuf};

use litrun_shell::commands::Role;

use super::disk::in_real_folder;
use crate::run::OpenTest;

#[derive(Default)]
pub(super) struct Scope {
    /// The run's `TMPDIR`.
    temp_dir: Vec<PathBuf>,
    /// `%t`. The test's other files have names that start with it.
    temp_name: Vec<PathBuf>,
    /// Those were removed before the test started.
    is_swept: bool,
    /// What the script starts by removing, and by making unless it is there.
    removed: Vec<PathBuf>,
    ensured: Vec<PathBuf>,
}

impl Scope {
    pub fn of(open: &OpenTest<'_>) -> Self {
        let mut temp_name = open.test.temp_base().into_os_string();
        temp_name.push(".tmp");
        let mut scope = Self {
            temp_dir: open
                .executor
                .temp_dir()
                .into_iter()
                .flat_map(both_names)
                .collect(),
            temp_name: both_names(temp_name.as_ref()),
            is_swept: open.executor.sweeps(&open.test),
            ..Self::default()
        };
        for call in open.ready.model(&open.test).calls() {
            let has =
                |letter| (call.args.iter()).any(|it| it.starts_with('-') && it.contains(letter));
            let list = match call.program.as_str() {
                _ if call.role != Role::Files || !call.writes.is_complete => break,
                "rm" if has('f') && (has('r') || has('R')) => &mut scope.removed,
                "rm" if has('f') && !call.writes.named.iter().any(|it| it.is_dir()) => {
                    &mut scope.removed
                }
                "mkdir" if has('p') => &mut scope.ensured,
                "split-file" => &mut scope.ensured,
                _ => break,
            };
            list.extend(call.writes.named.iter().flat_map(|path| both_names(path)));
        }
        // Anything else may be another test's, or the user's.
        let [removed, ensured] = [&scope.removed, &scope.ensured].map(|paths| {
            paths
                .iter()
                .filter(|it| scope.is_temporary(it))
                .cloned()
                .collect()
        });
        Self {
            removed,
            ensured,
            ..scope
        }
    }

    pub fn of_server(&self) -> Self {
        Self {
            temp_dir: self.temp_dir.clone(),
            ..Self::default()
        }
    }

    pub fn is_temporary(&self, path: &Path) -> bool {
        let bytes = path.as_os_str().as_encoded_bytes();
        (self.temp_name.iter()).any(|name| bytes.starts_with(name.as_os_str().as_encoded_bytes()))
            && !has_way_out(path)
    }

    /// Whether all that the test can find there is its own work.
    pub fn starts_afresh(&self, path: &Path) -> bool {
        let mut folders = self.temp_dir.iter().chain(&self.removed);
        (self.is_swept && self.is_temporary(path))
            || (folders.any(|folder| path.starts_with(folder)) && !has_way_out(path))
    }

    pub fn is_made_if_missing(&self, path: &Path) -> bool {
        self.ensured.iter().any(|folder| folder == path)
    }
}

fn has_way_out(path: &Path) -> bool {
    path.components()
        .any(|part| part == std::path::Component::ParentDir)
}

/// The path, and the same in its real folder.
fn both_names(path: &Path) -> Vec<PathBuf> {
    std::iter::once(path.to_owned())
        .chain(in_real_folder(path))
        .collect()
}
