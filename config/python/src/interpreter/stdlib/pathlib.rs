//! `pathlib`, with one class for all its kinds of path.

use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, UTIME_NOW, utimensat};

use super::os_path::{self, assemble, components, split};
use super::{file, glob, os};
use crate::interpreter::exception::{FILE_NOT_FOUND_ERROR, RUNTIME_ERROR, VALUE_ERROR};
use crate::interpreter::{Args, Res, Table, Value, Vm, error};

pub(super) static PATHLIB: Table = Table::module(
    "pathlib",
    &[
        ("Path", class),
        ("PosixPath", class),
        ("PurePath", class),
        ("PurePosixPath", class),
    ],
);

pub static PATH: Table = Table::class(
    "PosixPath",
    &[
        ("__new__(*)", |vm, a| {
            Ok(path(&os_path::join_all(vm, "", &a.rest)?))
        }),
        ("cwd()", |vm, _| Ok(path(&os_path::absolute(vm, "")))),
        ("home()", |vm, _| expand_user(vm, "~")),
        ("name", |_, a| Ok(name(&a)?.into())),
        ("stem", |_, a| Ok(split_suffix(name(&a)?).0.into())),
        ("suffix", |_, a| Ok(split_suffix(name(&a)?).1.into())),
        ("parent", |_, a| Ok(path(split(a[0].path()?).0))),
        ("parents", |vm, a| {
            let (root, names) = components(a[0].path()?);
            let names: Vec<_> = names.collect();
            vm.spend_bytes(names.len().saturating_mul(a[0].path()?.len()))?;
            Ok(Value::tuple(
                (0..names.len())
                    .rev()
                    .map(|kept| path(&assemble(root, &names[..kept])))
                    .collect::<Vec<_>>(),
            ))
        }),
        ("parts", |_, a| {
            Ok(Value::tuple(Vec::from_iter(
                os_path::parts(a[0].path()?).map(Value::from),
            )))
        }),
        ("as_posix(self)", |_, a| Ok(a[0].path()?.into())),
        ("joinpath(self, *)", |vm, a| {
            Ok(path(&os_path::join_all(vm, a[0].path()?, &a.rest)?))
        }),
        ("with_name(self, name)", |_, a| match a[1].str()? {
            name if matches!(name, "" | ".") || name.contains('/') => {
                Err(error(&VALUE_ERROR, format!("Invalid name '{name}'")))
            }
            name => renamed(&a, name),
        }),
        ("with_suffix(self, suffix)", |_, a| match a[1].str()? {
            suffix
                if suffix.is_empty()
                    || suffix.starts_with('.') && suffix != "." && !suffix.contains('/') =>
            {
                renamed(&a, &[split_suffix(name(&a)?).0, suffix].concat())
            }
            suffix => Err(error(&VALUE_ERROR, format!("Invalid suffix '{suffix}'"))),
        }),
        ("relative_to(self, other)", |_, a| {
            below(&a)?
                .ok_or_else(|| error(&VALUE_ERROR, "the path is not in the subpath of the other"))
        }),
        ("is_relative_to(self, other)", |_, a| {
            Ok(below(&a)?.is_some().into())
        }),
        ("absolute(self)", |vm, a| {
            Ok(path(&vm.on_disk(a[0].path()?).to_string_lossy()))
        }),
        ("resolve(self, strict?)", |vm, a| {
            if a[1].truth() {
                os::on_path(vm, &a[0], |path| path.metadata())?;
            }
            Ok(path(&os_path::real(vm, a[0].path()?)))
        }),
        ("expanduser(self)", |vm, a| expand_user(vm, a[0].path()?)),
        ("is_absolute(self)", os_path::is_absolute),
        ("exists(self)", os_path::exists),
        ("is_file(self)", os_path::is_file),
        ("is_dir(self)", os_path::is_folder),
        ("is_symlink(self)", os_path::is_link),
        ("iterdir(self)", |vm, a| children(&a, os::list(vm, &a[0])?)),
        ("glob(self, pattern)", |vm, a| {
            children(&a, glob::below(vm, a[0].path()?, a[1].str()?, false)?)
        }),
        ("rglob(self, pattern)", |vm, a| {
            children(&a, glob::below(vm, a[0].path()?, a[1].str()?, true)?)
        }),
        ("mkdir(self, mode?, parents?, exist_ok?)", |vm, a| {
            os::make_folder(vm, &a[0], &a[1], a[2].truth(), a[3].truth())
        }),
        ("unlink(self, missing_ok?)", |vm, a| {
            let may_be_missing = a[1].truth();
            os::remove(vm, a).or_else(|raised| {
                if may_be_missing && raised.is(&FILE_NOT_FOUND_ERROR) {
                    Ok(Value::None)
                } else {
                    Err(raised)
                }
            })
        }),
        ("touch(self)", touch),
        (
            "open(self, mode?, buffering?, encoding?, errors?)",
            |vm, a| file::open(vm, &a[0], a.str_or(1, "r")?, &a[3], &a[4]),
        ),
        ("read_text(self, encoding?, errors?)", |vm, a| {
            file::open(vm, &a[0], "r", &a[1], &a[2])
                .and_then(|file| vm.call_method(&file, "read", []))
        }),
        ("read_bytes(self)", |vm, a| {
            file::open(vm, &a[0], "rb", &a[1], &a[2])
                .and_then(|file| vm.call_method(&file, "read", []))
        }),
        ("write_text(self, data, encoding?)", |vm, a| {
            file::open(vm, &a[0], "w", &a[2], &a[3])
                .and_then(|file| vm.call_method(&file, "write", [a[1].clone()]))
        }),
    ],
);

fn class(_: &mut Vm, _: Args) -> Res {
    Ok(Value::Type(&PATH))
}

fn path(text: &str) -> Value {
    let (root, names) = components(text);
    Value::Path(assemble(root, &names.collect::<Vec<_>>()).into())
}

fn name(a: &Args) -> Res<&str> {
    Ok(components(a[0].path()?).1.last().unwrap_or_default())
}

/// Unlike in `os.path`, a dot at the end of a name starts no suffix.
fn split_suffix(name: &str) -> (&str, &str) {
    let dot = name
        .rfind('.')
        .filter(|dot| (1..name.len() - 1).contains(dot));
    name.split_at(dot.unwrap_or(name.len()))
}

fn renamed(a: &Args, new: &str) -> Res {
    if name(a)?.is_empty() {
        return Err(error(
            &VALUE_ERROR,
            format!("'{}' cannot be given the name '{new}'", a[0].path()?),
        ));
    }
    Ok(path(&os_path::join(split(a[0].path()?).0, new)))
}

fn expand_user(vm: &Vm, text: &str) -> Res {
    match os_path::expand_user(vm, text)? {
        unknown if unknown.starts_with('~') => {
            Err(error(&RUNTIME_ERROR, "Could not determine home directory."))
        }
        expanded => Ok(path(&expanded)),
    }
}

fn touch(vm: &mut Vm, a: Args) -> Res {
    let now = Timespec {
        tv_sec: 0,
        tv_nsec: UTIME_NOW,
    };
    let times = Timestamps {
        last_access: now,
        last_modification: now,
    };
    if utimensat(CWD, vm.on_disk(a[0].path()?), &times, AtFlags::empty()).is_err() {
        file::open(vm, &a[0], "a", &Value::None, &Value::None)?;
    }
    Ok(Value::None)
}

fn below(a: &Args) -> Res<Option<Value>> {
    let (whole, other) = (a[0].path()?, a[1].path()?);
    let mut rest = os_path::parts(whole);
    let is_below = whole.starts_with('/') == other.starts_with('/')
        && os_path::parts(other).all(|part| rest.next() == Some(part));
    Ok(is_below.then(|| path(&rest.collect::<Vec<_>>().join("/"))))
}

fn children(a: &Args, names: Vec<String>) -> Res {
    let folder = a[0].path()?.to_owned();
    Ok(Value::iterator_of(
        names
            .into_iter()
            .map(move |name| path(&os_path::join(&folder, &name))),
    ))
}
