//! The format of `update_llc_test_checks.py`: the assembly of each function, line for line.

mod scrub;
mod targets;

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::Job;
use super::layout::{self, Writer};
use super::merge::{self, Block, Body, Table};
use targets::Target;

pub(super) fn rewrite(job: &Job<'_>) -> Result<Vec<String>, String> {
    let mut table = Table::new();
    for (run, output) in job.runs.iter().zip(&job.outputs) {
        let target = Target::of(run, job)?;
        let mut functions = Vec::new();
        for (name, body) in target.functions(output, job.release) {
            let body = scrub::tidy(&job.options.filter(body)?);
            let (exact, loose) = match target {
                Target::X86 => scrub::x86(&body, job.options),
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
            return Err(run.no_function());
        }
        table.add(run, &functions);
    }
    let writer = AssemblyWriter {
        job,
        enumerators: Enumerators::default(),
    };
    layout::splice(job, &table, writer)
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
    job: &'a Job<'a>,
    enumerators: Enumerators,
}

impl Writer for AssemblyWriter<'_> {
    type Body = Assembly;

    fn marker(&self) -> &'static str {
        // In a .mir file, the IR is an indented block of YAML.
        if self.job.comment == "#" { "  ;" } else { ";" }
    }

    fn function(&mut self, name: &str, blocks: &[Block<'_, Assembly>], out: &mut Vec<String>) {
        let marker = self.marker();
        let has_gaps = self.job.options.leaves_gaps();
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
                _ => format!("{start}{suffix}:  {}", self.enumerators.hide(line, block)),
            }));
        }
    }

    fn keep(&mut self, line: &str, in_function: bool) -> Option<String> {
        (!in_function || !layout::is_generated(self.job, line)).then(|| line.to_owned())
    }
}

/// `-asm-show-inst` prints the numbers of opcodes and registers, which any change to a target
/// shifts. They become numeric variables, counted in order of appearance.
#[derive(Default)]
struct Enumerators {
    counts: HashMap<&'static str, HashMap<String, usize>>,
    /// Prefix and variable.
    defined: HashSet<(String, String)>,
}

impl Enumerators {
    fn hide(&mut self, line: &str, block: &Block<'_, Assembly>) -> String {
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
                "{stem}{}",
                counts.entry(found[2].to_owned()).or_insert(next)
            );
            let defines = |prefix: &String| self.defined.contains(&(prefix.clone(), name.clone()));
            if block.scope.iter().any(defines) {
                return format!("{}[[#{name}]]", &found[1]);
            }
            self.defined.insert((block.prefix.to_owned(), name.clone()));
            format!("{}[[#{name}:]]", &found[1])
        };
        NUMBER.replace_all(line, replace).into_owned()
    }
}
