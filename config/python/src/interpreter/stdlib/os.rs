//! `os` and its small neighbours. The folder and the environment they change are the evaluator's.

use std::fs;
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use rustix::fs::Access;
use rustix::io::Errno;

use super::{nothing, os_path};
use crate::interpreter::exception::{OS_ERROR, reason_of};
use crate::interpreter::{Args, Gaps, Res, Table, Value, Vm, iterator, os_error};

pub(super) static OS: Table = Table::module(
    "os",
    &[
        ("name", |_, _| Ok("posix".into())),
        ("linesep", |_, _| Ok("\n".into())),
        ("error", |_, _| Ok(Value::Type(&OS_ERROR))),
        ("PathLike", |_, _| Ok(Value::Type(&super::PATH))),
        ("F_OK", |_, _| Ok(0.into())),
        ("X_OK", |_, _| Ok(1.into())),
        ("W_OK", |_, _| Ok(2.into())),
        ("R_OK", |_, _| Ok(4.into())),
        ("environ", |vm, _| Ok(Value::Dict(vm.environment.clone()))),
        ("getenv(key, default?)", |vm, a| {
            Ok(vm.environment.get(a[0].str()?).unwrap_or(a[1].clone()))
        }),
        ("getcwd()", |vm, _| Ok(vm.working_dir.as_path().into())),
        ("chdir(path)", |vm, a| {
            vm.working_dir = on_path(vm, &a[0], |path| {
                fs::read_dir(path).and_then(|_| path.canonicalize())
            })?;
            Ok(Value::None)
        }),
        ("fspath(path)", |_, a| Ok(a[0].path()?.into())),
        ("fsdecode(filename)", |vm, a| {
            if let Value::Bytes(_) = a[0] {
                vm.call_method(&a[0], "decode", [])
            } else {
                Ok(a[0].path()?.into())
            }
        }),
        ("listdir(path?)", |vm, a| {
            Ok(Value::list(list(vm, a.some(0).unwrap_or(&".".into()))?))
        }),
        ("walk(top)", walk),
        ("access(path, mode)", |vm, a| {
            let mode = Access::from_bits_truncate(a[1].int()? as _);
            Ok(rustix::fs::access(vm.on_disk(a[0].path()?), mode)
                .is_ok()
                .into())
        }),
        ("mkdir(path, mode?)", |vm, a| {
            make_folder(vm, &a[0], &a[1], false, false)
        }),
        ("makedirs(name, mode?, exist_ok?)", |vm, a| {
            make_folder(vm, &a[0], &a[1], true, a[2].truth())
        }),
        ("remove(path)", remove),
        ("unlink(path)", remove),
        ("rmdir(path)", |vm, a| {
            removing(vm, &a[0], |path| fs::remove_dir(path))
        }),
        ("rename(src, dst)", rename),
        ("replace(src, dst)", rename),
        ("readlink(path)", |vm, a| {
            Ok(on_path(vm, &a[0], |path| path.read_link())?.into())
        }),
        ("symlink(src, dst)", |vm, a| {
            let target = a[0].path()?;
            Ok(writing(vm, &a[1], |link| std::os::unix::fs::symlink(target, link))?.into())
        }),
        ("chmod(path, mode)", |vm, a| {
            let mode = std::os::unix::fs::PermissionsExt::from_mode(a[1].int()? as u32);
            Ok(on_path(vm, &a[0], |path| fs::set_permissions(path, mode))?.into())
        }),
        // The only descriptors that a config can get are `tempfile.mkstemp`'s, which are not real.
        ("close(fd)", nothing),
        ("system(command)", super::subprocess::system),
        ("popen(cmd)", super::subprocess::popen),
        ("cpu_count()", cpu_count),
        ("getpid()", |_, _| Ok((std::process::id() as usize).into())),
        ("getuid()", |_, _| {
            Ok((rustix::process::getuid().as_raw() as usize).into())
        }),
        ("geteuid()", |_, _| {
            Ok((rustix::process::geteuid().as_raw() as usize).into())
        }),
        ("strerror(code)", |_, a| {
            Ok(reason_of(&io::Error::from_raw_os_error(a[0].int()? as i32)).into())
        }),
        ("uname()", |_, _| {
            let [sysname, nodename, release, version, machine] =
                super::sys::uname().map(Value::from);
            Ok(Value::named_tuple([
                ("sysname", sysname),
                ("nodename", nodename),
                ("release", release),
                ("version", version),
                ("machine", machine),
            ]))
        }),
    ],
)
.extending(&os_path::SEPARATORS)
.with_gaps(Gaps::AllBut("add_dll_directory startfile O_BINARY"));

pub(super) static ERRNO: Table = Table::module(
    "errno",
    &[
        ("EACCES", |_, _| Ok(Errno::ACCESS.raw_os_error().into())),
        ("EEXIST", |_, _| Ok(Errno::EXIST.raw_os_error().into())),
        ("EINVAL", |_, _| Ok(Errno::INVAL.raw_os_error().into())),
        ("EISDIR", |_, _| Ok(Errno::ISDIR.raw_os_error().into())),
        ("ENOENT", |_, _| Ok(Errno::NOENT.raw_os_error().into())),
        ("ENOTDIR", |_, _| Ok(Errno::NOTDIR.raw_os_error().into())),
        ("EPERM", |_, _| Ok(Errno::PERM.raw_os_error().into())),
    ],
);

pub(super) static MULTIPROCESSING: Table =
    Table::module("multiprocessing", &[("cpu_count()", cpu_count)]);

/// Does something to the file that `path` names, and raises `OSError` if that fails.
pub fn on_path<T>(vm: &mut Vm, path: &Value, act: impl FnOnce(&Path) -> io::Result<T>) -> Res<T> {
    let path = path.path()?;
    vm.spend(20)?;
    act(&vm.on_disk(path)).map_err(|cause| os_error(&cause, path))
}

/// As [`on_path`], for an act that may write to the path, or bring it and its parents into being.
pub fn writing<T>(vm: &mut Vm, path: &Value, act: impl FnOnce(&Path) -> io::Result<T>) -> Res<T> {
    vm.before_writing(&vm.on_disk(path.path()?))?;
    on_path(vm, path, act)
}

/// As [`on_path`], for an act that removes the path itself.
fn removing(vm: &mut Vm, path: &Value, act: fn(&Path) -> io::Result<()>) -> Res {
    vm.record(&vm.on_disk(path.path()?))?;
    on_path(vm, path, act).map(Value::from)
}

/// A folder's entries, in the order that the system gives.
pub(super) fn list(vm: &mut Vm, folder: &Value) -> Res<Vec<String>> {
    let name =
        |entry: io::Result<fs::DirEntry>| Ok(entry?.file_name().to_string_lossy().into_owned());
    let names: Vec<_> = on_path(vm, folder, |path| fs::read_dir(path)?.map(name).collect())?;
    vm.spend(names.len()).map(|()| names)
}

/// `mode` is for the last folder alone.
pub(super) fn make_folder(
    vm: &mut Vm,
    path: &Value,
    mode: &Value,
    with_parents: bool,
    may_exist: bool,
) -> Res {
    let mode = if mode.is_none() {
        0o777
    } else {
        mode.int()? as u32
    };
    let make = |path: &Path| {
        if let Some(parent) = path
            .parent()
            .filter(|parent| with_parents && !parent.exists())
        {
            // Whatever is in the way is reported for the last folder.
            let _ = fs::create_dir_all(parent);
        }
        let made = fs::DirBuilder::new().mode(mode).create(path);
        made.or_else(|cause| {
            if may_exist && path.is_dir() {
                Ok(())
            } else {
                Err(cause)
            }
        })
    };
    writing(vm, path, make).map(Value::from)
}

pub(super) fn remove(vm: &mut Vm, a: Args) -> Res {
    removing(vm, &a[0], |path| fs::remove_file(path))
}

fn rename(vm: &mut Vm, a: Args) -> Res {
    let [from, to] = [a[0].path()?, a[1].path()?].map(|path| vm.on_disk(path));
    vm.record(&to)?;
    on_path(vm, &a[0], |path| fs::rename(path, &to))?;
    vm.after_moving(from, to);
    Ok(Value::None)
}

/// All the machine's processors, even those that this process may not use.
fn cpu_count(vm: &mut Vm, _: Args) -> Res {
    let online = super::sys::answer_of(vm, &["getconf", "_NPROCESSORS_ONLN"])?;
    let usable = || std::thread::available_parallelism().map_or(1, usize::from);
    Ok(online.parse().unwrap_or_else(|_| usable()).into())
}

fn walk(_: &mut Vm, a: Args) -> Res {
    let mut pending = vec![a[0].path()?.to_owned()];
    let mut visited: Option<(String, Value)> = None;
    Ok(iterator(move |vm| {
        // The caller may have pruned the list of folders that it was given.
        if let Some((parent, folders)) = visited.take() {
            let folders = vm
                .strings::<Vec<_>>(&folders)?
                .into_iter()
                .rev()
                .map(|name| os_path::join(&parent, &name));
            pending.extend(folders.filter(|folder| !vm.on_disk(folder).is_symlink()));
        }
        while let Some(folder) = pending.pop() {
            let names = match list(vm, &folder.as_str().into()) {
                Err(raised) if raised.is_catchable() => continue,
                names => names?,
            };
            let (folders, files): (Vec<_>, Vec<_>) = names
                .into_iter()
                .partition(|name| vm.on_disk(&folder).join(name).is_dir());
            let (folder, folders) = visited.insert((folder, Value::list(folders))).clone();
            return Ok(Some(Value::tuple([
                folder.into(),
                folders,
                Value::list(files),
            ])));
        }
        Ok(None)
    }))
}

pub(super) fn is_program(path: &Path) -> bool {
    path.is_file() && rustix::fs::access(path, Access::EXEC_OK).is_ok()
}
