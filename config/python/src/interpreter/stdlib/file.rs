//! File objects, `open` and `tempfile`.

use std::cell::RefCell;
use std::fs::{File, OpenOptions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::time::Duration;

use super::os::on_path;
use super::{identity, nothing};
use crate::Level;
use crate::host::{Drain, MAX_READ_BYTES, MAX_WAIT};
use crate::interpreter::exception::{VALUE_ERROR, stream_error};
use crate::interpreter::{
    Args, Res, Table, Value, Vm, bytes_of, decode, encode, error, iterator, limit, unsupported,
};
use crate::paths::normalize;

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
            let folder = private_folder(vm, &a)?.keep();
            vm.after_creating(folder.clone());
            as_given(&a, folder)
        }),
        ("TemporaryDirectory(suffix?, prefix?, dir?)", |vm, a| {
            let folder = private_folder(vm, &a)?;
            let name = as_given(&a, folder.path().to_owned())?;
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
            let extent = match a.int_or(1, -1)? {
                ..-1 => return Err(unsupported("a size below -1")),
                size => usize::try_from(size).map_or(Extent::All, Extent::Count),
            };
            a[0].state::<Stream>()?.read(vm, extent)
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
    /// A file's content or a program's output, and how much of it has been read.
    Reading(Drain, usize),
    Writing(File),
    /// `sys.stdout` or `sys.stderr`, whose text becomes messages of this level.
    Terminal(Level),
    Closed,
}

/// How much to read.
#[derive(Clone, Copy)]
pub(super) enum Extent {
    All,
    Line,
    /// Characters, or in a binary stream bytes.
    Count(usize),
}

impl End {
    pub fn into_file(self, text: Option<(String, String)>) -> Value {
        self.into_instance(&FILE, text)
    }

    /// A file object whose class extends [`FILE`].
    pub fn into_instance(self, class: &'static Table, text: Option<(String, String)>) -> Value {
        Value::with_state(
            class,
            Stream {
                end: RefCell::new(self),
                text,
                delete_on_close: RefCell::default(),
            },
        )
    }
}

impl Stream {
    /// Waits until the unread bytes hold `extent` or have ended. Returns how many it spans, or
    /// `None` if `patience` ran out.
    pub fn await_content(
        &self,
        vm: &mut Vm,
        extent: Extent,
        patience: Duration,
    ) -> Res<Option<usize>> {
        let End::Reading(source, position) = &mut *self.end.borrow_mut() else {
            return Err(error(&VALUE_ERROR, "the file is closed or not readable"));
        };
        if let Some(length) = self.span(extent, &source.content[*position..]) {
            return Ok(Some(length));
        }
        vm.wait_until(patience, |slice| {
            let has_ended = source.receive(slice)?;
            let rest = &source.content[*position..];
            Ok(self.span(extent, rest).or(has_ended.then_some(rest.len())))
        })
    }

    /// How many bytes of `rest` make up `extent`, if that can be told before the stream's end.
    fn span(&self, extent: Extent, rest: &[u8]) -> Option<usize> {
        let Some((encoding, _)) = &self.text else {
            return match extent {
                Extent::All => None,
                Extent::Line => Some(rest.iter().position(|byte| *byte == b'\n')? + 1),
                Extent::Count(count) => (count <= rest.len()).then_some(count),
            };
        };
        // In text, CR LF is one character.
        let is_utf8 = encoding.to_lowercase().starts_with("utf");
        let end_of_character = |at: usize| {
            let length = match *rest.get(at)? {
                b'\r' => 1 + usize::from(*rest.get(at + 1)? == b'\n'),
                lead @ 0xc0.. if is_utf8 => lead.leading_ones() as usize,
                _ => 1,
            };
            Some(at + length).filter(|end| *end <= rest.len())
        };
        match extent {
            Extent::All => None,
            Extent::Line => end_of_character(rest.iter().position(|byte| b"\r\n".contains(byte))?),
            Extent::Count(count) => (0..count).try_fold(0, |at, _| end_of_character(at)),
        }
    }

    pub fn take(&self, vm: &mut Vm, extent: Extent) -> Res<Vec<u8>> {
        let length = self.await_content(vm, extent, MAX_WAIT)?;
        let length = length.ok_or_else(|| {
            limit(format!(
                "a program's output did not come within {MAX_WAIT:?}"
            ))
        })?;
        let End::Reading(source, position) = &mut *self.end.borrow_mut() else {
            unreachable!("the stream was just waited for");
        };
        *position += length;
        Ok(source.content[*position - length..*position].to_vec())
    }

    pub fn read(&self, vm: &mut Vm, extent: Extent) -> Res {
        let bytes = self.take(vm, extent)?;
        let Some((encoding, errors)) = &self.text else {
            return Ok(bytes_of(&bytes));
        };
        Ok(decode(&bytes, encoding, errors)?
            .replace("\r\n", "\n")
            .replace('\r', "\n")
            .into())
    }

    pub fn encoded(&self, data: &Value) -> Res<Vec<u8>> {
        match &self.text {
            Some((encoding, errors)) => encode(data.str()?, encoding, errors)?.bytes(),
            None => data.bytes(),
        }
    }

    pub fn write(&self, vm: &mut Vm, data: &Value) -> Res<()> {
        let bytes = self.encoded(data)?;
        vm.spend_bytes(bytes.len())?;
        match &mut *self.end.borrow_mut() {
            End::Writing(file) => file.write_all(&bytes).map_err(stream_error),
            End::Terminal(level) => vm.print_as(*level, data.text()?),
            _ => Err(error(&VALUE_ERROR, "the file is closed or not writable")),
        }
    }
}

fn read_all(vm: &mut Vm, source: impl Read) -> Res<Vec<u8>> {
    let mut content = Vec::new();
    let mut source = source.take(MAX_READ_BYTES as u64);
    if source.read_to_end(&mut content).map_err(stream_error)? == MAX_READ_BYTES {
        return Err(stream_error(io::ErrorKind::FileTooLarge.into()));
    }
    vm.spend_bytes(content.len()).map(|()| content)
}

pub(super) fn read_from_start(vm: &mut Vm, mut file: &File) -> Res<Vec<u8>> {
    io::Seek::rewind(&mut file).map_err(stream_error)?;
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
    if !mode.contains('r') {
        vm.before_writing(&vm.on_disk(path.path()?))?;
    }
    let opened = on_path(vm, path, |path| match options.open(path)? {
        _ if path.is_dir() => Err(rustix::io::Errno::ISDIR.into()),
        file => Ok(file),
    })?;
    let end = if mode.contains('r') {
        End::Reading(Drain::finished(read_all(vm, opened)?), 0)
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
    file.state::<Stream>()?.read(vm, Extent::Line)
}

pub(super) fn close(_: &mut Vm, a: Args) -> Res {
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
    make: fn(&mut tempfile::Builder, &std::path::Path) -> io::Result<T>,
) -> Res<T> {
    let mut builder = tempfile::Builder::new();
    builder
        .rand_bytes(8)
        .suffix(a.str_or(first, "")?)
        .prefix(a.str_or(first + 1, "tmp")?);
    let folder = a
        .some(first + 2)
        .cloned()
        .unwrap_or_else(|| temporary_folder(vm).into());
    vm.spend(1_000)?;
    on_path(vm, &folder, |folder| make(&mut builder, folder))
}

/// A new temporary folder's path, which starts as the `dir` argument was spelt.
fn as_given(a: &Args, folder: PathBuf) -> Res {
    Ok(match a.some(2).zip(folder.file_name()) {
        Some((given, name)) => std::path::Path::new(given.path()?).join(name).into(),
        None => folder.into(),
    })
}

fn private_folder(vm: &mut Vm, a: &Args) -> Res<tempfile::TempDir> {
    temporary(vm, a, 0, |builder, folder| {
        builder
            .permissions(PermissionsExt::from_mode(0o700))
            .tempdir_in(folder)
    })
}

fn temporary_file(vm: &mut Vm, a: &Args, first: usize) -> Res<PathBuf> {
    let file = temporary(vm, a, first, |builder, folder| {
        Ok(builder.tempfile_in(folder)?.into_temp_path().keep()?)
    })?;
    vm.after_creating(file.clone());
    Ok(normalize(&file))
}
