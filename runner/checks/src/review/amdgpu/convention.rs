//! What the function's IR says: which registers are live at a call or a return, and whether loads
//! may change places.
//!
//! Every count here is an upper bound, and where the IR does not say, all registers are live.

use std::ops::Range;

use super::{AGPRS, FLAT_SCRATCH, Processor, SGPRS, VGPRS};
use crate::review::code::{EXEC, Effect, Flow, Instruction, Register, Unit};

/// The descriptor of the scratch buffer, on processors that have one.
const SCRATCH_DESCRIPTOR: Range<Unit> = 0..4;
/// It, and the pointers and ids that a callee is given without asking.
const IMPLICIT_ARGUMENTS: Range<Unit> = 0..16;
const RETURN_ADDRESS: Range<Unit> = 30..32;
/// The stack, frame and base pointers.
const STACK_POINTERS: Range<Unit> = 32..35;
const WORK_ITEM_ID: Range<Unit> = VGPRS.start + 31..VGPRS.start + 32;
/// A result in more VGPRs than this may come back through memory, by way of a hidden argument.
const MAX_RESULT: Unit = 16;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
enum Role {
    #[default]
    Unknown,
    Kernel,
    Shader,
    Function,
    /// `amdgpu_gfx`, which preserves more SGPRs.
    GraphicsFunction,
}

/// How a function is called, and how it calls others.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Convention {
    role: Role,
    /// The SGPRs and the VGPRs that hold its result.
    results: Option<[Unit; 2]>,
    /// The most VGPRs that any of its calls passes, and the fewest that one is sure to return.
    calls: Option<[Unit; 2]>,
    /// No load is volatile or atomic. The assembly does not always show which are.
    has_only_plain_loads: bool,
}

impl Convention {
    /// `ir` is the function's definition, from its `define` on.
    pub fn of(ir: &[&str], processor: Processor) -> Self {
        let Some((head, _)) = ir.first().and_then(|line| line.split_once('@')) else {
            return Self::default();
        };
        let role = role(head);
        let is_plain = |head: &str| !head.contains("inreg") || role == Role::Shader;
        let results = last_type(head)
            .filter(|_| is_plain(head))
            .and_then(|result| {
                let parts = elements(result, processor)?;
                let count = |wanted: fn(&str) -> bool| {
                    parts.iter().filter(|it| wanted(it.0)).map(|it| it.1).sum()
                };
                Some(match role {
                    Role::Shader => [
                        count(|name| !matches!(name, "float" | "half")),
                        count(|name| !name.starts_with(['i', 'p'])),
                    ],
                    _ => [0, count(|_| true)],
                })
            });
        let code = ir.iter().skip(1).map(|line| without_comment(line));
        let is_call = |line: &&str| {
            let mut words = line.split_whitespace();
            words.any(|word| word == "call" || word == "invoke")
                && !line.contains(" @llvm.")
                && !line.contains(" asm ")
        };
        let has_only_plain_loads = !code.clone().any(has_ordered_load);
        let calls = code.filter(is_call).map(|line| call(line, processor));
        let calls = calls.reduce(|a, b| Some([a?[0].max(b?[0]), a?[1].min(b?[1])]));
        Self {
            role,
            results,
            calls: calls.flatten(),
            has_only_plain_loads,
        }
    }

    /// For a function that may have had another inlined, with calls and loads that its IR lacks.
    pub(in crate::review) fn with_unknown_body(self) -> Self {
        Self {
            calls: None,
            has_only_plain_loads: false,
            ..self
        }
    }

    pub(in crate::review) fn has_caller(&self) -> bool {
        !matches!(self.role, Role::Kernel | Role::Shader)
    }

    /// Makes each call and return of both versions read the registers that are live there, and
    /// keeps loads in order unless all are plain.
    pub(in crate::review) fn bind(&self, sides: [&mut [Instruction<'_>]; 2]) {
        // Where these registers hold a descriptor, the compiler never writes them.
        let writes_it =
            |it: &Instruction<'_>| it.writes().any(|it| it.overlaps(&SCRATCH_DESCRIPTOR));
        let keeps_descriptor = !sides[0].iter().any(writes_it);
        for instruction in sides.into_iter().flatten() {
            if instruction.effect == Effect::Load && !self.has_only_plain_loads {
                instruction.effect = Effect::Store;
            }
            let is_call = instruction.opcode.starts_with("s_swappc");
            let live = match instruction.opcode {
                _ if instruction.effect == Effect::Unknown => continue,
                _ if is_call => self.calls.map(|[arguments, _]| {
                    let passed = VGPRS.start..VGPRS.start + arguments.min(32);
                    let fixed = [
                        IMPLICIT_ARGUMENTS,
                        STACK_POINTERS,
                        WORK_ITEM_ID,
                        FLAT_SCRATCH,
                    ];
                    [&[passed, EXEC], &fixed[..]].concat()
                }),
                "s_endpgm" => continue,
                _ if instruction.flow == Flow::Exit => self.at_exit(instruction, keeps_descriptor),
                _ => continue,
            };
            let Some(live) = live else {
                instruction.effect = Effect::Unknown;
                continue;
            };
            (instruction.registers).extend(live.into_iter().map(Register::implicit_read));
            if let Some([_, results]) = self.calls.filter(|_| is_call) {
                instruction.effect = Effect::Call;
                let results = VGPRS.start..VGPRS.start + results;
                instruction
                    .registers
                    .push(Register::implicit_write(results));
            }
        }
    }

    fn at_exit(&self, exit: &Instruction<'_>, keeps_descriptor: bool) -> Option<Vec<Range<Unit>>> {
        let [scalars, vectors] = self.results?;
        let mut live = vec![
            0..scalars.min(SGPRS.end),
            VGPRS.start..(VGPRS.start + vectors).min(VGPRS.end),
            EXEC,
            FLAT_SCRATCH,
        ];
        let target = exit.registers.first().map(|it| &it.units);
        match (self.role, target) {
            (Role::Kernel | Role::Shader, None) => return Some(live),
            (Role::Function, Some(&RETURN_ADDRESS)) => {}
            (Role::GraphicsFunction, Some(&RETURN_ADDRESS)) => live.push(4..30),
            // A tail call.
            _ => return None,
        }
        live.extend(keeps_descriptor.then_some(SCRATCH_DESCRIPTOR));
        live.extend([RETURN_ADDRESS.start..SGPRS.end, AGPRS.start + 32..AGPRS.end]);
        let saved = (VGPRS.start + 40..VGPRS.end).step_by(16);
        live.extend(saved.map(|first| first..first + 8));
        Some(live)
    }
}

fn without_comment(line: &str) -> &str {
    let mut is_quoted = false;
    let starts_comment = |c| {
        is_quoted ^= c == '"';
        c == ';' && !is_quoted
    };
    line.split(starts_comment).next().unwrap_or_default().trim()
}

fn has_ordered_load(line: &str) -> bool {
    let is_copy = line.contains("@llvm.memcpy") || line.contains("@llvm.memmove");
    let mut after_load = line.split_whitespace().skip_while(|word| *word != "load");
    matches!(after_load.nth(1), Some("volatile" | "atomic"))
        // One that changes nothing becomes a load.
        || line.contains("atomicrmw ")
        || line.contains(".atomic.buffer.load")
        || (is_copy && !line.contains("i1 false"))
}

/// `head` is what comes before the name in a definition or a call.
fn role(head: &str) -> Role {
    let is_convention = |word: &&str| {
        word.starts_with("amdgpu_")
            || word.starts_with("spir_")
            || word.starts_with("cc")
            || word.ends_with("cc")
    };
    match head.split(' ').find(is_convention) {
        None | Some("ccc" | "fastcc" | "coldcc") => Role::Function,
        Some("amdgpu_kernel" | "spir_kernel") => Role::Kernel,
        Some("amdgpu_gfx") => Role::GraphicsFunction,
        Some(
            "amdgpu_ps" | "amdgpu_vs" | "amdgpu_gs" | "amdgpu_cs" | "amdgpu_hs" | "amdgpu_es"
            | "amdgpu_ls",
        ) => Role::Shader,
        Some(_) => Role::Unknown,
    }
}

/// The VGPRs that a call on one line passes at most, and returns at least.
fn call(line: &str, processor: Processor) -> Option<[Unit; 2]> {
    let (head, rest) = line.split_once("call ")?.1.split_once('@')?;
    let (_, arguments) = rest.split_once('(')?;
    let is_plain = matches!(role(head), Role::Function | Role::GraphicsFunction)
        && !line.contains("inreg")
        && !head.contains('%');
    let is_whole = line.matches('(').count() == line.matches(')').count();
    (is_plain && is_whole).then_some(())?;
    let arguments = top_level(arguments).map(|argument| {
        let typed =
            match argument.starts_with(['<', '{', '[']) || argument.starts_with("ptr addrspace(") {
                true => first_group(argument),
                false => argument.split(' ').next()?,
            };
        Some(
            elements(typed, processor)?
                .iter()
                .map(|it| it.1)
                .sum::<Unit>(),
        )
    });
    let passed = arguments.sum::<Option<Unit>>()?;
    // A variadic call has a hidden argument too. It has a function's type here, which has no elements.
    let result = last_type(head)?;
    let size: Unit = elements(result, processor)?.iter().map(|it| it.1).sum();
    (size <= MAX_RESULT).then_some(())?;
    let returned = match result {
        "i64" | "double" | "ptr" => 2,
        _ => Unit::from(!result.starts_with(['{', '[', '<', 'v'])),
    };
    Some([passed, returned])
}

/// The arguments before the closing parenthesis.
fn top_level(text: &str) -> impl Iterator<Item = &str> {
    let (mut depth, mut is_closed) = (0, false);
    let parts = text.split_inclusive(move |c| {
        depth += nesting(c);
        is_closed |= depth < 0;
        (c == ',' && depth == 0) || is_closed
    });
    let mut is_open = true;
    parts.map_while(move |part| {
        let was_open = std::mem::replace(&mut is_open, part.ends_with(','));
        was_open.then(|| part.trim_end_matches([',', ')']).trim())
    })
}

fn nesting(c: char) -> i32 {
    i32::from("<{[(".contains(c)) - i32::from(">}])".contains(c))
}

/// The bracketed type that `text` starts with, or else all of it.
fn first_group(text: &str) -> &str {
    let mut depth = 0;
    let end = text.find(|c| {
        depth += nesting(c);
        depth == 0 && nesting(c) < 0
    });
    end.map_or(text, |end| &text[..=end])
}

/// The type at the end of `head`.
fn last_type(head: &str) -> Option<&str> {
    let (head, mut depth) = (head.trim_end(), 0);
    let start = head.rfind(|c| {
        depth += nesting(c);
        depth == 0 && c == ' '
    });
    let last = &head[start.map_or(0, |at| at + 1)..];
    match last.starts_with("addrspace(") {
        true => Some(&head[head.rfind("ptr addrspace(")?..]),
        false => Some(last),
    }
}

/// Each scalar type in a type, and the registers that it takes there at most.
fn elements(text: &str, processor: Processor) -> Option<Vec<(&str, Unit)>> {
    let text = text.trim();
    // Deeper nesting than any test has.
    (text.len() < 1000).then_some(())?;
    let inside = text.get(1..text.len().saturating_sub(1));
    let registers = match text {
        "" | "void" => return Some(Vec::new()),
        _ if text.starts_with("<{") => return elements(inside?, processor),
        _ if text.starts_with('{') => {
            let fields = top_level(inside?).map(|field| elements(field, processor));
            return Some(fields.collect::<Option<Vec<_>>>()?.concat());
        }
        _ if text.starts_with(['<', '[']) => {
            let (count, element) = inside?.split_once(" x ")?;
            let mut count: Unit = count.trim().parse::<u16>().ok()?.into();
            let is_short = matches!(element.trim(), "i16" | "half" | "bfloat");
            if text.starts_with('<') && is_short && processor.packs_halves() {
                count = count.div_ceil(2);
            }
            let each = elements(element, processor)?.into_iter();
            return Some(
                each.map(|(name, size)| (name, (size * count).min(1024)))
                    .collect(),
            );
        }
        "half" | "bfloat" | "float" => 1,
        "double" | "ptr" => 2,
        _ => match text
            .strip_prefix("ptr addrspace(")
            .map(|it| it.trim_end_matches(')'))
        {
            Some("2" | "3" | "5" | "6") => 1,
            Some("7" | "8" | "9") => 6,
            Some(_) => 2,
            None => Unit::from(text.strip_prefix('i')?.parse::<u16>().ok()?.div_ceil(32)),
        },
    };
    Some(vec![(text, registers)])
}
