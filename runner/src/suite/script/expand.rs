//! Turns a script's RUN lines into commands: `%if`, then the suite's substitutions, then lit's.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::Arc;

use litrun_config::{PtxasLimits, Substitution, expand_python_template};
use litrun_shell::commands::Line;

use super::branch::{self, BranchError};
use super::parse::{DirectiveError, ScriptStep, StepKind};
use super::pattern::{LazyRegex, PatternError};
use super::standard::{self, HIDDEN_PERCENT};
use super::{Paths, Script, ScriptError};

/// Substitutions that feed each other can double a line at every step.
const MAX_LINE_BYTES: usize = 16 << 20;

/// Rounds of recursive substitution, whatever the configuration allows.
const MAX_ROUNDS: u32 = 1000;

/// lit substitutes in a line that starts with a label and a space. So a pattern can rely on a
/// space before the first word, and `^` never matches there.
const LABEL: &str = "\u{1} ";

/// An ordered list of substitutions.
#[derive(Debug, Clone)]
pub(crate) struct Rules(Vec<SubstitutionRule>);

#[derive(Debug, Clone)]
struct SubstitutionRule {
    pattern: Arc<LazyRegex>,
    replacement: Arc<str>,
    captures: bool,
}

/// What a script is expanded with.
pub(crate) struct Expander<'a> {
    pub rules: &'a Rules,
    pub features: &'a BTreeSet<String>,
    pub recursion_limit: Option<u32>,
    pub paths: Paths<'a>,
}

/// A script that is ready to run.
#[derive(Debug, Default)]
pub(crate) struct Expansion {
    pub lines: Vec<Line>,
    /// Where each line starts in the file; `None` for the suite's preamble.
    pub numbers: Vec<Option<usize>>,
    /// For each `%if` branch that was skipped, its line and the reason.
    pub skipped_branches: Vec<(Option<usize>, String)>,
}

#[derive(Debug, thiserror::Error)]
enum ExpandError {
    #[error(
        "Recursive substitution of '{text}' did not complete in the provided recursion limit ({limit})"
    )]
    EndlessRecursion { text: String, limit: u32 },
    #[error("the line is longer than {} MiB after substitution", MAX_LINE_BYTES >> 20)]
    TooLong,
    #[error("cannot apply '{pattern}': {cause}")]
    CannotMatch {
        pattern: String,
        cause: Box<fancy_regex::Error>,
    },
    /// A replacement that names a group wrongly, in Python's words.
    #[error("{0}")]
    BadTemplate(String),
    #[error("{clash} before '{keyword}' directive {place}{}", listed(existing))]
    CannotDefine {
        clash: Clash,
        keyword: &'static str,
        place: String,
        existing: Vec<String>,
    },
    #[error(transparent)]
    Directive(#[from] DirectiveError),
    #[error(transparent)]
    Branch(#[from] BranchError),
    #[error(transparent)]
    Pattern(#[from] PatternError),
}

/// Why a `DEFINE` or `REDEFINE` of this name does not fit the substitutions before it.
#[derive(Debug, thiserror::Error)]
enum Clash {
    #[error("Substitution whose pattern contains '{0}' is already defined")]
    AlreadyDefined(String),
    #[error("No substitution for '{0}' is defined")]
    Undefined(String),
    #[error("The substitution whose pattern contains '{0}' has a longer pattern")]
    LongerPattern(String),
    #[error("Multiple substitutions whose patterns contain '{0}' are defined")]
    Several(String),
}

fn listed(patterns: &[String]) -> String {
    (patterns
        .iter()
        .flat_map(|pattern| ["\nExisting pattern: ", pattern]))
    .collect()
}

impl Expander<'_> {
    pub fn script(&self, preamble: &[String], script: &Script) -> Result<Expansion, ScriptError> {
        let mut expansion = Expansion::default();
        let mut add = |rules: &Rules, text: &str, number: Option<usize>| {
            let mut skipped = Vec::new();
            let text = self
                .line(rules, text, &mut skipped)
                .map_err(|cause| ScriptError::at(number, cause))?;
            let label = match number {
                Some(number) => format!("RUN: at line {number}"),
                None => "preamble command line".to_owned(),
            };
            expansion.lines.push(Line { label, text });
            expansion.numbers.push(number);
            expansion
                .skipped_branches
                .extend(skipped.into_iter().map(|reason| (number, reason)));
            Ok(())
        };
        let mut rules = Cow::Borrowed(self.rules);
        for text in preamble {
            add(&rules, text, None)?;
        }
        for step in &script.steps {
            let number = *step.lines.start();
            match step.kind {
                StepKind::Run => add(&rules, &step.text, Some(number))?,
                _ => (rules.to_mut().define(step, self.paths))
                    .map_err(|cause| ScriptError::at(number, cause))?,
            }
        }
        Ok(expansion)
    }

    /// Skips each `%if` branch in `expansion` that asks ptxas for a GPU which it has dropped, as if
    /// there were no ptxas. Returns why the test is unsupported, if no `%if` guards such a line.
    pub fn skip_dropped_gpus(
        &self,
        preamble: &[String],
        script: &Script,
        limits: &PtxasLimits,
        expansion: &mut Expansion,
    ) -> Result<Option<String>, ScriptError> {
        if (expansion.lines.iter()).all(|line| limits.refused_gpu(&line.text).is_none()) {
            return Ok(None);
        }
        let mut features = self.features.clone();
        features.retain(|name| name != "ptxas" && !name.starts_with("ptxas-"));
        let features = &features;
        let without = Expander { features, ..*self }.script(preamble, script)?;
        let lines = expansion.lines.iter_mut().zip(without.lines);
        for ((line, without), &number) in lines.zip(&expansion.numbers) {
            if let Some(gpu) = limits.refused_gpu(&line.text) {
                if limits.refused_gpu(&without.text).is_some() {
                    return Ok(Some(format!("this ptxas no longer assembles for {gpu}")));
                }
                let reason = format!("{gpu}, which this ptxas has dropped");
                expansion.skipped_branches.push((number, reason));
                *line = without;
            }
        }
        Ok(None)
    }

    fn line(
        &self,
        rules: &Rules,
        text: &str,
        skipped: &mut Vec<String>,
    ) -> Result<String, ExpandError> {
        let mut line = format!("{LABEL}{text}").trim_end().to_owned();
        let mut expanded = self.round(rules, &line, skipped)?;
        if let Some(limit) = self.recursion_limit {
            for _ in 0..limit.min(MAX_ROUNDS) {
                if expanded == line {
                    break;
                }
                line = expanded;
                expanded = self.round(rules, &line, skipped)?;
            }
            if expanded != line {
                let text = text.trim().to_owned();
                return Err(ExpandError::EndlessRecursion { text, limit });
            }
        }
        Ok(standard::reveal(
            expanded.trim_start_matches('\u{1}').trim_start(),
        ))
    }

    fn round(
        &self,
        rules: &Rules,
        line: &str,
        skipped: &mut Vec<String>,
    ) -> Result<String, ExpandError> {
        let mut line = line.replace("%%", HIDDEN_PERCENT);
        if line.contains("%if ") {
            line = branch::choose(&line, self.features, skipped)?.replace("%%", HIDDEN_PERCENT);
        }
        for rule in &rules.0 {
            if rule.pattern.may_match(&line) {
                line = rule.apply(&line)?.replace("%%", HIDDEN_PERCENT);
            }
        }
        let mut line = self.paths.substitute(&line);
        check_length(&line)?;
        line.truncate(line.trim_end().len());
        Ok(line)
    }
}

impl Rules {
    pub fn new<'a>(substitutions: impl IntoIterator<Item = &'a Substitution>) -> Self {
        let rule = |substitution: &Substitution| SubstitutionRule {
            pattern: LazyRegex::shared(&substitution.pattern),
            replacement: substitution.replacement.as_str().into(),
            captures: substitution.captures,
        };
        Self(substitutions.into_iter().map(rule).collect())
    }

    /// Applies a `DEFINE`, which goes before all others, or a `REDEFINE`, which keeps its place.
    fn define(&mut self, step: &ScriptStep, paths: Paths<'_>) -> Result<(), ExpandError> {
        let (name, value) = step.definition()?;
        let rule = SubstitutionRule {
            pattern: LazyRegex::shared(name),
            replacement: value.into(),
            captures: false,
        };
        let mentions = |index: &usize| self.0[*index].pattern.source.contains(name);
        let existing: Vec<usize> = (0..self.0.len()).filter(mentions).collect();
        let clash = match (step.kind, existing.as_slice(), paths.defines(name)) {
            (StepKind::Define, [], false) => {
                self.0.insert(0, rule);
                return Ok(());
            }
            (StepKind::Define, ..) => Clash::AlreadyDefined,
            (_, [], false) => Clash::Undefined,
            (_, [], true) => {
                self.0.push(rule);
                return Ok(());
            }
            (_, &[index], _) if self.0[index].pattern.source == name => {
                self.0[index] = rule;
                return Ok(());
            }
            (_, [_], _) => Clash::LongerPattern,
            _ => Clash::Several,
        };
        let pattern = |index: usize| self.0[index].pattern.source.clone();
        Err(ExpandError::CannotDefine {
            clash: clash(name.to_owned()),
            keyword: step.kind.keyword(),
            place: step.place(),
            existing: existing.into_iter().map(pattern).collect(),
        })
    }
}

impl SubstitutionRule {
    fn apply(&self, line: &str) -> Result<String, ExpandError> {
        let mut replaced = String::with_capacity(line.len() + self.replacement.len());
        let mut copied = 0;
        let mut replace = |start: usize, end: usize, replacement: &str| {
            replaced.extend([&line[copied..start], replacement]);
            copied = end;
            check_length(&replaced)
        };
        let failed = |error: fancy_regex::Error| ExpandError::CannotMatch {
            pattern: self.pattern.source.clone(),
            cause: error.into(),
        };
        if self.captures {
            for found in self.pattern.regex()?.captures_iter(line) {
                let found = found.map_err(failed)?;
                let whole = found.get(0).map_or(0..0, |whole| whole.range());
                replace(
                    whole.start,
                    whole.end,
                    &expand_python_template(&self.replacement, &found)
                        .map_err(|error| ExpandError::BadTemplate(error.to_string()))?,
                )?;
            }
        } else if let Some(literal) = self.pattern.as_literal() {
            for (start, _) in line.match_indices(literal) {
                replace(start, start + literal.len(), &self.replacement)?;
            }
        } else {
            for found in self.pattern.regex()?.find_iter(line) {
                let found = found.map_err(failed)?;
                replace(found.start(), found.end(), &self.replacement)?;
            }
        }
        Ok(replaced + &line[copied..])
    }
}

fn check_length(line: &str) -> Result<(), ExpandError> {
    match line.len() > MAX_LINE_BYTES {
        true => Err(ExpandError::TooLong),
        false => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    fn expand(source: &str, recursion_limit: Option<u32>) -> Result<Vec<String>, ScriptError> {
        let substitutions = [
            ("%inner", "in", false),
            ("%outer", "%inner %s %%s", false),
            (r"(?<![-/])\bllc\b", r"/bin\llc", false),
            (" opt ", " opt -x ", false),
            ("^true", "false", false),
            (r"(\w+)\.c\b", r"\1.o", true),
        ]
        .map(|(pattern, replacement, captures)| Substitution {
            pattern: pattern.into(),
            replacement: replacement.into(),
            captures,
        });
        let expander = Expander {
            rules: &Rules::new(&substitutions),
            features: &BTreeSet::new(),
            recursion_limit,
            paths: Paths {
                source: Path::new("/a.ll"),
                temp_base: Path::new("/Output/a.ll"),
            },
        };
        let expansion = expander.script(&[], &Script::parse(source.as_bytes())?)?;
        Ok(expansion.lines.into_iter().map(|line| line.text).collect())
    }

    #[test]
    fn substitutes_in_order() {
        let cases: [(&str, Option<u32>, &[&str]); 7] = [
            ("RUN: %outer %%%s", None, &["%inner /a.ll %s %/a.ll"]),
            ("RUN: %outer", Some(2), &["in /a.ll %s"]),
            ("RUN: llc x-llc main.c", None, &[r"/bin\llc x-llc main.o"]),
            ("RUN:opt a\nRUN:true", None, &["opt -x a", "true"]),
            ("RUN: %if no %{ a %}", None, &[""]),
            (
                "DEFINE: %{a} = 1\nDEFINE: %{b} = %{a} %inner\nRUN: %{b}\nREDEFINE: %{a} = 2\nRUN: %{b}",
                None,
                &["1 in", "2 in"],
            ),
            ("REDEFINE: %{pathsep} = ;\nRUN: %{pathsep}", None, &[";"]),
        ];
        for (source, limit, expected) in cases {
            assert_eq!(expand(source, limit).unwrap(), expected, "{source}");
        }
    }

    #[test]
    fn refuses_what_cannot_be_expanded() {
        let cases = [
            ("RUN: %outer", Some(1), "recursion limit (1)"),
            (
                "DEFINE: %{a} = %{a}%{a}%{a}%{a}%{a}%{a}%{a}%{a}\nRUN: %{a}",
                Some(99),
                "longer than 16 MiB",
            ),
            (
                "DEFINE: %{a} = 1\nDEFINE: %{a} = 2",
                None,
                "already defined",
            ),
            ("DEFINE: %{fs-sep} = 1", None, "already defined"),
            ("REDEFINE: %{a} = 1", None, "No substitution for '%{a}'"),
        ];
        for (source, limit, message) in cases {
            assert!(
                expand(source, limit)
                    .unwrap_err()
                    .to_string()
                    .contains(message),
                "{source}"
            );
        }
    }
}
