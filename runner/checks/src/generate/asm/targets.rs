//! Where a function's checked lines start and end in each target's assembly.

use crate::generate::generator::Generator;
use crate::generate::run_lines::RunLine;
use crate::generate::tools::Release;
use crate::generate::{GenerateError, RunLineProblem};
use crate::text::{after_word, is_blank, split_digits};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Target {
    Nvptx,
    Amdgpu,
    X86,
    AArch64,
    RiscV,
}

/// By the start of a triple or of `-march`.
const TARGETS: &[(&str, Target)] = &[
    ("nvptx", Target::Nvptx),
    ("amdgcn", Target::Amdgpu),
    ("amdgpu", Target::Amdgpu),
    ("r600", Target::Amdgpu),
    ("x86", Target::X86),
    ("i386", Target::X86),
    ("i486", Target::X86),
    ("i586", Target::X86),
    ("i686", Target::X86),
    ("aarch64", Target::AArch64),
    ("arm64", Target::AArch64),
    ("riscv", Target::RiscV),
];

/// A function's name, its checked lines, and the lines that follow them.
type Cut<'a, 'l> = (&'a str, &'l [&'a str], &'l [&'a str]);

impl Target {
    pub fn of(run: &RunLine<'_>, generator: &Generator<'_>) -> Result<Self, GenerateError> {
        let triple = (run.feeder().options(&["mtriple", "triple"]).last())
            .or_else(|| generator.lines.iter().find_map(|line| module_triple(line)))
            .or_else(|| run.feeder().option("march"))
            .or(generator.options.default_march.as_deref())
            .unwrap_or(std::env::consts::ARCH);
        let known = TARGETS.iter().find(|(start, _)| triple.starts_with(start));
        known
            .map(|(_, target)| *target)
            .ok_or_else(|| run.error(RunLineProblem::UnsupportedTarget(triple.to_owned())))
    }

    /// Each function's name and checked text.
    pub fn functions(self, output: &str, release: Release) -> Vec<(&str, String)> {
        let lines: Vec<&str> = output.lines().collect();
        let cut = |lines| match self {
            Self::Nvptx => nvptx(lines),
            Self::Amdgpu => amdgpu(lines, release),
            Self::X86 => x86(lines),
            Self::AArch64 => aarch64(lines),
            Self::RiscV => riscv(lines),
        };
        let mut rest = lines.as_slice();
        let mut functions = Vec::new();
        while !rest.is_empty() {
            match cut(rest) {
                Some((name, body, after)) => {
                    functions.push((name, body.join("\n")));
                    rest = after;
                }
                None => rest = &rest[1..],
            }
        }
        functions
    }
}

fn module_triple(line: &str) -> Option<&str> {
    let rest = after_word(line.trim_start(), "target")?.strip_prefix("triple")?;
    let quoted = rest.trim_start().strip_prefix('=')?.trim_start();
    quoted
        .strip_prefix('"')?
        .strip_suffix('"')
        .filter(|triple| !triple.is_empty())
}

/// `.visible .func (result) name(`, the parameters, and then the body. A declaration differs in
/// having a line break after its name.
fn nvptx<'a, 'l>(lines: &'l [&'a str]) -> Option<Cut<'a, 'l>> {
    let linked = [".visible", ".weak", ".extern"]
        .iter()
        .find_map(|word| after_word(lines[0], word));
    let head = linked.unwrap_or(lines[0]);
    let mut head = after_word(head, ".func").or_else(|| after_word(head, ".entry"))?;
    if head.starts_with('(') {
        head = head.split_once(')')?.1.trim_start();
    }
    let (name, parameters) = head.split_once('(')?;
    let last = match parameters.contains(')') {
        true => 0,
        false => 1 + lines[1..].iter().position(|line| line.contains(')'))?,
    };
    until(name, &lines[last + 1..], |rest| {
        starts(rest, "// -- End function")
    })
}

fn amdgpu<'a, 'l>(lines: &'l [&'a str], release: Release) -> Option<Cut<'a, 'l>> {
    let symbol = after_word(lines[0].trim_start(), ".type")?.strip_suffix(",@function")?;
    // LLVM 19's script does not see a Mesa kernel, which has this before its label.
    let is_mesa = release >= Release(20) && starts(&lines[1..], ".amdgpu_hsa_kernel");
    let (label, body) = lines[1 + usize::from(is_mesa)..].split_first()?;
    label.strip_prefix(symbol)?.strip_prefix(':')?;
    until(symbol.strip_prefix(".L").unwrap_or(symbol), body, |rest| {
        is_end_label(rest[0]) || starts(rest, ".section")
    })
}

fn x86<'a, 'l>(lines: &'l [&'a str]) -> Option<Cut<'a, 'l>> {
    const PROLOGUE: [&str; 5] = [
        ".cfi_startproc",
        ".cfi_personality",
        ".cfi_lsda",
        ".seh_proc",
        ".seh_handler",
    ];
    const EPILOGUE: [&str; 5] = [".cfi_endproc", ".globl", ".comm", ".section", ".subsection"];
    let name = entry_label(lines[0], '#')?;
    let body = skip(&lines[1..], |line| {
        is_entry_alias(line)
            || PROLOGUE
                .iter()
                .any(|word| line.trim_start().starts_with(word))
    });
    is_block_comment(body.first()?).then_some(())?;
    until(name, body, |rest| {
        let is_sized_label = rest[0].ends_with(':') && starts(&rest[1..], ".size");
        is_sized_label
            || EPILOGUE.iter().any(|word| starts(rest, word))
            || rest[0]
                .trim_start()
                .trim_start_matches('#')
                .starts_with(" -- End function")
    })
}

fn aarch64<'a, 'l>(lines: &'l [&'a str]) -> Option<Cut<'a, 'l>> {
    let body = &lines[1..];
    let body = &body[usize::from(starts(body, ".cfi_startproc"))..];
    if let Some(name) = entry_label(lines[0], '/') {
        return until(name, body, |rest| {
            is_end_label(rest[0]) || starts(rest, "// -- End function")
        });
    }
    // Apple's assembly has another comment marker.
    const END: &str = "; -- End function";
    until(entry_label(lines[0], ';')?, body, |rest| {
        starts(rest, END) || (starts(rest, ".cfi_endproc") && starts(&rest[1..], END))
    })
}

fn riscv<'a, 'l>(lines: &'l [&'a str]) -> Option<Cut<'a, 'l>> {
    let name = entry_label(lines[0], '#')?;
    let body = skip(&lines[1..], |line| {
        is_entry_alias(line) || !(line.contains(':') || is_block_comment(line))
    });
    is_block_comment(body.first()?).then_some(())?;
    until(name, body, |rest| is_end_label(rest[0]))
}

/// The function in `name: # @name`. Some systems put `_` before the symbol, and a private function
/// has `.L`.
fn entry_label(line: &str, marker: char) -> Option<&str> {
    let (symbol, comment) = line.split_once(':')?;
    let comment = comment.trim_start().strip_prefix(marker)?;
    let comment = comment.trim_start_matches(marker).trim_start();
    let named =
        (comment.strip_prefix('@')).or_else(|| comment.strip_prefix("-- Begin function "))?;
    // Functions that the machine outliner makes say what kind they are.
    let named = named
        .trim_end_matches(" Function")
        .trim_end_matches(" Tail Call");
    let bare = symbol.strip_prefix('_').or(symbol.strip_prefix(".L"));
    [bare.unwrap_or(symbol), symbol]
        .into_iter()
        .find(|name| [named, named.trim_matches('"')].contains(name))
}

/// Another name for the function's entry, or a directive about such a name.
fn is_entry_alias(line: &str) -> bool {
    line.trim_start()
        .trim_start_matches('.')
        .starts_with("Lfunc_begin")
        || line.ends_with("$local:")
        || line.ends_with("$local,@function")
}

/// Such as `# %bb.0:`.
fn is_block_comment(line: &str) -> bool {
    line.starts_with('#') && line.trim_start_matches('#').starts_with(is_blank)
}

fn is_end_label(line: &str) -> bool {
    let number = line
        .trim_start()
        .strip_prefix(".Lfunc_end")
        .map(split_digits);
    number.is_some_and(|(digits, _)| !digits.is_empty())
}

fn starts(lines: &[&str], text: &str) -> bool {
    lines
        .first()
        .is_some_and(|line| line.trim_start().starts_with(text))
}

fn skip<'a, 'l>(lines: &'l [&'a str], unwanted: impl Fn(&str) -> bool) -> &'l [&'a str] {
    &lines[lines.iter().take_while(|line| unwanted(line)).count()..]
}

/// Cuts the body off where `is_end` holds for the remaining lines, less any blank lines before.
fn until<'a, 'l>(
    name: &'a str,
    lines: &'l [&'a str],
    is_end: impl Fn(&[&str]) -> bool,
) -> Option<Cut<'a, 'l>> {
    let end = (1..lines.len()).find(|&index| is_end(&lines[index..]))?;
    let (body, rest) = lines.split_at(end);
    let blanks = body
        .iter()
        .rev()
        .take_while(|line| line.trim().is_empty())
        .count();
    Some((name, &body[..end - blanks], rest))
}
