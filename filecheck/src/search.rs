//! Searches a part of the input for one directive's pattern, and sets the variables that it defines.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

use crate::cursor::SyntaxError;
use crate::directive::ParsedDirective;
use crate::ere::{self, Match, Regex};
use crate::limits::{Budget, Refusal};
use crate::numeric::NoValue;
use crate::pattern::{Pattern, Substitution, Target, Template, Value};
use crate::scan::Kind;
use crate::source::find_text;
use crate::survey::Survey;
use crate::variables::Variables;

/// Compiled regexes are kept until their texts and steps add up to this.
const CACHE_SIZE: usize = 16 << 10;
/// What it costs to build a step of a regex beyond those that its text accounts for.
const WRITTEN_OUT_STEP: usize = 8;

pub(crate) enum Search {
    /// Offsets are in the whole input.
    Found(Match),
    Missing,
    /// A substitution has no value.
    Invalid(Vec<SyntaxError>),
}

pub(crate) struct Searcher<'a> {
    input: &'a [u8],
    ignore_case: bool,
    pub variables: Variables<'a>,
    pub budget: Budget<'a>,
    compiled: HashMap<Vec<u8>, Option<Regex>>,
    compiled_size: usize,
}

impl<'a> Searcher<'a> {
    pub fn new(
        input: &'a [u8],
        ignore_case: bool,
        variables: Variables<'a>,
        budget: Budget<'a>,
    ) -> Self {
        Self {
            input,
            ignore_case,
            variables,
            budget,
            compiled: HashMap::new(),
            compiled_size: 0,
        }
    }

    pub fn survey(
        &mut self,
        group: &[ParsedDirective<'a>],
        range: Range<usize>,
    ) -> Result<Survey, Refusal> {
        Survey::new(group, self.input, range, self.ignore_case, &mut self.budget)
    }

    /// The pattern's required text is known not to occur in `range` before `earliest`.
    pub fn search(
        &mut self,
        directive: &ParsedDirective<'a>,
        range: Range<usize>,
        earliest: usize,
    ) -> Result<Search, Refusal> {
        let earliest = earliest.saturating_sub(range.start);
        let text = &self.input[range.clone()];
        let whole = |span| Match {
            span,
            groups: Vec::new(),
        };
        let found = match &directive.pattern {
            Pattern::End => Some(whole(text.len()..text.len())),
            Pattern::Text(wanted) if !self.ignore_case => {
                let start = find_text(&text[earliest..], wanted).map(|start| earliest + start);
                start.map(|start| whole(start..start + wanted.len()))
            }
            Pattern::Text(wanted) => {
                let mut regex = Vec::new();
                ere::push_literal(&mut regex, wanted);
                self.find_regex(&regex, text, earliest)?
            }
            Pattern::Regex(template) => match self.fill(template, directive.line())? {
                Ok(regex) => self.find_regex(&regex, text, earliest)?,
                Err(errors) => return Ok(Search::Invalid(errors)),
            },
        };
        let scanned = found.as_ref().map_or(text.len(), |found| found.span.end);
        self.budget
            .poll(16 + scanned.saturating_sub(earliest) / 16)?;
        let Some(mut found) = found else {
            return Ok(Search::Missing);
        };
        for capture in directive.pattern.captures() {
            let group = &mut found.groups[capture.group - 1];
            // Pieces can join into a count that skips the group.
            if text.get(group.clone()).is_none() {
                *group = 0..0;
            }
            let value = &text[group.clone()];
            *group = range.start + group.start..range.start + group.end;
            match capture.target {
                Target::String(id) => self.variables.set_string(id, value),
                Target::Number(id, format) => self.variables.set_number(id, format.read(value)?),
            }
        }
        // An empty line is matched with the newline before it, which is not part of it.
        let newline = usize::from(directive.kind == Kind::Empty);
        found.span = range.start + found.span.start + newline..range.start + found.span.end;
        Ok(Search::Found(found))
    }

    /// The template's regex with the variables' values in it, or why some have none.
    fn fill<'t>(
        &mut self,
        template: &'t Template<'a>,
        line: Option<usize>,
    ) -> Result<Result<Cow<'t, [u8]>, Vec<SyntaxError>>, Refusal> {
        if template.substitutions.is_empty() {
            return Ok(Ok(Cow::Borrowed(&template.regex)));
        }
        self.variables.line = line.or(self.variables.line);
        let mut regex = Vec::with_capacity(2 * template.regex.len());
        let (mut errors, mut problems, mut copied) = (Vec::new(), Vec::new(), 0);
        for substitution in &template.substitutions {
            regex.extend_from_slice(&template.regex[copied..substitution.hole]);
            copied = substitution.hole;
            if let Some(value) = value_of(substitution, &self.variables, &mut problems)? {
                self.budget.spend(value.len().saturating_sub(64))?;
                ere::push_literal(&mut regex, &value);
            }
            errors.extend(
                problems
                    .drain(..)
                    .map(|problem| problem.error(substitution.text)),
            );
        }
        regex.extend_from_slice(&template.regex[copied..]);
        Ok(if errors.is_empty() {
            Ok(Cow::Owned(regex))
        } else {
            Err(errors)
        })
    }

    fn find_regex(
        &mut self,
        regex: &[u8],
        text: &[u8],
        earliest: usize,
    ) -> Result<Option<Match>, Refusal> {
        let compiled = match self.compiled.get(regex) {
            Some(compiled) => compiled,
            None => {
                if self.compiled_size > CACHE_SIZE {
                    self.compiled.clear();
                    self.compiled_size = 0;
                }
                let compiled = Regex::new(regex, self.ignore_case)?;
                let size = compiled.as_ref().map_or(0, Regex::size);
                self.budget
                    .spend(WRITTEN_OUT_STEP * size.saturating_sub(2 * regex.len()))?;
                self.compiled_size += regex.len() + size;
                self.compiled.entry(regex.to_vec()).or_insert(compiled)
            }
        };
        let Some(regex) = compiled else {
            return Ok(None);
        };
        let size = regex.size();
        let found = regex.find(text, regex.earliest_start(text, earliest), &mut self.budget);
        // The search may have built an automaton.
        self.compiled_size += regex.size() - size;
        found
    }
}

/// The text that a substitution stands for; or `None`, with the reasons added to `problems`.
pub(crate) fn value_of<'a>(
    substitution: &Substitution<'a>,
    variables: &Variables<'a>,
    problems: &mut Vec<NoValue<'a>>,
) -> Result<Option<Cow<'a, [u8]>>, Refusal> {
    let (text, problem) = match &substitution.value {
        Value::String(id) => (
            variables.string(*id).map(Cow::Borrowed),
            NoValue::Undefined(substitution.text),
        ),
        Value::Number(expression, format) => match expression.evaluate(variables, problems)? {
            Some(number) => (
                format.write(&number).map(|text| text.into_bytes().into()),
                NoValue::Overflow,
            ),
            None => return Ok(None),
        },
    };
    if text.is_none() {
        problems.push(problem);
    }
    Ok(text)
}
