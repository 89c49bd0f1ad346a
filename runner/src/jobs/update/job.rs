//! Everything that a format needs to write a test's checks.

use std::ops::Deref;

use litrun_checks::ownership::Owner;

use super::format::Format;
use super::header::NOTE;
use super::survey::{Scope, Survey};
use super::text::Check;
use super::tools::{Release, Tools};
use super::{analysis, asm, cc, ir, mc, mir};

pub(super) struct Job<'a> {
    pub scope: Scope<'a>,
    pub survey: &'a Survey<'a>,
    /// The prefixes of the test's other FileCheck calls.
    pub other_prefixes: Vec<String>,
    /// The format that the header names, if it is not this one.
    pub host: Option<Format>,
    /// The test is getting its first checks.
    pub is_new: bool,
    pub release: Release,
    pub tools: &'a Tools<'a>,
}

impl<'a> Deref for Job<'a> {
    type Target = Scope<'a>;

    fn deref(&self) -> &Scope<'a> {
        &self.scope
    }
}

/// A line of the test.
#[derive(Clone, Copy)]
pub(super) struct Line<'a> {
    pub text: &'a str,
    /// From 1.
    pub number: usize,
    /// The format could have written it, so it makes way for the new checks.
    pub is_generated: bool,
    /// No checks are written here: it is disabled, or in another `split-file` part.
    pub is_closed: bool,
}

impl<'a> Job<'a> {
    /// The test with new checks, and what the user must be told of them.
    pub fn rewrite(&self, notes: &mut Vec<String>) -> Result<Vec<String>, String> {
        let mut lines = match self.options.format {
            Format::Assembly => asm::rewrite(self),
            Format::Mir => mir::rewrite(self),
            Format::Ir => ir::rewrite(self),
            Format::Analysis => analysis::rewrite(self),
            Format::Assembler => mc::rewrite(self, notes),
            Format::Clang => cc::rewrite(self),
        }?;
        let sealed = &self.lines[self.body_end()..];
        lines.extend(sealed.iter().map(|&line| line.to_owned()));
        Ok(lines)
    }

    pub fn header(&self) -> String {
        match self.has_header() && (self.host.is_some() || self.survey.owners[0] != Owner::Job) {
            true => self.lines[0].to_owned(),
            false => format!("{} {}", self.comment, self.options.header()),
        }
    }

    fn has_header(&self) -> bool {
        self.lines.first().is_some_and(|line| line.contains(NOTE))
    }

    /// What a format adds at the end of the test goes before the last parts, if they are not its own.
    fn body_end(&self) -> usize {
        let last = (self.survey.owners.iter()).rposition(|owner| *owner != Owner::Sealed);
        last.map_or(0, |index| index + 1)
    }

    /// The lines that checks are written among.
    pub fn body(&self) -> Vec<Line<'a>> {
        let line = |index: usize| Line {
            text: self.lines[index],
            number: index + 1,
            is_generated: self.survey.owners[index] == Owner::Job,
            is_closed: self.survey.disabled[index] || self.survey.owners[index] == Owner::Sealed,
        };
        (usize::from(self.has_header())..self.body_end())
            .map(line)
            .collect()
    }

    /// Whether the line is a check under one of the prefixes of the job's RUN lines.
    pub fn is_own_check(&self, line: &str) -> bool {
        Check::under(line, self.prefixes).is_some()
    }

    /// What starts the name of a variable that later functions use.
    pub fn global_mark(&self) -> &'static str {
        match self.runs.iter().any(|run| run.scopes_variables) {
            true => "$",
            false => "",
        }
    }
}
