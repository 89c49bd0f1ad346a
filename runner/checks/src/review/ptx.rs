//! Reads NVPTX assembly.
//!
//! Its registers are virtual, so an instruction can only use those that it names. One that is not
//! understood reads and writes all of these, and nothing moves across it.

use std::collections::HashMap;

use super::code::{Effect, Flow, Instruction, Register, Virtuals, block_number, mix_text, shape};

const CLASSES: [&str; 10] = [
    "%p", "%rs", "%r", "%rd", "%rq", "%f", "%fd", "%h", "%hh", "%rl",
];

/// These compute their first operand from the others, and do nothing else.
const COMPUTATIONS: &str = "abs add and bfe bfi bfind bmsk brev clz cnot copysign cos cvt cvta div dp2a dp4a \
    ex2 fma isspacep lg2 lop3 mad mad24 max min mov mul mul24 neg not or popc prmt rcp rem rsqrt sad selp \
    set setp shf shl shr sin slct sqrt sub szext tanh testp xor";

pub(super) fn parse<'a>(lines: &[&'a str]) -> Vec<Instruction<'a>> {
    let mut virtuals = Virtuals::default();
    let mut highest = HashMap::new();
    for (class, number, _) in lines.iter().flat_map(|line| registers(line)) {
        let known = highest.entry(class).or_insert(0);
        *known = number.max(*known);
    }
    let each = |(line, &text): (usize, &&'a str)| {
        if text.is_empty() || text.starts_with("// %bb.") || is_loop_remark(text) {
            return None;
        }
        let code = text.split("//").next()?.trim_end();
        if let Some(name) = code
            .strip_suffix(':')
            .and_then(|it| block_number("$L__BB", it))
        {
            return Some(Instruction {
                flow: Flow::Label(name),
                ..Instruction::plain(line, name, Effect::Fence)
            });
        }
        // How many registers are declared does not matter, if it is enough.
        if let Some((declared, count)) = code.strip_suffix(">;").and_then(|it| it.split_once('<'))
            && let Some(class) = declared
                .strip_prefix(".reg ")
                .and_then(|it| it.rsplit(' ').next())
            && count
                .parse()
                .is_ok_and(|count: u32| highest.get(class) < Some(&count))
        {
            return Some(Instruction::plain(line, declared, Effect::Fence));
        }
        Some(instruction(line, text, code, &mut virtuals))
    };
    lines.iter().enumerate().filter_map(each).collect()
}

fn is_loop_remark(text: &str) -> bool {
    ["// =>", "// in Loop:", "// Child Loop", "// Parent Loop"]
        .iter()
        .any(|it| text.starts_with(it))
}

/// The class of a word that is one register.
pub(super) fn class(word: &str) -> Option<&str> {
    let (class, _, span) = registers(word).next()?;
    (span.len() == word.len()).then_some(class)
}

/// The class, number and place of each virtual register in a line.
fn registers(text: &str) -> impl Iterator<Item = (&str, u32, std::ops::Range<usize>)> {
    text.match_indices('%').filter_map(move |(start, _)| {
        let length = text[start + 1..].find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let name = &text[start..length.map_or(text.len(), |it| start + 1 + it)];
        let class = name.trim_end_matches(|c: char| c.is_ascii_digit());
        let number = name[class.len()..].parse().ok()?;
        CLASSES
            .contains(&class)
            .then(|| (class, number, start..start + name.len()))
    })
}

fn instruction<'a>(
    line: usize,
    text: &'a str,
    code: &'a str,
    virtuals: &mut Virtuals<'a>,
) -> Instruction<'a> {
    let start = match code.starts_with('@') {
        true => code.find(' ').map_or(0, |end| end + 1),
        false => 0,
    };
    let opcode = code[start..].split([' ', ';']).next().unwrap_or_default();
    let (after_opcode, is_guarded) = (start + opcode.len(), start > 0);
    let operands = code[after_opcode..].trim_start();
    let first_end = match operands.starts_with('{') {
        true => operands.find('}'),
        false => operands.find(','),
    };
    let first = after_opcode..code.len() - operands.len() + first_end.unwrap_or(0);
    let mut parts = opcode.split('.');
    let verb = parts.next().unwrap_or_default();
    let is_ordered = parts.any(|it| {
        matches!(
            it,
            "volatile" | "acquire" | "relaxed" | "mmio" | "cv" | "cc"
        )
    });
    let named = Vec::from_iter(registers(code));
    let results = named
        .iter()
        .filter(|it| first.contains(&it.2.start))
        .count();
    // Not so for a result with a name of its own, such as `%SP`, nor for a read of `%clock`.
    let is_plain = code[first.clone()].split([',', '|']).count() == results
        && (code.matches('%').count() == named.len() || operands.contains("id.") || verb == "ld")
        && !code[first.clone()].contains('.');
    let is_single = code.find(';') == Some(code.len().wrapping_sub(1))
        && !code.contains("{{")
        && !code.contains("[[");
    let (effect, has_result) = match verb {
        _ if !is_single => (None, false),
        "st" | "red" => (Some(Effect::Store), false),
        "bra" | "ret" | "exit" => (Some(Effect::Fence), false),
        _ if !is_plain => (None, false),
        "ld" | "ldu" if !is_ordered => (Some(Effect::Load), true),
        "ld" | "atom" => (Some(Effect::Store), true),
        _ if !is_ordered && COMPUTATIONS.split(' ').any(|it| it == verb) => {
            (Some(Effect::None), true)
        }
        _ => (None, false),
    };
    let mut seed = 0;
    let registers = Vec::from_iter(named.into_iter().map(|(class, _, span)| {
        seed = mix_text(seed, class);
        let is_result = has_result && first.contains(&span.start);
        Register {
            units: virtuals.units(&code[span.clone()]),
            span,
            is_read: !is_result || is_guarded,
            is_written: is_result || effect.is_none(),
        }
    }));
    let target = block_number("$L__BB", operands.trim_end_matches(';'))
        .filter(|_| verb == "bra" && is_single);
    let flow = match (verb, target) {
        (_, Some(block)) if is_guarded => Flow::Branch(block),
        (_, Some(block)) => Flow::Jump(block),
        ("ret" | "exit", _) if is_single && !is_guarded => Flow::Exit,
        // A path that cannot be followed, or a register declared anew, ends the comparison.
        _ if code.contains("$L__BB")
            || code.split([' ', '.']).any(|it| it == "bra" || it == "brx") =>
        {
            Flow::Branch("")
        }
        _ if code.starts_with(".reg ") && !registers.is_empty() => Flow::Branch(""),
        _ => Flow::Next,
    };
    let shape = match target {
        Some(block) => mix_text(shape(seed, &code[..after_opcode], 0, &registers), block),
        None => shape(seed, text, 0, &registers),
    };
    let is_instruction =
        opcode.starts_with(|c: char| c.is_ascii_lowercase()) && (is_single || verb == "call");
    Instruction {
        opcode: if is_instruction { opcode } else { "" },
        shape,
        registers,
        flow,
        ..Instruction::plain(line, "", effect.unwrap_or(Effect::Fence))
    }
}
