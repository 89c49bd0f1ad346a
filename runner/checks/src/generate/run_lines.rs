//! Finds the RUN lines that checks can be written for, and the format that suits each.

use std::collections::BTreeSet;
use std::ops::Range;

use litrun_shell::commands::{Call, Input, Output, Pipeline, unversioned_name};

use super::format::Format;
use super::header::Options;
use super::shape;
use super::{ExpandedTest, GenerateError, RunLineProblem};
use crate::functions::opened_function;
use crate::parts;

/// FileCheck's flags that generated checks take no account of, and that may make them fail.
const STRICTER_FLAGS: [&str; 4] = [
    "strict-whitespace",
    "match-full-lines",
    "implicit-check-not",
    "comment-prefixes",
];

/// A pipeline that ends in a FileCheck whose checks are in the test.
#[derive(Clone)]
pub struct RunLine<'a> {
    /// The RUN line's place in the expanded script.
    pub index: usize,
    /// Its line in the file, from 1.
    pub line: usize,
    /// Its commands, with FileCheck last.
    pub pipeline: &'a Pipeline,
    pub(super) prefixes: Vec<String>,
    /// FileCheck forgets variables at each label, unless their names start with `$`.
    pub(super) scopes_variables: bool,
}

impl<'a> RunLine<'a> {
    /// The commands before FileCheck; at least one.
    pub fn stages(&self) -> &'a [Call] {
        &self.pipeline.calls[..self.pipeline.calls.len() - 1]
    }

    /// The FileCheck.
    pub fn checker(&self) -> &'a Call {
        &self.pipeline.calls[self.stages().len()]
    }

    /// The command that feeds FileCheck.
    pub(super) fn feeder(&self) -> &'a Call {
        &self.pipeline.calls[self.stages().len() - 1]
    }

    /// The command whose output the format describes. Others may come before llc and opt, and
    /// after clang and llvm-mc.
    pub(super) fn tool(&self, format: Format) -> &'a Call {
        match format {
            Format::Clang | Format::Assembler => &self.pipeline.calls[0],
            _ => self.feeder(),
        }
    }

    pub(super) fn enables(&self, prefix: &str) -> bool {
        self.prefixes.iter().any(|own| own == prefix)
    }

    pub(super) fn error(&self, problem: RunLineProblem) -> GenerateError {
        GenerateError::RunLine {
            line: self.line,
            problem,
        }
    }

    /// A sentence for the user about this line.
    pub(super) fn remark(&self, text: &str) -> String {
        format!("the RUN line at line {}: {text}", self.line)
    }

    /// The line's output as the formats read it.
    pub(super) fn text(&self, output: Option<Vec<u8>>) -> Result<String, GenerateError> {
        let bytes = output.ok_or_else(|| self.error(RunLineProblem::NotReached))?;
        let text = String::from_utf8(bytes).map_err(|_| self.error(RunLineProblem::NotText))?;
        Ok(text.replace("\r\n", "\n"))
    }

    pub(super) fn stricter_flags(&self) -> impl Iterator<Item = &'static str> {
        (STRICTER_FLAGS.into_iter()).filter(|flag| self.checker().has_flag(flag))
    }

    /// The format for what the line prints. `options` may name one more tool for its own format.
    pub(super) fn format(&self, options: Option<&Options>) -> Option<Format> {
        let custom = options.and_then(|it| Some((it.tool.as_deref()?, it.format.tool())));
        let name = |call: &'a Call| match custom {
            Some((tool, usual)) if unversioned_name(tool) == call.name() => usual,
            // For IR, the tool takes the place of opt.
            Some((_, "opt")) if call.name() == "opt" => "",
            _ => call.name(),
        };
        let (first, feeder) = (&self.pipeline.calls[0], self.feeder());
        if name(first) == "llvm-mc" {
            let pipes_object = first.option("filetype") == Some("obj") && self.stages().len() > 1;
            return (!pipes_object && !first.expects_crash()).then_some(Format::Assembler);
        }
        if self.stages().iter().any(Call::is_negated) {
            return None;
        }
        let is_printer = |arg: &String| arg.contains("print<") || arg.contains("-debug-only");
        let prints = feeder.errors == Output::Pipe && feeder.args.iter().any(is_printer);
        let stops_early = ["run-pass", "stop-after", "stop-before", "passes"];
        match (name(first), name(feeder)) {
            ("clang" | "clang++", _) => first.has_flag("emit-llvm").then_some(Format::Clang),
            (_, "opt") if prints => Some(Format::Analysis),
            (_, "opt") => Some(Format::Ir),
            (_, "llc") if prints && feeder.has_flag("passes") => Some(Format::Analysis),
            (_, "llc") if stops_early.iter().any(|it| feeder.has_flag(it)) => Some(Format::Mir),
            (_, "llc") => Some(Format::Assembly),
            _ => None,
        }
    }
}

/// The RUN lines that one format writes checks for.
pub(super) struct FormatGroup<'a> {
    pub format: Format,
    pub runs: Vec<RunLine<'a>>,
}

impl FormatGroup<'_> {
    pub fn prefixes(&self) -> Vec<String> {
        (self.runs.iter().flat_map(|run| run.prefixes.clone())).collect()
    }
}

/// Each pipeline that feeds a FileCheck of the test's own checks.
pub(super) fn runs<'a>(test: &ExpandedTest<'a>) -> Vec<RunLine<'a>> {
    let mut runs = Vec::new();
    for (index, model) in test.model.lines.iter().enumerate() {
        let Some(line) = test.line_numbers[index] else {
            continue;
        };
        for pipeline in &model.pipelines {
            let [_, .., checker] = &pipeline.calls[..] else {
                continue;
            };
            let Some(usage) = checker.filecheck_usage(test.filecheck_options) else {
                continue;
            };
            let check_file = usage.check_file.map(|file| checker.folder.join(file));
            let reads_pipe = checker.input == Input::Pipe
                && checker.option("input-file").is_none_or(|file| file == "-");
            if reads_pipe
                && !checker.is_negated()
                && check_file.is_some_and(|it| (test.is_itself)(&it))
            {
                let inherited = (checker.variable("FILECHECK_OPTS")).or(test.filecheck_options);
                runs.push(RunLine {
                    index,
                    line,
                    pipeline,
                    prefixes: usage.check_prefixes,
                    scopes_variables: checker.has_flag("enable-var-scope")
                        || inherited.is_some_and(|flags| flags.contains("-enable-var-scope")),
                });
            }
        }
    }
    runs
}

/// Sorts RUN lines by format, in order of appearance.
pub(super) fn groups<'a>(
    runs: impl IntoIterator<Item = (Format, RunLine<'a>)>,
) -> Vec<FormatGroup<'a>> {
    let mut groups: Vec<FormatGroup<'a>> = Vec::new();
    for (format, run) in runs {
        match groups.iter_mut().find(|group| group.format == format) {
            Some(group) => group.runs.push(run),
            None => groups.push(FormatGroup {
                format,
                runs: vec![run],
            }),
        }
    }
    for group in groups.iter_mut().filter(|it| it.format == Format::Mir) {
        // Here the most widely shared prefix is preferred; elsewhere, the one that is named first.
        let all = group.prefixes();
        let users = |prefix: &String| all.iter().filter(|other| *other == prefix).count();
        for run in &mut group.runs {
            run.prefixes
                .sort_by_cached_key(|prefix| std::cmp::Reverse(users(prefix)));
        }
    }
    groups
}

/// The format of a RUN line in an autogenerated test. Flags cannot always tell whether a tool prints
/// an analysis, so there the header decides, unless the line's checks say otherwise.
pub(super) fn format_under(options: &Options, run: &RunLine<'_>, lines: &[&str]) -> Option<Format> {
    let own = run.format(Some(options))?;
    let is_doubtful = match options.format {
        Format::Analysis => own == Format::Ir,
        Format::Ir | Format::Mir => {
            own == Format::Analysis
                && (run.feeder().name() == "llc") == (options.format == Format::Mir)
        }
        _ => false,
    };
    match is_doubtful && !shape::is_generated(lines, own, &run.prefixes) {
        true => Some(options.format),
        false => Some(own),
    }
}

/// Whatever some FileCheck of the test may take as a prefix, even in a `%if` that does not hold.
pub(super) fn all_prefixes(test: &ExpandedTest<'_>) -> Vec<String> {
    let calls = test.model.calls().filter_map(Call::inner_filecheck);
    let usages = calls.filter_map(|call| call.filecheck_usage(test.filecheck_options));
    let mut prefixes: BTreeSet<String> = usages.flat_map(|usage| usage.check_prefixes).collect();
    prefixes.extend(
        test.skipped
            .iter()
            .flat_map(|call| call.prefixes.iter().cloned()),
    );
    prefixes.into_iter().collect()
}

/// The lines of each `split-file` part that holds no input of the group's tools, with its name.
pub(super) fn other_parts(
    test: &ExpandedTest<'_>,
    group: &FormatGroup<'_>,
    lines: &[&str],
) -> Vec<Range<usize>> {
    if !test.model.calls().any(|call| call.name() == "split-file") {
        return Vec::new();
    }
    let calls = group.runs.iter().flat_map(RunLine::stages);
    let paths = Vec::from_iter(calls.flat_map(Call::mentioned_paths));
    let is_named = |part: &parts::Part| paths.iter().any(|path| path.ends_with(&part.name));
    let parts = parts::parts(lines.join("\n").as_bytes());
    // Earlier lines may have made the input from any of them.
    let names_none = !parts.iter().any(is_named);
    let is_input = |part: &&parts::Part| {
        let has_function = |line: &&str| opened_function(line).is_some();
        match group.format.mixes() {
            true => {
                (names_none || is_named(part)) && lines[part.lines.clone()].iter().any(has_function)
            }
            false => is_named(part),
        }
    };
    let others = parts.iter().filter(|part| !is_input(part));
    others
        .map(|part| part.lines.start - 1..part.lines.end)
        .collect()
}
