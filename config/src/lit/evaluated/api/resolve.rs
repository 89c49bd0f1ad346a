//! Turns a `config` object into plain data.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::testing_config::SUBSTITUTE_CAPTURES;
use super::{formats, lit_config};
use crate::{Substitution, SuiteConfig};
use litrun_python::exception::VALUE_ERROR;
use litrun_python::{Raised, Res, Value, Vm, error, unsupported};

/// The data, and the name of the config's format if that is written in Python.
pub(crate) fn resolve(vm: &mut Vm, config: &Value) -> Res<(SuiteConfig, Option<String>)> {
    fn setting<T>(
        vm: &mut Vm,
        config: &Value,
        name: &str,
        read: impl FnOnce(&mut Vm, &Value) -> Res<T>,
    ) -> Res<Option<T>> {
        let value = Some(config.field(name)).filter(|value| !value.is_none());
        value
            .map(|value| read(vm, &value))
            .transpose()
            .map_err(|raised| in_setting(vm, name, &raised))
    }
    let lit_config = lit_config::current(vm);
    for name in ["config_names", "site_config_names", "local_config_names"] {
        if lit_config.attributes()?.get(name).is_some() {
            return Err(unsupported(format!("setting lit_config.{name}")));
        }
    }
    let format = setting(vm, config, "test_format", formats::resolve)?;
    let python_format =
        matches!(format, Some(None)).then(|| config.field("test_format").type_name());
    let own_timeout = setting(vm, config, lit_config::TIME_LIMIT, seconds)?.flatten();
    let unsupported = config.field("unsupported").truth();
    let resolved = SuiteConfig {
        name: vm.str_of(&config.field("name"))?,
        format: format.flatten(),
        suffixes: setting(vm, config, "suffixes", Vm::strings)?.unwrap_or_default(),
        excludes: setting(vm, config, "excludes", names)?.unwrap_or_default(),
        environment: setting(vm, config, "environment", environment)?.unwrap_or_default(),
        substitutions: setting(vm, config, "substitutions", |vm, pairs| {
            substitutions(vm, pairs, !unsupported)
        })?
        .unwrap_or_default(),
        features: setting(vm, config, "available_features", names)?.unwrap_or_default(),
        limit_to_features: setting(vm, config, "limit_to_features", names)?.unwrap_or_default(),
        unsupported,
        pipefail: config.field("pipefail").truth(),
        standalone_tests: config.field("standalone_tests").truth(),
        retry_attempts: setting(vm, config, "test_retry_attempts", count)?.or(setting(
            vm,
            &lit_config,
            "maxRetriesPerTest",
            count,
        )?),
        recursive_expansion_limit: setting(vm, config, "recursiveExpansionLimit", count)?,
        parallelism_group: setting(vm, config, "parallelism_group", group)?,
        timeout: own_timeout
            .or(setting(vm, &lit_config, lit_config::TIME_LIMIT, seconds)?.flatten()),
        per_test_coverage: lit_config.field("per_test_coverage").truth(),
        ..SuiteConfig::default()
    };
    Ok((resolved, python_format))
}

/// The sizes that configs have declared. A size of `None` sets no limit.
pub(crate) fn parallelism_groups(vm: &mut Vm) -> Res<BTreeMap<String, usize>> {
    let groups = lit_config::current(vm)
        .field("parallelism_groups")
        .dict()?
        .entries();
    let size = |vm: &mut Vm, size: &Value| {
        if size.is_none() {
            Ok(u32::MAX)
        } else {
            count(vm, size)
        }
    };
    groups
        .iter()
        .map(|(name, value)| Ok((vm.str_of(name)?, size(vm, value)? as usize)))
        .collect()
}

/// Says which setting an error is about.
pub(super) fn in_setting(vm: &mut Vm, name: &str, raised: &Raised) -> Raised {
    let why = vm.str_of(raised.exception()).unwrap_or_default();
    let message = format!("config.{name}: {why}");
    if raised.is_catchable() {
        error(&VALUE_ERROR, message)
    } else {
        raised.clone().with("args", Value::tuple([message.into()]))
    }
}

/// Whatever is not a string can never equal a name, so it is as good as absent.
fn names(vm: &mut Vm, items: &Value) -> Res<BTreeSet<String>> {
    Ok(vm
        .collect(items)?
        .iter()
        .filter_map(|item| item.str().ok().map(str::to_owned))
        .collect())
}

fn count(_: &mut Vm, value: &Value) -> Res<u32> {
    u32::try_from(value.int()?)
        .map_err(|_| error(&VALUE_ERROR, "the number is negative or too large"))
}

fn seconds(_: &mut Vm, value: &Value) -> Res<Option<Duration>> {
    // Far enough to mean never, and near enough to add to the clock.
    let limit = Duration::try_from_secs_f64(value.float()?.min(1e9))
        .map_err(|_| error(&VALUE_ERROR, "The timeout per test must be >= 0 seconds"))?;
    Ok(Some(limit).filter(|limit| !limit.is_zero()))
}

fn group(vm: &mut Vm, value: &Value) -> Res<String> {
    if value.is_callable() {
        Err(unsupported("a function that picks each test's group"))
    } else {
        vm.str_of(value)
    }
}

fn environment(vm: &mut Vm, variables: &Value) -> Res<BTreeMap<String, String>> {
    let entry = |(name, value): (Value, Value)| match value.path() {
        Ok(text) => vm
            .spend_bytes(text.len())
            .and(Ok((name.str()?.to_owned(), text.to_owned()))),
        Err(_) => Err(value.is_not(&format!("a string for {}", name.str()?))),
    };
    variables
        .dict()?
        .entries()
        .into_iter()
        .filter(|(_, value)| !value.is_none())
        .map(entry)
        .collect()
}

/// lit minds a replacement that is not a string only if tests are going to run.
pub(super) fn substitutions(vm: &mut Vm, pairs: &Value, will_run: bool) -> Res<Vec<Substitution>> {
    let mut all = Vec::new();
    for pair in vm.collect(pairs)? {
        let [mut pattern, replacement] = vm.pair(&pair)?;
        if pattern.field("flags").as_int() == Some(0) {
            pattern = pattern.field("pattern");
        }
        let (pattern, captures) = (
            pattern.str()?.to_owned(),
            replacement.is_a(&SUBSTITUTE_CAPTURES),
        );
        if will_run && !captures && replacement.path().is_err() {
            return Err(if replacement.attributes().is_ok() {
                unsupported(format!("an object as what replaces {pattern}"))
            } else {
                replacement.is_not(&format!("a string to replace {pattern}"))
            });
        }
        vm.spend_bytes(pattern.len())?;
        all.push(Substitution {
            pattern,
            replacement: vm.str_of(&replacement)?,
            captures,
        });
    }
    Ok(all)
}
