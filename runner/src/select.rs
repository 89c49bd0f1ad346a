//! Chooses which of the discovered tests run, and in what order.

use anyhow::Result;

use crate::cli::{Order, SelectionArgs};
use crate::console::Diagnostics;
use crate::shard::{self, Shard};
use crate::test::Test;
use crate::times::Times;

pub(crate) struct Selection {
    /// In the order that they should start.
    pub chosen: Vec<Test>,
    pub excluded: Vec<Test>,
    /// The filters left nothing, before any shard was cut.
    pub nothing_matched: bool,
    pub shard: Option<Shard>,
}

pub(crate) fn select(
    mut tests: Vec<Test>,
    args: &SelectionArgs,
    diagnostics: &Diagnostics,
) -> Result<Selection> {
    tests.sort_by(|a, b| a.name.cmp(&b.name));
    let mut excluded = Vec::new();
    for (regex, wanted) in [(&args.filter, true), (&args.filter_out, false)] {
        if let Some(regex) = regex {
            let matches = tests.iter().map(|test| Ok(regex.is_match(&test.name)?));
            let mut matches = matches.collect::<Result<Vec<bool>>>()?.into_iter();
            excluded.extend(tests.extract_if(.., |_| matches.next() != Some(wanted)));
        }
    }
    let is_wanted =
        |test: &Test| !args.filter_failed || test.history.is_some_and(|history| history.failed);
    let nothing_matched = !tests.iter().any(is_wanted);

    // Shards are cut before anything that depends on this machine's history.
    let mut shard = None;
    if let (Some(index), Some(count)) = (args.run_shard, args.num_shards) {
        let times = args.shard_times.as_deref().map(Times::read).transpose()?;
        let owners = shard::assign(&tests, count.get(), times.as_ref());
        shard = Some(Shard::new(index.get(), count.get(), &tests, &owners));
        let total = tests.len();
        let mut owners = owners.into_iter();
        excluded.extend(tests.extract_if(.., |_| owners.next() != Some(index.get())));
        diagnostics.note(format_args!(
            "Selecting shard {index}/{count} = size {}/{total}",
            tests.len()
        ));
    }
    excluded.extend(tests.extract_if(.., |test| !is_wanted(test)));

    match args.order() {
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
    if let Some(limit) = args.max_tests {
        excluded.extend(tests.drain(limit.get().min(tests.len())..));
    }
    Ok(Selection {
        chosen: tests,
        excluded,
        nothing_matched,
        shard,
    })
}
