//! The `lit_config` object: the command line, and messages to the user.

use super::{testing_config, util};
use crate::Options;
use litrun_python::Level;
use litrun_python::exception::{KEY_ERROR, SYSTEM_EXIT};
use litrun_python::stdlib::subprocess::{self, SUBPROCESS_ERROR};
use litrun_python::{Args, Dict, Gaps, Raised, Res, Table, Value, Vm, error};

const SHARED_NAME: &str = "lit_config";
const ASKED_ABOUT_UPDATES: &str = "update_tests was read";

/// The attribute of `config`, and before lit 23 of `lit_config`, that limits each test's time.
pub(crate) const TIME_LIMIT: &str = "maxIndividualTestTime";

static LIT_CONFIG: Table = Table::class(
    "LitConfig",
    &[
        ("load_config(self, config, path)", |vm, a| testing_config::load(vm, &a[1], a[2].path()?).map(|()| a[1].clone())),
        ("substitute(self, string)", substitute),
        ("dbg(self, message)", |vm, a| if a[0].field("debug").truth() { say(vm, &a, Level::Debug) } else { Ok(Value::None) }),
        ("note(self, message)", |vm, a| say(vm, &a, Level::Note)),
        ("warning(self, message)", |vm, a| say(vm, &a, Level::Warning)),
        ("error(self, message)", |vm, a| say(vm, &a, Level::Error)),
        ("fatal(self, message)", |vm, a| Err(fatal(vm.str_of(&a[1])?))),
        ("diagnostic_level_enabled(self, kind)", |_, a| Ok((a[1].str()? != "debug" || a[0].field("debug").truth()).into())),
        ("maxIndividualTestTimeIsSupported", |_, _| Ok(Value::tuple([true.into(), "".into()]))),
        // lit's updaters never run, so a config need not set them up, and loads as on any other day.
        ("update_tests", |vm, _| { vm.share(ASKED_ABOUT_UPDATES, true.into()); Ok(false.into()) }),
        ("getBashPath(self)", |vm, a| {
            let own = vm.strings::<Vec<_>>(&a[0].field("path"))?.join(":");
            Ok(util::which(vm, "bash", Some(&own)).or_else(|| util::which(vm, "bash", None)).unwrap_or_default().into())
        }),
        ("getToolsPath(self, dir, paths, tools)", |vm, a| {
            let named = a.some(1).map(Value::path).transpose()?.filter(|folder| folder.starts_with('/') && vm.on_disk(folder).is_dir());
            Ok(util::folder_with(vm, &a[3], named.unwrap_or(a[2].str()?))?.into())
        }),
        ("run_command_cached(self, cmd, allow_failure?, **)", run_command),
    ],
)
.with_gaps(Gaps::Only("numErrors numWarnings order bashPath config_names site_config_names local_config_names suffixes gtest_sharding valgrindArgs valgrindUserArgs"));

/// Makes the `lit_config` that every config will see.
pub(crate) fn install(vm: &mut Vm, options: &Options) {
    // Having state keeps it from being copied with a config that refers to it.
    let lit_config = Value::with_state(&LIT_CONFIG, ());
    let fields = [
        ("progname", "lit".into()),
        ("params", Value::Dict(Dict::of_strings(&options.params))),
        ("path", Value::list(options.extra_path.iter().cloned())),
        (
            "config_prefix",
            options.config_prefix.as_deref().unwrap_or("lit").into(),
        ),
        ("parallelism_groups", Value::Dict(Dict::empty())),
        (TIME_LIMIT, initial_time_limit(options)),
        (
            "maxRetriesPerTest",
            options.max_retries.map(|count| count as usize).into(),
        ),
        ("useValgrind", options.valgrind.into()),
        ("valgrindLeakCheck", options.valgrind_leak_check.into()),
        ("noExecute", options.no_execute.into()),
        ("per_test_coverage", options.per_test_coverage.into()),
        ("debug", options.debug.into()),
        ("diagnostic_level", "note".into()),
        ("quiet", false.into()),
        ("isWindows", false.into()),
        ("test_updaters", Value::list::<Value>([])),
    ];
    if let Ok(attributes) = lit_config.attributes() {
        fields
            .into_iter()
            .for_each(|(name, value): (_, Value)| attributes.set(name, value));
    }
    vm.share(SHARED_NAME, lit_config);
}

pub(crate) fn initial_time_limit(options: &Options) -> Value {
    options
        .timeout
        .map_or(0, |limit| limit.as_secs() as usize)
        .into()
}

/// Whether a config has read `update_tests` since the last call.
pub(crate) fn was_asked_about_updates(vm: &mut Vm) -> bool {
    vm.share(ASKED_ABOUT_UPDATES, false.into()).truth()
}

pub(crate) fn current(vm: &mut Vm) -> Value {
    vm.shared(SHARED_NAME, || Value::None)
}

/// The value of `-D name`.
pub(super) fn param(vm: &mut Vm, name: &str) -> Res {
    Ok(current(vm).field("params").dict()?.get(name).into())
}

/// Ends the run, as lit does, by raising `SystemExit`.
pub(super) fn fatal(message: impl std::fmt::Display) -> Raised {
    error(&SYSTEM_EXIT, 2)
        .with("code", 2)
        .with("fatal", message.to_string())
}

/// The text of an exception that [`fatal`] made.
pub(crate) fn fatal_text(raised: &Raised) -> Option<String> {
    let message = raised.exception().field("fatal").str().ok()?.to_owned();
    Some(raised.origin().map_or(message.clone(), |origin| {
        format!("{origin}: fatal: {message}")
    }))
}

fn say(vm: &mut Vm, a: &Args, level: Level) -> Res {
    let text = vm.str_of(&a[1])?;
    vm.print_as(level, &(text + "\n")).map(Value::from)
}

fn substitute(vm: &mut Vm, a: Args) -> Res {
    match vm.modulo(&a[1], &a[0].field("params")) {
        Err(raised) if raised.is(&KEY_ERROR) => {
            let key = vm.str_of(raised.exception())?;
            Err(fatal(format!(
                "unable to find {key} parameter, use '--param={}=VALUE'",
                key.trim_matches('\'')
            )))
        }
        result => result,
    }
}

fn run_command(vm: &mut Vm, a: Args) -> Res {
    let given = a
        .keywords
        .iter()
        .map(|(name, value)| (&**name, value.clone()));
    let known = vm.shared("run_command_cached", || Value::Dict(Dict::empty()));
    let key = vm.repr_of(&Value::tuple([
        a[1].clone(),
        Value::Dict(Dict::of(given.clone())),
    ]))?;
    if let Some(output) = known.dict()?.get(&key) {
        return Ok(output);
    }
    match subprocess::run(
        vm,
        &a[1],
        given.chain([("capture_output", true.into()), ("check", true.into())]),
    ) {
        Ok(completed) => {
            known.dict()?.set(&key, completed.field("stdout"));
            Ok(completed.field("stdout"))
        }
        Err(raised)
            if !raised.is(&SUBPROCESS_ERROR) && !raised.is(&litrun_python::exception::OS_ERROR) =>
        {
            Err(raised)
        }
        Err(_) if a[2].truth() => Ok(Value::None),
        Err(raised) => Err(fatal(format!(
            "Failed to run {}: {}",
            vm.str_of(&a[1])?,
            vm.summary(&raised)
        ))),
    }
}
