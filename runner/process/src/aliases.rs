//! This program under other names, for shells that must find its tools on `PATH`.

use std::io;
use std::path::PathBuf;
use std::sync::{LazyLock, Mutex};

use litrun_config::Stamp;
use tempfile::TempDir;

use super::lock;

static FOLDER: Mutex<Option<TempDir>> = Mutex::new(None);

/// A private folder in which each of `names` is a link to this program. It is made once.
pub fn alias_folder(names: &[&str]) -> io::Result<PathBuf> {
    let mut folder = lock(&FOLDER);
    if let Some(folder) = &*folder {
        return Ok(folder.path().to_owned());
    }
    let made = TempDir::with_prefix("litrun-tools-")?;
    let program = std::env::current_exe()?;
    for name in names {
        std::os::unix::fs::symlink(&program, made.path().join(name))?;
    }
    Ok(folder.insert(made).path().to_owned())
}

pub(crate) fn remove() {
    lock(&FOLDER).take();
}

pub fn is_this_program(file: Stamp) -> bool {
    static OWN: LazyLock<Option<Stamp>> =
        LazyLock::new(|| Stamp::of(&std::env::current_exe().ok()?));
    *OWN == Some(file)
}
