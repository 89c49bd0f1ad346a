//! `shutil`.

use std::fs::{self, File, FileTimes};
use std::io;
use std::path::Path;

use rustix::fs::Access;
use rustix::io::Errno;

use super::os::{is_program, on_path, writing};
use super::os_path::{self, DEFAULT_PATH};
use crate::interpreter::exception::{OS_ERROR, exception_class};
use crate::interpreter::{Args, Res, Table, Value, Vm, error};

pub(super) static SHUTIL: Table = Table::module(
    "shutil",
    &[
        ("SameFileError", |_, _| Ok(Value::Type(&SAME_FILE_ERROR))),
        ("which(cmd, mode?, path?)", which),
        ("rmtree(path, ignore_errors?)", remove_tree),
        ("copyfile(src, dst)", |vm, a| {
            copy(vm, &a[0], a[1].clone(), Kept::Content)
        }),
        ("copy(src, dst)", |vm, a| {
            copy(vm, &a[0], target_of(vm, &a)?, Kept::Mode)
        }),
        ("copy2(src, dst)", |vm, a| {
            copy(vm, &a[0], target_of(vm, &a)?, Kept::Times)
        }),
    ],
);

static SAME_FILE_ERROR: Table = exception_class("SameFileError", &OS_ERROR);

/// What a copy has of its original. Each includes the ones before it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Kept {
    Content,
    Mode,
    Times,
}

fn which(vm: &mut Vm, a: Args) -> Res {
    let name = a[0].path()?;
    let is_usable = |path: &Path| match a[1].as_int() {
        Some(mode) => {
            !path.is_dir()
                && rustix::fs::access(path, Access::from_bits_truncate(mode as _)).is_ok()
        }
        None => is_program(path),
    };
    if name.contains('/') {
        return Ok(is_usable(&vm.on_disk(name)).then(|| a[0].clone()).into());
    }
    let given = a.some(2).cloned().or(vm.environment.get("PATH"));
    let search_path = given.as_ref().map_or(Ok(DEFAULT_PATH), Value::path)?;
    let folders = search_path.split(':').filter(|_| !search_path.is_empty());
    let mut candidates = folders.map(|folder| os_path::join(folder, name));
    Ok(candidates.find(|path| is_usable(&vm.on_disk(path))).into())
}

fn remove_tree(vm: &mut Vm, a: Args) -> Res {
    let refuse_link = |path: &Path| {
        if path.is_symlink() {
            Err(Errno::LOOP.into())
        } else {
            fs::remove_dir_all(path)
        }
    };
    vm.before_removing_tree(&vm.on_disk(a[0].path()?))?;
    match on_path(vm, &a[0], refuse_link) {
        Err(raised) if !(raised.is(&OS_ERROR) && a[1].truth()) => Err(raised),
        _ => Ok(Value::None),
    }
}

/// A copy into a folder keeps its name.
fn target_of(vm: &Vm, a: &Args) -> Res {
    let target = a[1].path()?;
    Ok(if vm.on_disk(target).is_dir() {
        os_path::join(target, os_path::split(a[0].path()?).1).into()
    } else {
        a[1].clone()
    })
}

fn copy(vm: &mut Vm, source: &Value, target: Value, kept: Kept) -> Res {
    let (from, to) = (source.path()?, target.path()?);
    if os_path::is_same_file(&vm.on_disk(from), &vm.on_disk(to)) {
        return Err(error(
            &SAME_FILE_ERROR,
            format!("'{from}' and '{to}' are the same file"),
        ));
    }
    let (mut original, facts) = on_path(vm, source, |path| {
        let (file, facts) = (File::open(path)?, path.metadata()?);
        if facts.is_dir() {
            Err(Errno::ISDIR.into())
        } else {
            Ok((file, facts))
        }
    })?;
    writing(vm, &target, |path| {
        let mut copy = File::create(path)?;
        io::copy(&mut original, &mut copy)?;
        if kept >= Kept::Mode {
            copy.set_permissions(facts.permissions())?;
        }
        if kept >= Kept::Times {
            copy.set_times(
                FileTimes::new()
                    .set_accessed(facts.accessed()?)
                    .set_modified(facts.modified()?),
            )?;
        }
        Ok(())
    })?;
    Ok(target)
}
