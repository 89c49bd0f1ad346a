//! The `config` object, and running a file against it.

use crate::{Options, environment};
use litrun_python::Level;
use litrun_python::exception::{SYSTEM_EXIT, VALUE_ERROR};
use litrun_python::{Args, Dict, Gaps, OBJECT, Place, Res, Table, Value, Vm, error};

use super::lit_config;

/// The shared list of the files that have been run since it was last emptied.
const LOADED_FILES: &str = "loaded configs";

/// The shared state that holds the config that a file last ran against.
const CURRENT: &str = "current config";

/// The shared state that holds the place where `test_format` was last set.
const FORMAT_PLACE: &str = "place of test_format";

pub(super) static MODULE: Table = Table::module(
    "lit.TestingConfig",
    &[
        ("TestingConfig", |_, _| Ok(Value::Type(&TESTING_CONFIG))),
        ("SubstituteCaptures", |_, _| {
            Ok(Value::Type(&SUBSTITUTE_CAPTURES))
        }),
    ],
);

static TESTING_CONFIG: Table = Table::class(
    "TestingConfig",
    &[
        // lit never sets `parent`, so a folder's own copy is its root.
        ("root", |vm, a| match a[0].field("parent") {
            Value::None => Ok(a[0].clone()),
            parent => vm.nested(|vm| vm.attribute(&parent, "root")),
        }),
        ("load_from_path(self, path, litConfig)", |vm, a| {
            load(vm, &a[0], a[1].path()?).map(Value::from)
        }),
        ("__setattr__(self, name, value)", set_attribute),
    ],
)
.with_gaps(Gaps::Only("finish fromdefaults"));

pub(super) static SUBSTITUTE_CAPTURES: Table = Table::class(
    "SubstituteCaptures",
    &[
        ("__init__(self, substitution)", |vm, a| {
            vm.set_attribute(&a[0], "substitution", a[1].clone())
                .map(Value::from)
        }),
        ("__str__(self)", |_, a| Ok(a[0].field("substitution"))),
    ],
);

fn set_attribute(vm: &mut Vm, a: Args) -> Res {
    let (name, value) = (a[1].str()?, &a[2]);
    if name == "recursiveExpansionLimit"
        && !value.is_none()
        && value.as_int().is_none_or(|limit| limit < 0)
    {
        let wanted = if value.as_int().is_some() {
            "a non-negative integer"
        } else {
            "either None or an integer"
        };
        return Err(error(
            &VALUE_ERROR,
            format!("{name} must be {wanted} (got <{}>)", vm.str_of(value)?),
        ));
    }
    if name == "test_format"
        && let Some(place) = vm.place()
    {
        vm.share(FORMAT_PLACE, Value::with_state(&OBJECT, place));
    }
    a[0].attributes()?.set(name, value.clone());
    Ok(Value::None)
}

/// The config that a suite starts from.
pub(crate) fn initial(vm: &mut Vm, options: &Options) -> Res {
    // An earlier suite's changes to `os.environ` reach this one, as they do in lit.
    let current = vm
        .environment
        .entries()
        .into_iter()
        .filter_map(|(name, value)| Some((name.str().ok()?.into(), value.str().ok()?.into())));
    let environment = environment::for_tests(&Options {
        environment: current.collect(),
        ..options.clone()
    });
    let features = Dict::of_keys(environment::initial_features(options).map(Value::from))?;
    let empty_set = || Value::Set(Dict::empty());
    let unset = [
        "parent",
        "test_format",
        "test_exec_root",
        "test_source_root",
        "parallelism_group",
        "recursiveExpansionLimit",
    ];
    let fields = [
        ("name", "<unnamed>".into()),
        ("suffixes", empty_set()),
        ("excludes", empty_set()),
        ("limit_to_features", empty_set()),
        ("available_features", Value::Set(features)),
        ("environment", Value::Dict(Dict::of_strings(&environment))),
        ("substitutions", Value::list::<Value>([])),
        ("unsupported", false.into()),
        ("pipefail", true.into()),
        ("standalone_tests", false.into()),
        (
            lit_config::TIME_LIMIT,
            lit_config::initial_time_limit(options),
        ),
    ];
    Ok(Value::object(
        &TESTING_CONFIG,
        fields
            .into_iter()
            .chain(unset.map(|name| (name, Value::None))),
    ))
}

pub(super) fn current(vm: &mut Vm) -> Value {
    vm.shared(CURRENT, || Value::None)
}

/// The Python that the site config names, which is the one that would have run lit.
pub(crate) fn python_executable(vm: &mut Vm) -> Option<Value> {
    Some(current(vm).field("python_executable"))
        .filter(|named| named.str().is_ok_and(|path| !path.is_empty()))
}

/// Where `test_format` was set, if it has been since the last call.
pub(crate) fn take_format_place(vm: &mut Vm) -> Option<Place> {
    vm.share(FORMAT_PLACE, Value::None).state().ok().cloned()
}

/// The files that have been run since the last call.
pub(crate) fn take_loaded_files(vm: &mut Vm) -> Res<Vec<String>> {
    let files = vm.share(LOADED_FILES, Value::list::<Value>([]));
    if files.is_none() {
        Ok(Vec::new())
    } else {
        vm.strings(&files)
    }
}

pub(crate) fn load(vm: &mut Vm, config: &Value, file: &str) -> Res<()> {
    match vm.read_source(file) {
        Ok(text) => run(vm, config, file, &text),
        Err(raised) if raised.is(&litrun_python::exception::OS_ERROR) => {
            Err(lit_config::fatal(format!(
                "unable to load config file: '{file}': {}",
                raised.exception().field("strerror").str()?
            )))
        }
        Err(raised) => Err(raised),
    }
}

/// Runs `text`, which stands for `file`.
pub(crate) fn run(vm: &mut Vm, config: &Value, file: &str, text: &str) -> Res<()> {
    let files = vm.shared(LOADED_FILES, || Value::list::<Value>([]));
    vm.call_method(&files, "append", [file.into()])?;
    let lit_config = lit_config::current(vm);
    // Configs run among the globals of lit's own module, and many lean on its imports.
    let globals = Dict::of([
        ("__name__", "lit.TestingConfig".into()),
        ("config", config.clone()),
        ("lit_config", lit_config.clone()),
        ("os", vm.import("os")?),
        ("sys", vm.import("sys")?),
        ("TestingConfig", Value::Type(&TESTING_CONFIG)),
        ("SubstituteCaptures", Value::Type(&SUBSTITUTE_CAPTURES)),
    ]);
    vm.share(CURRENT, config.clone());
    match vm.run(file, text, &globals) {
        // A bare `sys.exit()` only ends the file.
        Err(raised) if raised.is(&SYSTEM_EXIT) && !raised.exception().field("args").truth() => {}
        ran => ran?,
    }
    if lit_config.field("debug").truth() {
        vm.say(Level::Debug, format!("... loaded config '{file}'"));
    }
    settle(vm, config).map_err(|raised| {
        if !raised.is_catchable() {
            return raised;
        }
        let why = vm.summary(&raised);
        lit_config::fatal(format!("{file}: {why}"))
    })
}

/// Gives the main settings their proper types, which the next file relies on.
fn settle(vm: &mut Vm, config: &Value) -> Res<()> {
    let fields = config.attributes()?;
    for name in ["name", "test_exec_root", "test_source_root"] {
        if let Some(value) = fields
            .get(name)
            .filter(|value| !value.is_none() || name == "name")
        {
            fields.set(name, vm.str_of(&value)?);
        }
    }
    for name in ["suffixes", "excludes", "substitutions", "environment"] {
        let value = config.field(name);
        let converted = match name {
            "substitutions" => vm.collect(&value).map(Value::list),
            "environment" => vm.call(&Value::Type(&litrun_python::DICT), [value]),
            _ => vm.collect(&value).and_then(Dict::of_keys).map(Value::Set),
        };
        fields.set(
            name,
            converted.map_err(|raised| super::resolve::in_setting(vm, name, &raised))?,
        );
    }
    Ok(())
}
