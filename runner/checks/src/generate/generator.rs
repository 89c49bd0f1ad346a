//! Everything that a format needs to write a test's checks.

use std::ops::Deref;

use super::GenerateError;
use crate::ownership::Owner;

use super::authorship::{Authorship, Scope};
use super::format::Format;
use super::header::NOTE;
use super::tools::{Release, Tools};
use super::{analysis, asm, cc, ir, mc, mir};
use crate::text::Check;

pub(super) struct Generator<'a> {
    pub scope: Scope<'a>,
    pub authorship: &'a Authorship<'a>,
    /// The prefixes of the test's other FileCheck calls.
    pub other_prefixes: Vec<String>,
    /// The format that the header names, if it is not this one.
    pub host: Option<Format>,
    /// The test is getting its first checks.
    pub is_new: bool,
    pub release: Release,
    pub tools: &'a dyn Tools,
}

impl<'a> Deref for Generator<'a> {
    type Target = Scope<'a>;

    fn deref(&self) -> &Scope<'a> {
        &self.scope
    }
}

/// A line of the test.
#[derive(Clone, Copy)]
pub(super) struct TestLine<'a> {
    pub text: &'a str,
    /// From 1.
    pub number: usize,
    /// The format could have written it, so it makes way for the new checks.
    pub is_generated: bool,
    /// No checks are written here: it is disabled, or in another `split-file` part.
    pub is_closed: bool,
}

impl<'a> Generator<'a> {
    /// The test with new checks, and what the user must be told of them.
    pub fn rewrite(&self, notes: &mut Vec<String>) -> Result<Vec<String>, GenerateError> {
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
        match self.has_header() && (self.host.is_some() || self.authorship.owners[0] != Owner::Job)
        {
            true => self.lines[0].to_owned(),
            false => format!("{} {}", self.comment, self.options.header()),
        }
    }

    fn has_header(&self) -> bool {
        self.lines.first().is_some_and(|line| line.contains(NOTE))
    }

    /// What a format adds at the end of the test goes before the last parts, if they are not its own.
    fn body_end(&self) -> usize {
        let last = (self.authorship.owners.iter()).rposition(|owner| *owner != Owner::Sealed);
        last.map_or(0, |index| index + 1)
    }

    /// The lines that checks are written among.
    pub fn body(&self) -> Vec<TestLine<'a>> {
        let line = |index: usize| TestLine {
            text: self.lines[index],
            number: index + 1,
            is_generated: self.authorship.owners[index] == Owner::Job,
            is_closed: self.authorship.disabled[index]
                || self.authorship.owners[index] == Owner::Sealed,
        };
        (usize::from(self.has_header())..self.body_end())
            .map(line)
            .collect()
    }

    /// Whether the line is a check under one of the prefixes of the generator's RUN lines.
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
