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

/// How the launcher's own text starts.
const OWN_PART: &str = "# Starts litrun,";

/// Writes an executable launcher of this program to `file`, replacing what was there.
pub(crate) fn write_launcher(file: &Path) -> Result<()> {
    let write = || -> Result<()> {
        let program = std::env::current_exe()?.canonicalize()?;
        let old = (file.is_file().then(|| fs::read_to_string(file).ok())).flatten();
        let map = old.as_deref().and_then(config_map).unwrap_or_default();
        atomic::write(file, launcher_of(&program, map).as_bytes())?;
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

/// Whether the text is that of a launcher, or of a script that only starts lit, as `llvm-lit` does.
pub(super) fn is_launcher(text: &[u8]) -> bool {
    let text = String::from_utf8_lossy(text);
    let is_telling = |line: &str| line.starts_with(OWN_PART) || line == "from lit.main import main";
    text.starts_with("#!") && (text.lines().any(is_telling) || config_map(&text).is_some())
}

/// The part of a build's `llvm-lit`, or of a launcher that replaced it, which maps source folders
/// to site configs. litrun reads it from the launcher.
fn config_map(script: &str) -> Option<&str> {
    let (_, body) = script.strip_prefix("#!")?.split_once('\n')?;
    let ends = [OWN_PART, "\nif __name__"].map(|mark| body.find(mark));
    let map = &body[..ends.into_iter().flatten().min()?];
    map.contains("builtin_parameters").then_some(map)
}

fn launcher_of(program: &Path, config_map: &str) -> String {
    // Rust's escapes for bytes are also Python's, and they hold any path in any locale.
    let literal = format!("b\"{}\"", program.as_os_str().as_bytes().escape_ascii());
    let (_, body) = INSTALLED.split_once("\n\n").expect("it has an empty line");
    let body = body.replacen("b\"litrun\"", &literal, 1);
    format!("#!/usr/bin/env python3\n{config_map}{body}")
}
