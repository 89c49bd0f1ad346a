//! File objects, `open` and `tempfile`.

use std::cell::RefCell;
use std::fs::{File, OpenOptions};
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::rc::Rc;

use super::os::on_path;
use super::subprocess::Process;
use super::{identity, nothing};
use crate::Level;
use crate::python::exception::VALUE_ERROR;
use crate::python::{
    Args, Raised, Res, Table, Value, Vm, bytes_of, decode, encode, error, iterator, limit,
    os_error, unsupported,
};

/// The most that a config may read from one file or program.
const MAX_READ_BYTES: u64 = 64 << 20;

pub(super) static IO: Table = Table::module(
    "io",
    &[(
        "open(file, mode?, buffering?, encoding?, errors?)",
        |vm, a| open(vm, &a[0], a.str_or(1, "r")?, &a[3], &a[4]),
    )],
);

pub(super) static TEMPFILE: Table = Table::module(
    "tempfile",
    &[
        ("gettempdir()", |vm, _| Ok(temporary_folder(vm).into())),
        ("mkstemp(suffix?, prefix?, dir?)", |vm, a| {
            Ok(Value::tuple([
                (-1).into(),
                temporary_file(vm, &a, 0)?.into(),
            ]))
        }),
        ("mkdtemp(suffix?, prefix?, dir?)", |vm, a| {
            Ok(temporary(vm, &a, 0, |builder, folder| {
                Ok(builder.tempdir_in(folder)?.keep())
            })?
            .into())
        }),
        ("TemporaryDirectory(suffix?, prefix?, dir?)", |vm, a| {
            let folder = temporary(vm, &a, 0, |builder, folder| builder.tempdir_in(folder))?;
            let name = Value::from(folder.path());
            let object = Value::with_state(&TEMPORARY_DIRECTORY, RefCell::new(Some(folder)));
            object.attributes()?.set("name", name);
            Ok(object)
        }),
        (
            "NamedTemporaryFile(mode?, buffering?, encoding?, *, suffix?, prefix?, dir?, delete?)",
            |vm, a| {
                let path = temporary_file(vm, &a, 3)?;
                let guard = a
                    .flag_or(6, true)
                    .then(|| tempfile::TempPath::try_from_path(&path).ok())
                    .flatten();
                let file = open(
                    vm,
                    &path.into(),
                    &a.str_or(0, "wb")?.replace('+', ""),
                    &a[2],
                    &Value::None,
                )?;
                file.state::<Stream>()?.delete_on_close.replace(guard);
                Ok(file)
            },
        ),
    ],
);

static TEMPORARY_DIRECTORY: Table = Table::class(
    "TemporaryDirectory",
    &[
        ("__enter__(self)", |_, a| Ok(a[0].field("name"))),
        ("__exit__(self, *)", clean_up),
        ("cleanup(self)", clean_up),
    ],
);

pub(super) static FILE: Table = Table::class(
    "file",
    &[
        ("read(self, size?)", |vm, a| {
            let size = usize::try_from(a.int_or(1, -1)?).unwrap_or(usize::MAX);
            a[0].state::<Stream>()?
                .read(vm, |rest| rest.len().min(size))
        }),
        ("readline(self)", |vm, a| read_line(vm, &a[0])),
        ("readlines(self)", |vm, a| {
            Ok(Value::list(vm.collect(&a[0])?))
        }),
        ("__iter__(self)", |_, a| {
            Ok(iterator(move |vm| {
                Ok(Some(read_line(vm, &a[0])?).filter(Value::truth))
            }))
        }),
        ("write(self, text)", |vm, a| {
            a[0].state::<Stream>()?
                .write(vm, &a[1])
                .map(|()| a[1].length().into())
        }),
        ("writelines(self, lines)", |vm, a| {
            Ok(vm
                .collect(&a[1])?
                .iter()
                .try_for_each(|line| a[0].state::<Stream>()?.write(vm, line))?
                .into())
        }),
        ("flush(self)", nothing),
        ("isatty(self)", |_, _| Ok(false.into())),
        ("close(self)", close),
        ("__enter__(self)", identity),
        ("__exit__(self, *)", close),
    ],
);

pub(super) struct Stream {
    pub end: RefCell<End>,
    /// The encoding and how to treat errors, unless the stream is binary.
    pub text: Option<(String, String)>,
    delete_on_close: RefCell<Option<tempfile::TempPath>>,
}

pub(super) enum End {
    /// The whole content, and how much of it has been read.
    Reading(Vec<u8>, usize),
    /// A program's output, which is read once the program has ended.
    Awaiting(Rc<Process>, File),
    Writing(File),
    /// `sys.stdout` or `sys.stderr`, whose text becomes messages of this level.
    Terminal(Level),
    Closed,
}

impl End {
    pub fn into_file(self, text: Option<(String, String)>) -> Value {
        Value::with_state(
            &FILE,
            Stream {
                end: RefCell::new(self),
                text,
                delete_on_close: RefCell::default(),
            },
        )
    }
}

impl Stream {
    /// Takes as many of the unread bytes as `amount` says.
    pub fn take(&self, vm: &mut Vm, amount: impl FnOnce(&[u8]) -> usize) -> Res<Vec<u8>> {
        let mut end = self.end.borrow_mut();
        if let End::Awaiting(process, output) = &*end {
            process.wait(vm, &Value::None)?;
            *end = End::Reading(read_from_start(vm, output)?, 0);
        }
        let End::Reading(content, position) = &mut *end else {
            return Err(error(&VALUE_ERROR, "the file is closed or not readable"));
        };
        let start = *position;
        *position += amount(&content[start..]);
        Ok(content[start..*position].to_vec())
    }

    pub fn read(&self, vm: &mut Vm, amount: impl FnOnce(&[u8]) -> usize) -> Res {
        let bytes = self.take(vm, amount)?;
        let Some((encoding, errors)) = &self.text else {
            return Ok(bytes_of(&bytes));
        };
        Ok(decode(&bytes, encoding, errors)?
            .replace("\r\n", "\n")
            .replace('\r', "\n")
            .into())
    }

    pub fn write(&self, vm: &mut Vm, data: &Value) -> Res<()> {
        let bytes = match &self.text {
            Some((encoding, errors)) => encode(data.str()?, encoding, errors)?.bytes()?,
            None => data.bytes()?,
        };
        vm.spend_bytes(bytes.len())?;
        match &mut *self.end.borrow_mut() {
            End::Writing(file) => file.write_all(&bytes).map_err(failure),
            End::Terminal(level) => vm.print_as(*level, data.text()?),
            _ => Err(error(&VALUE_ERROR, "the file is closed or not writable")),
        }
    }
}

pub(super) fn failure(cause: io::Error) -> Raised {
    os_error(&cause, "<stream>")
}

fn read_all(vm: &mut Vm, source: impl Read) -> Res<Vec<u8>> {
    let mut content = Vec::new();
    if source
        .take(MAX_READ_BYTES)
        .read_to_end(&mut content)
        .map_err(failure)? as u64
        == MAX_READ_BYTES
    {
        return Err(limit(format!(
            "a config may read {} MiB from one file or program",
            MAX_READ_BYTES >> 20
        )));
    }
    vm.spend_bytes(content.len()).map(|()| content)
}

pub(super) fn read_from_start(vm: &mut Vm, mut file: &File) -> Res<Vec<u8>> {
    io::Seek::rewind(&mut file).map_err(failure)?;
    read_all(vm, file)
}

/// The `text` of a stream with these arguments.
pub(super) fn text_mode(encoding: &Value, errors: &Value) -> Res<Option<(String, String)>> {
    let or = |value: &Value, default: &str| {
        if value.is_none() {
            Ok(default.to_owned())
        } else {
            value.str().map(str::to_owned)
        }
    };
    Ok(Some((or(encoding, "utf-8")?, or(errors, "strict")?)))
}

pub(super) fn open(vm: &mut Vm, path: &Value, mode: &str, encoding: &Value, errors: &Value) -> Res {
    if let Value::Int(_) = path {
        return Err(unsupported("opening a file descriptor"));
    }
    let mut options = OpenOptions::new();
    match mode.replace(['b', 't'], "").as_str() {
        "r" => options.read(true),
        "w" => options.write(true).create(true).truncate(true),
        "a" => options.append(true).create(true),
        "x" => options.write(true).create_new(true),
        _ => return Err(unsupported(format!("the file mode '{mode}'"))),
    };
    let opened = on_path(vm, path, |path| options.open(path))?;
    let end = if mode.contains('r') {
        End::Reading(read_all(vm, opened)?, 0)
    } else {
        End::Writing(opened)
    };
    let file = end.into_file(if mode.contains('b') {
        None
    } else {
        text_mode(encoding, errors)?
    });
    file.attributes()?.set("name", path.path()?);
    Ok(file)
}

fn read_line(vm: &mut Vm, file: &Value) -> Res {
    file.state::<Stream>()?.read(vm, |rest| {
        rest.iter()
            .position(|byte| *byte == b'\n')
            .map_or(rest.len(), |end| end + 1)
    })
}

fn close(_: &mut Vm, a: Args) -> Res {
    let stream = a[0].state::<Stream>()?;
    stream.end.replace(End::Closed);
    stream.delete_on_close.take();
    Ok(Value::None)
}

fn clean_up(_: &mut Vm, a: Args) -> Res {
    a[0].state::<RefCell<Option<tempfile::TempDir>>>()?.take();
    Ok(Value::None)
}

fn temporary_folder(vm: &Vm) -> String {
    let mut named = ["TMPDIR", "TEMP", "TMP"]
        .into_iter()
        .filter_map(|name| vm.variable(name));
    named
        .find(|folder| vm.on_disk(folder).is_dir())
        .unwrap_or("/tmp".into())
}

/// The suffix, the prefix and the folder are the three arguments from `first` on.
fn temporary<T>(
    vm: &mut Vm,
    a: &Args,
    first: usize,
    make: fn(&tempfile::Builder, &std::path::Path) -> io::Result<T>,
) -> Res<T> {
    let mut builder = tempfile::Builder::new();
    builder
        .suffix(a.str_or(first, "")?)
        .prefix(a.str_or(first + 1, "tmp")?);
    let folder = a
        .some(first + 2)
        .cloned()
        .unwrap_or_else(|| temporary_folder(vm).into());
    vm.spend(1_000)?;
    on_path(vm, &folder, |folder| make(&builder, folder))
}

fn temporary_file(vm: &mut Vm, a: &Args, first: usize) -> Res<PathBuf> {
    temporary(vm, a, first, |builder, folder| {
        Ok(builder.tempfile_in(folder)?.into_temp_path().keep()?)
    })
}
