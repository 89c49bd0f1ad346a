//! The format of `update_mc_test_checks.py`: under each statement, its encoding or its error.

mod arrange;
mod assemble;

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use super::{GenerateError, RunLineProblem, UncheckedCause};
use crate::ownership::Owner;
use indexmap::{IndexMap, IndexSet};

use super::asm::Enumerators;
use super::authorship::{self, Authorship, Scope};
use super::coverage;
use super::generator::{Generator, TestLine};
use super::header::Switch;
use super::layout::UnusedPrefixes;
use super::tools::Release;
use crate::text::{Check, escape};
pub use arrange::TemplateError;
use assemble::PrintedStatement;
pub(super) use assemble::doubt;

pub(super) fn rewrite(
    generator: &Generator<'_>,
    notes: &mut Vec<String>,
) -> Result<Vec<String>, GenerateError> {
    let (mut lines, unused) = UnusedPrefixes::split_off(generator);
    let old_checks = old_checks(generator, &lines);
    let template = arrange::from_template(generator.lines)?;
    if let Some(statements) = &template {
        lines = with_statements(&lines, statements);
    }
    let statements: Vec<&str> = (lines.iter().map(|line| line.text))
        .filter(|text| is_statement(generator, text))
        .collect();
    if statements.is_empty() {
        return Err(GenerateError::NoStatement);
    }
    let printed = (generator.runs.iter())
        .map(|run| assemble::each(generator.tools, run, &statements))
        .collect::<Result<Vec<_>, _>>()?;

    let mut writer = StatementWriter {
        generator,
        out: vec![generator.header()],
        used: HashSet::new(),
        enumerators: Enumerators::new(generator),
        old_checks,
        unchecked: IndexMap::new(),
        silent: IndexMap::new(),
    };
    let mut sort_keys = HashMap::new();
    let mut index = 0;
    for paragraph in lines.chunk_by(|_, next| !is_statement(generator, next.text)) {
        let (first, below) = (paragraph[0], &paragraph[1..]);
        if !is_statement(generator, first.text) {
            writer.keep(paragraph);
            continue;
        }
        let outputs: Vec<&PrintedStatement> = printed.iter().map(|all| &all[index]).collect();
        index += 1;
        match first.is_closed {
            true => writer.keep(paragraph),
            false => writer.statement(first, below, &outputs)?,
        }
        if generator.comment == "#" {
            sort_keys.extend(disassembly(&outputs).map(|key| (first.text, key)));
        }
    }
    if writer.used.is_empty() && generator.authorship.kept_prefixes.is_empty() {
        return Err(generator.runs[0].error(RunLineProblem::NothingAssembled));
    }
    notes.extend(writer.notes());
    let mut out = arrange::paragraphs(generator, writer.out, &sort_keys);
    unused.write(generator, &writer.used, &mut out);
    Ok(out)
}

/// Finds the lines that this format could have written: under each statement, one check for each
/// prefix, and the `-NEXT` checks that go on from it. A template or `--unique` adds statements.
pub(super) fn claim<'a>(scope: &Scope<'a>, authorship: &mut Authorship<'a>) {
    let has_template = matches!(arrange::from_template(scope.lines), Ok(Some(_)));
    let is_unique = scope.options.has(Switch::Unique);
    let arranges = has_template || is_unique || scope.options.has(Switch::Sort);
    let mut statements = HashSet::new();
    // Under a statement, whether each prefix's last check was generated.
    let mut under: Option<HashMap<&str, bool>> = None;
    for (index, &line) in scope.lines.iter().enumerate() {
        let is_remark = line.trim_start().starts_with([';', '#', '/']);
        let mut is_arranged = false;
        if is_statement(scope, line) {
            under = Some(HashMap::new());
            let is_repeated = !statements.insert(line);
            is_arranged = !is_remark && (has_template || (is_unique && is_repeated));
        } else if line.is_empty() {
            under = None;
            let next = scope.lines[index..].iter().find(|it| !it.is_empty());
            let is_above = statements.is_empty() && !next.is_some_and(|it| is_statement(scope, it));
            is_arranged = arranges && !is_above;
        } else if let Some(under) = &mut under
            && let Some(not) = Check::under(line, scope.prefixes).filter(|it| it.suffix == "-NOT")
        {
            // New checks could not be put on both sides of it.
            under.entry(not.prefix).and_modify(|it| *it = false);
            authorship.nots.extend((!arranges).then_some(index));
        } else if let Some(under) = &mut under
            && let Some(check) = Check::under(line, scope.prefixes)
        {
            let is_generated = matches!(
                (check.suffix, under.get(check.prefix)),
                ("", None) | ("-NEXT", None | Some(true))
            );
            under.insert(check.prefix, is_generated);
            if is_generated {
                authorship.claim(scope, index, check.prefix);
            }
        }
        if is_arranged {
            authorship.owners[index] = Owner::Job;
        }
    }
}

/// The instructions that have no check just under them.
pub(super) fn unchecked<'a>(lines: &[&'a str], prefixes: &[String]) -> Vec<&'a str> {
    let is_instruction =
        |text: &str| text.starts_with(char::is_alphanumeric) && !text.ends_with(':');
    let is_check = |line: &&str| Check::under(line, prefixes).is_some();
    (lines.iter().map(|line| line.trim()).zip(1..))
        .filter(|&(text, next)| is_instruction(text) && !lines.get(next).is_some_and(is_check))
        .map(|(text, _)| text)
        .collect()
}

/// Whether the line is for llvm-mc, and not a comment or a check.
fn is_statement(scope: &Scope<'_>, line: &str) -> bool {
    let text = line.trim_start();
    !text.is_empty() && !text.starts_with(scope.comment) && Check::parse(line).is_none()
}

/// The comments of the test, and then each of a template's statements.
fn with_statements<'a>(lines: &[TestLine<'a>], statements: &'a [String]) -> Vec<TestLine<'a>> {
    let mut kept = lines.to_vec();
    kept.retain(|line| !line.is_generated);
    let texts = statements.iter().flat_map(|statement| ["", statement]);
    kept.extend(texts.map(|text| TestLine {
        text,
        number: 0,
        is_generated: false,
        is_closed: false,
    }));
    kept
}

/// Each statement with each prefix that has a check just under it.
fn old_checks<'a>(
    generator: &Generator<'_>,
    lines: &[TestLine<'a>],
) -> HashSet<(&'a str, &'a str)> {
    let mut found = HashSet::new();
    let mut statement = None;
    for line in lines {
        match Check::under(line.text, generator.prefixes) {
            Some(check) => found.extend(statement.map(|text| (text, check.prefix))),
            None if is_statement(generator, line.text) => statement = Some(line.text),
            None if line.text.is_empty() => statement = None,
            None => {}
        }
    }
    found
}

/// Bytes are sorted by the instruction that they make.
fn disassembly(outputs: &[&PrintedStatement]) -> Option<String> {
    let texts = outputs.iter().filter_map(|printed| match printed {
        PrintedStatement::Lines(lines) => Some(lines.concat()),
        PrintedStatement::Complaint(_) => None,
    });
    texts.filter(|text| text.contains("encoding:")).min()
}

struct StatementWriter<'a> {
    generator: &'a Generator<'a>,
    out: Vec<String>,
    used: HashSet<&'a str>,
    enumerators: Enumerators,
    old_checks: HashSet<(&'a str, &'a str)>,
    /// For each RUN line, the statements whose output no check covers.
    unchecked: IndexMap<usize, IndexSet<&'a str>>,
    /// For each RUN line, the statements that had a check and now print nothing.
    silent: IndexMap<usize, IndexSet<&'a str>>,
}

impl<'a> StatementWriter<'a> {
    /// Copies lines of the test, but for its old checks and their list of unused prefixes.
    fn keep(&mut self, lines: &[TestLine<'_>]) {
        let is_old = |line: &TestLine<'_>| {
            line.is_generated && !line.text.is_empty() && !is_statement(self.generator, line.text)
        };
        let kept = Vec::from_iter(lines.iter().filter(|line| !is_old(line)));
        self.out
            .extend(kept.iter().map(|line| line.text.to_owned()));
    }

    /// Writes a statement and the lines `below` it, with new checks in the place of the old.
    /// `outputs` has what each RUN line prints for it.
    fn statement(
        &mut self,
        statement: TestLine<'a>,
        below: &[TestLine<'a>],
        outputs: &[&PrintedStatement],
    ) -> Result<(), GenerateError> {
        let generator = self.generator;
        let under = Vec::from_iter(below.iter().take_while(|line| !line.text.is_empty()));
        let mut is_settled = vec![false; outputs.len()];
        for (index, run) in generator.runs.iter().enumerate() {
            for line in &under {
                let Some(check) = Check::under(line.text, &run.prefixes) else {
                    continue;
                };
                if check.suffix != "-NOT" {
                    is_settled[index] |= generator.is_frozen(check.prefix);
                } else if authorship::matches_any(check.pattern, outputs[index].lines()) {
                    return Err(GenerateError::Forbidden {
                        line: line.number,
                        statement: statement.text.trim().to_owned(),
                    });
                }
            }
        }
        self.out.push(statement.text.to_owned());
        let statement_line = self.out.len();
        let place = under.iter().position(|line| line.is_generated).unwrap_or(0);
        self.keep(&below[..place]);
        self.checks(statement.text, statement_line, outputs, &is_settled)?;
        self.keep(&below[place..]);
        Ok(())
    }

    /// A RUN line `is_settled` if it has checks for the statement that must stay.
    fn checks(
        &mut self,
        text: &'a str,
        statement_line: usize,
        outputs: &[&PrintedStatement],
        is_settled: &[bool],
    ) -> Result<(), GenerateError> {
        let chosen = self.choose(outputs, is_settled);
        for &(prefix, printed) in &chosen {
            let start = format!("{} {prefix}", self.generator.comment);
            self.used
                .extend((!printed.is_empty()).then_some(prefix.as_str()));
            match printed {
                PrintedStatement::Complaint(complaint) => {
                    let distance = self.out.len() + 1 - statement_line;
                    let complaint = escape(complaint, false);
                    self.out
                        .push(format!("{start}: :[[@LINE-{distance}]]{complaint}"));
                }
                PrintedStatement::Lines(lines) => {
                    for (index, line) in lines.iter().enumerate() {
                        let scope = std::slice::from_ref(prefix);
                        let pattern = self.enumerators.hide(&escape(line, false), scope);
                        let suffix = if index == 0 { "" } else { "-NEXT" };
                        // The opcode's name could be the start of another's.
                        let is_open = line.contains("<MCInst #") && !line.ends_with('>');
                        let end = if is_open { "{{$}}" } else { "" };
                        self.out.push(format!("{start}{suffix}: {pattern}{end}"));
                    }
                }
            }
        }
        for ((run, printed), &is_settled) in self.generator.runs.iter().zip(outputs).zip(is_settled)
        {
            let had_checks = (run.prefixes.iter()).any(|it| self.old_checks.contains(&(text, it)));
            let is_checked = chosen.iter().any(|(prefix, _)| run.enables(prefix));
            let gaps = match (printed.is_empty(), is_checked) {
                _ if is_settled => continue,
                (true, _) if had_checks => &mut self.silent,
                (true, _) | (false, true) => continue,
                (false, false) if had_checks || self.generator.is_new => {
                    let cause = match run.prefixes.iter().find(|it| self.generator.is_frozen(it)) {
                        Some(prefix) => UncheckedCause::SkippedPrefix(prefix.clone()),
                        None => UncheckedCause::Disagreement(run.prefixes.clone()),
                    };
                    let name = text.trim().to_owned();
                    return Err(run.error(RunLineProblem::Unchecked { name, cause }));
                }
                (false, false) => &mut self.unchecked,
            };
            gaps.entry(run.line).or_default().insert(text.trim());
        }
        Ok(())
    }

    /// The prefixes to check a statement under: those on which all their RUN lines agree, unless a
    /// more widely shared one covers one of those lines.
    fn choose<'p>(
        &self,
        outputs: &[&'p PrintedStatement],
        is_settled: &[bool],
    ) -> Vec<(&'a String, &'p PrintedStatement)> {
        let mut users: IndexMap<&String, Vec<usize>> = IndexMap::new();
        for (index, run) in self.generator.runs.iter().enumerate() {
            for prefix in &run.prefixes {
                users.entry(prefix).or_default().push(index);
            }
        }
        users.retain(|prefix, runs| {
            !self.generator.is_frozen(prefix) && !runs.iter().any(|&run| is_settled[run])
        });
        users.retain(|_, runs| runs.iter().all(|&run| outputs[run] == outputs[runs[0]]));
        users.sort_by_cached_key(|_, runs| Reverse(runs.len()));
        let mut covered = HashSet::new();
        users.retain(|_, runs| {
            runs.iter().filter(|&&run| covered.insert(run)).count() == runs.len()
        });
        if !matches!(self.generator.release, Release(20 | 21)) {
            users.sort_keys();
        }
        users
            .into_iter()
            .map(|(prefix, runs)| (prefix, outputs[runs[0]]))
            .collect()
    }

    fn notes(&self) -> Vec<String> {
        let each = |gaps: &IndexMap<usize, IndexSet<&str>>, words: fn(String, String) -> String| {
            let note = |(&line, texts): (&usize, &IndexSet<&str>)| {
                let texts = Vec::from_iter(texts.iter().copied());
                words(coverage::listed(&texts), coverage::run_lines(&[line]))
            };
            gaps.iter().map(note).collect::<Vec<_>>()
        };
        [
            each(&self.unchecked, |names, run| {
                format!("no checks for {names} under {run}, which needs a prefix of its own")
            }),
            each(&self.silent, |names, run| {
                format!("removed the checks of {names}: no longer printed by {run}")
            }),
        ]
        .concat()
    }
}
