//! Finds what llvm-mc prints for each line of a test, in as few runs of it as possible.

use std::ops::Range;
use std::sync::LazyLock;

use litrun_shell::commands::{Call, Output};
use regex::Regex;

use crate::generate::GenerateError;
use crate::generate::run_lines::RunLine;
use crate::generate::tools::{Assembled, Tools};
use crate::text::split_digits;

const MARKER: &str = "litrun_line_";
/// Makes the disassembler start afresh, so that no instruction takes bytes from the next line.
const FENCE: &str = "[]";
/// Into how many parts a batch is cut when its output cannot be told apart.
const PARTS: usize = 16;

/// The directives between which no marker may stand.
const BLOCKS: [(&str, &str); 7] = [
    (".macro", ".endm"),
    (".rept", ".endr"),
    (".irp", ".endr"),
    (".amdhsa_kernel", ".end_amdhsa_kernel"),
    (".amd_kernel_code_t", ".end_amd_kernel_code_t"),
    (".amdgpu_metadata", ".end_amdgpu_metadata"),
    (".amdgpu_pal_metadata", ".end_amdgpu_pal_metadata"),
];

/// What FileCheck gets for one line.
#[derive(Clone, PartialEq)]
pub(super) enum PrintedStatement {
    Lines(Vec<String>),
    /// The first error or warning, from the colon before its column.
    Complaint(String),
}

impl PrintedStatement {
    pub fn lines(&self) -> impl Iterator<Item = &str> {
        let lines = match self {
            Self::Lines(lines) => lines,
            Self::Complaint(line) => std::slice::from_ref(line),
        };
        lines.iter().map(String::as_str)
    }

    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Lines(lines) if lines.is_empty())
    }
}

/// What the RUN line prints for each statement.
pub(super) fn each(
    tools: &dyn Tools,
    run: &RunLine<'_>,
    statements: &[&str],
) -> Result<Vec<PrintedStatement>, GenerateError> {
    let mc = &run.stages()[0];
    let disassembles = mc.has_flag("disassemble") || mc.has_flag("mdis");
    // A symbol that is set before each statement shows whose output follows, unless another command
    // eats it. A label would do, but it resets what some targets remember of the last instruction.
    let has_markers = !disassembles && run.stages().len() == 1;
    let shows_output = shows_output(mc);
    let mut printed = vec![PrintedStatement::Lines(Vec::new()); statements.len()];
    let mut batches: Vec<Range<usize>> = Vec::from_iter(Some(0..statements.len()));
    while !batches.is_empty() {
        let mut inputs = Vec::new();
        for batch in &batches {
            let statements = &statements[batch.clone()];
            let input = match has_markers {
                true => with_markers(statements),
                false if disassembles => interleaved(statements, |_, _| FENCE.to_owned()),
                false => interleaved(statements, |_, _| String::new()),
            };
            inputs.push(input);
        }
        let assembled = tools.assemble(run, &inputs)?;
        for (batch, Assembled { output, errors }) in
            std::mem::take(&mut batches).into_iter().zip(assembled)
        {
            let output = run.text(output)?;
            let complaints = complaints(&String::from_utf8_lossy(&errors), batch.len());
            let mut lines = output
                .lines()
                .map(str::trim)
                .filter(|it| !it.is_empty())
                .peekable();
            // llvm-mc starts by choosing a section.
            lines.next_if(|first| *first == ".text" || first.starts_with(".section"));
            let owners = match (shows_output, has_markers) {
                (false, _) => Some(vec![Vec::new(); batch.len()]),
                (true, true) => Some(by_markers(lines, batch.len())),
                (true, false) => by_counting(lines.collect(), &complaints),
            };
            let Some(owners) = owners else {
                let size = batch.len().div_ceil(PARTS);
                let starts = batch.clone().step_by(size);
                batches.extend(starts.map(|start| start..batch.end.min(start + size)));
                continue;
            };
            for ((index, lines), complaint) in batch.zip(owners).zip(complaints) {
                printed[index] = match complaint.filter(|_| mc.errors == Output::Pipe) {
                    Some(complaint) => PrintedStatement::Complaint(complaint),
                    None => PrintedStatement::Lines(lines.into_iter().map(str::to_owned).collect()),
                };
            }
        }
    }
    Ok(printed)
}

fn shows_output(mc: &Call) -> bool {
    mc.output == Output::Pipe
        && mc.option("filetype") != Some("null")
        && mc.option("o").is_none_or(|file| file == "-")
}

/// Why checks in the order of the statements may not match what the RUN line prints.
pub(in crate::generate) fn doubt(run: &RunLine<'_>) -> Option<String> {
    let mc = &run.stages()[0];
    (mc.errors == Output::Pipe && shows_output(mc)).then(|| {
        run.remark(
            "under `2>&1`, llvm-mc's errors and its output do not come in the order of the \
             statements. Add -filetype=null to check the errors alone, and check the output in \
             another RUN line",
        )
    })
}

/// Each statement after a line of ours, so that statement `n` is on line `2n + 2`.
fn interleaved(statements: &[&str], mut before: impl FnMut(usize, &str) -> String) -> String {
    let numbered = statements.iter().enumerate();
    numbered
        .map(|(index, text)| format!("{}\n{text}\n", before(index, text)))
        .collect()
}

fn with_markers(statements: &[&str]) -> String {
    let mut open: Vec<&str> = Vec::new();
    let text = interleaved(statements, |index, statement| {
        let marker = open.is_empty().then(|| format!(".set {MARKER}{index}, 0"));
        let statement = statement.trim_start();
        open.pop_if(|end| statement.starts_with(*end));
        open.extend(
            BLOCKS
                .iter()
                .find(|it| statement.starts_with(it.0))
                .map(|it| it.1),
        );
        marker.unwrap_or_default()
    });
    format!("{text}.set {MARKER}{}, 0\n", statements.len())
}

fn by_markers<'a>(lines: impl Iterator<Item = &'a str>, count: usize) -> Vec<Vec<&'a str>> {
    let mut owners = vec![Vec::new(); count];
    let mut current = count;
    for line in lines {
        let marker = line
            .split_once(MARKER)
            .map(|(_, rest)| split_digits(rest).0);
        match marker.and_then(|number| number.parse().ok()) {
            Some(index) => current = index,
            None => owners
                .get_mut(current)
                .into_iter()
                .for_each(|it| it.push(line)),
        }
    }
    owners
}

/// A statement that draws no complaint prints at least one line. So if there are only that many,
/// each has printed one.
fn by_counting<'a>(
    lines: Vec<&'a str>,
    complaints: &[Option<String>],
) -> Option<Vec<Vec<&'a str>>> {
    if complaints.len() == 1 {
        return Some(vec![lines]);
    }
    let accepted = complaints.iter().filter(|it| it.is_none()).count();
    let is_exact = lines.len() == accepted;
    let mut lines = lines.into_iter();
    let owned = |complaint: &Option<String>| match complaint {
        Some(_) => Vec::new(),
        None => Vec::from_iter(lines.next()),
    };
    is_exact.then(|| complaints.iter().map(owned).collect())
}

/// The first error or warning for each statement.
fn complaints(errors: &str, count: usize) -> Vec<Option<String>> {
    static COMPLAINT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?m)^<stdin>:([0-9]+)(:[0-9]+: (?:warning|error): .*)").expect("valid")
    });
    let mut first = vec![None; count];
    for found in COMPLAINT.captures_iter(errors) {
        let line: usize = found[1].parse().unwrap_or_default();
        let index = (line / 2).checked_sub(1).filter(|_| line.is_multiple_of(2));
        if let Some(slot) = index.and_then(|index| first.get_mut(index)) {
            slot.get_or_insert_with(|| found[2].trim_end().to_owned());
        }
    }
    first
}
