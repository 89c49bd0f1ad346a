//! Decides which prefix checks each function: the first on which all its RUN lines agree.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;

use super::generator::Generator;
use super::run_lines::RunLine;

/// What one RUN line printed for one function.
pub(super) trait Body: Clone {
    /// Makes this body stand for `other` too, if one set of checks can match both.
    fn absorb(&mut self, other: &Self) -> bool;

    /// Whether the checks are only a label, which leaves the RUN line free to use its next prefix.
    fn is_bare(&self) -> bool {
        false
    }
}

/// For each prefix, its functions in the order of the output. `None` marks a disagreement, or
/// checks that must stay as they are.
pub(super) struct Table<'a, B> {
    generator: &'a Generator<'a>,
    prefixes: HashMap<&'a str, IndexMap<String, Option<B>>>,
    /// How many of those functions the prefix's first RUN line printed.
    first_counts: HashMap<&'a str, usize>,
}

/// One block of checks to write.
pub(super) struct CheckBlock<'a, B> {
    pub prefix: &'a str,
    /// The RUN line's prefixes up to this one. The block may use variables that they defined.
    pub scope: &'a [String],
    pub body: &'a B,
}

impl<'a, B: Body> Table<'a, B> {
    pub fn new(generator: &'a Generator<'a>) -> Self {
        Self {
            generator,
            prefixes: HashMap::new(),
            first_counts: HashMap::new(),
        }
    }

    pub fn add(&mut self, run: &'a RunLine<'_>, functions: &[(impl AsRef<str>, B)]) {
        for prefix in &run.prefixes {
            let is_first_user = !self.prefixes.contains_key(prefix.as_str());
            let known = self.prefixes.entry(prefix).or_default();
            for (name, body) in functions {
                let name = name.as_ref();
                let stays =
                    self.generator.is_frozen(prefix) || self.generator.authorship.keeps(run, name);
                match known.get_mut(name) {
                    _ if stays => _ = known.insert(name.to_string(), None),
                    Some(slot) => _ = slot.take_if(|shared| !shared.absorb(body)),
                    None => _ = known.insert(name.to_string(), is_first_user.then(|| body.clone())),
                }
            }
            self.first_counts.entry(prefix).or_insert(known.len());
        }
    }

    /// The functions that the first RUN line with this prefix printed.
    pub fn functions(&self, prefix: &str) -> impl Iterator<Item = &str> {
        let names = self.prefixes[prefix].keys().map(String::as_str);
        names.take(self.first_counts[prefix])
    }

    /// The blocks that check a function for RUN lines with these lists of prefixes.
    pub fn blocks<'t>(&'t self, function: &str, runs: &[&'t [String]]) -> Vec<CheckBlock<'t, B>> {
        let chosen = self.first_fitting(function, runs, |_| false);
        let sees_two = |prefixes: &&[String]| {
            let is_seen = |it: &&CheckBlock<'_, B>| {
                !it.body.is_bare() && prefixes.iter().any(|own| own == it.prefix)
            };
            chosen.iter().filter(is_seen).count() > 1
        };
        if !runs.iter().any(sees_two) {
            return chosen;
        }
        // A RUN line names its own prefix before a shared one, and could never pass with checks under
        // both. So the most widely shared prefixes go first, and bar those that they would double.
        let users = |prefix: &str| {
            runs.iter()
                .filter(|it| it.iter().any(|own| own == prefix))
                .count()
        };
        let mut candidates: Vec<&String> = runs.iter().copied().flatten().collect();
        candidates.retain(|prefix| {
            !self
                .first_fitting(function, runs, |other| other != *prefix)
                .is_empty()
        });
        candidates.sort_by_key(|prefix| std::cmp::Reverse(users(prefix)));
        let mut taken: Vec<&String> = Vec::new();
        for prefix in candidates {
            let mut sharing = runs.iter().filter(|prefixes| prefixes.contains(prefix));
            if !sharing.any(|prefixes| taken.iter().any(|it| prefixes.contains(it))) {
                taken.push(prefix);
            }
        }
        self.first_fitting(function, runs, |prefix| !taken.contains(&prefix))
    }

    /// For each RUN line, a block under the first prefix that can check the function.
    fn first_fitting<'t>(
        &'t self,
        function: &str,
        runs: &[&'t [String]],
        is_barred: impl Fn(&String) -> bool,
    ) -> Vec<CheckBlock<'t, B>> {
        let entry = |prefix: &String| self.prefixes[prefix.as_str()].get(function);
        // A RUN line that does not print the function must not see checks for it.
        let barred: HashSet<&String> = (runs.iter().copied())
            .filter(|prefixes| prefixes.iter().any(|prefix| entry(prefix).is_none()))
            .flatten()
            .collect();
        let mut blocks: Vec<CheckBlock<'t, B>> = Vec::new();
        for prefixes in runs {
            for (index, prefix) in prefixes.iter().enumerate() {
                if blocks.iter().any(|block| block.prefix == prefix) {
                    break;
                }
                let Some(Some(body)) =
                    entry(prefix).filter(|_| !barred.contains(prefix) && !is_barred(prefix))
                else {
                    continue;
                };
                let scope = &prefixes[..=index];
                blocks.push(CheckBlock {
                    prefix,
                    scope,
                    body,
                });
                if !body.is_bare() {
                    break;
                }
            }
        }
        blocks
    }
}

pub(super) fn prefix_lists<'a>(runs: &'a [RunLine<'_>]) -> Vec<&'a [String]> {
    runs.iter().map(|run| run.prefixes.as_slice()).collect()
}

/// By convention, only the last line is checked in a function whose name starts with `stress`.
pub(super) fn checked_part(function: &str, body: &str) -> String {
    match function.starts_with("stress") {
        true => body.lines().last().unwrap_or_default().to_owned(),
        false => body.to_owned(),
    }
}
