//! `glob` and `fnmatch`.

use std::collections::HashSet;
use std::path::PathBuf;

use super::os::list;
use super::os_path::{components, join, split};
use crate::interpreter::exception::{NOT_IMPLEMENTED_ERROR, VALUE_ERROR};
use crate::interpreter::{Args, Res, Table, Value, Vm, error, unsupported};
use crate::pattern::{compile_python_regex, escape};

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
    let search = Search {
        root: a.some(1).map_or(Ok(""), Value::path)?,
        style: if a[2].truth() {
            Style::Recursive
        } else {
            Style::Flat
        },
    };
    let mut found = search.spelt_as(vm, a[0].path()?, false)?;
    found.retain(|path| !path.is_empty());
    Ok(Value::list(found))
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

fn has_wildcard(pattern: &str) -> bool {
    pattern.contains(['*', '?', '['])
}

/// What `Path.glob`, or at any depth `Path.rglob`, finds. The paths are relative to `root`.
pub(super) fn below(
    vm: &mut Vm,
    root: &str,
    pattern: &str,
    at_any_depth: bool,
) -> Res<Vec<String>> {
    if pattern.starts_with('/') {
        return Err(error(
            &NOT_IMPLEMENTED_ERROR,
            "Non-relative patterns are unsupported",
        ));
    }
    let parts: Vec<&str> = at_any_depth
        .then_some("**")
        .into_iter()
        .chain(components(pattern).1)
        .collect();
    if parts.is_empty()
        || parts
            .iter()
            .any(|part| part.contains("**") && *part != "**")
    {
        return Err(error(
            &VALUE_ERROR,
            format!("Unacceptable pattern: '{pattern}'"),
        ));
    }
    let search = Search {
        root,
        style: Style::Pathlib,
    };
    let mut found = Vec::from_iter(search.on_disk(vm, "").is_dir().then(String::new));
    for (index, part) in parts.iter().enumerate() {
        let folders_only = *part == "**" || index + 1 < parts.len() || pattern.ends_with('/');
        found = search.step(vm, &found, part, folders_only)?;
    }
    let mut seen = HashSet::new();
    found.retain(|path| seen.insert(path.trim_end_matches('/').to_owned()));
    Ok(found)
}

/// Which of Python's searches is meant.
#[derive(Clone, Copy, PartialEq)]
enum Style {
    /// `glob.glob`: wildcards pass over hidden names, and `**` is `*`.
    Flat,
    /// With `recursive=True`: `**` is any depth, and follows links.
    Recursive,
    /// `Path.glob`: wildcards see hidden names, and `**` is real folders at any depth.
    Pathlib,
}

struct Search<'a> {
    root: &'a str,
    style: Style,
}

impl Search<'_> {
    fn on_disk(&self, vm: &Vm, path: &str) -> PathBuf {
        vm.working_dir.join(self.root).join(path)
    }

    /// The paths that match, with what comes before the first wildcard spelt as in the pattern.
    fn spelt_as(&self, vm: &mut Vm, pattern: &str, folders_only: bool) -> Res<Vec<String>> {
        if !has_wildcard(pattern) {
            return self.step(vm, &[String::new()], pattern, false);
        }
        let (start, last) = split(pattern);
        let folders = if has_wildcard(start) {
            vm.nested(|vm| self.spelt_as(vm, start, true))?
        } else {
            vec![start.to_owned()]
        };
        self.step(vm, &folders, last, folders_only)
    }

    /// What one part of a pattern matches in each of `folders`.
    fn step(
        &self,
        vm: &mut Vm,
        folders: &[String],
        part: &str,
        folders_only: bool,
    ) -> Res<Vec<String>> {
        let mut found = Vec::new();
        if part == "**" && self.style != Style::Flat {
            for folder in folders {
                if self.on_disk(vm, folder).is_dir() {
                    found.push(join(folder, ""));
                    self.descend(vm, folder, folders_only, &mut found)?;
                }
            }
        } else if has_wildcard(part) {
            let is_match = matcher(part)?;
            for folder in folders {
                let names = self.entries(vm, folder, part.starts_with('.'), folders_only)?;
                found.extend(
                    names
                        .iter()
                        .filter(|name| is_match(name))
                        .map(|name| join(folder, name)),
                );
            }
        } else {
            found.extend(folders.iter().map(|folder| join(folder, part)));
            found.retain(|path| match (self.on_disk(vm, path), self.style) {
                (path, Style::Pathlib) if folders_only => path.is_dir(),
                (path, Style::Pathlib) => path.exists(),
                (path, _) => path.symlink_metadata().is_ok(),
            });
        }
        Ok(found)
    }

    fn descend(
        &self,
        vm: &mut Vm,
        folder: &str,
        folders_only: bool,
        found: &mut Vec<String>,
    ) -> Res<()> {
        for name in self.entries(vm, folder, false, folders_only)? {
            let path = join(folder, &name);
            if self.style != Style::Pathlib || !self.on_disk(vm, &path).is_symlink() {
                found.push(path.clone());
                vm.nested(|vm| self.descend(vm, &path, folders_only, found))?;
            }
        }
        Ok(())
    }

    /// Nothing, if `folder` cannot be read.
    fn entries(
        &self,
        vm: &mut Vm,
        folder: &str,
        with_hidden: bool,
        folders_only: bool,
    ) -> Res<Vec<String>> {
        let folder = self.on_disk(vm, folder);
        let mut names = match list(vm, &folder.as_path().into()) {
            Err(raised) if raised.is_catchable() => Vec::new(),
            names => names?,
        };
        names.retain(|name| {
            (with_hidden || self.style == Style::Pathlib || !name.starts_with('.'))
                && (!folders_only || folder.join(name).is_dir())
        });
        Ok(names)
    }
}
