//! The format of `update_llc_test_checks.py`: the assembly of each function, line for line.

mod scrub;
mod targets;

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::coverage;
use super::job::Job;
use super::layout::{self, Writer};
use super::merge::{self, Block, Body, Table};
use super::text::escape;
use targets::Target;

pub(super) fn rewrite(job: &Job<'_>) -> Result<Vec<String>, String> {
    let mut table = Table::new(job);
    let checked = coverage::checked(job);
    for (run, output) in job.runs.iter().zip(job.outputs) {
        let target = Target::of(run, job)?;
        let labels = output
            .lines()
            .filter_map(|line| line.strip_prefix(".L")?.split(':').next());
        let private: HashSet<&str> = labels.collect();
        let mut functions = Vec::new();
        for (name, body) in target.functions(output, job.release) {
            // The scripts see a private function only in AMDGPU's assembly. Elsewhere it gets no
            // checks from us either, unless it is owed some.
            let is_unseen = target != Target::Amdgpu && private.contains(name);
            if is_unseen && !job.is_new && !checked.contains(name) {
                continue;
            }
            let body = scrub::tidy(&job.options.filter(escape(&body, false))?);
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
        enumerators: Enumerators::new(job),
    };
    Ok(layout::splice(job, &table, writer))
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
    pub fn new(job: &Job<'_>) -> Self {
        Self {
            global_mark: job.global_mark(),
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
