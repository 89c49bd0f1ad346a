//! Writes out long flags that were shortened, as `--xunit` for `--xunit-xml-output`.
//!
//! An abbreviation that lit accepts has lit's meaning, whatever flags litrun adds. Any other must
//! be the start of just one flag.

use std::ffi::OsString;

use bstr::{ByteSlice, ByteVec};
use clap::{Arg, Command};

/// The long flags of lit 23.
const LITS_FLAGS: &str = "\
    allow-empty-runs config-prefix debug diagnostic-level echo-all-commands exclude-xfail filter \
    filter-failed filter-out gtest-sharding help ignore-fail incremental max-failures \
    max-retries-per-test max-tests max-time min-output-interval no-execute no-gtest-sharding \
    no-progress-bar no-terse-summary num-shards order output param path per-test-coverage \
    print-result-after progress-bar quiet relative-paths report-failures-only resultdb-output \
    run-shard show-all show-excluded show-fixed show-flakypass show-pass show-skipped \
    show-suites show-tests show-unsupported show-used-features show-xfail shuffle \
    skip-test-time-recording succinct terse-summary test-output threads time-tests \
    time-trace-output timeout unsupported unsupported-not update-tests \
    use-unique-output-file-name verbose version vg vg-arg vg-leak workers xfail xfail-not \
    xunit-xml-output";

#[derive(Debug, thiserror::Error)]
#[error("--{start} is ambiguous: it could be --{}", choices.join(", --"))]
pub(super) struct AmbiguousFlag {
    start: String,
    choices: Vec<String>,
}

/// Replaces each abbreviation among `words`, whose first is the program.
pub(super) fn expand(command: &Command, words: &mut [OsString]) -> Result<(), AmbiguousFlag> {
    let mut words = words.iter_mut().skip(1).take_while(|word| *word != "--");
    while let Some(word) = words.next() {
        let Some(text) = word.as_encoded_bytes().strip_prefix(b"--") else {
            continue;
        };
        let (start, value) = text.split_at(text.find_byte(b'=').unwrap_or(text.len()));
        // clap explains a flag that does not exist.
        let Some((name, flag)) = meaning(command, &start.to_str_lossy())? else {
            continue;
        };
        if value.is_empty() && flag.is_allow_hyphen_values_set() {
            words.next();
        }
        *word = [b"--", name.as_bytes(), value]
            .concat()
            .into_os_string_lossy();
    }
    Ok(())
}

fn meaning<'a>(
    command: &'a Command,
    start: &str,
) -> Result<Option<(&'a str, &'a Arg)>, AmbiguousFlag> {
    let names = command.get_arguments().flat_map(|flag| {
        let aliases = flag.get_all_aliases().unwrap_or_default();
        (flag.get_long().into_iter().chain(aliases)).map(move |name| (name, flag))
    });
    let mut all = Vec::from_iter(names.filter(|(name, _)| name.starts_with(start)));
    all.sort_by_key(|(name, _)| *name);
    let is_lits = |(name, _): &(&str, _)| LITS_FLAGS.split(' ').any(|it| it == *name);
    match (
        &all[..],
        &Vec::from_iter(all.iter().copied().filter(is_lits))[..],
    ) {
        ([], _) => Ok(None),
        // A whole name sorts before all that start with it.
        ([first, ..], _) if first.0 == start => Ok(Some(*first)),
        ([only], _) | (_, [only]) => Ok(Some(*only)),
        _ => Err(AmbiguousFlag {
            start: start.to_owned(),
            choices: all.iter().map(|(name, _)| (*name).to_owned()).collect(),
        }),
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;
    use crate::cli::Args;

    /// Prints each start of a long flag that lit's parser accepts, and the flag that it takes it for.
    const ASK_LIT: &str = "
import argparse, lit.cl_arguments
def show(parser, *_):
    flags = [flag for flag in parser._option_string_actions if flag.startswith('--')]
    for start in {flag[:end] for flag in flags for end in range(3, len(flag) + 1)}:
        found = [start] if start in flags else [it[1] for it in parser._get_option_tuples(start)]
        if len(found) == 1:
            print(start, found[0])
    raise SystemExit
argparse.ArgumentParser.parse_args = show
lit.cl_arguments.parse_args()
";

    fn expanded(line: &str) -> Result<String, String> {
        let mut words = Vec::from_iter(line.split(' ').map(OsString::from));
        expand(&Args::command(), &mut words).map_err(|error| error.to_string())?;
        Ok(words.join(" ".as_ref()).into_string().unwrap())
    }

    #[test]
    fn whatever_lit_accepts_has_lits_meaning() {
        let python = std::env::var("LIT_PYTHON_BIN").expect("see .ci/test") + "/python3";
        let asked = std::process::Command::new(python)
            .args(["-c", ASK_LIT])
            .output();
        let answers = String::from_utf8(asked.unwrap().stdout).unwrap();
        assert!(answers.lines().count() > 500, "{answers}");
        let command = Args::command();
        for (start, flag) in answers.lines().filter_map(|line| line.split_once(' ')) {
            let meant = meaning(&command, &start[2..])
                .unwrap()
                .map(|(name, _)| name);
            assert_eq!(meant, Some(&flag[2..]), "{start}");
        }
    }

    #[test]
    fn only_flags_are_expanded_and_an_ambiguous_one_lists_its_choices() {
        assert_eq!(
            expanded("litrun --qu --ll=--qu --vg-a --qu --nothing -- --qu").unwrap(),
            "litrun --quiet --llvm-bin=--qu --vg-arg --qu --nothing -- --qu"
        );
        assert_eq!(
            expanded("litrun --wa").unwrap_err(),
            "--wa is ambiguous: it could be --warm-tools, --watch"
        );
    }
}
