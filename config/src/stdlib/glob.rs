//! `glob` and `fnmatch`.

use super::os::list;
use super::os_path::join;
use crate::python::{Args, Res, Table, Value, Vm, unsupported};
use crate::python_regex::{compile_python_regex, escape};

pub(super) static GLOB: Table = Table::module(
    "glob",
    &[
        ("glob(pathname, *, root_dir?, recursive?)", glob),
        ("iglob(pathname, *, root_dir?, recursive?)", |vm, a| {
            glob(vm, a).and_then(|all| vm.iter(&all)).map(Value::Iter)
        }),
    ],
);

pub(super) static FNMATCH: Table = Table::module(
    "fnmatch",
    &[
        ("fnmatch(name, pat)", matches),
        ("fnmatchcase(name, pat)", matches),
        ("filter(names, pat)", |vm, a| {
            let is_match = matcher(a[1].str()?)?;
            Ok(Value::list(
                vm.strings::<Vec<_>>(&a[0])?
                    .into_iter()
                    .filter(|name| is_match(name)),
            ))
        }),
    ],
);

fn matches(_: &mut Vm, a: Args) -> Res {
    Ok(matcher(a[1].str()?)?(a[0].path()?).into())
}

fn glob(vm: &mut Vm, a: Args) -> Res {
    Ok(Value::list(search(
        vm,
        a.some(1).map_or(Ok("."), Value::path)?,
        a[0].path()?,
        a[2].truth(),
        false,
    )?))
}

fn matcher(pattern: &str) -> Res<impl Fn(&str) -> bool> {
    let (mut regex, mut rest) = (String::from("(?s)^"), pattern);
    while let Some(c) = rest.chars().next() {
        rest = &rest[c.len_utf8()..];
        let (negation, set) = rest.strip_prefix('!').map_or(("", rest), |set| ("^", set));
        // The first member of a set may be `]`.
        let end = || set.char_indices().skip(1).find(|(_, c)| *c == ']');
        match c {
            '*' => regex.push_str(".*"),
            '?' => regex.push('.'),
            '[' if let Some((end, _)) = end() => {
                regex += &format!("[{negation}{}]", escape(&set[..end]).replace(r"\-", "-"));
                rest = &set[end + 1..];
            }
            _ => regex += &escape(&c.to_string()),
        }
    }
    let regex = compile_python_regex(&(regex + r"\Z"))
        .map_err(|why| unsupported(format!("the pattern '{pattern}': {why}")))?;
    Ok(move |name: &str| regex.is_match(name).unwrap_or(false))
}

/// The paths that match, spelt as the pattern is and relative to `root`.
pub(super) fn search(
    vm: &mut Vm,
    root: &str,
    pattern: &str,
    recursive: bool,
    hidden: bool,
) -> Res<Vec<String>> {
    let entries =
        |vm: &mut Vm, folder: &str, hidden: bool| match list(vm, &join(root, folder).into()) {
            Err(raised) if raised.is_catchable() => Ok(Vec::new()),
            names => Res::Ok(
                names?
                    .into_iter()
                    .filter(|name| hidden || !name.starts_with('.'))
                    .collect::<Vec<_>>(),
            ),
        };
    let mut found = vec![if pattern.starts_with('/') { "/" } else { "" }.to_owned()];
    for part in pattern.split('/') {
        let folders = std::mem::take(&mut found);
        if part == "**" && recursive {
            let mut pending: Vec<_> = folders
                .iter()
                .rev()
                .map(|folder| join(folder, ""))
                .collect();
            while let Some(path) = pending.pop() {
                if path.ends_with('/') || !vm.on_disk(&join(root, &path)).is_symlink() {
                    pending.extend(
                        entries(vm, &path, hidden)?
                            .iter()
                            .rev()
                            .map(|name| join(&path, name)),
                    );
                }
                found.push(path);
            }
        } else if part.contains(['*', '?', '[']) {
            let is_match = matcher(part)?;
            for folder in folders {
                let names = entries(vm, &folder, hidden || part.starts_with('.'))?;
                found.extend(
                    names
                        .iter()
                        .filter(|name| is_match(name))
                        .map(|name| join(&folder, name)),
                );
            }
        } else {
            found.extend(folders.iter().map(|folder| join(folder, part)));
            found.retain(|path| vm.on_disk(&join(root, path)).symlink_metadata().is_ok());
        }
    }
    found.retain(|path| !path.is_empty());
    Ok(found)
}
