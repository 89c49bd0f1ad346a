//! Everything that a format needs to write a test's checks.

use super::format::Format;
use super::header::{ARGUMENTS, NOTE, Options, Switch};
use super::plan::Run;
use super::text::Check;
use super::tools::{Release, Tools};
use super::{analysis, asm, cc, ir, mc, mir};

/// Why a line of the test must stay as it is.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Protection {
    /// It is between `UTC_ARGS: --disable` and `--enable`.
    Disabled,
    /// Another format of the same test wrote it.
    OtherFormat,
}

pub(super) struct Job<'a> {
    pub lines: &'a [&'a str],
    pub options: &'a Options,
    pub runs: &'a [Run<'a>],
    /// The output of each of `runs`. Empty for the assembler, which is run on the test's lines.
    pub outputs: &'a [String],
    /// Those of `runs`.
    pub prefixes: Vec<String>,
    /// The prefixes of the test's other FileCheck calls.
    pub other_prefixes: Vec<String>,
    /// Whether generated checks of other formats must come through unchanged.
    pub is_mixed: bool,
    /// The format that the header names, if it is not this one.
    pub host: Option<Format>,
    /// The test is getting its first checks.
    pub is_new: bool,
    pub release: Release,
    /// What starts a comment at the top of the file.
    pub comment: &'static str,
    pub tools: &'a Tools<'a>,
}

/// A line of the test.
#[derive(Clone, Copy)]
pub(super) struct Line<'a> {
    pub text: &'a str,
    /// From 1.
    pub number: usize,
    pub protection: Option<Protection>,
}

impl<'a> Job<'a> {
    /// The test with new checks, and what the user must be told of them.
    pub fn rewrite(&self, notes: &mut Vec<String>) -> Result<Vec<String>, String> {
        match self.options.format {
            Format::Assembly => asm::rewrite(self),
            Format::Mir => mir::rewrite(self),
            Format::Ir => ir::rewrite(self),
            Format::Analysis => analysis::rewrite(self),
            Format::Assembler => mc::rewrite(self, notes),
            Format::Clang => cc::rewrite(self),
        }
    }

    pub fn header(&self) -> String {
        match self.host {
            Some(_) => self.lines[0].to_owned(),
            None => format!("{} {}", self.comment, self.options.header()),
        }
    }

    /// The test without its header.
    pub fn body(&self) -> Result<Vec<Line<'a>>, String> {
        let mut disabled = self.options.has(Switch::Disabled);
        let mut after_other = false;
        let mut lines = Vec::new();
        for (&text, number) in self.lines.iter().zip(1..) {
            let is_header = text.contains(NOTE);
            if is_header && number == 1 {
                continue;
            }
            match text.rsplit_once(ARGUMENTS).map(|(_, rest)| rest.trim()) {
                Some("--disable") => disabled = true,
                Some("--enable") => disabled = false,
                Some(other) if !is_header => {
                    return Err(format!(
                        "line {number}: `{ARGUMENTS} {other}` is supported only on the first line"
                    ));
                }
                _ => {}
            }
            let is_others = self.is_others(text);
            let is_separator = after_other && text.trim_start() == ";";
            after_other = is_others;
            let protection = match self.is_mixed && (is_others || is_separator || is_header) {
                _ if disabled && !is_header => Some(Protection::Disabled),
                true => Some(Protection::OtherFormat),
                false => None,
            };
            lines.push(Line {
                text,
                number,
                protection,
            });
        }
        Ok(lines)
    }

    /// Whether the line is a check under one of the prefixes that we are writing.
    pub fn owns(&self, line: &str) -> bool {
        Check::under(line, &self.prefixes).is_some()
    }

    pub fn is_others(&self, line: &str) -> bool {
        Check::under(line, &self.other_prefixes).is_some() && !self.owns(line)
    }

    /// What starts the name of a variable that later functions use.
    pub fn global_mark(&self) -> &'static str {
        match self.runs.iter().any(|run| run.scopes_variables) {
            true => "$",
            false => "",
        }
    }
}
