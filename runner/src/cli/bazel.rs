//! `--bazel`: Bazel's test protocol, as further settings.

use anyhow::ensure;

use super::bazel_variables::Bazel;
use crate::report::settings::Reports;
use crate::run::settings::Settings;
use crate::suite::select::Sharding;

pub(super) fn apply(settings: &mut Settings, reports: &mut Reports) -> anyhow::Result<()> {
    let bazel = Bazel::from_environment()?;
    if let Some((index, count)) = bazel.shard {
        ensure!(
            settings.selecting.sharding.is_none(),
            "--num-shards cannot be used in a target that Bazel shards, since tests would be lost"
        );
        settings.selecting.sharding = Some(Sharding {
            index: index.get(),
            count: count.get(),
        });
    }
    settings.selecting.bazel_filter = bazel.filter;
    reports.bazel_junit = bazel.junit;
    if let Some(folder) = bazel.scratch_dir {
        // This fails only if it has been done before.
        let _ = tempfile::env::override_temp_dir(&folder);
        settings.config.scratch_dir = Some(folder);
    }
    Ok(())
}
