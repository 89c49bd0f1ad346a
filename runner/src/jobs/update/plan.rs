//! Finds the RUN lines that checks can be written for, and the format that suits each.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use litrun_shell::commands::{Call, Input, Output, Pipeline, unversioned_name};

use super::checks::Subject;
use super::format::Format;
use super::header::Options;
use super::shape;
use super::text::is_word;

/// FileCheck's flags that generated checks take no account of, and that may make them fail.
const STRICTER_FLAGS: [&str; 4] = [
    "strict-whitespace",
    "match-full-lines",
    "implicit-check-not",
    "comment-prefixes",
];

/// A pipeline that ends in a FileCheck whose checks are in the test.
#[derive(Clone)]
pub(super) struct Run<'a> {
    /// The RUN line's place in the expanded script.
    pub index: usize,
    /// Its line in the file, from 1.
    pub line: usize,
    pub pipeline: &'a Pipeline,
    pub prefixes: Vec<String>,
    /// FileCheck forgets variables at each label, unless their names start with `$`.
    pub scopes_variables: bool,
}

impl<'a> Run<'a> {
    /// The commands before FileCheck; at least one.
    pub fn stages(&self) -> &'a [Call] {
        &self.pipeline.calls[..self.pipeline.calls.len() - 1]
    }

    pub fn checker(&self) -> &'a Call {
        &self.pipeline.calls[self.stages().len()]
    }

    /// The command that feeds FileCheck.
    pub fn feeder(&self) -> &'a Call {
        &self.pipeline.calls[self.stages().len() - 1]
    }

    /// The command whose output the format describes. Others may come before llc and opt, and
    /// after clang and llvm-mc.
    pub fn tool(&self, format: Format) -> &'a Call {
        match format {
            Format::Clang | Format::Assembler => &self.pipeline.calls[0],
            _ => self.feeder(),
        }
    }

    pub fn enables(&self, prefix: &str) -> bool {
        self.prefixes.iter().any(|own| own == prefix)
    }

    pub fn error(&self, why: &str) -> String {
        format!("the RUN line at line {}: {why}", self.line)
    }

    pub fn no_function(&self) -> String {
        self.error("found no function in its output")
    }

    pub fn stricter_flags(&self) -> impl Iterator<Item = &'static str> {
        (STRICTER_FLAGS.into_iter()).filter(|flag| self.checker().has_flag(flag))
    }

    /// The format for what the line prints. `options` may name one more tool for its own format.
    pub fn format(&self, options: Option<&Options>) -> Option<Format> {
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
pub(super) struct Group<'a> {
    pub format: Format,
    pub runs: Vec<Run<'a>>,
}

impl Group<'_> {
    pub fn prefixes(&self) -> Vec<String> {
        (self.runs.iter().flat_map(|run| run.prefixes.clone())).collect()
    }
}

/// Each pipeline that feeds a FileCheck of the test's own checks.
pub(super) fn runs<'a>(subject: &Subject<'a>) -> Vec<Run<'a>> {
    let real = |path: &Path| fs::canonicalize(path).ok();
    let test = real(subject.path);
    let mut runs = Vec::new();
    for (index, model) in subject.model.lines.iter().enumerate() {
        let Some(line) = subject.expansion.numbers[index] else {
            continue;
        };
        for pipeline in &model.pipelines {
            let [_, .., checker] = &pipeline.calls[..] else {
                continue;
            };
            let Some(usage) = checker.filecheck_usage(subject.filecheck_options) else {
                continue;
            };
            let check_file = usage.check_file.map(|file| checker.folder.join(file));
            let reads_pipe = checker.input == Input::Pipe
                && checker.option("input-file").is_none_or(|file| file == "-");
            if reads_pipe && !checker.is_negated() && check_file.and_then(|it| real(&it)) == test {
                let inherited = (checker.variable("FILECHECK_OPTS")).or(subject.filecheck_options);
                runs.push(Run {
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
pub(super) fn groups<'a>(runs: impl IntoIterator<Item = (Format, Run<'a>)>) -> Vec<Group<'a>> {
    let mut groups: Vec<Group<'a>> = Vec::new();
    for (format, run) in runs {
        match groups.iter_mut().find(|group| group.format == format) {
            Some(group) => group.runs.push(run),
            None => groups.push(Group {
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
pub(super) fn format_under(options: &Options, run: &Run<'_>, lines: &[&str]) -> Option<Format> {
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
pub(super) fn all_prefixes(subject: &Subject<'_>) -> Vec<String> {
    let calls = subject.model.calls().filter_map(Call::inner_filecheck);
    let usages = calls.filter_map(|call| call.filecheck_usage(subject.filecheck_options));
    let mut prefixes: BTreeSet<String> = usages.flat_map(|usage| usage.check_prefixes).collect();
    if !skipped_checks(subject).is_empty() {
        let steps = subject.script.steps.iter();
        let words = steps.flat_map(|step| step.text.split(|c| !is_word(c) && c != '-'));
        let names = words.filter(|word| word.starts_with(|c: char| c.is_ascii_uppercase()));
        prefixes.extend(names.chain(["CHECK"]).map(str::to_owned));
    }
    prefixes.into_iter().collect()
}

/// The RUN lines that lost a FileCheck to a `%if`, each with the condition that does not hold.
pub(super) fn skipped_checks<'a>(subject: &Subject<'a>) -> Vec<(usize, &'a str)> {
    let expansion = subject.expansion;
    let has_lost_one = |line: usize| {
        let step = subject
            .script
            .run_lines()
            .find(|it| *it.lines.start() == line);
        let index = expansion.numbers.iter().position(|it| *it == Some(line));
        step.zip(index).is_some_and(|(step, index)| {
            step.text.contains("FileCheck") && !expansion.lines[index].text.contains("FileCheck")
        })
    };
    let branches = expansion.skipped_branches.iter();
    branches
        .filter_map(|(line, why)| Some((line.filter(|&line| has_lost_one(line))?, why.as_str())))
        .collect()
}
