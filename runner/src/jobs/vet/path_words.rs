//! The words that a test's checks look for, and that the path of somebody's checkout could hold.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use bstr::ByteSlice;
use indexmap::IndexSet;
use litrun_filecheck::outline::{self, Kind};
use litrun_shell::commands::Model;

use crate::suite::test::Test;

/// Signs that the paths of build bots have. Jenkins adds `@2` to a second workspace.
const ON_BOTS: [&str; 2] = ["job@2", "libc++"];

/// Both leave room, within a path of 4,096 bytes and a name of 255.
const MAX_PATH_BYTES: usize = 1000;
const MAX_NAME_BYTES: usize = 100;

/// The words of patterns that must not match come first, then patterns that are just one word.
pub(super) fn of(test: &Test, model: &Model) -> Vec<String> {
    let mut excluded = Vec::new();
    let mut prefixes = BTreeMap::<_, BTreeSet<_>>::new();
    for call in model.calls() {
        if call.name().ends_with("grep") && call.is_negated() {
            excluded.extend(call.args.iter().find(|it| !it.starts_with('-')).cloned());
        }
        let Some(usage) = call.filecheck_usage(None) else {
            continue;
        };
        excluded.extend(call.options(&["implicit-check-not"]).map(String::from));
        // A check file that the test makes is taken to be a part of its own text.
        let file = usage
            .check_file
            .filter(|it| it.starts_with(&test.suite.source_root) && it.is_file());
        (prefixes
            .entry(file.unwrap_or_else(|| test.file()))
            .or_default())
        .extend(usage.check_prefixes);
    }
    let mut wanted = Vec::new();
    for (file, prefixes) in prefixes {
        let text = std::fs::read(file).unwrap_or_default();
        for directive in outline::directives(&text, &Vec::from_iter(prefixes), &[]) {
            let list = if directive.kind == Kind::Not {
                &mut excluded
            } else {
                &mut wanted
            };
            list.push(text[directive.body].trim().to_str_lossy().into_owned());
        }
    }
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || "_.-".contains(c);
    // The parts of a name matter too, since a dot may stand for any character.
    let parts = excluded.iter().flat_map(|it| {
        (it.split(move |c| !is_in_name(c))).chain(it.split(|c: char| !c.is_ascii_alphanumeric()))
    });
    let is_word = |text: &&str| {
        text.trim_start_matches(['_', '.'])
            .starts_with(|c: char| c.is_ascii_alphabetic())
            && text.len() <= MAX_NAME_BYTES
            && text.chars().all(is_in_name)
    };
    let plain = wanted
        .iter()
        .filter(|it| it.chars().all(|c| c.is_ascii_alphanumeric()));
    let words = parts.chain(plain.map(String::as_str)).filter(is_word);
    let mut bytes = 0;
    let words = IndexSet::<_>::from_iter(ON_BOTS.into_iter().chain(words)).into_iter();
    let fitting = words.take_while(|word| {
        bytes += word.len() + 1;
        bytes <= MAX_PATH_BYTES
    });
    fitting.map(String::from).collect()
}

/// A relative path that holds them all.
pub(super) fn as_path(words: &[String]) -> PathBuf {
    let mut names = Vec::<String>::new();
    for word in words {
        match names.last_mut().filter(|name| name.len() < MAX_NAME_BYTES) {
            Some(name) => name.extend(["-", word]),
            None => names.push(word.clone()),
        }
    }
    names.iter().collect()
}
