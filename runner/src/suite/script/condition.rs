//! Boolean expressions over features, as in `REQUIRES`, `UNSUPPORTED`, `XFAIL` and `%if`.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::MAX_NESTING;
use super::pattern::{LazyRegex, PatternError};

#[derive(Debug, Clone)]
pub(crate) struct Condition {
    /// As written.
    pub text: String,
    node: ConditionNode,
}

#[derive(Debug, Clone)]
enum ConditionNode {
    Feature,
    /// A name with `{{regex}}` parts.
    Match(Arc<LazyRegex>),
    Not(Box<Condition>),
    All(Vec<Condition>),
    Any(Vec<Condition>),
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum ConditionError {
    #[error("{cause}\nin expression: '{text}'")]
    Malformed { text: String, cause: Malformation },
    #[error(transparent)]
    Pattern(#[from] PatternError),
    #[error(transparent)]
    CannotMatch(Box<fancy_regex::Error>),
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Malformation {
    #[error("expected: {0}\nhave: <end of expression>")]
    EndsEarly(&'static str),
    #[error("expected: {expected}\nhave: '{rest}'")]
    Unexpected {
        expected: &'static str,
        rest: String,
    },
    #[error("the expression nests more than {MAX_NESTING} deep")]
    TooDeep,
    #[error(transparent)]
    Pattern(#[from] PatternError),
}

impl Condition {
    pub fn parse(text: &str) -> Result<Self, ConditionError> {
        let mut parser = Parser { rest: text };
        parser
            .any(0)
            .and_then(|condition| match parser.rest.trim() {
                "" => Ok(condition),
                _ => Err(parser.unexpected("<end of expression>")),
            })
            .map_err(|cause| ConditionError::Malformed {
                text: text.trim().to_owned(),
                cause,
            })
    }

    pub fn holds(&self, features: &BTreeSet<String>) -> Result<bool, ConditionError> {
        Ok(self.unmet_part(features)?.is_none())
    }

    /// The part that keeps the condition from holding: of `a && b`, the first that is false.
    pub fn unmet_part(&self, features: &BTreeSet<String>) -> Result<Option<&str>, ConditionError> {
        let mut holds = false;
        match &self.node {
            ConditionNode::Feature => holds = self.text == "true" || features.contains(&self.text),
            ConditionNode::Match(pattern) => {
                let regex = pattern.regex()?;
                for feature in features.iter().map(String::as_str).chain(["true"]) {
                    holds = holds
                        || regex
                            .is_match(feature)
                            .map_err(|error| ConditionError::CannotMatch(error.into()))?;
                }
            }
            ConditionNode::Not(inner) => holds = !inner.holds(features)?,
            ConditionNode::Any(parts) => {
                for part in parts {
                    holds |= part.holds(features)?;
                }
            }
            ConditionNode::All(parts) => {
                return parts
                    .iter()
                    .try_fold(None, |first, part| Ok(first.or(part.unmet_part(features)?)));
            }
        }
        Ok((!holds).then_some(&self.text))
    }

    /// Whether it holds on a machine of which only some features are known, if that is certain.
    pub fn decide(&self, has: &dyn Fn(&str) -> Option<bool>) -> Option<bool> {
        let settle = |parts: &[Self], decisive: bool| {
            let values = Vec::from_iter(parts.iter().map(|part| part.decide(has)));
            match values.contains(&Some(decisive)) {
                true => Some(decisive),
                false => (!values.contains(&None)).then_some(!decisive),
            }
        };
        match &self.node {
            ConditionNode::Feature if self.text == "true" => Some(true),
            ConditionNode::Feature | ConditionNode::Match(_) => has(&self.text),
            ConditionNode::Not(inner) => inner.decide(has).map(|holds| !holds),
            ConditionNode::All(parts) => settle(parts, false),
            ConditionNode::Any(parts) => settle(parts, true),
        }
    }

    /// Every feature name in the condition, those with `{{regex}}` parts included.
    pub fn names(&self) -> Vec<&str> {
        match &self.node {
            ConditionNode::Feature | ConditionNode::Match(_) => vec![&self.text],
            ConditionNode::Not(inner) => inner.names(),
            ConditionNode::All(parts) | ConditionNode::Any(parts) => {
                parts.iter().flat_map(Self::names).collect()
            }
        }
    }
}

struct Parser<'a> {
    rest: &'a str,
}

type Parsed = Result<Condition, Malformation>;

impl<'a> Parser<'a> {
    fn any(&mut self, depth: usize) -> Parsed {
        self.chain("||", ConditionNode::Any, |parser| {
            parser.chain("&&", ConditionNode::All, |parser| parser.term(depth))
        })
    }

    fn chain(
        &mut self,
        operator: &str,
        join: fn(Vec<Condition>) -> ConditionNode,
        operand: impl Fn(&mut Self) -> Parsed,
    ) -> Parsed {
        let start = self.rest;
        let first = operand(self)?;
        if !self.rest.trim_start().starts_with(operator) {
            return Ok(first);
        }
        let mut parts = vec![first];
        while self.take(operator) {
            parts.push(operand(self)?);
        }
        Ok(self.since(start, join(parts)))
    }

    fn term(&mut self, depth: usize) -> Parsed {
        if depth > MAX_NESTING {
            return Err(Malformation::TooDeep);
        }
        let start = self.rest;
        if self.take("!") {
            let inner = self.term(depth + 1)?;
            return Ok(self.since(start, ConditionNode::Not(Box::new(inner))));
        }
        if self.take("(") {
            let inner = self.any(depth + 1)?;
            return match self.take(")") {
                true => Ok(inner),
                false => Err(self.unexpected("')'")),
            };
        }
        self.name()
    }

    fn name(&mut self) -> Parsed {
        self.rest = self.rest.trim_start();
        let start = self.rest;
        let mut regex = String::new();
        let mut has_regex = false;
        loop {
            let in_name = |c: char| c.is_ascii_alphanumeric() || "-+=._".contains(c);
            let after = self.rest.trim_start_matches(in_name);
            regex += &regex::escape(&self.rest[..self.rest.len() - after.len()]);
            self.rest = after;
            let Some((inner, after)) = split_braced(after) else {
                break;
            };
            regex += &format!("(?:{inner})");
            has_regex = true;
            self.rest = after;
        }
        if regex.is_empty() {
            return Err(self.unexpected("'!', '(', '{{', or identifier"));
        }
        if !has_regex {
            return Ok(self.since(start, ConditionNode::Feature));
        }
        let pattern = LazyRegex::shared(&format!(r"\A(?:{regex})\Z"));
        pattern.regex()?;
        Ok(self.since(start, ConditionNode::Match(pattern)))
    }

    fn take(&mut self, token: &str) -> bool {
        let after = self.rest.trim_start().strip_prefix(token);
        after.inspect(|after| self.rest = after).is_some()
    }

    fn since(&self, start: &'a str, node: ConditionNode) -> Condition {
        let text = start[..start.len() - self.rest.len()].trim().to_owned();
        Condition { text, node }
    }

    fn unexpected(&self, expected: &'static str) -> Malformation {
        match self.rest.trim() {
            "" => Malformation::EndsEarly(expected),
            rest => Malformation::Unexpected {
                expected,
                rest: rest.to_owned(),
            },
        }
    }
}

/// Splits `{{regex}}rest`. The regex has at least one character.
fn split_braced(text: &str) -> Option<(&str, &str)> {
    let body = text.strip_prefix("{{")?;
    let first = body.chars().next()?.len_utf8();
    let end = first + body[first..].find("}}")?;
    Some((&body[..end], &body[end + 2..]))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn features() -> BTreeSet<String> {
        ["yes", "target=x86_64-linux", "c++"]
            .map(String::from)
            .into()
    }

    #[test]
    fn names_the_part_that_does_not_hold() {
        let cases = [
            ("true", None),
            ("c++ && !no", None),
            ("no || yes && yes", None),
            ("target={{.*}}-{{linux|bsd}}", None),
            ("target={{x86}}", Some("target={{x86}}")),
            ("{{ye}}", Some("{{ye}}")),
            ("yes && no && never", Some("no")),
            ("yes && !( yes )", Some("!( yes )")),
            ("no || never", Some("no || never")),
        ];
        for (text, unmet) in cases {
            let condition = Condition::parse(text).unwrap();
            assert_eq!(condition.unmet_part(&features()).unwrap(), unmet, "{text}");
        }
    }

    #[test]
    fn refuses_malformed_expressions() {
        let deep = "!".repeat(100_000);
        for text in [
            "", "a b", "a &&", "(a", "a)", "a & b", "*", "{{}}", "{{(}}", "a {{b}}", &deep,
        ] {
            assert!(Condition::parse(text).is_err(), "{text}");
        }
    }

    fn expression() -> impl Strategy<Value = (String, bool)> {
        let leaf = any::<bool>().prop_map(|holds| (if holds { "yes" } else { "no" }.into(), holds));
        leaf.prop_recursive(4, 24, 3, |inner| {
            prop_oneof![
                inner
                    .clone()
                    .prop_map(|(text, holds)| (format!("!{text}"), !holds)),
                (inner.clone(), inner.clone(), inner).prop_map(|(a, b, c)| (
                    format!("({} ||{}&& {})", a.0, b.0, c.0),
                    a.1 || b.1 && c.1
                )),
            ]
        })
    }

    proptest! {
        #![proptest_config(crate::seeded_cases(500))]

        #[test]
        fn follows_boolean_logic((text, expected) in expression()) {
            prop_assert_eq!(Condition::parse(&text).unwrap().holds(&features()).unwrap(), expected);
        }

        #[test]
        fn what_parses_can_be_evaluated(text in r"([!() é]|&&|\|\||yes|\{\{|\}\}|\.\*){0,8}") {
            if let Ok(condition) = Condition::parse(&text) {
                prop_assert!(condition.holds(&features()).is_ok());
            }
        }
    }
}
