//! Keeps shortened flags working when a new flag starts with the same letters.
//!
//! As in lit, any unambiguous start of a long flag stands for it. `--qu` meant `--quiet` before
//! there was a `--quarantine`, so it becomes a hidden alias of `--quiet`.

use clap::Command;

/// The flags that each release added, oldest first. The first release had all the others.
const ADDED: &[&[&str]] = &[&[
    "affected",
    "against",
    "all-lines",
    "bazel",
    "clean",
    "command",
    "covering",
    "for-bisect",
    "mend",
    "no-python",
    "pass-env",
    "quarantine",
    "reduce",
    "triage",
    "why",
    "write-launcher",
]];

pub(super) fn keep(mut command: Command) -> Command {
    for release in 0..ADDED.len() {
        let is_newer = |name: &str| ADDED[release..].iter().any(|flags| flags.contains(&name));
        let older = command.get_arguments().flat_map(|flag| {
            let names =
                (flag.get_long().into_iter()).chain(flag.get_all_aliases().unwrap_or_default());
            names.map(|name| (name, flag.get_id()))
        });
        let older = Vec::from_iter(older.filter(|(name, _)| !is_newer(name)));
        let starts =
            (ADDED[release].iter()).flat_map(|name| (1..name.len()).map(|end| &name[..end]));
        let mut aliases = Vec::new();
        for start in starts {
            let mut meanings = older.iter().filter(|(name, _)| name.starts_with(start));
            if let Some((_, flag)) = meanings.next()
                && meanings.all(|(_, other)| other == flag)
                && older.iter().all(|(name, _)| *name != start)
            {
                aliases.push(((*flag).clone(), start));
            }
        }
        aliases.sort();
        aliases.dedup();
        for (flag, start) in aliases {
            command = command.mut_arg(flag, |flag| flag.alias(start));
        }
    }
    command
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;
    use crate::cli::Args;

    /// Each line has the names of one flag of the first release.
    const FIRST_RELEASE: &str = include_str!("../../tests/cli/first-release-flags.txt");

    /// The real flags' names, as switches that need no value and no other flag.
    fn switches() -> Command {
        let real: &'static Command = Box::leak(Box::new(keep(Args::command())));
        let switch = |flag: &'static clap::Arg| {
            let switch = clap::Arg::new(flag.get_id()).long(flag.get_long()?);
            let switch = switch.aliases(flag.get_all_aliases().unwrap_or_default());
            Some(switch.action(clap::ArgAction::SetTrue))
        };
        (Command::new("litrun").version("0").infer_long_args(true))
            .args(real.get_arguments().filter_map(switch))
    }

    #[test]
    fn every_short_form_of_the_first_release_keeps_its_meaning() {
        let mut switches = switches();
        let mut meaning = |word: &str| {
            let parsed = switches.try_get_matches_from_mut(["litrun", &format!("--{word}")]);
            let matches = parsed.map_err(|error| error.kind())?;
            let given = matches.ids().find(|id| matches.get_flag(id.as_str()));
            Ok(given.cloned())
        };
        for line in FIRST_RELEASE.lines() {
            let others = FIRST_RELEASE.lines().filter(|other| *other != line);
            let others = Vec::from_iter(others.flat_map(|other| other.split(' ')));
            for name in line.split(' ') {
                let meant = meaning(name);
                assert_ne!(
                    meant,
                    Err(clap::error::ErrorKind::UnknownArgument),
                    "--{name}"
                );
                let starts = (1..name.len()).map(|end| &name[..end]);
                for start in starts.filter(|it| others.iter().all(|name| !name.starts_with(it))) {
                    assert_eq!(meaning(start), meant, "--{start} for --{name}");
                }
            }
        }
    }

    #[test]
    fn every_later_flag_is_listed_with_its_release() {
        for flag in Args::command()
            .get_arguments()
            .filter_map(clap::Arg::get_long)
        {
            let is_first = FIRST_RELEASE.split_whitespace().any(|name| name == flag);
            assert!(is_first || ADDED.concat().contains(&flag), "--{flag}");
        }
    }
}
