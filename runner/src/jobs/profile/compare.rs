//! Tells which commands have grown since a saved profile by more than noise explains.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::sample::{Sampled, lowest, median};
use super::saved::{Identity, Profile, SavedCommand};
use crate::run::timing::units::Quantity;

/// Growth below this is not listed, unless the threshold is lower still.
const SMALLEST_GROWTH: f64 = 0.1;
/// The start-up of a program varies by about this much, however still the machine.
const NOISE_SECONDS: f64 = 0.010;
const NOISE_BYTES: f64 = 4e6;
/// A command is only slower once it has been in this many runs, or in fewer if it takes twice as long.
pub(super) const RUNS_TO_CONFIRM: usize = 8;
const RUNS_WHEN_DOUBLED: usize = 3;

pub(super) struct Baseline {
    pub pace: f64,
    /// One for each suite that has such a command.
    commands: BTreeMap<Identity, Vec<SavedCommand>>,
    /// The growth that fails the run, as a part of the old figure.
    pub threshold: f64,
    /// The folder that saved tests' paths start with, and the one that this run's have instead.
    pub moved: OnceLock<(PathBuf, PathBuf)>,
}

/// A figure of a command that has grown beyond the noise.
pub(super) struct Growth {
    pub quantity: Quantity,
    pub old: f64,
    pub new: f64,
}

impl Growth {
    /// As a part of the old figure.
    pub fn relative(&self) -> f64 {
        self.new / self.old.max(1e-6) - 1.0
    }
}

impl Baseline {
    pub fn new(profile: Profile, threshold: f64) -> Self {
        let mut commands = BTreeMap::<_, Vec<_>>::new();
        for command in profile.commands {
            (commands.entry(command.identity.clone()).or_default()).push(command);
        }
        Self {
            pace: profile.pace,
            commands,
            threshold,
            moved: OnceLock::new(),
        }
    }

    pub fn len(&self) -> usize {
        self.commands.values().map(Vec::len).sum()
    }

    /// Tests with no configuration are named from the folder that litrun was started in. If no
    /// path agrees, takes the change of folder that makes the most of them agree.
    pub fn align<'a>(&self, commands: impl Iterator<Item = &'a SavedCommand>) {
        let without_folder = |identity: &Identity| Identity {
            test: identity.test.rsplit('/').next().unwrap_or_default().into(),
            ..identity.clone()
        };
        let mut namesakes = BTreeMap::<_, Vec<&Path>>::new();
        for old in self.commands.keys() {
            (namesakes.entry(without_folder(old)).or_default()).push(old.test.as_ref());
        }
        let mut votes = BTreeMap::<(&Path, &Path), usize>::new();
        for SavedCommand { identity, .. } in commands {
            if self.commands.contains_key(identity) {
                return;
            }
            for old in namesakes
                .get(&without_folder(identity))
                .into_iter()
                .flatten()
            {
                let mut folders = old.ancestors().zip(Path::new(&identity.test).ancestors());
                if let Some(pair) = folders.find(|(old, new)| old.file_name() != new.file_name()) {
                    *votes.entry(pair).or_default() += 1;
                }
            }
        }
        if let Some(((old, new), _)) = votes.into_iter().max_by_key(|(_, count)| *count) {
            self.moved.get_or_init(|| (old.into(), new.into()));
        }
    }

    /// The saved command that did the same work.
    pub fn counterpart(&self, new: &SavedCommand) -> Option<&SavedCommand> {
        let mut identity = new.identity.clone();
        if let Some((from, to)) = self.moved.get() {
            let rest = Path::new(&identity.test).strip_prefix(to).ok()?;
            identity.test = from.join(rest).to_string_lossy().into_owned();
        }
        let old = match self.commands.get(&identity)?.as_slice() {
            // A suite may be named after the folder that it was checked out to.
            [only] => only,
            several => several.iter().find(|old| old.suite == new.suite)?,
        };
        (old.exit_code == new.exit_code).then_some(old)
    }

    /// How a command has grown, given the machine's pace while it was measured.
    pub fn growth(&self, new: &SavedCommand, paces: &[f64]) -> Vec<Growth> {
        let Some(old) = self.counterpart(new) else {
            return Vec::new();
        };
        let pace = median(paces.iter().copied()).unwrap_or(self.pace);
        // On a first look, which only decides what is measured again, one reading proves nothing.
        let drag = match paces.len() {
            1 => 0.0,
            _ => (pace / self.pace - 1.0).max(0.0),
        };
        let figures = [
            (Quantity::Seconds, &old.cpu, &new.cpu, NOISE_SECONDS, drag),
            (Quantity::Bytes, &old.memory, &new.memory, NOISE_BYTES, 0.0),
        ];
        let grown = figures
            .into_iter()
            .filter_map(|(quantity, before, after, floor, drag)| {
                let (old, new) = (lowest(before)?, lowest(after)?);
                let noise = floor + spread(before)? + spread(after)? + old * drag;
                let least = old * SMALLEST_GROWTH.min(self.threshold);
                (new - old > noise.max(least)).then_some(Growth { quantity, old, new })
            });
        grown.collect()
    }

    pub fn has_growth(&self, sampled: &Sampled) -> bool {
        (sampled.commands.values()).any(|it| !self.growth(it, &sampled.paces).is_empty())
    }

    /// Whether another run of the test could still show that a growth was noise.
    pub fn is_in_doubt(&self, sampled: &Sampled) -> bool {
        let mut commands = sampled.commands.values();
        commands.any(|command| {
            self.growth(command, &sampled.paces).iter().any(|growth| {
                let is_plain = growth.quantity == Quantity::Bytes || growth.relative() > 1.0;
                sampled.paces.len()
                    < if is_plain {
                        RUNS_WHEN_DOUBLED
                    } else {
                        RUNS_TO_CONFIRM
                    }
            })
        })
    }
}

/// How far the second lowest of a command's figures is from the lowest: how well that is known.
fn spread(values: &[f64]) -> Option<f64> {
    let mut values = values.to_vec();
    values.sort_by(f64::total_cmp);
    Some(values.get(1).unwrap_or(values.first()?) - values[0])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn command(suite: &str, cpu: &[f64], memory: f64) -> SavedCommand {
        let json = serde_json::json!({
            "suite": suite, "test": "a.ll", "run": "llc %s", "tool": "llc", "repeat": 0,
            "exit_code": 0, "cpu": cpu, "memory": [memory], "passes": {},
        });
        serde_json::from_value(json).unwrap()
    }

    #[test]
    fn only_growth_beyond_the_noise_counts() {
        use Quantity::{Bytes, Seconds};
        // Seconds before, seconds after, bytes after, the machine's pace, and what has grown.
        let table: [(&[f64], &[f64], _, _, &[Quantity]); 8] = [
            (&[1.0, 1.0], &[1.3, 1.3], 50e6, 1.0, &[Seconds]),
            (&[1.0, 1.0], &[1.0, 1.0], 60e6, 1.0, &[Bytes]),
            (&[1.0, 1.0], &[1.05, 1.05], 53e6, 1.0, &[]),
            (&[1.0, 1.0], &[3.0, 1.0], 50e6, 1.0, &[]),
            (&[1.0, 1.4], &[1.3, 1.3], 50e6, 1.0, &[]),
            (&[0.002, 0.002], &[0.008, 0.008], 50e6, 1.0, &[]),
            (&[1.0, 1.0], &[1.3, 1.3], 50e6, 1.35, &[]),
            (&[1.0, 1.0], &[2.0, 2.0], 50e6, 1.35, &[Seconds]),
        ];
        for (before, after, memory, pace, expected) in table {
            let baseline = Baseline::new(Profile::new(1.0, vec![command("s", before, 50e6)]), 0.2);
            let grown = baseline.growth(&command("s", after, memory), &[pace, pace]);
            let grown = Vec::from_iter(grown.iter().map(|growth| growth.quantity));
            assert_eq!(grown, expected, "{before:?} to {after:?}");
        }
    }

    #[test]
    fn tests_are_found_under_another_folder() {
        let at = |path: &str| {
            let mut command = command("s", &[1.0], 0.0);
            command.identity.test = path.into();
            command
        };
        let table = [
            (
                ["new/x/a.ll", "new/y/a.ll"],
                [Some("old/x/a.ll"), Some("old/y/a.ll")],
            ),
            (["a.ll", "b.ll"], [Some("old/x/a.ll"), Some("old/x/b.ll")]),
            (["old/z/b.ll", "old/y/a.ll"], [None, Some("old/y/a.ll")]),
        ];
        for (paths, expected) in table {
            let saved = ["old/x/a.ll", "old/x/b.ll", "old/y/a.ll"].map(at);
            let baseline = Baseline::new(Profile::new(1.0, saved.into()), 0.2);
            let commands = paths.map(at);
            baseline.align(commands.iter());
            let found = commands.map(|new| Some(&*baseline.counterpart(&new)?.identity.test));
            assert_eq!(found, expected);
        }
    }

    #[test]
    fn a_suites_name_only_settles_a_tie() {
        let saved = |suites: &[&str]| {
            let commands = suites.iter().map(|suite| command(suite, &[1.0], 0.0));
            Baseline::new(Profile::new(1.0, commands.collect()), 0.2)
        };
        let new = command("b", &[1.0], 0.0);
        let suite = |baseline: Baseline| baseline.counterpart(&new).map(|old| old.suite.clone());
        assert_eq!(suite(saved(&["a"])).as_deref(), Some("a"));
        assert_eq!(suite(saved(&["a", "b"])).as_deref(), Some("b"));
        assert_eq!(suite(saved(&["a", "c"])), None);
    }
}
