//! Reads AMDGPU assembly.

mod constraints;
mod convention;
mod layout;
mod opcodes;
mod processor;
mod replay;
mod waits;

use std::ops::Range;

pub(super) use constraints::keeps_constraints;
pub use convention::Convention;
pub(super) use layout::{keeps_layout, registers_used};
pub use processor::Processor;
pub(super) use replay::keeps_replay;
pub(super) use waits::{Timing, keeps_waits};

use super::code::{
    EXEC, Effect, Flow, Instruction, Mask, Register, SPECIAL, Unit, VECTORS, block_number, mix,
    mix_text, shape,
};
use opcodes::{Opcode, Operands};

pub(super) const SGPRS: Range<Unit> = 0..106;
const TRAP_REGISTERS: Range<Unit> = 108..124;
const VCC: Range<Unit> = 132..134;
const FLAT_SCRATCH: Range<Unit> = 134..136;
const M0: Range<Unit> = 136..137;
const SCC: Range<Unit> = 137..SPECIAL.end;
pub(super) const VGPRS: Range<Unit> = VECTORS.start..512;
pub(super) const AGPRS: Range<Unit> = VGPRS.end..VECTORS.end;

/// Comments that say nothing of what the code does.
const REMARKS: [&str; 8] = [
    "; kill:",
    "; implicit-def:",
    "; %bb.",
    "; =>",
    "; in Loop:",
    "; Child Loop",
    "; Parent Loop",
    "; return to shader part epilog",
];

pub(super) fn is_remark(text: &str) -> bool {
    REMARKS.iter().any(|it| text.starts_with(it))
}

/// The instructions, without the waits, and beside each what comes just before it.
pub(super) fn parse<'a>(
    lines: &[&'a str],
    processor: Processor,
) -> (Vec<Instruction<'a>>, Vec<Timing>) {
    let (mut instructions, mut timings) = (Vec::new(), Vec::new());
    let mut timing = Timing::default();
    let mut is_inline_asm = false;
    for (line, &text) in lines.iter().enumerate() {
        is_inline_asm = (is_inline_asm || text == ";;#ASMSTART") && text != ";;#ASMEND";
        let mut push = |instruction, queue, timing: &mut Timing| {
            instructions.push(instruction);
            timing.queue = queue;
            timings.push(std::mem::take(timing));
        };
        if is_inline_asm {
            push(unknown(line, text), None, &mut timing);
        } else if text.is_empty() || is_remark(text) {
            continue;
        } else if let Some(label) = label(line, text) {
            push(label, None, &mut timing);
        } else if line == 0 && text.ends_with(':') {
            push(
                Instruction::plain(line, text, Effect::Fence),
                None,
                &mut timing,
            );
        } else if text.starts_with([';', '.']) && !text.contains(".LBB") {
            // Data may be an instruction.
            let is_harmless = text.starts_with(';') || text.starts_with(".p2align");
            let effect = if is_harmless {
                Effect::Fence
            } else {
                Effect::Unknown
            };
            push(Instruction::plain(line, text, effect), None, &mut timing);
        } else if !timing.add(text) {
            let split = text.find(" :: ").filter(|_| text.starts_with("v_dual_"));
            let first = instruction(line, &text[..split.unwrap_or(text.len())], 0);
            let is_allowed =
                |at| constraints::can_issue_together([&text[..at], &text[at + 4..]], processor);
            match (first, split.map(|at| instruction(line, text, at + 4))) {
                (Some((only, opcode)), None) => push(only, opcode.queue, &mut timing),
                (Some((mut first, _)), Some(Some((second, _))))
                    if split.is_some_and(is_allowed) =>
                {
                    first.is_paired = true;
                    let mut shared = timing.clone();
                    push(first, None, &mut timing);
                    push(second, None, &mut shared);
                }
                _ => push(unknown(line, text), None, &mut timing),
            }
        }
    }
    // A shader returns by running off its end.
    let mut end = Instruction::plain(lines.len(), "", Effect::Fence);
    end.flow = Flow::Exit;
    instructions.push(end);
    timings.push(timing);
    (instructions, timings)
}

fn unknown(line: usize, text: &str) -> Instruction<'_> {
    let mut instruction = Instruction::plain(line, text, Effect::Unknown);
    if text.starts_with(|c: char| c.is_ascii_alphabetic()) {
        instruction.opcode = text.split(' ').next().unwrap_or_default();
    }
    // These leave paths that cannot be followed, or change which register a name means. A branch to
    // no label ends the comparison.
    let obscure = [
        ".LBB",
        "branch",
        "s_setpc",
        "s_set_pc",
        "s_add_pc",
        "s_set_vgpr_msb",
    ];
    if obscure.iter().any(|word| text.contains(word)) {
        instruction.flow = Flow::Branch("");
    }
    instruction
}

fn label(line: usize, text: &str) -> Option<Instruction<'_>> {
    let name = block_number(".LBB", text.split(" ;").next()?.strip_suffix(':')?)?;
    Some(Instruction {
        flow: Flow::Label(name),
        ..Instruction::plain(line, name, Effect::Fence)
    })
}

/// The instruction that starts at `start` and runs to the end of `text`, if it is understood.
fn instruction(line: usize, text: &str, start: usize) -> Option<(Instruction<'_>, Opcode)> {
    let code = text.split(" ;").next()?;
    let written = code.get(start..)?.split(' ').next()?;
    let after_opcode = start + written.len();
    let single = written.strip_prefix("v_dual_").map(|it| format!("v_{it}"));
    let opcode = single.as_deref().unwrap_or(written);
    let (named, count) = operands(code, after_opcode)?;
    let rest = &code[after_opcode..];
    let found = opcodes::describe(opcode, &Operands { count, text: rest })?;

    let is_half =
        rest.split(',').next()?.ends_with(".l") || rest.split(',').next()?.ends_with(".h");
    let mut registers = Vec::with_capacity(named.len() + 2);
    let mut seed = mix_text(0, opcode.trim_end_matches("_e32"));
    for (operand, mut register) in named {
        register.is_written = operand < found.results;
        register.is_read = !register.is_written || (operand == 0 && (found.is_tied || is_half));
        if !register.span.is_empty() {
            seed = mix(seed, bank(register.units.start).start.into());
        }
        registers.push(register);
    }
    let exec = match opcode.ends_with("_saveexec_b32") {
        true => EXEC.start..EXEC.start + 1,
        false => EXEC,
    };
    let explicit = registers.len();
    // Dual issue is for 32 lanes only, and leaves `vcc_lo` unsaid.
    let is_dual_select = written == "v_dual_cndmask_b32";
    let reads = [
        (is_dual_select, VCC.start..VCC.start + 1),
        (found.is_vector || found.writes_exec, exec.clone()),
        (found.reads_vcc && !is_dual_select, VCC),
        (found.reads_scc, SCC),
        (found.reads_m0, M0),
        (
            opcode.starts_with("flat_") || opcode.starts_with("scratch_"),
            FLAT_SCRATCH,
        ),
    ];
    let writes = [
        (found.writes_exec, exec),
        (found.writes_scc, SCC),
        (found.writes_vcc, VCC),
    ];
    let wanted = |(is_wanted, units): (bool, Range<Unit>)| is_wanted.then_some(units);
    registers.extend(
        reads
            .into_iter()
            .filter_map(wanted)
            .map(Register::implicit_read),
    );
    registers.extend(
        writes
            .into_iter()
            .filter_map(wanted)
            .map(Register::implicit_write),
    );

    let stem = opcodes::stem(opcode);
    let target = block_number(".LBB", rest.trim_start());
    let flow = match (stem, target) {
        ("s_branch", _) => Flow::Jump(target?),
        _ if stem.starts_with("s_cbranch") => Flow::Branch(target?),
        _ if rest.contains(".LBB") => return None,
        ("s_endpgm" | "s_setpc", _) => Flow::Exit,
        _ => Flow::Next,
    };
    let text = match opcode {
        "v_cndmask_b32_e32" => text.strip_suffix(", vcc_lo").unwrap_or(text),
        _ => text,
    };
    let is_copy = stem == "s_mov" && explicit == 2 && registers.iter().any(|it| it.overlaps(&EXEC));
    let instruction = Instruction {
        line,
        opcode: written,
        shape: match target {
            Some(block) => mix_text(seed, block),
            None => shape(seed, text, after_opcode, &registers),
        },
        // An offset from the program counter is only right at its own distance from `s_getpc`.
        effect: match rest.contains("rel32@") || rest.contains("@rel64") {
            true => Effect::Fence,
            false => found.effect,
        },
        flow,
        mask: mask(stem, &registers[..explicit]),
        reads_all_lanes: found.reads_all_lanes,
        copy: match stem.ends_with("_saveexec") {
            true => registers[0].is_written.then_some((0, explicit)),
            false => is_copy.then_some((0, 1)),
        },
        is_paired: false,
        registers,
    };
    Some((instruction, found))
}

fn mask(stem: &str, named: &[Register]) -> Mask {
    let is_exec = |position: usize| named.get(position).is_some_and(|it| it.overlaps(&EXEC));
    let has_exec_and_mask = named.len() == 3 && is_exec(0) && (is_exec(1) || is_exec(2));
    match stem {
        _ if stem.starts_with("v_cmpx_") => Mask::Narrows,
        "s_and_saveexec" => Mask::Narrows,
        "s_and" if has_exec_and_mask => Mask::Narrows,
        "s_andn2" | "s_and_not1" if has_exec_and_mask && is_exec(1) => Mask::Narrows,
        "s_or" if has_exec_and_mask => Mask::Rejoins,
        "s_xor" if has_exec_and_mask => Mask::Switches,
        "s_or_saveexec" | "s_andn2_saveexec" | "s_and_not1_saveexec" if named.len() == 2 => {
            Mask::Switches
        }
        _ => Mask::Any,
    }
}

/// The registers from `start` on, each with the position of its operand, and how many operands there
/// are. `None` if something in them is not understood.
fn operands(text: &str, start: usize) -> Option<(Vec<(usize, Register)>, usize)> {
    let bytes = text.as_bytes();
    let is_word = |c: &u8| c.is_ascii_alphanumeric() || b"_.@$".contains(c) || !c.is_ascii();
    let (mut registers, mut operand, mut depth, mut at) = (Vec::new(), 0, 0, start);
    while at < bytes.len() {
        let mut end = at + bytes[at..].iter().take_while(|c| is_word(c)).count();
        match bytes[at] {
            b'{' | b'"' => return None,
            b'[' if bytes.get(at + 1) == Some(&b'[') => return None,
            b'[' | b'(' => depth += 1,
            b']' | b')' => depth -= 1,
            b',' if depth == 0 => operand += 1,
            _ => {}
        }
        if matches!(&text[at..end], "v" | "s" | "a" | "ttmp") && bytes.get(end) == Some(&b'[') {
            end += text[end..].find(']')? + 1;
        }
        let word = &text[at..end];
        let name = word.trim_end_matches(".l").trim_end_matches(".h");
        // After an image's operands, this is a modifier.
        let is_modifier = word == "a16" && at > start + 1 && !text[..at].ends_with(", ");
        let hidden = ["src_scc", "src_vccz", "src_execz", "scc", "vccz", "execz"];
        if hidden.contains(&word) || word.ends_with("lds_direct") || word.starts_with("xnack") {
            return None;
        } else if let Some(units) = special(word) {
            registers.push((operand, Register::implicit_read(units)));
        } else if let Some((bank, first, last)) = numbered(name).filter(|_| !is_modifier) {
            (first <= last && last < bank.len() as Unit).then_some(())?;
            let register = Register {
                span: at..at + name.len(),
                ..Register::implicit_read(bank.start + first..bank.start + last + 1)
            };
            registers.push((operand, register));
        }
        at = end.max(at + 1);
    }
    Some((registers, operand + usize::from(start < text.len())))
}

fn special(word: &str) -> Option<Range<Unit>> {
    let units = match word.trim_end_matches("_lo").trim_end_matches("_hi") {
        "exec" => EXEC,
        "vcc" => VCC,
        "flat_scratch" => FLAT_SCRATCH,
        "m0" => M0,
        _ => return None,
    };
    Some(match word.rsplit('_').next() {
        Some("lo") => units.start..units.start + 1,
        Some("hi") => units.end - 1..units.end,
        _ => units,
    })
}

/// The bank, and the first and last number, of `v7` or `s[4:5]`.
fn numbered(word: &str) -> Option<(Range<Unit>, Unit, Unit)> {
    let (letters, numbers) = word.split_at(word.find(|c: char| !c.is_ascii_lowercase())?);
    let bank = match letters {
        "v" => VGPRS,
        "s" => SGPRS,
        "a" => AGPRS,
        "ttmp" => TRAP_REGISTERS,
        _ => return None,
    };
    let numbers = numbers.trim_matches(['[', ']']);
    let (first, last) = numbers.split_once(':').unwrap_or((numbers, numbers));
    Some((bank, first.parse().ok()?, last.parse().ok()?))
}

/// For the name of a register or a tuple, a hash of its bank and size.
pub(super) fn class(word: &str) -> Option<u64> {
    let (bank, first, last) = numbered(word)?;
    Some(mix(bank.start.into(), last.checked_sub(first)?.into()))
}

/// The registers that can stand in for this one.
fn bank(unit: Unit) -> Range<Unit> {
    let mut banks = [SGPRS, VGPRS, AGPRS].into_iter();
    (banks.find(|it| it.contains(&unit))).unwrap_or(unit..unit + 1)
}

/// How assembly writes these registers.
pub(super) fn spell(units: &Range<Unit>) -> String {
    let specials = ["exec_lo", "exec_hi", "", "", "vcc_lo", "vcc_hi"];
    let specials = [
        &specials[..],
        &["flat_scratch_lo", "flat_scratch_hi", "m0", "scc"],
    ]
    .concat();
    let banks = [
        ("s", SGPRS),
        ("v", VGPRS),
        ("a", AGPRS),
        ("ttmp", TRAP_REGISTERS),
    ];
    match banks.iter().find(|it| it.1.contains(&units.start)) {
        Some((letter, bank)) => match (units.start - bank.start, units.end - 1 - bank.start) {
            (first, last) if first == last => format!("{letter}{first}"),
            (first, last) => format!("{letter}[{first}:{last}]"),
        },
        None => specials[(units.start - SPECIAL.start) as usize].to_owned(),
    }
}

/// What the review takes one AMDGPU instruction to do, for checking against LLVM's descriptions.
#[derive(Debug)]
pub struct Operation {
    /// Single registers, such as `v3` or `vcc_lo`.
    pub reads: Vec<String>,
    /// Likewise.
    pub writes: Vec<String>,
    /// It is never moved across a store.
    pub may_load: bool,
    /// It is never moved across a load or a store.
    pub may_store: bool,
}

impl Operation {
    /// `None` for a wait, and for what is not understood.
    pub fn of(line: &str) -> Option<Self> {
        let (mut instructions, _) = parse(&[line], Processor::default());
        instructions.pop();
        let effect = instructions.iter().map(|it| it.effect).max()?;
        let names = |is_wanted: fn(&&Register) -> bool| {
            let registers = instructions.iter().flat_map(|it| &it.registers);
            let units = registers.filter(is_wanted).flat_map(|it| it.units.clone());
            units.map(|unit| spell(&(unit..unit + 1))).collect()
        };
        (effect != Effect::Unknown).then(|| Self {
            reads: names(|it| it.is_read),
            writes: names(|it| it.is_written),
            may_load: effect >= Effect::Load,
            may_store: effect >= Effect::Store,
        })
    }
}
