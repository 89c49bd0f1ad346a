//! Chooses which of the discovered tests run, and in what order.

use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::Result;
use clap::ValueEnum;
use fancy_regex::Regex;

use crate::suite::shard::{self, Shard};
use crate::suite::test::{Kind, Test};
use crate::suite::times::Times;
use crate::support::console::Diagnostics;

/// Which tests run, and in what order.
#[derive(Debug)]
pub(crate) struct Selecting {
    pub filter: Option<Regex>,
    pub filter_out: Option<Regex>,
    /// Bazel's `--test_filter`. It goes to every target, so matching nothing here is no error.
    pub bazel_filter: Option<Regex>,
    pub only_failed: bool,
    pub allow_empty: bool,
    pub max_tests: Option<NonZeroUsize>,
    pub order: Order,
    pub sharding: Option<Sharding>,
    /// The file of times that balances the shards.
    pub shard_times: Option<PathBuf>,
    /// Split GoogleTest programs into shards of cases.
    pub split_programs: bool,
}

/// This machine's part of a run.
#[derive(Debug)]
pub(crate) struct Sharding {
    /// From one.
    pub index: usize,
    pub count: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Order {
    /// By name
    Lexical,
    /// Shuffled
    Random,
    /// Earlier failures, then the slowest
    Smart,
}

pub(crate) struct Selection {
    /// In the order that they should start.
    pub chosen: Vec<Test>,
    pub excluded: Vec<Test>,
    /// The filters left nothing, before any shard was cut.
    pub nothing_matched: bool,
    /// Bazel's filter left nothing of what the others did.
    pub nothing_asked_for: bool,
    pub shard: Option<Shard>,
}

pub(crate) fn select(
    mut tests: Vec<Test>,
    settings: &Selecting,
    diagnostics: &Diagnostics,
) -> Result<Selection> {
    tests.sort_by(|a, b| (a.name.cmp(&b.name)).then_with(|| a.identity().cmp(&b.identity())));
    let mut excluded = Vec::new();
    for (regex, wanted) in [(&settings.filter, true), (&settings.filter_out, false)] {
        if let Some(regex) = regex {
            excluded.extend(filter(&mut tests, regex, wanted)?);
        }
    }
    let is_wanted =
        |test: &Test| !settings.only_failed || test.history.is_some_and(|history| history.failed);
    let nothing_matched = !tests.iter().any(is_wanted);
    if let Some(regex) = &settings.bazel_filter {
        excluded.extend(filter(&mut tests, regex, true)?);
    }
    let nothing_asked_for = tests.is_empty();

    // Shards are cut before anything that depends on this machine's history.
    let mut shard = None;
    if let Some(Sharding { index, count }) = settings.sharding {
        let times = settings
            .shard_times
            .as_deref()
            .map(Times::read)
            .transpose()?;
        if let Some((file, times)) = settings.shard_times.as_ref().zip(times.as_ref())
            && !tests.is_empty()
            && tests.iter().all(|test| times.of(test).is_none())
        {
            diagnostics.warning(format_args!(
                "{} names none of these tests, so the shards are not balanced by time",
                file.display()
            ));
        }
        let owners = shard::assign(&tests, count, times.as_ref());
        shard = Some(Shard::new(index, count, &tests, &owners));
        let total = tests.len();
        let mut owners = owners.into_iter();
        excluded.extend(tests.extract_if(.., |_| owners.next() != Some(index)));
        diagnostics.note(format_args!(
            "Selecting shard {index}/{count} = size {}/{total}",
            tests.len()
        ));
    }
    excluded.extend(tests.extract_if(.., |test| !is_wanted(test)));

    match settings.order {
        Order::Lexical => {}
        Order::Random => fastrand::shuffle(&mut tests),
        Order::Smart => {
            let urgency = |test: &Test| {
                test.history
                    .map_or((false, 0.0), |last| (last.failed, last.seconds))
            };
            tests.sort_by(|a, b| {
                let (a, b) = (urgency(a), urgency(b));
                b.0.cmp(&a.0).then(b.1.total_cmp(&a.1))
            });
        }
    }
    if let Some(limit) = settings.max_tests {
        excluded.extend(tests.drain(limit.get().min(tests.len())..));
    }
    Ok(Selection {
        chosen: tests,
        excluded,
        nothing_matched,
        nothing_asked_for,
        shard,
    })
}

/// Takes out the tests whose names do not match as `wanted`. A GoogleTest program whose own name does
/// not match is judged case by case.
fn filter(tests: &mut Vec<Test>, regex: &Regex, wanted: bool) -> Result<Vec<Test>> {
    let mut narrowed = HashSet::new();
    let mut stays = Vec::with_capacity(tests.len());
    for test in tests.iter_mut() {
        let matches = regex.is_match(&test.name)?;
        stays.push(matches == wanted);
        if let Kind::GoogleTest { program, cases, .. } = &mut test.kind
            && !matches
        {
            let matching = cases.iter().map(|case| Ok(regex.is_match(&case.name)?));
            let matching = matching.collect::<Result<Vec<bool>>>()?;
            if matching.contains(&true) {
                narrowed.insert(program.clone());
                let stays = stays.last_mut().expect("one was just added");
                *stays = matching.contains(&wanted);
                let mut matching = matching.into_iter();
                cases.retain(|_| !*stays || matching.next() == Some(wanted));
            }
        }
    }
    for test in tests.iter_mut() {
        if let Kind::GoogleTest {
            program, by_name, ..
        } = &mut test.kind
        {
            *by_name |= narrowed.contains(program);
        }
    }
    let mut stays = stays.into_iter();
    Ok(tests
        .extract_if(.., |_| stays.next() == Some(false))
        .collect())
}
