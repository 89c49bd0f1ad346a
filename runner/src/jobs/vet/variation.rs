//! Compares what FileCheck has read in two runs, apart from the addresses and timings that always differ.

use std::borrow::Cow;
use std::sync::LazyLock;

use bstr::ByteSlice;
use regex::bytes::Regex;

/// Output that comes in one of two orders shows both in seven vettings out of eight.
const COMPARED_RUNS: usize = 4;

/// How many plain runs show whether a failure or a difference was only chance.
pub(super) const CONFIRMING_RUNS: usize = 6;

/// What one FileCheck call was given.
pub(super) struct CheckedText {
    /// The position of its line in the script.
    pub index: usize,
    pub text: Vec<u8>,
}

/// The first run's texts. Runs that are made for other reasons spare plain ones, if they agree with it.
#[derive(Default)]
pub(super) struct Comparison {
    first: Vec<CheckedText>,
    alike: usize,
    is_in_doubt: bool,
}

impl Comparison {
    pub fn with(first: Vec<CheckedText>) -> Self {
        Self {
            first,
            ..Self::default()
        }
    }

    /// Takes in a run whose surroundings may be the cause of a difference or a failure.
    pub fn add(&mut self, texts: &[CheckedText], has_failed: bool) {
        self.is_in_doubt |= has_failed || self.difference(texts).is_some();
        self.alike += usize::from(texts.len() == self.first.len());
    }

    /// How many more runs are needed, in the first one's surroundings.
    pub fn runs_needed(&self) -> usize {
        match self.is_in_doubt {
            true => CONFIRMING_RUNS,
            false if self.first.is_empty() => 0,
            false => (COMPARED_RUNS - 1).saturating_sub(self.alike),
        }
    }

    /// The position in the script of the first call whose input differs, and the two lines.
    pub fn difference<'a>(&'a self, texts: &'a [CheckedText]) -> Option<(usize, [&'a [u8]; 2])> {
        let pairs = self.first.iter().zip(texts);
        (pairs.take_while(|(a, b)| a.index == b.index))
            .find_map(|(a, b)| Some((a.index, first_difference(&a.text, &b.text)?)))
    }
}

/// The first lines that differ, as they were printed. A text that has ended gives an empty one.
fn first_difference<'a>(a: &'a [u8], b: &'a [u8]) -> Option<[&'a [u8]; 2]> {
    // A table of timers is sorted by time, and has a column only for the clocks that moved. A time
    // trace has only the events that took long enough.
    static TIMER_ROW: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?-u)\d\.\d+ \( ?\d+\.\d%\)|---Wall Time---|^ ?"time\.|"traceEvents""#)
            .expect("it is valid")
    });
    if a == b {
        return None;
    }
    let [mut a, mut b] = [a, b].map(|text| text.lines().filter(|line| !TIMER_ROW.is_match(line)));
    loop {
        match (a.next(), b.next()) {
            (None, None) => return None,
            (Some(a), Some(b)) if a == b || steady(a) == steady(b) => {}
            (a, b) => return Some([a, b].map(Option::unwrap_or_default)),
        }
    }
}

/// The line without what differs from run to run by its nature.
fn steady(line: &[u8]) -> Cow<'_, [u8]> {
    static VOLATILE: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r#"(?x-u)
              0x[0-9a-fA-F]{6,16}\b                        # an address
            | \ ?\b\d+\.\d+(e[-+]?\d+)?                    # seconds, or a share of them
            | \d+\ ?(ns|us|ms|s)\b
            | \d\d:\d\d:\d\d                               # the time of day
            | "(ts|dur|pid|tid|beginningOfTime)":\ ?\d+    # in a time trace that was reformatted
            | lit-tmp-[^\s'"]*                             # a file in TMPDIR
        "#;
        Regex::new(pattern).expect("it is valid")
    });
    VOLATILE.replace_all(line, &b"?"[..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_and_timings_may_differ_and_nothing_else() {
        let rows = [
            ("Node 0x55d0c2a41b30\nend", "Node 0x5581ffe09e10\nend", None),
            (
                "took 0.0132 seconds, 9 ms",
                "took 0.0209 seconds, 11 ms",
                None,
            ),
            (
                " 0.2 ( 66.0%) A\n 0.1 ( 34.0%) B",
                " 0.3 ( 75.0%) B\n 0.1 ( 25.0%) A",
                None,
            ),
            ("same\na\nb", "same\nb\na", Some(["a", "b"])),
            (
                "v_mov_b32 v1, 0x10",
                "v_mov_b32 v1, 0x20",
                Some(["v_mov_b32 v1, 0x10", "v_mov_b32 v1, 0x20"]),
            ),
            ("a\nb", "a", Some(["b", ""])),
            ("neg v1.4s", "neg v2.4s", Some(["neg v1.4s", "neg v2.4s"])),
            (
                r#"{"traceEvents":[{"name":"A"}"#,
                r#"{"traceEvents":[]"#,
                None,
            ),
        ];
        for (a, b, expected) in rows {
            let expected = expected.map(|lines: [&str; 2]| lines.map(str::as_bytes));
            assert_eq!(
                first_difference(a.as_bytes(), b.as_bytes()),
                expected,
                "{a}"
            );
        }
    }
}
