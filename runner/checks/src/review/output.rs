//! Compares what a compiler printed with what another one printed, or with the checks that it failed.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::amdgpu::Processor;
use super::checks::Checks;
use super::difference::register_class;
use super::function::{Comparison, Kind, Language};
use crate::functions::{defined_function, mir_function};
use crate::generate::assembly_functions;
use crate::text::push_words;

/// One function of a compiler's output.
struct Printed<'a> {
    name: &'a str,
    /// `None` for the assembly of a real machine.
    language: Option<Language>,
    /// From its label on, as checks would have them.
    lines: Vec<String>,
}

fn tidied<'a>(lines: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    let tidy = |line| {
        let mut tidied = String::new();
        push_words(&mut tidied, line);
        tidied
    };
    lines.into_iter().map(tidy).collect()
}

fn borrowed(lines: &[String]) -> Vec<&str> {
    lines.iter().map(String::as_str).collect()
}

/// The functions in assembly, IR or MIR.
fn functions(output: &str) -> Vec<Printed<'_>> {
    let (is_ptx, bodies) = assembly_functions(output);
    let mut functions = Vec::from_iter(bodies.iter().map(|(name, body)| {
        let label = format!("{name}{}", if is_ptx { '(' } else { ':' });
        Printed {
            name,
            language: is_ptx.then_some(Language::Ptx),
            lines: tidied([label.as_str()].into_iter().chain(body.lines())),
        }
    }));
    let mut lines = output.lines();
    while let Some(line) = lines.next() {
        // The IR in MIR's output is indented, and is not what the compiler worked on.
        let (name, language, end) = match (defined_function(line), mir_function(line)) {
            _ if line.starts_with(' ') => continue,
            (Some(name), _) => (name, Language::Ir, "}"),
            (_, Some(name)) => (name, Language::Mir, "..."),
            _ => continue,
        };
        let is_head = |it: &&str| language == Language::Mir && !it.starts_with("body:");
        let body = lines
            .by_ref()
            .take_while(|it| *it != end)
            .skip_while(is_head);
        let lines = tidied([line].into_iter().chain(body));
        functions.push(Printed {
            name,
            language: Some(language),
            lines,
        });
    }
    functions
}

impl Checks<'_> {
    /// Compares each function that differs between two outputs for this test. Output in which no
    /// function is found counts as one. `cpu` is the value of `-mcpu`.
    pub fn compare_outputs(&self, old: &str, new: &str, cpu: Option<&str>) -> Vec<Comparison> {
        let mut sides = [old, new].map(functions);
        if sides.iter().all(Vec::is_empty) {
            sides = [old, new].map(|it| {
                vec![Printed {
                    name: "",
                    language: None,
                    lines: tidied(it.lines()),
                }]
            });
        }
        let processor = cpu
            .filter(|_| !self.overrides_processor)
            .map(Processor::named)
            .unwrap_or_default();
        let by_name = sides.each_ref().map(|side| {
            let mut lines = HashMap::<_, Vec<_>>::new();
            side.iter().for_each(|it| {
                lines
                    .entry(it.name)
                    .or_default()
                    .extend(borrowed(&it.lines))
            });
            lines
        });
        let mut seen = HashSet::new();
        let compare = |function: &Printed<'_>| {
            let [old, new] = by_name
                .each_ref()
                .map(|it| it.get(function.name).map_or(&[][..], Vec::as_slice));
            let language = || {
                function
                    .language
                    .clone()
                    .unwrap_or_else(|| self.assembly(function.name, processor))
            };
            (old != new).then(|| Comparison::of(old, new, &language(), true))
        };
        sides
            .iter()
            .flatten()
            .filter(|it| seen.insert(it.name))
            .filter_map(compare)
            .collect()
    }

    /// How the output differs from the checks of the functions in which these lines failed, at most.
    /// Lines count from 1. `None` unless they all are in whole checks of assembly.
    pub fn compare_failures(&self, failed_lines: &[usize], output: &str) -> Option<Kind> {
        let block_at = |line: &usize| {
            let block = self
                .blocks
                .iter()
                .find(|it| it.place.contains(&line.wrapping_sub(1)))?;
            let language = self.language(block, self.processor(block.prefix));
            let is_assembly = matches!(language, Language::Assembly(..) | Language::Ptx);
            (is_assembly && self.is_whole(block)).then_some((block, language))
        };
        let blocks = failed_lines
            .iter()
            .map(block_at)
            .collect::<Option<Vec<_>>>()?;
        let (printed, mut most) = (functions(output), None);
        for (block, language) in blocks {
            let function = printed.iter().find(|it| it.name == block.name)?;
            most = most.max(Some(Kind::of(
                &block.lines(),
                &borrowed(&function.lines),
                &language,
            )));
            if most == Some(Kind::Changed) {
                break;
            }
        }
        most
    }
}

/// The text with only the bank and the size of each register of AMDGPU or NVPTX. This is all that can
/// be compared of checks that leave lines out.
pub fn without_register_names(text: &str) -> String {
    static NAME: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"%[a-z]+\d+\b|\b[vsa](\d+\b|\[\d+:\d+\])").expect("valid"));
    let erase = |found: &Captures<'_>| match register_class(&found[0]) {
        Some(class) => format!("<{class}>"),
        None => found[0].to_owned(),
    };
    NAME.replace_all(text, erase).into_owned()
}
