//! Has each format of a test write its checks in turn, and gathers what the user must be told.

use std::path::Path;

use super::authorship::{Authorship, Scope};
use super::format::Format;
use super::generator::Generator;
use super::header::{Options, Switch};
use super::run_lines::{self, FormatGroup};
use super::source::{Source, origins};
use super::{ExpandedTest, GenerateError, Rewritten, Tools, coverage, guard, mc, nots};
use crate::ownership::{Owner, Ownership};
use crate::skipped::SkippedCall;
use crate::text::Check;

/// Writes the checks of each group in turn. `header` is that of the first line.
pub(super) fn write(
    test: &ExpandedTest<'_>,
    source: &Source<'_>,
    tools: &dyn Tools,
    header: &Options,
    groups: &[FormatGroup<'_>],
    outputs: &[Vec<String>],
    is_new: bool,
) -> Result<Rewritten, GenerateError> {
    guard::no_shared_prefix(groups)?;
    let mut notes = idle_options(header);
    let mut doubts = Vec::new();
    tell_of_skipped_lines(test, groups, &mut notes, &mut doubts);
    let frozen = Vec::from_iter(
        test.skipped
            .iter()
            .flat_map(|it| it.prefixes.iter().cloned()),
    );
    let mut owners = vec![Owner::Sealed; source.lines.len()];
    let all_prefixes = run_lines::all_prefixes(test);
    let mut text: Vec<String> = source.lines.iter().map(|&line| line.to_owned()).collect();
    for (group, outputs) in groups.iter().zip(outputs) {
        let lines: Vec<&str> = text.iter().map(String::as_str).collect();
        let prefixes = group.prefixes();
        let host = Some(header.format).filter(|&format| format != group.format);
        let guest = host.map(|_| guest_options(header, group, &lines));
        let mut other_prefixes = all_prefixes.clone();
        other_prefixes.retain(|prefix| !prefixes.contains(prefix));
        let other_parts = run_lines::other_parts(test, group, &source.lines);
        let original = Scope {
            lines: &source.lines,
            options: guest.as_ref().unwrap_or(header),
            runs: &group.runs,
            outputs,
            prefixes: &prefixes,
            frozen: &frozen,
            other_parts: &other_parts,
            comment: comment(test.path, header.format, source.first_line()),
        };
        let authorship = Authorship::of(&original)?;
        for (owner, own) in owners.iter_mut().zip(&authorship.owners) {
            *owner = (*own).min(*owner);
        }
        for (name, &index) in &authorship.left_alone {
            let check = source.lines[index].trim();
            let note = format!(
                "the checks of `{name}` were left as they are, since `{check}` is hand-written"
            );
            doubts.push(format!("line {}: {note}", index + 1));
            notes.push(note);
        }
        // An earlier format may have moved the lines.
        let other_parts = run_lines::other_parts(test, group, &lines);
        let scope = Scope {
            lines: &lines,
            other_parts: &other_parts,
            ..original
        };
        let generator = Generator {
            authorship: &Authorship::of(&scope)?,
            scope,
            other_prefixes,
            host,
            is_new,
            release: tools.release(group.runs[0].tool(group.format)),
            tools,
        };
        let rewritten = generator.rewrite(&mut notes)?;
        let kept = origins(&lines, &rewritten, &generator.authorship.owners, false);
        let rewritten = nots::keep_in_place(&scope, generator.authorship, rewritten, kept);
        let after: Vec<&str> = rewritten.iter().map(String::as_str).collect();
        guard::no_ambiguous_prefix(&generator, &after)?;
        guard::no_addresses(&generator, &after)?;
        if group.format != Format::Assembler {
            notes.extend(coverage::compare(&generator, &after)?);
        }
        text = rewritten;
    }
    let runs = groups.iter().flat_map(|group| &group.runs);
    doubts.extend(runs.flat_map(|run| {
        let doubt = |flag| run.remark(&format!("generated checks take no account of --{flag}"));
        run.stricter_flags().map(doubt)
    }));
    let assemblers = groups.iter().filter(|it| it.format == Format::Assembler);
    doubts.extend(assemblers.flat_map(|it| &it.runs).filter_map(mc::doubt));
    let is_sorted = header.has(Switch::Sort);
    let origins = origins(&source.lines, &text, &owners, is_sorted);
    guard::skipped_checks_unmoved(&text, &origins, &frozen)?;
    Ok(Rewritten {
        source: source.encode(&text, &origins),
        ownership: match is_sorted {
            true => Ownership::LinesAndOrder(owners),
            false => Ownership::Lines(owners),
        },
        notes,
        doubts,
    })
}

fn tell_of_skipped_lines(
    test: &ExpandedTest<'_>,
    groups: &[FormatGroup<'_>],
    notes: &mut Vec<String>,
    doubts: &mut Vec<String>,
) {
    for SkippedCall { line, prefixes } in test.skipped {
        let mut note = format!("the RUN line at line {line} is skipped here");
        let is_shared = |prefix: &&String| groups.iter().any(|it| it.prefixes().contains(prefix));
        let shared = Vec::from_iter(prefixes.iter().filter(is_shared).map(String::as_str));
        if shared.is_empty() {
            note += ", so its checks were not tried";
        } else {
            note += &format!(
                ", so the checks under {} were left as they are",
                shared.join(",")
            );
            doubts.push(note.clone());
        }
        notes.push(note);
    }
}

/// The options for a format that the header does not name. Old IR checks show their own version.
fn guest_options(header: &Options, group: &FormatGroup<'_>, lines: &[&str]) -> Options {
    let mut options = header.for_guest(group.format);
    let prefixes = group.prefixes();
    let checks = || {
        lines
            .iter()
            .filter_map(|line| Check::under(line, &prefixes))
    };
    match checks().find(|check| check.suffix == "-LABEL") {
        Some(label) if label.pattern.starts_with('@') => options.version = 1,
        Some(label) if label.pattern.starts_with("define {{") => {
            options.version = 1;
            options.turn_on(Switch::Signature);
        }
        Some(_) => options.version = options.version.max(2),
        None => {}
    }
    options
}

/// Options that the scripts pass over beside another, as we must to give the same bytes.
fn idle_options(options: &Options) -> Vec<String> {
    let idle = [
        ("-p", options.has(Switch::PreserveNames)),
        ("--function", options.function.is_some()),
        ("--functions", !options.function_patterns.is_empty()),
    ];
    (idle.into_iter())
        .filter(|(_, is_given)| *is_given && options.has(Switch::GeneratedFunctions))
        .map(|(name, _)| format!("`{name}` has no effect beside `--include-generated-funcs`"))
        .collect()
}

fn comment(path: &Path, format: Format, first_line: &str) -> &'static str {
    match (format, path.extension().and_then(|end| end.to_str())) {
        (Format::Assembler, _) if first_line.starts_with("# NOTE") => "#",
        (_, Some("mir")) | (Format::Assembler, Some("txt")) => "#",
        (Format::Assembler | Format::Clang, _) => "//",
        _ => ";",
    }
}
