//! Chooses which of the files that discovery passed over may have been meant as tests.

use std::path::{Path, PathBuf};

/// Backups, documents and configurations may hold RUN lines without being meant as tests.
const OTHER_ENDINGS: &str = "~ .bak .orig .rej .diff .patch .md .rst .cfg .cfg.py .in .toml";

/// A file beyond this size is data.
const MAX_BYTES: u64 = 16 << 20;

/// The file's real path, if it is worth reading.
pub(super) fn candidate(file: &Path) -> Option<PathBuf> {
    let name = file.file_name()?.to_string_lossy();
    let is_other = name.starts_with("README")
        || OTHER_ENDINGS
            .split(' ')
            .any(|ending| name.ends_with(ending))
        || file.iter().any(|folder| folder == "Inputs");
    let is_small_file = || {
        file.metadata()
            .is_ok_and(|it| it.is_file() && it.len() <= MAX_BYTES)
    };
    (!is_other && is_small_file()).then(|| file.canonicalize().ok())?
}
