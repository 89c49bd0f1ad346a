//! The format of `update_llc_test_checks.py`: the assembly of each function, line for line.

mod scrub;
mod targets;

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::coverage;
use super::generator::Generator;
use super::layout::{self, Writer};
use super::merge::{self, Body, CheckBlock, Table};
use super::{GenerateError, RunLineProblem};
use crate::text::escape;
use targets::Target;

/// Whether some assembly is NVPTX's, and the name and the checked lines of each function in it. The
/// functions of any ELF target start and end as AMDGPU's do.
pub(crate) fn assembly_functions(output: &str) -> (bool, Vec<(&str, String)>) {
    let of = |target: Target| target.functions(output, super::Release(u32::MAX));
    match of(Target::Nvptx) {
        none if none.is_empty() => (false, of(Target::Amdgpu)),
        functions => (true, functions),
    }
}

pub(super) fn rewrite(generator: &Generator<'_>) -> Result<Vec<String>, GenerateError> {
    let mut table = Table::new(generator);
    let checked = coverage::checked(generator);
    for (run, output) in generator.runs.iter().zip(generator.outputs) {
        let target = Target::of(run, generator)?;
        let labels = output
            .lines()
            .filter_map(|line| line.strip_prefix(".L")?.split(':').next());
        let private: HashSet<&str> = labels.collect();
        let mut functions = Vec::new();
        for (name, body) in target.functions(output, generator.release) {
            // The scripts see a private function only in AMDGPU's assembly. Elsewhere it gets no
            // checks from us either, unless it is owed some.
            let is_unseen = target != Target::Amdgpu && private.contains(name);
            if is_unseen && !generator.is_new && !checked.contains(name) {
                continue;
            }
            let body = scrub::tidy(&generator.options.filter(escape(&body, false))?);
            let (exact, loose) = match target {
                Target::X86 => scrub::x86(&body, generator.options),
                _ => (body.clone(), body),
            };
            let assembly = Assembly {
                label_end: if target == Target::Nvptx { '(' } else { ':' },
                checked: merge::checked_part(name, &exact),
                loose,
            };
            functions.push((name, assembly));
        }
        if functions.is_empty() {
            return Err(run.error(RunLineProblem::NoFunction));
        }
        table.add(run, &functions);
    }
    let writer = AssemblyWriter {
        generator,
        enumerators: Enumerators::new(generator),
    };
    Ok(layout::splice(generator, &table, writer))
}

#[derive(Clone)]
struct Assembly {
    label_end: char,
    checked: String,
    /// A form that more RUN lines can share, used only if they differ otherwise.
    loose: String,
}

impl Body for Assembly {
    fn absorb(&mut self, other: &Self) -> bool {
        if self.checked == other.checked {
            return true;
        }
        self.checked.clone_from(&other.loose);
        self.loose == other.loose
    }

    fn is_bare(&self) -> bool {
        self.checked.is_empty()
    }
}

struct AssemblyWriter<'a> {
    generator: &'a Generator<'a>,
    enumerators: Enumerators,
}

impl Writer for AssemblyWriter<'_> {
    type Body = Assembly;

    fn marker(&self) -> &'static str {
        // In a .mir file, the IR is an indented block of YAML.
        if self.generator.comment == "#" {
            "  ;"
        } else {
            ";"
        }
    }

    fn function(&mut self, name: &str, blocks: &[CheckBlock<'_, Assembly>], out: &mut Vec<String>) {
        let marker = self.marker();
        let has_gaps = self.generator.options.leaves_gaps();
        for (index, block) in blocks.iter().enumerate() {
            out.extend((index > 0).then(|| marker.to_owned()));
            let start = format!("{marker} {}", block.prefix);
            out.push(format!("{start}-LABEL: {name}{}", block.body.label_end));
            let mut lines = block.body.checked.lines();
            if !has_gaps {
                out.extend(lines.next().map(|line| format!("{start}:       {line}")));
            }
            let suffix = if has_gaps { "" } else { "-NEXT" };
            out.extend(lines.map(|line| match line {
                "" => format!("{start}-EMPTY:"),
                _ => format!(
                    "{start}{suffix}:  {}",
                    self.enumerators.hide(line, block.scope)
                ),
            }));
        }
    }
}

/// `-asm-show-inst` prints the numbers of opcodes and registers, which any change to a target
/// shifts. They become numeric variables, counted in order of appearance.
pub(super) struct Enumerators {
    global_mark: &'static str,
    counts: HashMap<&'static str, HashMap<String, usize>>,
    /// Prefix and variable.
    defined: HashSet<(String, String)>,
}

impl Enumerators {
    pub fn new(generator: &Generator<'_>) -> Self {
        Self {
            global_mark: generator.global_mark(),
            counts: HashMap::new(),
            defined: HashSet::new(),
        }
    }

    /// The line is checked under the last prefix of `scope`, and may use the variables of all.
    pub fn hide(&mut self, line: &str, scope: &[String]) -> String {
        static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"((?:#|//) *<MC(?:Inst #|Operand Reg:))([0-9]+)\b").expect("valid")
        });
        if !line.contains("<MC") {
            return line.to_owned();
        }
        let replace = |found: &Captures<'_>| {
            let stem = if found[1].ends_with('#') {
                "MCINST"
            } else {
                "MCREG"
            };
            let counts = self.counts.entry(stem).or_default();
            let next = counts.len() + 1;
            let name = format!(
                "{}{stem}{}",
                self.global_mark,
                counts.entry(found[2].to_owned()).or_insert(next)
            );
            let defines = |prefix: &String| self.defined.contains(&(prefix.clone(), name.clone()));
            if scope.iter().any(defines) {
                return format!("{}[[#{name}]]", &found[1]);
            }
            self.defined
                .extend(scope.last().map(|prefix| (prefix.clone(), name.clone())));
            format!("{}[[#{name}:]]", &found[1])
        };
        NUMBER.replace_all(line, replace).into_owned()
    }
}
