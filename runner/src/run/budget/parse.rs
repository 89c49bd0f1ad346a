//! Reads a test's `LITRUN-MEASURE` and `LITRUN-BUDGET` lines.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use crate::run::timing::units::Quantity;
use crate::suite::script::{Script, ScriptError};

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Budget {
    pub(super) line: usize,
    pub(super) text: String,
    pub(super) subject: BudgetTerm,
    /// The limit itself, or what `reference` is multiplied by.
    pub(super) factor: f64,
    pub(super) reference: Option<BudgetTerm>,
}

/// A figure of one RUN line, such as `cpu(small)`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct BudgetTerm {
    /// Where the RUN line starts.
    pub run_line: usize,
    pub name: String,
    pub metric: Measure,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Measure {
    Cpu,
    Wall,
    Rss,
    Instructions,
    PassTime(String),
    /// A pass's part of the time in all passes.
    PassShare(String),
}

impl Budget {
    pub(super) fn terms(&self) -> impl Iterator<Item = &BudgetTerm> {
        std::iter::once(&self.subject).chain(&self.reference)
    }
}

impl BudgetTerm {
    fn noun(&self) -> &'static str {
        self.metric.quantity().noun()
    }
}

impl Measure {
    pub fn quantity(&self) -> Quantity {
        match self {
            Self::Cpu | Self::Wall | Self::PassTime(_) => Quantity::Seconds,
            Self::Rss => Quantity::Bytes,
            Self::Instructions => Quantity::Count,
            Self::PassShare(_) => Quantity::Share,
        }
    }

    pub fn pass(&self) -> Option<&str> {
        match self {
            Self::PassTime(pass) | Self::PassShare(pass) => Some(pass),
            _ => None,
        }
    }
}

impl std::fmt::Display for BudgetTerm {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let name = &self.name;
        match &self.metric {
            Measure::Cpu => write!(out, "cpu({name})"),
            Measure::Wall => write!(out, "wall({name})"),
            Measure::Rss => write!(out, "rss({name})"),
            Measure::Instructions => write!(out, "instructions({name})"),
            Measure::PassTime(pass) | Measure::PassShare(pass) => {
                write!(out, "pass({name}, \"{pass}\")")
            }
        }
    }
}

/// What is wrong with a line that has one of our keywords.
#[derive(Debug, thiserror::Error)]
enum KeywordError {
    #[error("unknown keyword 'LITRUN_{0}'; expected LITRUN-{0}:")]
    Underscore(&'static str),
    #[error("unknown keyword 'LITRUN-{0}'; expected LITRUN-MEASURE: or LITRUN-BUDGET:")]
    Unknown(String),
    #[error("expected ':' right after LITRUN-{0}")]
    NoColon(String),
    #[error(
        "expected one name of letters, digits, '-', '_' and '.' after LITRUN-MEASURE:, not '{0}'"
    )]
    BadName(String),
    #[error("no RUN line follows LITRUN-MEASURE: {0}")]
    NothingToMeasure(String),
    #[error("LITRUN-MEASURE: {name} is inside a continued RUN line; move it above line {start}")]
    InsideRunLine { name: String, start: usize },
    #[error("'{name}' already names the RUN line at line {line}")]
    AlreadyNamed { name: String, line: usize },
    #[error("{cause}\nin LITRUN-BUDGET: {text}")]
    Budget { text: String, cause: BudgetError },
}

/// What is wrong with the text after `LITRUN-BUDGET:`.
#[derive(Debug, thiserror::Error)]
enum BudgetError {
    #[error(
        "expected cpu(NAME), wall(NAME), rss(NAME), instructions(NAME) or pass(NAME, \"PASS\"), not '{0}'"
    )]
    NotATerm(String),
    #[error("unknown name '{0}'; the test has no LITRUN-MEASURE line")]
    NothingMeasured(String),
    #[error("unknown name '{name}'; the test measures {}", known.join(", "))]
    UnknownName { name: String, known: Vec<String> },
    #[error("expected '<=' after {0}")]
    NoRelation(BudgetTerm),
    #[error("'{0}' is not a number above zero")]
    BadNumber(String),
    #[error("no pass can take more than 100%")]
    ShareTooLarge,
    #[error(
        "expected a unit for {subject} ({}), or '*', after the number, not '{unit}'",
        units_of(subject)
    )]
    BadUnit { subject: BudgetTerm, unit: String },
    #[error("unexpected '{rest}' after {term}")]
    TrailingText { term: BudgetTerm, rest: String },
    #[error("{} is {}, but {} is {}", .0[0], .0[0].noun(), .0[1], .0[1].noun())]
    UnlikeQuantities(Box<[BudgetTerm; 2]>),
    #[error("{0} is compared with itself")]
    ComparedWithItself(BudgetTerm),
}

/// The RUN line that each name stands for.
type LineNames<'a> = BTreeMap<&'a str, usize>;

pub(crate) fn parse(script: &Script) -> Result<Vec<Budget>, ScriptError> {
    let (mut names, mut budgets) = (LineNames::new(), Vec::new());
    for found in &script.own_lines {
        let fault = |cause| ScriptError::at(found.line, cause);
        match directive(&found.text).map_err(fault)? {
            Some(("MEASURE", name)) => {
                add_name(&mut names, name, found.line, script).map_err(fault)?
            }
            Some((_, text)) => budgets.push((found.line, text)),
            None => {}
        }
    }
    let budgets = budgets.into_iter().map(|(line, text)| {
        budget(line, text, &names).map_err(|cause| {
            ScriptError::at(
                line,
                KeywordError::Budget {
                    text: text.into(),
                    cause,
                },
            )
        })
    });
    budgets.collect()
}

/// A line's keyword and the rest of it. `None` for prose that merely mentions one.
fn directive(line: &str) -> Result<Option<(&str, &str)>, KeywordError> {
    let has_underscore = |word: &&str| line.contains(&format!("LITRUN_{word}:"));
    if let Some(word) = ["MEASURE", "BUDGET"].into_iter().find(has_underscore) {
        return Err(KeywordError::Underscore(word));
    }
    let Some((before, after)) = line.split_once("LITRUN-") else {
        return Ok(None);
    };
    let is_part = |c: char| c.is_alphanumeric() || "-_".contains(c);
    let rest = after.trim_start_matches(is_part);
    let word = &after[..after.len() - rest.len()];
    let is_first_word = !before.contains(char::is_alphanumeric);
    match (word, rest.strip_prefix(':')) {
        ("MEASURE" | "BUDGET", Some(rest)) => Ok(Some((word, rest.trim()))),
        _ if !is_first_word && !rest.trim_start().starts_with(':') => Ok(None),
        ("MEASURE" | "BUDGET", None) => Err(KeywordError::NoColon(word.into())),
        _ => Err(KeywordError::Unknown(word.into())),
    }
}

fn add_name<'a>(
    names: &mut LineNames<'a>,
    name: &'a str,
    line: usize,
    script: &Script,
) -> Result<(), KeywordError> {
    let is_allowed = |c: char| c.is_alphanumeric() || "-_.".contains(c);
    if name.is_empty() || !name.chars().all(is_allowed) {
        return Err(KeywordError::BadName(name.into()));
    }
    let next = script.run_lines().find(|step| *step.lines.end() >= line);
    let start = *next
        .ok_or_else(|| KeywordError::NothingToMeasure(name.into()))?
        .lines
        .start();
    if start < line {
        return Err(KeywordError::InsideRunLine {
            name: name.into(),
            start,
        });
    }
    match names
        .iter()
        .find(|&(&known, &at)| known == name || at == start)
    {
        Some((&known, &line)) => Err(KeywordError::AlreadyNamed {
            name: known.into(),
            line,
        }),
        None => {
            names.insert(name, start);
            Ok(())
        }
    }
}

fn budget(line: usize, text: &str, names: &LineNames<'_>) -> Result<Budget, BudgetError> {
    let mut rest = text;
    let mut subject = take_term(&mut rest, names)?;
    let rest = (rest.strip_prefix("<="))
        .ok_or_else(|| BudgetError::NoRelation(subject.clone()))?
        .trim_start();
    let after_number = rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let digits = &rest[..rest.len() - after_number.len()];
    let number = match digits {
        "" => 1.0,
        _ => (digits.parse().ok())
            .filter(|number: &f64| number.is_finite() && *number > 0.0)
            .ok_or_else(|| BudgetError::BadNumber(digits.into()))?,
    };
    let unit = after_number.trim_start();
    let multiplied = match digits {
        "" => Some(unit),
        _ => unit.strip_prefix('*'),
    };
    let (factor, reference) = match multiplied {
        Some(text) => (number, Some(reference(text, &subject, names)?)),
        None => {
            if let ("%", Measure::PassTime(pass)) = (unit, &subject.metric) {
                subject.metric = Measure::PassShare(pass.clone());
                if number >= 100.0 {
                    return Err(BudgetError::ShareTooLarge);
                }
            }
            (number * unit_size(unit, &subject)?, None)
        }
    };
    Ok(Budget {
        line,
        text: text.to_owned(),
        subject,
        factor,
        reference,
    })
}

fn reference(
    mut text: &str,
    subject: &BudgetTerm,
    names: &LineNames<'_>,
) -> Result<BudgetTerm, BudgetError> {
    let term = take_term(&mut text, names)?;
    match () {
        () if !text.is_empty() => Err(BudgetError::TrailingText {
            term,
            rest: text.into(),
        }),
        () if subject.noun() != term.noun() => Err(BudgetError::UnlikeQuantities(
            [subject.clone(), term].into(),
        )),
        () if term == *subject => Err(BudgetError::ComparedWithItself(term)),
        () => Ok(term),
    }
}

fn unit_size(unit: &str, subject: &BudgetTerm) -> Result<f64, BudgetError> {
    let units = subject.metric.quantity().units();
    let known = units.iter().find(|(name, _)| *name == unit);
    known
        .map(|(_, size)| *size)
        .ok_or_else(|| BudgetError::BadUnit {
            subject: subject.clone(),
            unit: unit.into(),
        })
}

fn units_of(subject: &BudgetTerm) -> String {
    let share = subject.metric.pass().map(|_| "%");
    let names = (subject.metric.quantity().units().iter()).map(|(name, _)| *name);
    Vec::from_iter(names.chain(share).filter(|name| !name.is_empty())).join(", ")
}

fn take_term(rest: &mut &str, names: &LineNames<'_>) -> Result<BudgetTerm, BudgetError> {
    static CALL: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"^\s*(\w+)\s*\(\s*([^\s,()]+)\s*(?:,\s*"([^"]+)"\s*)?\)\s*"#)
            .expect("the pattern is valid")
    });
    let text = *rest;
    let malformed = || BudgetError::NotATerm(text.trim().into());
    let call = CALL.captures(text).ok_or_else(malformed)?;
    let metric = match (&call[1], call.get(3)) {
        ("cpu", None) => Measure::Cpu,
        ("wall", None) => Measure::Wall,
        ("rss", None) => Measure::Rss,
        ("instructions", None) => Measure::Instructions,
        ("pass", Some(pass)) => Measure::PassTime(pass.as_str().to_owned()),
        _ => return Err(malformed()),
    };
    let name = call[2].to_owned();
    let Some(&run_line) = names.get(&*name) else {
        let known = Vec::from_iter(names.keys().map(|&known| known.to_owned()));
        return Err(match known.is_empty() {
            true => BudgetError::NothingMeasured(name),
            false => BudgetError::UnknownName { name, known },
        });
    };
    *rest = &text[call[0].len()..];
    Ok(BudgetTerm {
        run_line,
        name,
        metric,
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const MEASURED: &str = "; LITRUN-MEASURE: a\n; RUN: x\n; LITRUN-MEASURE: b.2\n; RUN: y\n";

    fn with_line(line: &str) -> Result<Vec<Budget>, ScriptError> {
        parse(&Script::parse(format!("{MEASURED}{line}").as_bytes()).unwrap())
    }

    #[test]
    fn reads_limits_and_ratios() {
        let pass = || String::from("A <= (b)");
        let table = [
            ("cpu(a) <= 2s", Measure::Cpu, 2.0, None),
            ("wall( a )<=500 ms\r", Measure::Wall, 0.5, None),
            ("rss(a) <= 1.5GB", Measure::Rss, 1.5e9, None),
            ("rss(a) <= 2KiB", Measure::Rss, 2048.0, None),
            ("instructions(a) <= 3G", Measure::Instructions, 3e9, None),
            ("instructions(a) <= 40", Measure::Instructions, 40.0, None),
            ("cpu(a) <= 3 * cpu(b.2)", Measure::Cpu, 3.0, Some(4)),
            ("rss(a) <= rss(b.2)", Measure::Rss, 1.0, Some(4)),
            (
                r#"pass(a, "A <= (b)") <= 25%"#,
                Measure::PassShare(pass()),
                0.25,
                None,
            ),
            (
                r#"pass(a,"A <= (b)") <= .5*cpu(a)"#,
                Measure::PassTime(pass()),
                0.5,
                Some(2),
            ),
        ];
        for (text, metric, factor, reference) in table {
            let budget = with_line(&format!("; LITRUN-BUDGET: {text}"))
                .unwrap()
                .remove(0);
            let run_line = budget.reference.map(|term| term.run_line);
            assert_eq!((budget.line, budget.subject.run_line), (5, 2));
            assert_eq!(
                (budget.subject.metric, budget.factor, run_line),
                (metric, factor, reference)
            );
        }
    }

    #[test]
    fn errors_name_the_line() {
        let table = [
            ("; LITRUN-BUGDET: cpu(a) <= 1s", "unknown keyword"),
            ("; LITRUN_BUDGET: cpu(a) <= 1s", "expected LITRUN-BUDGET:"),
            ("dnl LITRUN-Budget: cpu(a) <= 1s", "unknown keyword"),
            ("; LITRUN-BUDGET cpu(a) <= 1s", "expected ':'"),
            ("; LITRUN-BUDGET:", "expected cpu(NAME)"),
            ("; LITRUN-BUDGET: time(a) <= 1s", "expected cpu(NAME)"),
            ("; LITRUN-BUDGET: pass(a) <= 1s", "expected cpu(NAME)"),
            ("; LITRUN-BUDGET: cpu(c) <= 1s", "measures a, b.2"),
            ("; LITRUN-BUDGET: cpu(a) >= 1s", "expected '<='"),
            ("; LITRUN-BUDGET: cpu(a) <= 1", "(ms, s, min)"),
            ("; LITRUN-BUDGET: cpu(a) <= 30%", "(ms, s, min)"),
            ("; LITRUN-BUDGET: cpu(a) <= 0s", "above zero"),
            ("; LITRUN-BUDGET: cpu(a) <= 1.2.3s", "above zero"),
            ("; LITRUN-BUDGET: cpu(a) <= 2 * rss(a)", "is a size"),
            ("; LITRUN-BUDGET: cpu(a) <= 2 * cpu(a)", "itself"),
            (
                "; LITRUN-BUDGET: cpu(a) <= cpu(b.2) + 1s",
                "unexpected '+ 1s'",
            ),
            ("; LITRUN-BUDGET: pass(a, \"P\") <= 100%", "100%"),
            ("; LITRUN-MEASURE: c", "no RUN line follows"),
            ("; LITRUN-MEASURE: c d\nRUN: z", "one name"),
            ("; LITRUN-MEASURE: a\nRUN: z", "already names"),
        ];
        for (line, message) in table {
            let error = with_line(line).unwrap_err();
            assert_eq!(error.line, Some(5), "{error:?}");
            assert!(error.to_string().contains(message), "{error:?}");
        }
        for lines in [
            "RUN: z \\\nLITRUN-MEASURE: c\nRUN: z",
            "LITRUN-MEASURE: c\nLITRUN-MEASURE: d\nRUN: z",
        ] {
            assert_eq!(with_line(lines).unwrap_err().line, Some(6));
        }
    }

    #[test]
    fn other_mentions_are_not_directives() {
        for line in [
            "; See the LITRUN-BUDGET lines.",
            "RUN: echo LITRUN-X: y",
            "END.\nLITRUN-X: y",
        ] {
            assert_eq!(with_line(line).unwrap(), []);
        }
    }

    proptest! {
        #![proptest_config(crate::seeded_cases(1000))]

        #[test]
        fn a_budget_is_never_dropped(
            text in r#"(cpu\(a\)|rss\(b\.2\)|pass\(a,"é"\)|<=|[0-9.]|\*|s|%| |\(|"){0,7}"#,
        ) {
            match with_line(&format!("LITRUN-BUDGET:{text}")) {
                Ok(budgets) => prop_assert!(budgets[0].factor > 0.0),
                Err(error) => prop_assert_eq!(error.line, Some(5)),
            }
        }
    }
}
