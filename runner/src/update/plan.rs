//! Finds the RUN lines that a format writes checks for: a tool piped straight into FileCheck.

use super::header::{Format, Options};
use super::text::Check;

/// A RUN line that ends in FileCheck.
pub(super) struct Run {
    /// Counted from 1.
    pub line: usize,
    /// Everything before the last pipe.
    pub pipeline: String,
    /// The program that feeds FileCheck.
    pub tool: String,
    pub prefixes: Vec<String>,
}

impl Run {
    fn parse(line: usize, command: &str) -> Option<Self> {
        let (pipeline, checker) = command.rsplit_once('|')?;
        // A conditional has no output to rely on, and cutting it would leave its braces open.
        if !is_program(first_word(checker), "FileCheck") || command.starts_with("%if") {
            return None;
        }
        Some(Self {
            line,
            pipeline: pipeline.trim().to_owned(),
            tool: first_word(last_stage(pipeline)).to_owned(),
            prefixes: prefixes_in(checker),
        })
    }

    /// The value of one of the tool's options, named without dashes.
    pub fn option(&self, name: &str) -> Option<&str> {
        let value = option_values(last_stage(&self.pipeline), &[name]).next()?;
        Some(value.trim_matches(['"', '\'']))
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

    fn natural_format(&self) -> Option<Format> {
        let stops_early = ["run-pass", "stop-after", "stop-before", "passes"]
            .iter()
            .any(|name| self.option(name).is_some());
        let format = if stops_early {
            Format::Mir
        } else {
            Format::Assembly
        };
        [format, Format::Ir]
            .into_iter()
            .find(|format| is_program(&self.tool, format.tool()))
    }

    fn is_covered_by(&self, options: &Options) -> bool {
        let is_usual = is_program(&self.tool, options.format.tool());
        let is_custom = options.tool.as_ref().map(|tool| *tool == self.tool);
        match options.format {
            Format::Assembly => is_usual || is_custom == Some(true),
            Format::Mir => is_usual && !self.pipeline.contains('|'),
            Format::Ir => is_custom.unwrap_or(is_usual),
        }
    }
}

/// The RUN lines to write checks for; at least one.
pub(super) fn runs(lines: &[&str], options: &Options) -> Result<Vec<Run>, String> {
    let mut runs: Vec<Run> = piped(lines)
        .filter(|run| run.is_covered_by(options))
        .collect();
    if runs.is_empty() {
        let tool = options.tool.as_deref().unwrap_or(options.format.tool());
        return Err(format!(
            "no RUN line has the form `{tool} … | FileCheck %s`"
        ));
    }
    if options.format == Format::Mir {
        // Here the most widely shared prefix is preferred; elsewhere, the one that is named first.
        let all: Vec<String> = runs.iter().flat_map(|run| run.prefixes.clone()).collect();
        let users = |prefix: &String| all.iter().filter(|other| *other == prefix).count();
        for run in &mut runs {
            run.prefixes
                .sort_by_cached_key(|prefix| std::cmp::Reverse(users(prefix)));
        }
    }
    Ok(runs)
}

/// The format that suits a new test.
pub(super) fn format_for(lines: &[&str]) -> Result<Format, String> {
    let mut formats = piped(lines).filter_map(|run| Some((run.natural_format()?, run)));
    let (format, first) = formats
        .next()
        .ok_or("no RUN line pipes llc or opt into FileCheck")?;
    match formats.find(|(other, _)| *other != format) {
        None => Ok(format),
        Some((_, run)) => Err(run.error(&format!(
            "it prints another kind of output than line {}; a test can hold generated checks \
             for only one of assembly, MIR and IR",
            first.line
        ))),
    }
}

/// The prefixes of every FileCheck call, however it is made.
pub(super) fn all_prefixes(lines: &[&str]) -> Vec<String> {
    let commands = commands(lines);
    let calls = commands
        .iter()
        .flat_map(|(_, command)| command.split("FileCheck").skip(1));
    calls.flat_map(prefixes_in).collect()
}

fn piped(lines: &[&str]) -> impl Iterator<Item = Run> {
    (commands(lines).into_iter()).filter_map(|(line, command)| Run::parse(line, &command))
}

/// Each RUN line with its continuations, and where it starts.
fn commands(lines: &[&str]) -> Vec<(usize, String)> {
    let mut commands: Vec<(usize, String)> = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        let Some(text) = run_text(line) else { continue };
        match commands.last_mut() {
            Some((_, command)) if command.ends_with('\\') => {
                command.pop();
                command.extend([" ", text]);
            }
            _ => commands.push((index + 1, text.to_owned())),
        }
    }
    commands
}

pub(super) fn run_text(line: &str) -> Option<&str> {
    let check = Check::parse(line)?;
    (check.prefix == "RUN" && check.suffix.is_empty()).then_some(check.pattern)
}

fn prefixes_in(checker: &str) -> Vec<String> {
    let named: Vec<String> = option_values(checker, &["check-prefix", "check-prefixes"])
        .flat_map(|list| list.trim_matches(['"', '\'']).split(','))
        .map(str::to_owned)
        .collect();
    if named.is_empty() {
        vec!["CHECK".to_owned()]
    } else {
        named
    }
}

/// The values given as `-name=value` or `-name value`, with one dash or two.
fn option_values<'a>(command: &'a str, names: &[&str]) -> impl Iterator<Item = &'a str> {
    let mut words = command.split_whitespace();
    std::iter::from_fn(move || {
        loop {
            let Some(option) = words.next()?.strip_prefix('-') else {
                continue;
            };
            let option = option.trim_start_matches('-');
            match option.split_once('=') {
                Some((name, value)) if names.contains(&name) => return Some(value),
                None if names.contains(&option) => return words.next(),
                _ => {}
            }
        }
    })
}

fn last_stage(pipeline: &str) -> &str {
    pipeline.rsplit_once('|').map_or(pipeline, |(_, last)| last)
}

fn first_word(command: &str) -> &str {
    command.split_whitespace().next().unwrap_or_default()
}

/// Whether `word` is the program, perhaps with a version as in `llc-19`.
fn is_program(word: &str, program: &str) -> bool {
    word.strip_prefix(program).is_some_and(|rest| {
        rest.is_empty()
            || rest
                .strip_prefix('-')
                .is_some_and(|n| n.parse::<u32>().is_ok())
    })
}
