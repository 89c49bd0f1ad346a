//! The files that calls work on.

use std::fs::{self, File};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::time::{Duration, SystemTime};

/// Each file's name, mode and content.
const FILES: [(&str, u32, &[u8]); 6] = [
    ("f.c", 0o640, "é1\r\ntwo\rthree\n\nend".as_bytes()),
    ("run", 0o755, b"#!/bin/sh\necho ran \"$@\"\n"),
    (".h", 0o644, b"\xff\n"),
    ("d/f.c", 0o600, b""),
    ("d/e/g.c", 0o644, b"g\n"),
    ("d/.i/j.c", 0o644, b"j\n"),
];

/// Each link's name and target.
const LINKS: [(&str, &str); 3] = [("ld", "d/e"), ("lf", "f.c"), ("lost", "nowhere")];

fn planted_time() -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(1_000_000_000)
}

pub fn plant(root: &Path) {
    for (name, mode, content) in FILES {
        let path = root.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        fs::set_permissions(&path, PermissionsExt::from_mode(mode)).unwrap();
        File::open(path)
            .unwrap()
            .set_modified(planted_time())
            .unwrap();
    }
    for (name, target) in LINKS {
        symlink(target, root.join(name)).unwrap();
    }
}

/// What is no longer as it was planted. The random part of a temporary name is left out.
pub fn changes(root: &Path) -> String {
    let mut changes = Vec::new();
    for entry in walkdir::WalkDir::new(root)
        .min_depth(1)
        .into_iter()
        .flatten()
    {
        let (path, facts) = (entry.path(), entry.metadata().unwrap());
        let name = path.strip_prefix(root).unwrap().to_str().unwrap();
        let mode = facts.permissions().mode() & 0o7777;
        let is_old = facts.modified().unwrap() == planted_time();
        let content = if facts.is_file() {
            fs::read(path).unwrap_or_default()
        } else {
            Vec::new()
        };
        let target = fs::read_link(path).unwrap_or_default();
        let is_planted = (is_old && FILES.contains(&(name, mode, &content)))
            || LINKS.contains(&(name, target.to_str().unwrap()))
            || (facts.is_dir()
                && FILES
                    .iter()
                    .any(|(file, ..)| Path::new(file).starts_with(name) && *file != name));
        if !is_planted {
            let name = name.split_once("tmp").map_or(name.into(), |(start, rest)| {
                format!("{start}tmp{}", rest.len())
            });
            changes.push(format!(
                " [{name} {mode:o} old={is_old} {target:?} \"{}\"]",
                content.escape_ascii()
            ));
        }
    }
    let planted = FILES
        .iter()
        .map(|file| file.0)
        .chain(LINKS.map(|link| link.0));
    let gone = planted.filter(|name| root.join(name).symlink_metadata().is_err());
    changes.extend(gone.map(|name| format!(" [{name} gone]")));
    changes.sort();
    changes.concat()
}
