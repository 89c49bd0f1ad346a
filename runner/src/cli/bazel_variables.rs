//! Reads what Bazel asks of a test: <https://bazel.build/reference/test-encyclopedia>.

use std::env;
use std::fs::File;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use fancy_regex::Regex;

/// What Bazel's variables say. Each part is absent when its variable is unset or empty.
#[derive(Debug, Clone, Default)]
pub(crate) struct Bazel {
    /// Where the JUnit report goes.
    pub junit: Option<PathBuf>,
    /// This shard's number, counting from 1 as `--run-shard` does, and the number of shards.
    pub shard: Option<(NonZeroUsize, NonZeroUsize)>,
    /// `--test_filter`, read as `--filter` is.
    pub filter: Option<Regex>,
    /// The one folder that a test is sure to be able to write in.
    pub scratch_dir: Option<PathBuf>,
}

impl Bazel {
    /// Reads the variables, and tells Bazel that its shards are honoured.
    pub fn from_environment() -> Result<Self> {
        let shard = match (text("TEST_SHARD_INDEX")?, text("TEST_TOTAL_SHARDS")?) {
            (None, None) => None,
            (index, count) => Some(shard(
                &index.unwrap_or_default(),
                &count.unwrap_or_default(),
            )?),
        };
        let filter = text("TESTBRIDGE_TEST_ONLY")?
            .map(|pattern| filter(&pattern))
            .transpose()?;
        // Without this file, Bazel assumes that every shard ran every test, and fails the target.
        if let Some(file) = path("TEST_SHARD_STATUS_FILE")? {
            File::create(&file).with_context(|| {
                format!("cannot write TEST_SHARD_STATUS_FILE, {}", file.display())
            })?;
        }
        Ok(Self {
            junit: path("XML_OUTPUT_FILE")?,
            shard,
            filter,
            scratch_dir: path("TEST_TMPDIR")?,
        })
    }
}

fn text(name: &str) -> Result<Option<String>> {
    match env::var(name) {
        Err(env::VarError::NotPresent) => Ok(None),
        found => Ok(Some(found.context(name.to_owned())?).filter(|text| !text.is_empty())),
    }
}

fn path(name: &str) -> Result<Option<PathBuf>> {
    let value = env::var_os(name).filter(|value| !value.is_empty());
    Ok(value.map(std::path::absolute).transpose()?)
}

/// Bazel counts shards from 0.
fn shard(index: &str, count: &str) -> Result<(NonZeroUsize, NonZeroUsize)> {
    match (index.parse::<usize>(), count.parse::<NonZeroUsize>()) {
        (Ok(index), Ok(count)) if index < count.get() => {
            Ok((NonZeroUsize::MIN.saturating_add(index), count))
        }
        _ => bail!(
            "TEST_SHARD_INDEX must be a number below TEST_TOTAL_SHARDS, but they are '{index}' and '{count}'"
        ),
    }
}

fn filter(pattern: &str) -> Result<Regex> {
    litrun_config::compile_python_regex(&format!("(?i){pattern}"))
        .with_context(|| format!("--test_filter must be a regular expression, not '{pattern}'"))
}
