//! Checks for what a module holds beside functions: variables, attribute groups and metadata.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use super::scan::{self, Sigil};
use super::variables::{GlobalVariables, Namer};
use crate::generate::GenerateError;
use crate::generate::generator::Generator;
use crate::generate::header::HeaderRegex;
use crate::generate::header::{Globals, Options, Switch};
use crate::generate::run_lines::RunLine;
use crate::generate::tools::Release;
use crate::ownership::Owner;
use crate::text::escape;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum GlobalKind {
    NumberedVariable,
    NamedVariable,
    Attributes,
    Metadata,
}

pub(super) const BEFORE_FUNCTIONS: [GlobalKind; 2] =
    [GlobalKind::NumberedVariable, GlobalKind::NamedVariable];
pub(super) const AFTER_FUNCTIONS: [GlobalKind; 2] = [GlobalKind::Attributes, GlobalKind::Metadata];

#[derive(Clone, PartialEq)]
struct GlobalDefinition<'a> {
    kind: GlobalKind,
    name: &'a str,
    line: &'a str,
    /// Orders the checks. RUN lines share a definition only if it is at the same offset too.
    offset: usize,
    /// Whether `--global-value-regex` lets it through.
    is_wanted: bool,
    /// Whether `--global-hex-value-regex` names it.
    is_hex: bool,
}

/// The definitions of each kind under each prefix; none where its RUN lines disagree.
#[derive(Default)]
pub(super) struct GlobalDefinitions<'a>(
    HashMap<(&'a str, GlobalKind), Option<Vec<GlobalDefinition<'a>>>>,
);

impl<'a> GlobalDefinitions<'a> {
    pub fn add(
        &mut self,
        run: &'a RunLine<'_>,
        output: &'a str,
        options: &Options,
    ) -> Result<(), GenerateError> {
        if options.globals() == Globals::None {
            return Ok(());
        }
        let all = definitions_in(output, options)?;
        for kind in [BEFORE_FUNCTIONS, AFTER_FUNCTIONS].concat() {
            let found = Some(
                all.iter()
                    .filter(|found| found.kind == kind)
                    .cloned()
                    .collect(),
            );
            for prefix in &run.prefixes {
                let shared = self
                    .0
                    .entry((prefix, kind))
                    .or_insert_with(|| found.clone());
                if *shared != found {
                    // The last prefix has none to fall back on.
                    *shared = found
                        .clone()
                        .filter(|_| run.prefixes.last() == Some(prefix));
                }
            }
        }
        Ok(())
    }

    pub fn write(
        &self,
        kinds: [GlobalKind; 2],
        generator: &Generator<'_>,
        variables: &mut GlobalVariables,
        out: &mut Vec<String>,
    ) {
        let separator = format!("{}.", super::marker(generator));
        let mut sections: HashMap<&str, Vec<(usize, String)>> = HashMap::new();
        for kind in kinds {
            let mut done = HashSet::new();
            for prefixes in generator.runs.iter().map(|run| &run.prefixes) {
                for (index, prefix) in prefixes.iter().enumerate() {
                    if done.contains(prefix) {
                        break;
                    }
                    let checks = self.checks(kind, &prefixes[..=index], generator, variables);
                    if checks.is_empty() {
                        continue;
                    }
                    let section = sections.entry(prefix).or_default();
                    // Named and numbered variables are printed among each other.
                    if kind != GlobalKind::NamedVariable {
                        close(section, &separator, out);
                    }
                    section.extend(checks);
                    done.insert(prefix);
                    break;
                }
            }
        }
        for run in generator.runs {
            let first = run
                .prefixes
                .iter()
                .find(|prefix| sections.contains_key(prefix.as_str()));
            if let Some(section) = first.and_then(|prefix| sections.get_mut(prefix.as_str())) {
                close(section, &separator, out);
            }
        }
        out.extend((!sections.is_empty()).then_some(separator));
    }

    /// The checks under the last prefix of `scope`, with their offsets.
    fn checks(
        &self,
        kind: GlobalKind,
        scope: &[String],
        generator: &Generator<'_>,
        variables: &mut GlobalVariables,
    ) -> Vec<(usize, String)> {
        let prefix = scope.last().map_or("", String::as_str);
        let Some(Some(definitions)) = self
            .0
            .get(&(prefix, kind))
            .filter(|_| !generator.is_frozen(prefix))
        else {
            return Vec::new();
        };
        let mut namer = Namer::new(
            generator,
            variables,
            scope,
            generator.options.has(Switch::PreserveNames),
        );
        let reached = (generator.options.globals() == Globals::Smart).then(|| match kind {
            GlobalKind::Attributes => HashSet::new(),
            GlobalKind::Metadata => reachable(definitions, namer.mentioned(Sigil::Metadata)),
            _ => reachable(definitions, namer.mentioned(Sigil::Global)),
        });
        // A check that the author has written already could not match a second time.
        let lines = generator.lines.iter().zip(&generator.authorship.owners);
        let kept: HashSet<&str> = (lines.filter(|(_, owner)| **owner != Owner::Job))
            .map(|(line, _)| *line)
            .collect();
        let checks = (definitions.iter())
            .filter(|found| found.is_wanted)
            .filter(|found| {
                reached
                    .as_ref()
                    .is_none_or(|names| names.contains(found.name))
            })
            .map(|found| {
                let pattern =
                    hide_build_details(&namer.definition(&found.text()), generator.release);
                (
                    found.offset,
                    format!("{} {prefix}: {pattern}", super::marker(generator)),
                )
            })
            .filter(|(_, check)| !kept.contains(check.as_str()))
            .collect();
        let defined = namer.into_new_globals();
        variables.record(prefix, defined);
        checks
    }
}

fn close(section: &mut Vec<(usize, String)>, separator: &str, out: &mut Vec<String>) {
    out.extend((!section.is_empty()).then(|| separator.to_owned()));
    section.sort();
    out.extend(section.drain(..).map(|(_, check)| check));
}

fn definitions_in<'a>(
    output: &'a str,
    options: &Options,
) -> Result<Vec<GlobalDefinition<'a>>, GenerateError> {
    let mut definitions = Vec::new();
    let mut offset = 0;
    for line in output.lines() {
        if let Some((kind, name)) = classify(line) {
            let wanted = &options.global_patterns;
            definitions.push(GlobalDefinition {
                kind,
                name,
                line,
                offset,
                is_wanted: wanted.is_empty() || HeaderRegex::any_matches(wanted, line)?,
                is_hex: HeaderRegex::any_matches(&options.hex_patterns, line)?,
            });
        }
        // These two depend on whether the RUN line says `%s` or `< %s`.
        if !(line.starts_with("; ModuleID") || line.starts_with("source_filename")) {
            offset += line.len() + 1;
        }
    }
    Ok(definitions)
}

fn classify(line: &str) -> Option<(GlobalKind, &str)> {
    let numbered = scan::numbered(line);
    let value = numbered.or_else(|| scan::named_global(line))?;
    let content = line[value.lead.len() + value.name.len()..].strip_prefix(" = ")?;
    let kind = match value.sigil {
        // The scripts pass over a group with a brace in one of its strings.
        Sigil::Attributes => {
            (content.matches('}').count() == 1).then_some(GlobalKind::Attributes)?
        }
        Sigil::Metadata => GlobalKind::Metadata,
        _ if numbered.is_some() => GlobalKind::NumberedVariable,
        _ => GlobalKind::NamedVariable,
    };
    Some((kind, value.name))
}

impl<'a> GlobalDefinition<'a> {
    /// The line as a pattern, but for its variables.
    fn text(&self) -> String {
        static INTEGER: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\b(i[0-9]+) ([0-9]+)").expect("valid"));
        let in_hex = |found: &regex::Captures<'_>| match found[2].parse::<u128>() {
            Ok(number) if self.is_hex => format!("{} [[#{number:#x}]]", &found[1]),
            _ => found[0].to_owned(),
        };
        INTEGER
            .replace_all(&escape(self.line, false), in_hex)
            .into_owned()
    }

    /// Whatever in the definition looks like a name of its own kind.
    fn references(&self) -> Vec<&'a str> {
        let (_, content) = self.line.split_once(" = ").unwrap_or_default();
        match self.kind {
            GlobalKind::NumberedVariable => content.split(|c: char| !c.is_ascii_digit()).collect(),
            GlobalKind::NamedVariable => content.split(|c| !scan::is_in_global_name(c)).collect(),
            _ => (content
                .match_indices('!')
                .map(|(at, _)| scan::split_node(&content[at..]).0))
            .collect(),
        }
    }
}

fn reachable<'a>(
    definitions: &[GlobalDefinition<'a>],
    mut pending: Vec<&'a str>,
) -> HashSet<&'a str> {
    let by_name: HashMap<_, _> = definitions
        .iter()
        .map(|found| (found.name, found))
        .collect();
    let mut reached = HashSet::new();
    while let Some(name) = pending.pop() {
        if let Some(definition) = by_name.get(name).filter(|_| reached.insert(name)) {
            pending.extend(definition.references());
        }
    }
    reached
}

/// Leaves open the producer's version and the folder of a source file.
fn hide_build_details(line: &str, release: Release) -> String {
    static DETAILS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [
            r#""(?:.+ )?(?<producer>\w+) version [0-9.][^" ]*(?: \([^)]+\))?"#,
            r#"!DIFile\(filename: "(?<path>.+)", directory: ".+""#,
        ]
        .map(|pattern| Regex::new(pattern).expect("valid"))
    });
    const OPEN: &str = "{{.*}}";
    let [version, file] = &*DETAILS;
    let line = version.replace_all(line, "\"{{.*}}${producer} version {{.*}}");
    let open_file = |found: &regex::Captures<'_>| {
        let path = &found["path"];
        let path = match release >= Release(21) {
            true => format!("{OPEN}{}", path.rsplit('/').next().unwrap_or(path)),
            false => path.to_owned(),
        };
        format!("!DIFile(filename: \"{path}\", directory: {OPEN}")
    };
    file.replace(&line, open_file).into_owned()
}
