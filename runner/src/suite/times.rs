//! lit's `.lit_test_times.txt`: on each line the seconds a test took, negative if it failed, and
//! its name.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::Path;

use litrun_config::Suite;

use crate::suite::test::{History, Test};
use crate::support::atomic;
use crate::support::console::Diagnostics;

const FILE_NAME: &str = ".lit_test_times.txt";

#[derive(Debug, Default)]
pub(crate) struct Times(BTreeMap<String, f64>);

impl Times {
    /// Reads a file that the user named, in which a bad line is an error.
    pub fn read(file: &Path) -> anyhow::Result<Self> {
        let bytes = std::fs::read(file)
            .map_err(|error| anyhow::anyhow!("cannot read {}: {error}", file.display()))?;
        match Self::parse(&bytes) {
            (times, None) => Ok(times),
            (_, Some(line)) => anyhow::bail!(
                "{}:{line}: expected seconds, a space and a test's name",
                file.display()
            ),
        }
    }

    /// A suite's history only orders its tests, so a missing file or a torn line does no harm.
    fn of_suite(suite: &Suite) -> Self {
        std::fs::read(suite.exec_root.join(FILE_NAME))
            .or_else(|_| std::fs::read(suite.source_root.join(FILE_NAME)))
            .map(|bytes| Self::parse(&bytes).0)
            .unwrap_or_default()
    }

    /// The good lines, and the number of the first bad one.
    fn parse(bytes: &[u8]) -> (Self, Option<usize>) {
        let text = String::from_utf8_lossy(bytes);
        let (mut times, mut first_bad) = (Self::default(), None);
        for (index, line) in text.trim_start_matches('\u{feff}').lines().enumerate() {
            let entry = line
                .trim()
                .split_once([' ', '\t'])
                .and_then(|(seconds, name)| {
                    let seconds = seconds
                        .parse()
                        .ok()
                        .filter(|seconds: &f64| seconds.is_finite())?;
                    Some((name.trim_start().to_owned(), seconds))
                });
            if entry.is_none() && !line.trim().is_empty() {
                first_bad.get_or_insert(index + 1);
            }
            times.0.extend(entry);
        }
        (times, first_bad)
    }

    /// Looks a test up by its identity, then by its name, then by its path in the suite.
    pub fn of(&self, test: &Test) -> Option<History> {
        let under = |name: &str| self.0.get(name.trim());
        let seconds = under(&test.identity())
            .or_else(|| under(&test.name))
            .or_else(|| under(test.name_in_suite()))?;
        Some(History {
            seconds: seconds.abs(),
            failed: *seconds < 0.0,
        })
    }

    fn record(&mut self, name: &str, History { seconds, failed }: History) {
        self.0.insert(
            name.trim().to_owned(),
            if failed { -seconds.max(1e-6) } else { seconds },
        );
    }

    fn write(&self, file: &Path) -> io::Result<()> {
        atomic::write_with(file, |out| {
            self.0
                .iter()
                .try_for_each(|(name, seconds)| writeln!(out, "{seconds:.6e} {name}"))
        })
    }
}

/// Gives each test the history that its suite has recorded.
pub(crate) fn recall(tests: &mut [Test]) {
    let mut by_root = HashMap::new();
    for test in tests {
        let root = test.suite.exec_root.as_os_str();
        if !by_root.contains_key(root) {
            by_root.insert(root.to_owned(), Times::of_suite(&test.suite));
        }
        test.history = by_root[root].of(test);
    }
}

/// Adds this run's times to each suite's history.
pub(crate) fn remember(ran: &[(&Test, History)], diagnostics: &Diagnostics) {
    let mut by_root = HashMap::new();
    for &(test, history) in ran {
        let suite = &test.suite;
        let times = by_root
            .entry(suite.exec_root.as_os_str())
            .or_insert_with(|| Times::of_suite(suite));
        times.record(test.name_in_suite(), history);
    }
    for (root, times) in by_root {
        let file = Path::new(root).join(FILE_NAME);
        if let Err(error) = std::fs::create_dir_all(root).and_then(|()| times.write(&file)) {
            diagnostics.warning(format_args!(
                "Could not save test time: {}: {error}",
                file.display()
            ));
        }
    }
}

/// Writes this run's times under the tests' identities, for `--shard-times`.
pub(crate) fn save(ran: &[(&Test, History)], file: &Path) -> io::Result<()> {
    let mut times = Times::default();
    for &(test, history) in ran {
        times.record(&test.identity(), history);
    }
    times.write(file)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_lits_format_and_ours_and_skips_torn_lines() {
        let (times, first_bad) = Times::parse(
            b"\xef\xbb\xbf1.500000e-02 a b.ll \r\n\n-2.000000e0 S :: c.ll\t\nnan d.ll\n1.5e-0",
        );
        let expected = [("S :: c.ll".to_owned(), -2.0), ("a b.ll".to_owned(), 0.015)];
        assert_eq!(times.0, expected.into());
        assert_eq!(first_bad, Some(4));
    }
}
