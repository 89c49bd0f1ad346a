//! Finds checks that check nothing, and lines that would fail on another machine, in the text of a test
//! or of a check file.
//!
//! `finding` names the rules. Each other module with an `examine` function holds a few related ones.

mod conflicts;
mod directives;
pub mod features;
mod finding;
mod head;
mod keywords;
pub mod passed_over;
pub mod portability;
pub mod run_lines;
pub mod substitutions;
mod wording;

use std::collections::BTreeSet;

pub use finding::{Finding, LintRule, not_silenced};

/// What the FileCheck commands that read one file look for.
#[derive(Default)]
pub struct Readers {
    /// Those of all the commands.
    pub check_prefixes: BTreeSet<String>,
    /// Likewise.
    pub comment_prefixes: BTreeSet<String>,
    /// The check prefixes of the commands that do not stand behind `not`.
    pub meant_to_pass: BTreeSet<String>,
    /// A command that we cannot see into may look for more.
    pub is_partial: bool,
}

impl Readers {
    /// Adds the commands of another test.
    pub fn join(&mut self, other: Self) {
        self.check_prefixes.extend(other.check_prefixes);
        self.comment_prefixes.extend(other.comment_prefixes);
        self.meant_to_pass.extend(other.meant_to_pass);
        self.is_partial |= other.is_partial;
    }
}

/// The findings of every rule that needs only a file's text and its `readers`.
pub fn examine(text: &[u8], readers: &Readers, is_test: bool) -> Vec<Finding> {
    // Tests that were not selected may use a shared check file's other prefixes.
    let knows_all_prefixes = is_test && !readers.is_partial;
    let mut findings = directives::examine(text, readers, knows_all_prefixes);
    findings.extend(conflicts::examine(text));
    if is_test {
        findings.extend(keywords::examine(text));
    }
    findings
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config {
            cases: 1000,
            rng_seed: RngSeed::Fixed(52037),
            failure_persistence: None,
            ..Config::default()
        })]

        #[test]
        fn findings_point_into_any_file(
            pieces in prop::collection::vec(prop_oneof![
                r"CHECK|CHECk|-NEXT|_NOT|-COUNT-|RUN|END\.|GCN|\{LITERAL\}|litrun-allow-file\(|[-:; é)\r\n]"
                    .prop_map(String::into_bytes),
                prop::collection::vec(any::<u8>(), 1),
            ], 0..24),
        ) {
            let text = pieces.concat();
            let mut readers = Readers::default();
            readers.check_prefixes.insert("CHECK".into());
            readers.meant_to_pass.insert("CHECK".into());
            for found in not_silenced(&text, examine(&text, &readers, true)) {
                let line = text.split(|&byte| byte == b'\n').nth(found.line - 1);
                prop_assert!(line.is_some_and(|line| found.column <= line.len()));
            }
        }
    }
}
