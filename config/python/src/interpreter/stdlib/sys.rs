//! What a config can ask about its interpreter and its machine.

use std::ffi::CStr;
use std::time::{Duration, SystemTime};

use super::file::{End, text_mode};
use super::{nothing, os_path};
use crate::Level;
use crate::interpreter::exception::{OS_ERROR, SYSTEM_EXIT, stream_error};
use crate::interpreter::{Args, Gaps, OBJECT, Raised, Res, Table, Value, Vm, limit};

/// The release whose behaviour the evaluator follows.
const VERSION: [i32; 3] = [3, 11, 0];

pub(super) static SYS: Table = Table::module(
    "sys",
    &[
        ("platform", |_, _| {
            Ok(if cfg!(target_os = "macos") {
                "darwin"
            } else {
                std::env::consts::OS
            }
            .into())
        }),
        ("byteorder", |_, _| {
            Ok(if cfg!(target_endian = "big") {
                "big"
            } else {
                "little"
            }
            .into())
        }),
        ("maxsize", |_, _| Ok((isize::MAX as usize).into())),
        ("version", |_, _| {
            Ok(format!("{} (litrun)", version()).into())
        }),
        ("hexversion", |_, _| {
            Ok((VERSION[0] << 24 | VERSION[1] << 16 | VERSION[2] << 8 | 0xf0).into())
        }),
        ("version_info", |_, _| {
            let [major, minor, micro] = VERSION.map(Value::from);
            Ok(Value::named_tuple([
                ("major", major),
                ("minor", minor),
                ("micro", micro),
                ("releaselevel", "final".into()),
                ("serial", 0.into()),
            ]))
        }),
        ("executable", |vm, _| Ok(executable(vm))),
        ("argv", |vm, _| Ok(vm.argv.clone())),
        ("path", |vm, _| Ok(vm.search_path())),
        ("dont_write_bytecode", |_, _| Ok(true.into())),
        ("stdout", |_, _| terminal(Level::Print)),
        ("stderr", |_, _| terminal(Level::Note)),
        ("getdefaultencoding()", |_, _| Ok("utf-8".into())),
        ("getfilesystemencoding()", |_, _| Ok("utf-8".into())),
        ("exit(*)", |_, a| {
            Err(Raised::new(Value::object(
                &SYSTEM_EXIT,
                [
                    ("code", a.rest.first().cloned().into()),
                    ("args", Value::tuple(a.rest)),
                ],
            )))
        }),
        ("exc_info()", |vm, _| {
            let exception = vm.handling.last().map(|raised| raised.exception().clone());
            Ok(Value::tuple([
                exception.as_ref().map(Value::class).into(),
                exception.into(),
                Value::None,
            ]))
        }),
    ],
)
.with_gaps(Gaps::AllBut(
    "getwindowsversion frozen real_prefix maxint gettotalrefcount pypy_version_info",
));

pub(super) static PLATFORM: Table = Table::module(
    "platform",
    &[
        ("system()", |_, _| Ok(uname()[0].as_str().into())),
        ("node()", |_, _| Ok(uname()[1].as_str().into())),
        ("release()", |_, _| Ok(uname()[2].as_str().into())),
        ("version()", |_, _| Ok(uname()[3].as_str().into())),
        ("machine()", |_, _| Ok(uname()[4].as_str().into())),
        ("processor()", processor),
        ("architecture()", |_, _| {
            Ok(Value::tuple([
                format!("{}bit", usize::BITS).into(),
                "ELF".into(),
            ]))
        }),
        ("python_version()", |_, _| Ok(version().into())),
        ("python_implementation()", |_, _| Ok("CPython".into())),
        ("uname()", |vm, a| {
            let [system, node, release, version, machine] = uname().map(Value::from);
            let processor = processor(vm, a)?;
            Ok(Value::named_tuple([
                ("system", system),
                ("node", node),
                ("release", release),
                ("version", version),
                ("machine", machine),
                ("processor", processor),
            ]))
        }),
    ],
);

pub(super) static SITE: Table = Table::module(
    "site",
    &[("addsitedir(sitedir)", |vm, a| {
        let (folders, folder) = (vm.search_path(), os_path::absolute(vm, a[0].path()?));
        vm.call_method(&folders, "append", [folder.into()])
    })],
);

pub(super) static IMPORTLIB: Table = Table::module(
    "importlib",
    &[("import_module(name)", |vm, a| vm.import(a[0].str()?))],
);

pub(super) static IMPORTLIB_UTIL: Table = Table::module(
    "importlib.util",
    &[("find_spec(name)", |vm, a| {
        Ok(vm
            .has_module(a[0].str()?)?
            .then(|| Value::object(&SPEC, [("name", a[0].clone())]))
            .into())
    })],
);

static SPEC: Table = Table::module("ModuleSpec", &[]).extending(&OBJECT);

pub(super) static LOCALE: Table = Table::module(
    "locale",
    &[("getpreferredencoding(do_setlocale?)", |_, _| {
        Ok("UTF-8".into())
    })],
);

pub(super) static TIME: Table = Table::module(
    "time",
    &[
        ("time()", |_, _| {
            Ok(Value::Float(
                SystemTime::UNIX_EPOCH
                    .elapsed()
                    .unwrap_or_default()
                    .as_secs_f64(),
            ))
        }),
        ("sleep(seconds)", |vm, a| {
            let pause = Duration::try_from_secs_f64(a[0].float()?)
                .ok()
                .filter(|pause| pause.as_secs() < 30);
            let pause =
                pause.ok_or_else(|| limit("a config may sleep for less than 30 seconds"))?;
            // Unlike a wait for a program, this counts toward the limit of time.
            let slept = vm.host.wait_until(pause, |slice| {
                std::thread::sleep(slice);
                Ok(None::<()>)
            });
            slept.map_err(stream_error)?;
            // Enough for the clock to be read.
            vm.spend(1_000).map(Value::from)
        }),
    ],
);

pub(super) static WARNINGS: Table = Table::module(
    "warnings",
    &[
        ("warn(message, category?, stacklevel?)", |vm, a| {
            vm.str_of(&a[0])
                .and_then(|text| vm.print_as(Level::Note, &text))
                .map(Value::from)
        }),
        ("filterwarnings(*, **)", nothing),
        ("simplefilter(*, **)", nothing),
    ],
);

fn version() -> String {
    VERSION.map(|number| number.to_string()).join(".")
}

/// The system, the host's name, the release, the version and the machine.
pub fn uname() -> [String; 5] {
    let names = rustix::system::uname();
    [
        names.sysname(),
        names.nodename(),
        names.release(),
        names.version(),
        names.machine(),
    ]
    .map(|name: &CStr| name.to_string_lossy().into_owned())
}

/// What a system program prints, or nothing if it cannot be run.
pub(super) fn answer_of(vm: &mut Vm, command: &[&str]) -> Res<String> {
    let keywords = [("capture_output", true.into()), ("text", true.into())];
    match super::subprocess::run(vm, &Value::list(command.iter().copied()), keywords) {
        Err(raised) if raised.is(&OS_ERROR) => Ok(String::new()),
        completed => Ok(completed?.field("stdout").str()?.trim().to_owned()),
    }
}

fn processor(vm: &mut Vm, _: Args) -> Res {
    let name = answer_of(vm, &["uname", "-p"])?;
    Ok(if name == "unknown" { "" } else { &name }.into())
}

fn terminal(level: Level) -> Res {
    Ok(End::Terminal(level).into_file(text_mode(&Value::None, &Value::None)?))
}

/// With no Python to be found this is a bare name, so that only a test which runs it fails.
pub fn executable(vm: &mut Vm) -> Value {
    if let Some(named) = (vm.named_executable)(vm) {
        return named;
    }
    which::which_in("python3", vm.variable("PATH"), &vm.working_dir)
        .map_or("python3".into(), Value::from)
}
