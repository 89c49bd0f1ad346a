//! Writes a Python file that starts this program. LLVM's CMake rules put Python in front of
//! whatever they are given as lit, so they cannot be given litrun itself.

use std::fs::{self, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result};

use crate::support::atomic;

/// The wheel's launcher. Up to its first empty line, it only finds the Python that installed it.
const INSTALLED: &str = include_str!("../../wheel/data/scripts/litrun-lit");

/// Writes an executable launcher of this program to `file`, replacing what was there.
pub(crate) fn write_launcher(file: &Path) -> Result<()> {
    let write = || -> Result<()> {
        let program = std::env::current_exe()?.canonicalize()?;
        atomic::write(file, launcher_of(&program).as_bytes())?;
        // A pipe or a terminal keeps its mode. A file can be run by whoever can read it.
        let written = fs::metadata(file)?;
        if written.is_file() {
            let mode = written.permissions().mode();
            fs::set_permissions(file, Permissions::from_mode(mode | (mode & 0o444) >> 2))?;
        }
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", file.display()))
}

fn launcher_of(program: &Path) -> String {
    // Rust's escapes for bytes are also Python's, and they hold any path in any locale.
    let literal = format!("b\"{}\"", program.as_os_str().as_bytes().escape_ascii());
    let (_, body) = INSTALLED.split_once("\n\n").expect("it has an empty line");
    format!("#!/usr/bin/env python3\n{body}").replacen("b\"litrun\"", &literal, 1)
}
