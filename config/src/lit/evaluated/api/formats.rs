//! `lit.formats`.

use super::resolve::substitutions;
use crate::TestFormat;
use litrun_python::{Args, Gaps, Res, Table, Value, Vm};

/// The methods through which lit uses a format. A class that defines one runs tests in Python.
const HOOKS: [&str; 6] = [
    "execute",
    "getTestsInDirectory",
    "getTestsForPath",
    "get_num_tests",
    "prepareCmd",
    "post_process_shard_results",
];
const GAPS: Gaps = Gaps::Only(
    "execute getTestsInDirectory getTestsForPath test_suffixes test_prefixes seen_executables",
);

pub(super) static FORMATS: Table = Table::module(
    "lit.formats",
    &[
        ("TestFormat", |_, _| Ok(Value::Type(&TEST_FORMAT))),
        ("FileBasedTest", |_, _| Ok(Value::Type(&FILE_BASED_TEST))),
        ("ExecutableTest", |_, _| Ok(Value::Type(&EXECUTABLE_TEST))),
        ("ShTest", |_, _| Ok(Value::Type(&SH_TEST))),
        ("GoogleTest", |_, _| Ok(Value::Type(&GOOGLE_TEST))),
    ],
);

pub(super) static BASE: Table = Table::module("lit.formats.base", &[]).extending(&FORMATS);
pub(super) static SHTEST: Table = Table::module("lit.formats.shtest", &[]).extending(&FORMATS);
pub(super) static GOOGLETEST: Table =
    Table::module("lit.formats.googletest", &[]).extending(&FORMATS);

static TEST_FORMAT: Table = Table::class("TestFormat", &[]).with_gaps(GAPS);
static FILE_BASED_TEST: Table = Table::class("FileBasedTest", &[])
    .extending(&TEST_FORMAT)
    .with_gaps(GAPS);
static EXECUTABLE_TEST: Table = Table::class("ExecutableTest", &[])
    .extending(&FILE_BASED_TEST)
    .with_gaps(GAPS);

static SH_TEST: Table =
    Table::class("ShTest", &[("__init__(self, execute_external?, extra_substitutions?, preamble_commands?, force_execute_external?)", sh_test)])
        .extending(&FILE_BASED_TEST)
        .with_gaps(GAPS);

static GOOGLE_TEST: Table = Table::class(
    "GoogleTest",
    &[(
        "__init__(self, test_sub_dirs, test_suffix, run_under?, test_prefix?)",
        google_test,
    )],
)
.extending(&TEST_FORMAT)
.with_gaps(GAPS);

fn list_or_empty(a: &Args, index: usize) -> Value {
    a.some(index)
        .cloned()
        .unwrap_or_else(|| Value::list::<Value>([]))
}

fn sh_test(vm: &mut Vm, a: Args) -> Res {
    let fields = a[0].attributes()?;
    fields.set(
        "execute_external",
        a.given(1).cloned().unwrap_or(false.into()),
    );
    fields.set("extra_substitutions", list_or_empty(&a, 2));
    fields.set("preamble_commands", list_or_empty(&a, 3));
    // lit 23 refuses this, so the suite was written for a release that had the feature.
    if a[1].truth() && !a[4].truth() {
        super::llvm::add_shell_feature(vm)?;
    }
    Ok(Value::None)
}

fn google_test(vm: &mut Vm, a: Args) -> Res {
    let fields = a[0].attributes()?;
    fields.set("test_sub_dirs", Value::list(vm.str_of(&a[1])?.split(';')));
    fields.set("test_suffix", vm.str_of(&a[2])?);
    fields.set("run_under", list_or_empty(&a, 3));
    fields.set("test_prefix", a.some(4).map_or(Ok(""), Value::str)?);
    Ok(Value::None)
}

/// `None` for a format that is written in Python.
pub(super) fn resolve(vm: &mut Vm, format: &Value) -> Res<Option<TestFormat>> {
    let class = format.class();
    let mut namespaces = class
        .script_classes()
        .map(|class| &class.attributes)
        .chain([format.attributes()?]);
    if namespaces.any(|names| HOOKS.iter().any(|hook| names.get(hook).is_some())) {
        return Ok(None);
    }
    Ok(if format.is_a(&SH_TEST) {
        Some(TestFormat::ShTest {
            external_shell: vm.attribute(format, "execute_external")?.truth(),
            extra_substitutions: substitutions(vm, &format.field("extra_substitutions"), true)?,
            preamble: vm.strings(&format.field("preamble_commands"))?,
        })
    } else if format.is_a(&GOOGLE_TEST) {
        let run_under = match format.field("run_under") {
            text @ Value::Str(_) => vm
                .import("shlex")
                .and_then(|shlex| vm.call_method(&shlex, "split", [text]))?,
            words => words,
        };
        Some(TestFormat::GoogleTest {
            sub_dirs: vm.strings(&format.field("test_sub_dirs"))?,
            prefix: format.field("test_prefix").str()?.to_owned(),
            suffix: format.field("test_suffix").str()?.to_owned(),
            run_under: vm.strings(&run_under)?,
        })
    } else {
        format
            .is_a(&EXECUTABLE_TEST)
            .then_some(TestFormat::ExecutableTest)
    })
}
