//! `os.path`. Paths stay text, since configs compare and print their exact spelling.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use uzers::os::unix::UserExt;

use super::os::on_path;
pub use super::os::writing;
use crate::interpreter::exception::VALUE_ERROR;
use crate::interpreter::{Args, Res, Table, Value, Vm, error};
use crate::paths;

pub const DEFAULT_PATH: &str = "/bin:/usr/bin";

/// The constants that `os` has too.
pub(super) static SEPARATORS: Table = Table::module(
    "separators",
    &[
        ("sep", |_, _| Ok("/".into())),
        ("altsep", |_, _| Ok(Value::None)),
        ("extsep", |_, _| Ok(".".into())),
        ("pathsep", |_, _| Ok(":".into())),
        ("curdir", |_, _| Ok(".".into())),
        ("pardir", |_, _| Ok("..".into())),
        ("devnull", |_, _| Ok("/dev/null".into())),
        ("defpath", |_, _| Ok(DEFAULT_PATH.into())),
    ],
);

pub(super) static POSIXPATH: Table = Table::module("posixpath", &[]).extending(&OS_PATH);

pub(super) static OS_PATH: Table = Table::module(
    "os.path",
    &[
        ("join(path, *)", |vm, a| {
            Ok(join_all(vm, a[0].path()?, &a.rest)?.into())
        }),
        ("split(p)", |_, a| {
            Ok(Value::tuple(
                <[&str; 2]>::from(split(a[0].path()?)).map(Value::from),
            ))
        }),
        ("splitext(p)", |_, a| {
            Ok(Value::tuple(
                <[&str; 2]>::from(split_extension(a[0].path()?)).map(Value::from),
            ))
        }),
        ("splitdrive(p)", |_, a| {
            Ok(Value::tuple(["".into(), a[0].path()?.into()]))
        }),
        ("dirname(p)", |_, a| Ok(split(a[0].path()?).0.into())),
        ("basename(p)", |_, a| Ok(split(a[0].path()?).1.into())),
        ("normcase(s)", |_, a| Ok(a[0].path()?.into())),
        ("normpath(path)", |_, a| Ok(normalize(a[0].path()?).into())),
        ("abspath(path)", |vm, a| {
            Ok(absolute(vm, a[0].path()?).into())
        }),
        ("realpath(path)", |vm, a| Ok(real(vm, a[0].path()?).into())),
        ("relpath(path, start?)", relative),
        ("commonpath(paths)", common),
        ("expanduser(path)", |vm, a| {
            Ok(expand_user(vm, a[0].path()?)?.into())
        }),
        ("expandvars(path)", expand_variables),
        ("isabs(s)", is_absolute),
        ("exists(path)", exists),
        ("lexists(path)", |vm, a| {
            Ok(vm.on_disk(a[0].path()?).symlink_metadata().is_ok().into())
        }),
        ("isfile(path)", is_file),
        ("isdir(s)", is_folder),
        ("islink(path)", is_link),
        ("samefile(f1, f2)", |vm, a| {
            Ok((on_path(vm, &a[0], identity)? == on_path(vm, &a[1], identity)?).into())
        }),
        ("getsize(filename)", |vm, a| {
            Ok(Value::Int(on_path(vm, &a[0], Path::metadata)?.len().into()))
        }),
    ],
)
.extending(&SEPARATORS);

pub(super) fn is_absolute(_: &mut Vm, a: Args) -> Res {
    Ok(a[0].path()?.starts_with('/').into())
}

pub(super) fn exists(vm: &mut Vm, a: Args) -> Res {
    Ok(vm.on_disk(a[0].path()?).exists().into())
}

pub(super) fn is_file(vm: &mut Vm, a: Args) -> Res {
    Ok(vm.on_disk(a[0].path()?).is_file().into())
}

pub(super) fn is_folder(vm: &mut Vm, a: Args) -> Res {
    Ok(vm.on_disk(a[0].path()?).is_dir().into())
}

pub(super) fn is_link(vm: &mut Vm, a: Args) -> Res {
    Ok(vm.on_disk(a[0].path()?).is_symlink().into())
}

fn identity(path: &Path) -> std::io::Result<(u64, u64)> {
    path.metadata().map(|found| (found.dev(), found.ino()))
}

pub(super) fn is_same_file(left: &Path, right: &Path) -> bool {
    matches!((identity(left), identity(right)), (Ok(left), Ok(right)) if left == right)
}

pub fn join(folder: &str, name: &str) -> String {
    Path::new(folder).join(name).to_string_lossy().into_owned()
}

pub(super) fn join_all(vm: &mut Vm, first: &str, rest: &[Value]) -> Res<String> {
    rest.iter().try_fold(first.to_owned(), |path, name| {
        vm.spend_bytes(path.len())
            .and(name.path().map(|name| join(&path, name)))
    })
}

pub(super) fn split(path: &str) -> (&str, &str) {
    let (head, tail) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
    (
        Some(head.trim_end_matches('/'))
            .filter(|trimmed| !trimmed.is_empty())
            .unwrap_or(head),
        tail,
    )
}

pub(super) fn split_extension(path: &str) -> (&str, &str) {
    let name = split(path).1.trim_start_matches('.');
    path.split_at(path.len() - name.rfind('.').map_or(0, |dot| name.len() - dot))
}

/// The leading slashes that count, and the names after them.
pub(super) fn components(path: &str) -> (&str, impl Iterator<Item = &str>) {
    let slashes = path.len() - path.trim_start_matches('/').len();
    // POSIX keeps exactly two.
    (
        &path[..if slashes > 2 { 1 } else { slashes }],
        path.split('/').filter(|name| !matches!(*name, "" | ".")),
    )
}

/// What `Path.parts` holds.
pub(crate) fn parts(path: &str) -> impl Iterator<Item = &str> {
    let (root, names) = components(path);
    Some(root)
        .filter(|root| !root.is_empty())
        .into_iter()
        .chain(names)
}

pub(super) fn assemble(root: &str, names: &[&str]) -> String {
    if root.is_empty() && names.is_empty() {
        ".".to_owned()
    } else {
        root.to_owned() + &names.join("/")
    }
}

pub fn normalize(path: &str) -> String {
    let (root, names) = components(path);
    let mut kept = Vec::new();
    for name in names {
        if name != ".." || (kept.pop_if(|last| *last != "..").is_none() && root.is_empty()) {
            kept.push(name);
        }
    }
    assemble(root, &kept)
}

pub fn absolute(vm: &Vm, path: &str) -> String {
    normalize(&vm.working_dir.join(path).to_string_lossy())
}

pub fn real(vm: &Vm, path: &str) -> String {
    paths::real_path(&vm.working_dir.join(path))
        .to_string_lossy()
        .into_owned()
}

fn relative(vm: &mut Vm, a: Args) -> Res {
    if a[0].path()?.is_empty() {
        return Err(error(&VALUE_ERROR, "no path specified"));
    }
    let (path, start) = (
        absolute(vm, a[0].path()?),
        absolute(vm, a.some(1).map_or(Ok("."), Value::path)?),
    );
    let shared = components(&path)
        .1
        .zip(components(&start).1)
        .take_while(|(a, b)| a == b)
        .count();
    let names: Vec<_> = components(&start)
        .1
        .skip(shared)
        .map(|_| "..")
        .chain(components(&path).1.skip(shared))
        .collect();
    Ok(assemble("", &names).into())
}

fn common(vm: &mut Vm, a: Args) -> Res {
    let paths = vm.collect(&a[0])?;
    let (root, names) = components(
        paths
            .first()
            .ok_or_else(|| error(&VALUE_ERROR, "commonpath() arg is an empty sequence"))?
            .path()?,
    );
    let mut shared: Vec<_> = names.collect();
    for path in &paths {
        if path.path()?.starts_with('/') == root.is_empty() {
            return Err(error(&VALUE_ERROR, "Can't mix absolute and relative paths"));
        }
        shared.truncate(
            components(path.path()?)
                .1
                .zip(&shared)
                .take_while(|(a, b)| a == *b)
                .count(),
        );
    }
    Ok((root.replace("//", "/") + &shared.join("/")).into())
}

/// As in Python, a path whose user is unknown stays as it is.
pub(super) fn expand_user(vm: &Vm, path: &str) -> Res<String> {
    let Some(after) = path.strip_prefix('~') else {
        return Ok(path.to_owned());
    };
    let (name, rest) = after.split_at(after.find('/').unwrap_or(after.len()));
    let home_of = |user: uzers::User| user.home_dir().to_string_lossy().into_owned();
    let home = match (name, vm.environment.get("HOME")) {
        ("", Some(home)) => Some(home.str()?.to_owned()),
        ("", None) => uzers::get_user_by_uid(uzers::get_current_uid()).map(home_of),
        _ => uzers::get_user_by_name(name).map(home_of),
    };
    Ok(
        match home.map(|home| home.trim_end_matches('/').to_owned() + rest) {
            Some(expanded) if expanded.is_empty() => "/".to_owned(),
            expanded => expanded.unwrap_or_else(|| path.to_owned()),
        },
    )
}

fn expand_variables(vm: &mut Vm, a: Args) -> Res {
    let (mut out, mut rest) = (String::new(), a[0].path()?);
    while let Some((before, after)) = rest.split_once('$') {
        let is_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let plain = after.split_at(after.len() - after.trim_start_matches(is_name).len());
        let braced = after
            .strip_prefix('{')
            .and_then(|inside| inside.split_once('}'));
        let (name, later) = braced.unwrap_or(plain);
        match vm.environment.get(name) {
            Some(value) => out.extend([before, &vm.str_of(&value)?]),
            None => out += &rest[..rest.len() - later.len()],
        }
        rest = later;
    }
    Ok((out + rest).into())
}
