//! Reads IR and MIR, whose values have names: `%sum`, `%3`, or in a check `[[SUM]]`.
//!
//! Only a name that the lines define may change. An argument that they merely use, a type or a stack
//! slot is a part of the text. The function counts as one block, in which labels and all but the
//! simplest instructions stay where they are.

use std::collections::HashMap;
use std::ops::Range;

use super::code::{Effect, Instruction, Register, Unit, Virtuals, shape};

/// These compute a value from their operands, and can neither trap nor touch memory.
const COMPUTATIONS: &str = "add sub mul and or xor shl lshr ashr fadd fsub fmul fdiv fneg icmp fcmp select \
    trunc zext sext fptrunc fpext fptoui fptosi uitofp sitofp ptrtoint inttoptr bitcast addrspacecast \
    getelementptr extractelement insertelement shufflevector extractvalue insertvalue freeze COPY \
    G_CONSTANT G_FCONSTANT G_IMPLICIT_DEF G_ADD G_SUB G_MUL G_AND G_OR G_XOR G_SHL G_LSHR G_ASHR G_ICMP \
    G_SELECT G_TRUNC G_ZEXT G_SEXT G_ANYEXT G_SEXT_INREG G_BITCAST G_PTR_ADD G_PTRTOINT G_INTTOPTR \
    G_MERGE_VALUES G_UNMERGE_VALUES G_BUILD_VECTOR G_BUILD_VECTOR_TRUNC G_CONCAT_VECTORS";

pub(super) fn parse<'a>(lines: &[&'a str], is_mir: bool) -> Vec<Instruction<'a>> {
    let mut definitions = HashMap::<&str, usize>::new();
    for text in lines {
        let end = definitions_end(text);
        for span in names(text, is_mir).take_while(|it| it.start < end) {
            *definitions.entry(&text[span]).or_default() += 1;
        }
    }
    let mut virtuals = Virtuals::default();
    let each = |(line, &text): (usize, &&'a str)| {
        let end = definitions_end(text);
        let defined =
            names(text, is_mir).filter(|span| definitions.contains_key(&text[span.clone()]));
        let mut registers = Vec::from_iter(defined.map(|span| Register {
            units: virtuals.units(&text[span.clone()]),
            is_read: span.start >= end,
            is_written: span.start < end,
            span,
        }));
        let opcode = opcode(text, end, is_mir);
        let is_defined_once = |it: &Register| definitions[&text[it.span.clone()]] == 1;
        let is_ordered = text.contains(" volatile ") || text.contains(" atomic ");
        let effect = match opcode {
            // A physical register is written `$vgpr0`, and a last use `killed %1`.
            _ if is_mir && (text.contains('$') || text.contains("killed ")) => Effect::Fence,
            _ if !registers.iter().all(is_defined_once) => Effect::Fence,
            "load" if !is_ordered => Effect::Load,
            "load" | "store" | "G_LOAD" | "G_STORE" => Effect::Store,
            _ if COMPUTATIONS.split(' ').any(|it| it == opcode) => Effect::None,
            _ => Effect::Fence,
        };
        // MIR may write a register in parts.
        for register in registers.iter_mut().filter(|_| effect == Effect::Fence) {
            register.is_read = true;
        }
        Instruction {
            opcode,
            shape: shape(0, text, 0, &registers),
            registers,
            ..Instruction::plain(line, "", effect)
        }
    };
    lines.iter().enumerate().map(each).collect()
}

/// Whether each old name stands for one new name throughout. Value numbers do not show that for a
/// name that is used above its definition, as by a `phi` or a branch.
pub(super) fn correspond(
    old: &[Instruction<'_>],
    new: &[Instruction<'_>],
    partners: &[usize],
) -> bool {
    let (mut forward, mut back) = (HashMap::<Unit, Unit>::new(), HashMap::<Unit, Unit>::new());
    let pairs = old
        .iter()
        .zip(partners)
        .flat_map(|(old, &partner)| old.registers.iter().zip(&new[partner].registers));
    let mut units = pairs.map(|(old, new)| (old.units.start, new.units.start));
    units.all(|(old, new)| {
        *forward.entry(old).or_insert(new) == new && *back.entry(new).or_insert(old) == old
    })
}

/// Where the part of a line ends that defines names: its results, a label, or a signature.
fn definitions_end(text: &str) -> usize {
    let is_signature = text.starts_with("define ");
    let is_label = text.starts_with("[[") && (text.ends_with("]]:") || text.ends_with(":]]"));
    match text.find(" = ") {
        _ if is_signature || is_label => text.len(),
        Some(end) if !text[..end].contains('"') => end,
        _ => 0,
    }
}

fn opcode(text: &str, definitions_end: usize, is_mir: bool) -> &str {
    let mut words = text[definitions_end..].trim_start_matches(" = ").split(' ');
    let is_opcode = |word: &&str| match is_mir {
        true => word.starts_with(|c: char| c.is_ascii_uppercase()),
        false => !matches!(*word, "tail" | "musttail" | "notail"),
    };
    let word = words.find(is_opcode).unwrap_or_default();
    let is_word = word.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'_');
    if is_word && !text.starts_with("define ") {
        word
    } else {
        ""
    }
}

/// The names of values in a line, outside quotes.
fn names(text: &str, is_mir: bool) -> impl Iterator<Item = Range<usize>> {
    let (bytes, mut at) = (text.as_bytes(), 0);
    let run = move |start: usize, is_part: &dyn Fn(u8) -> bool| {
        start + bytes[start..].iter().take_while(|&&c| is_part(c)).count()
    };
    let is_word = |c: u8| c.is_ascii_alphanumeric() || c == b'_';
    std::iter::from_fn(move || {
        while at < bytes.len() {
            let start = at;
            at += 1;
            match bytes[start..] {
                [b'"', ..] => at = run(at, &|c| c != b'"') + 1,
                // `[[[A]]` is a bracket and then a variable.
                [b'[', b'[', first, ..] if is_word(first) => {
                    at = run(start + 2, &is_word);
                    let is_global = start > 0 && b"@#!".contains(&bytes[start - 1]);
                    let (name, is_value) = (start + 2..at, !text[at..].starts_with(":!"));
                    at = text[at..].find("]]").map_or(at, |end| at + end + 2);
                    if is_value && !is_global {
                        return Some(name);
                    }
                }
                [b'%', first, ..] if is_word(first) || first == b'.' => {
                    at = run(at, &|c| is_word(c) || (!is_mir && b".$-".contains(&c)));
                    // In a signature, a type that has a name comes before a value.
                    let is_type = text[at..].starts_with(" %")
                        || text[at..].starts_with(" [[")
                        || text[at..].starts_with(" @");
                    let is_attribute = text[..start].ends_with('(') && text[at..].starts_with(')');
                    let is_value = match is_mir {
                        true => first.is_ascii_digit() || !text[at..].starts_with('.'),
                        false => !is_type && !is_attribute,
                    };
                    if is_value {
                        return Some(start..at);
                    }
                }
                _ => {}
            }
        }
        None
    })
}
