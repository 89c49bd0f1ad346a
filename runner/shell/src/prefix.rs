//! Takes apart the front of a command as lit's shell does.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::builtins;
use super::halt::Halt;
use super::prepare::Environment;
use crate::commands::syntax::Word;

/// The `env`, `not` and `!` that lit's shell takes from the front of a command.
pub(crate) struct Prefix<'w, 'e> {
    /// Each `not`, `--crash` and `!`, in order.
    pub negations: Vec<&'w str>,
    /// Owned once there has been an `env`.
    pub environment: Environment<'e>,
    /// Empty for an `env` with no command.
    pub rest: &'w [Word],
}

impl<'w, 'e> Prefix<'w, 'e> {
    pub fn parse(
        mut rest: &'w [Word],
        environment: &'e BTreeMap<String, String>,
    ) -> Result<Self, Halt> {
        let (mut negations, mut environment) = (Vec::new(), Cow::Borrowed(environment));
        while let Some((first, after)) = rest.split_first() {
            rest = match &*first.text {
                "env" => builtins::apply_variables(environment.to_mut(), after)?,
                name @ ("not" | "!") => {
                    let crash = after
                        .first()
                        .filter(|it| name == "not" && it.text == "--crash");
                    negations.push(name);
                    negations.extend(crash.map(|flag| &*flag.text));
                    let after = &after[usize::from(crash.is_some())..];
                    if after.is_empty() {
                        let complaint = format!("Error: '{name}' requires a subcommand");
                        return Err(Halt::Rejected(complaint));
                    }
                    after
                }
                _ => break,
            };
        }
        Ok(Self {
            negations,
            environment,
            rest,
        })
    }
}
