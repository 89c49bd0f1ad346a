//! Chooses one LLVM: `--llvm-bin`, the launcher's build, `llc` on `PATH`, or the newest installed.

use std::cmp::Reverse;
use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::ToolError;
use super::{Llvm, commands, probe};
use crate::build_tree::BuildTree;
use crate::environment::{self, find_program};
use crate::{Error, Level, Message, Options, scratch};

/// The first LLVM that reads `ptr`, which all current IR is written with.
const FIRST_WITH_OPAQUE_POINTERS: u32 = 15;

pub(super) fn find(options: &Options, messages: &mut Vec<Message>) -> Result<Llvm, Error> {
    let build = BuildTree::of_launcher(options).filter(BuildTree::is_of_llvm);
    let (llvm, aside) = match (&options.llvm_bin, build) {
        (Some(folder), _) => (named(options, folder)?, String::new()),
        (None, Some(BuildTree(folder))) if !folder.join("bin/llc").is_file() => {
            return Err(ToolError::NoLlcInBuild(folder).into());
        }
        (None, Some(BuildTree(folder))) => (named(options, &folder.join("bin"))?, String::new()),
        (None, None) => on_path(options)?,
    };
    let (version, folder) = (&llvm.version, llvm.bin_dir.display());
    let text = format!("using LLVM {version} from {folder}{aside}");
    messages.push(Message::new(Level::Note, text));
    Ok(llvm)
}

fn named(options: &Options, folder: &Path) -> Result<Llvm, Error> {
    let bin_dir: PathBuf = options.working_dir.join(folder).components().collect();
    if !bin_dir.join("llc").is_file() {
        return Err(ToolError::NoLlcInFolder(folder.to_owned()).into());
    }
    Llvm::in_folder(options, &bin_dir)
}

/// The LLVM that `PATH` leads to, and what to add to the note that names it.
fn on_path(options: &Options) -> Result<(Llvm, String), Error> {
    let environment = environment::for_tests(options);
    let folders: Vec<PathBuf> = std::env::split_paths(&environment["PATH"])
        .map(|folder| options.working_dir.join(folder))
        .collect();
    let Some(llc) = find_program("llc", &environment, &options.working_dir) else {
        let llvm = newest(options, &folders).ok_or(ToolError::NoLlcOnPath)?;
        return Ok((llvm, String::new()));
    };
    let bin_dir = home_of(&llc).expect("the link itself is named llc");
    let plain = Llvm::in_folder(options, &bin_dir)?;
    // Debian 12 calls its LLVM 14 `llc` even once a current one is installed beside it.
    if let Some(&major) = plain.release().first()
        && major < FIRST_WITH_OPAQUE_POINTERS
        && llc.with_file_name(format!("llc-{major}")).exists()
        && let Some(newer) = newest(options, &folders)
        && newer.release() > plain.release()
    {
        let aside = format!(" ({} is LLVM {major}, too old for `ptr`)", llc.display());
        return Ok((newer, aside));
    }
    Ok((plain, String::new()))
}

/// The highest working version among `llvm-config`, `llvm-config-N` and `llc-N` in `folders`.
fn newest(options: &Options, folders: &[PathBuf]) -> Option<Llvm> {
    let mut real_folders: Vec<PathBuf> = Vec::new();
    for real in folders.iter().flat_map(fs::canonicalize) {
        if !real_folders.contains(&real) {
            real_folders.push(real);
        }
    }
    let mut bin_dirs: Vec<PathBuf> = Vec::new();
    for entry in real_folders
        .iter()
        .flat_map(fs::read_dir)
        .flatten()
        .flatten()
    {
        let name = entry.file_name();
        let name = name.to_str().unwrap_or_default();
        let bin_dir = if let Some(suffix) = version_suffix(name, "llc") {
            home_of(&entry.path()).or_else(|| link_plain_names(options, &entry.path(), suffix).ok())
        } else if version_suffix(name, "llvm-config").is_some() {
            let printed = probe::output(options, &entry.path(), &["--bindir"]);
            printed.ok().map(|folder| folder.trim_end().into())
        } else {
            None
        };
        bin_dirs.extend(bin_dir.filter(|folder| !bin_dirs.contains(folder)));
    }
    (bin_dirs.iter())
        .filter_map(|folder| Llvm::in_folder(options, folder).ok())
        .min_by_key(|llvm| Reverse(llvm.release()))
}

/// What follows `tool` in `name`, if that is nothing or a version such as `-19`.
fn version_suffix<'a>(name: &'a str, tool: &str) -> Option<&'a str> {
    let is_version = |suffix: &&str| suffix.chars().all(|c| matches!(c, '-' | '.' | '0'..='9'));
    name.strip_prefix(tool).filter(is_version)
}

/// The folder of the last file named `llc` in the chain of links that starts at `program`.
fn home_of(program: &Path) -> Option<PathBuf> {
    const MAX_LINKS: usize = 40;
    let follow = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    let llc = std::iter::successors(Some(program.to_owned()), follow)
        .take(MAX_LINKS)
        .filter(|path| path.ends_with("llc"))
        .last()?;
    fs::canonicalize(llc.parent()?).ok()
}

/// Gives plain names, in a folder of ours, to tools that only have names such as `llc-19`.
fn link_plain_names(options: &Options, llc: &Path, suffix: &str) -> io::Result<PathBuf> {
    let folder = scratch::user_folder(options)
        .map_err(io::Error::other)?
        .join("tools")
        .join(scratch::stable_hash(llc.as_os_str().as_bytes()));
    fs::create_dir_all(&folder)?;
    for tool in commands::llvm_tools() {
        let versioned = llc.with_file_name(format!("{tool}{suffix}"));
        if versioned.exists()
            && let Err(error) = std::os::unix::fs::symlink(versioned, folder.join(tool))
            && error.kind() != ErrorKind::AlreadyExists
        {
            return Err(error);
        }
    }
    Ok(folder)
}
