//! Lays scripts out as a lit suite, runs it, and notes what each script left behind.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use super::Script;
use crate::common::verdicts_in;

pub const CONFIG: &str = r#"import os, lit.formats
config.name = "drawn"
config.suffixes = [".test"]
config.test_format = lit.formats.ShTest()
config.environment = {
    "PATH": lit_config.params["llvm_bin"] + ":/usr/bin:/bin",
    "LC_ALL": "C.UTF-8",
    "GIVEN": "by config",
}
config.available_features.update(["held", "also", "x86-64", "c++17", "v1.2", "target=x86_64-linux"])
config.substitutions += [
    ("%plain", "one two"),
    ("%pl", "short"),
    ("%first", "%second"),
    ("%second", "2nd"),
    ("%back", "%first"),
    ("%loop", "x%loop"),
    ("%path", "%t.sub"),
    ("%slash", r"a\1\n"),
    ("%percent", "%%s"),
    ("%branch", "%if held %{ B %}"),
    (r"\bWORD\b", "word"),
    ("%{given}", "value"),
    ("%{two}|%{deux}", "2"),
    ("%empty", ""),
]
"#;

/// What each script finds in its folder.
pub const FIXTURES: [(&str, &str); 9] = [
    ("f", "alpha\nbeta  2\ngamma\n"),
    ("g", "alpha\r\nbeta 2\r\n\tgamma"),
    ("é.txt", "word"),
    ("b.txt", ""),
    (".hid.txt", "\x01\u{e9}\n"),
    (
        "checks",
        "CHECK: alpha\nCHECK-NEXT: beta [[#N:]]\nNO: delta\n",
    ),
    ("d/f", "alpha\n"),
    ("d/parts", "top\n#--- p\nalpha\n//--- q/r\n#--- f\nlast"),
    ("d/tool", "#!/bin/sh\necho tool \"$@\"\n"),
];

/// What running one script gave.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outcome {
    pub verdict: String,
    /// The kind, mode and contents of each file that is new, changed or gone.
    pub files: BTreeMap<String, String>,
}

/// Runs the scripts under lit or litrun, in a new suite in `root`.
pub fn run(runner: &mut Command, root: &Path, scripts: &[&Script]) -> Result<Vec<Outcome>> {
    fs::create_dir(root)?;
    fs::write(root.join("lit.cfg"), CONFIG)?;
    let folders = scripts.iter().map(|script| lay_out(root, script));
    let folders = folders.collect::<Result<Vec<_>>>()?;
    let before = folders.iter().map(|folder| snapshot(folder));
    let before = before.collect::<Result<Vec<_>>>()?;
    let output = (runner.arg(root).stdin(Stdio::null()).output())
        .with_context(|| format!("cannot start {runner:?}"))?;
    let verdicts = verdicts_in(&output.stdout.to_str_lossy());
    let outcomes = folders.iter().zip(before).map(|(folder, before)| {
        let name = folder.strip_prefix(root)?.join("w/a.test");
        let verdict = (verdicts.get(&*name.to_string_lossy()).cloned())
            .with_context(|| format!("no verdict for {name:?}: {}", output.stderr.as_bstr()))?;
        let mut files = snapshot(folder)?;
        for (name, was) in before {
            match files.get(&name) {
                Some(now) if *now == was => files.remove(&name),
                Some(_) => None,
                None => files.insert(name, "gone".into()),
            };
        }
        Ok(Outcome { verdict, files })
    });
    let outcomes = outcomes.collect();
    fs::remove_dir_all(root)?;
    outcomes
}

/// What the runner says of one script, with no time limit to wait out.
pub fn log(runner: &mut Command, root: &Path, script: &Script) -> Result<String> {
    fs::create_dir(root)?;
    fs::write(root.join("lit.cfg"), CONFIG)?;
    lay_out(root, script)?;
    let output = runner
        .args(["-v", "--timeout=0"])
        .arg(root)
        .stdin(Stdio::null())
        .output()?;
    fs::remove_dir_all(root)?;
    Ok(output.stdout.to_str_lossy().into_owned())
}

/// Returns the script's own folder. The script is one level down, so that it may use `..`.
fn lay_out(root: &Path, script: &Script) -> Result<PathBuf> {
    let own = root.join(format!("{:06}", script.number));
    let folder = own.join("w");
    fs::create_dir_all(folder.join("d"))?;
    fs::write(own.join("lit.local.cfg"), &script.config)?;
    fs::write(folder.join("a.test"), &script.text)?;
    for (name, text) in FIXTURES {
        fs::write(folder.join(name), text)?;
    }
    fs::set_permissions(folder.join("d/tool"), fs::Permissions::from_mode(0o755))?;
    symlink("d", folder.join("link"))?;
    Ok(own)
}

/// Describes each file, with the folder's own path taken out of names and contents.
fn snapshot(folder: &Path) -> Result<BTreeMap<String, String>> {
    let own_path = folder.strip_prefix("/")?.as_os_str().as_encoded_bytes();
    let show = |bytes: &[u8]| format!("{:?}", bytes.replace(own_path, "OWN").as_bstr());
    let mut files = BTreeMap::new();
    for entry in walkdir::WalkDir::new(folder).min_depth(1) {
        let entry = entry?;
        let name = entry.path().strip_prefix(folder)?;
        // These are the runner's own.
        if name == "w/Output" || name == "w/Output/a.test.script" {
            continue;
        }
        let contents = match entry.file_type() {
            kind if kind.is_file() => fs::read(entry.path())?,
            kind if kind.is_symlink() => {
                (fs::read_link(entry.path())?.into_os_string()).into_encoded_bytes()
            }
            _ => Vec::new(),
        };
        let mode = entry.metadata()?.permissions().mode();
        let name = show(name.as_os_str().as_encoded_bytes());
        files.insert(name, format!("{mode:o} {}", show(&contents)));
    }
    Ok(files)
}
