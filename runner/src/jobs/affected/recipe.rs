//! All that litrun itself gives a test, part by part, so that a change can be named.

use std::fs;
use std::sync::LazyLock;

use super::digest::digest_of;
use crate::run::{Executor, Ready};
use crate::suite::test::Test;

/// The kernel or systemd sets these by the size of the machine, and litrun the last to suit its workers.
const LIMITS_OF_THE_MACHINE: [&str; 4] = [
    "processes",
    "pending signals",
    "locked memory",
    "open files",
];

/// A digest of each part, after its name in words. They are in the order in which a change is looked for.
pub(super) type Recipe = Vec<(String, u64)>;

/// What tests inherit from litrun's caller.
static INHERITED: LazyLock<Recipe> = LazyLock::new(|| {
    let read = |name| fs::read_to_string(format!("/proc/self/{name}")).unwrap_or_default();
    let (status, limits) = (read("status"), read("limits"));
    let of_status = |(field, name): (&str, &str)| {
        let line = status.lines().find(|line| line.starts_with(field));
        (name.to_owned(), digest_of(line))
    };
    let fields = [
        ("Umask:", "the umask"),
        ("Uid:", "the user"),
        ("Gid:", "the group"),
    ];
    // A line has the limit's name, and then its values, each after several spaces.
    let limits = limits
        .lines()
        .filter_map(|line| line.strip_prefix("Max ")?.split_once("  "));
    let limits = limits.filter(|(name, _)| !LIMITS_OF_THE_MACHINE.contains(name));
    let limits = limits.map(|(name, values)| (format!("the limit on {name}"), digest_of(values)));
    fields.map(of_status).into_iter().chain(limits).collect()
});

pub(super) fn of(executor: &Executor<'_>, test: &Test, ready: &Ready) -> Recipe {
    let (config, execution) = (&test.config, &executor.settings.execution);
    let lines = Vec::from_iter(ready.expansion.lines.iter().map(|line| &line.text));
    let parts = [
        (
            "the test's folder",
            digest_of((test.file(), test.temp_base())),
        ),
        ("the expanded RUN lines", digest_of(lines)),
        (
            "the shell",
            digest_of((ready.dialect as u8, config.pipefail)),
        ),
        ("XFAIL", digest_of(ready.expects_failure)),
        ("the timeout", digest_of(config.timeout)),
        (
            "the choice of built-in tools",
            digest_of((&config.real_tools, execution.external_tools)),
        ),
        ("the wrapper of each command", digest_of(&execution.wrapper)),
        (
            "the choice of warm tools",
            digest_of(execution.warm_tools.or(config.warm)),
        ),
        ("--clean", digest_of(executor.sweeps(test))),
    ];
    let mut environment = executor.environment(test);
    // It is new and empty in each run.
    environment.retain(|_, value| executor.temp_dir() != Some(value.as_ref()));
    let variables = environment
        .iter()
        .map(|(name, it)| (format!("${name}"), digest_of(it)));
    let parts = parts.map(|(name, digest)| (name.to_owned(), digest));
    variables.chain(INHERITED.clone()).chain(parts).collect()
}
