//! `pathlib`, with one class for all its kinds of path.

use super::os_path::{self, assemble, components, split, split_extension};
use super::{file, glob, os};
use crate::python::exception::{FILE_NOT_FOUND_ERROR, VALUE_ERROR};
use crate::python::{Args, Res, Table, Value, Vm, error};

pub(super) static PATHLIB: Table = Table::module(
    "pathlib",
    &[
        ("Path", class),
        ("PosixPath", class),
        ("PurePath", class),
        ("PurePosixPath", class),
    ],
);

pub(crate) static PATH: Table = Table::class(
    "PosixPath",
    &[
        ("__new__(*)", |vm, a| {
            Ok(path(&os_path::join_all(vm, "", &a.rest)?))
        }),
        ("cwd()", |vm, _| Ok(path(&os_path::absolute(vm, "")))),
        ("home()", |vm, _| Ok(path(&os_path::expand_user(vm, "~")?))),
        ("name", |_, a| Ok(name(&a)?.into())),
        ("stem", |_, a| Ok(split_extension(name(&a)?).0.into())),
        ("suffix", |_, a| Ok(split_extension(name(&a)?).1.into())),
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
            let (root, names) = components(a[0].path()?);
            Ok(Value::tuple(
                [root]
                    .into_iter()
                    .filter(|root| !root.is_empty())
                    .chain(names)
                    .map(Value::from)
                    .collect::<Vec<_>>(),
            ))
        }),
        ("as_posix(self)", |_, a| Ok(a[0].path()?.into())),
        ("joinpath(self, *)", |vm, a| {
            Ok(path(&os_path::join_all(vm, a[0].path()?, &a.rest)?))
        }),
        ("with_name(self, name)", |_, a| {
            Ok(path(&os_path::join(split(a[0].path()?).0, a[1].str()?)))
        }),
        ("with_suffix(self, suffix)", |_, a| {
            Ok(path(
                &[split_extension(a[0].path()?).0, a[1].str()?].concat(),
            ))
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
        ("expanduser(self)", |vm, a| {
            Ok(path(&os_path::expand_user(vm, a[0].path()?)?))
        }),
        ("is_absolute(self)", os_path::is_absolute),
        ("exists(self)", os_path::exists),
        ("is_file(self)", os_path::is_file),
        ("is_dir(self)", os_path::is_folder),
        ("is_symlink(self)", os_path::is_link),
        ("iterdir(self)", |vm, a| children(&a, os::list(vm, &a[0])?)),
        ("glob(self, pattern)", |vm, a| {
            children(&a, glob::search(vm, a[0].path()?, a[1].str()?, true, true)?)
        }),
        ("rglob(self, pattern)", |vm, a| {
            children(
                &a,
                glob::search(vm, a[0].path()?, &format!("**/{}", a[1].str()?), true, true)?,
            )
        }),
        ("mkdir(self, mode?, parents?, exist_ok?)", |vm, a| {
            os::make_folder(vm, &a[0], a[2].truth(), a[3].truth())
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
        ("touch(self)", |vm, a| {
            file::open(vm, &a[0], "a", &Value::None, &Value::None).map(|_| Value::None)
        }),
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

fn below(a: &Args) -> Res<Option<Value>> {
    let rest = std::path::Path::new(a[0].path()?).strip_prefix(
        Some(a[1].path()?)
            .filter(|other| *other != ".")
            .unwrap_or_default(),
    );
    Ok(rest.ok().map(|rest| path(&rest.to_string_lossy())))
}

fn children(a: &Args, names: Vec<String>) -> Res {
    let folder = a[0].path()?.to_owned();
    Ok(Value::iterator_of(
        names
            .into_iter()
            .map(move |name| path(&os_path::join(&folder, &name))),
    ))
}
