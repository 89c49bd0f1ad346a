//! A function's lines as instructions that read and write registers, whatever the language.

use std::collections::HashMap;
use std::ops::Range;

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// One 32-bit register of a GPU, or one virtual register or named value.
pub(super) type Unit = u32;

/// The two halves of AMDGPU's `exec`, which says in which lanes vector instructions act.
pub(super) const EXEC: Range<Unit> = 128..130;
/// Not a real register: what `exec` was on entry.
pub(super) const ENTRY_EXEC: Range<Unit> = 130..132;
/// These two, `vcc`, `scc` and the other registers that have names and no numbers.
pub(super) const SPECIAL: Range<Unit> = 128..138;
/// The registers that have a value in each lane.
pub(super) const VECTORS: Range<Unit> = 256..768;
/// From here on, registers are virtual, and hold nothing on entry.
pub(super) const FIRST_VIRTUAL: Unit = VECTORS.end;

/// A register, or a tuple of them, that an instruction uses.
#[derive(Debug, Clone)]
pub(super) struct Register {
    /// Where the line names it. Empty if the use is implicit, or the name cannot change.
    pub span: Range<usize>,
    pub units: Range<Unit>,
    pub is_read: bool,
    pub is_written: bool,
}

impl Register {
    pub fn implicit_read(units: Range<Unit>) -> Self {
        Self {
            span: 0..0,
            units,
            is_read: true,
            is_written: false,
        }
    }

    pub fn implicit_write(units: Range<Unit>) -> Self {
        Self {
            span: 0..0,
            units,
            is_read: false,
            is_written: true,
        }
    }

    pub fn overlaps(&self, units: &Range<Unit>) -> bool {
        self.units.start < units.end && units.start < self.units.end
    }
}

/// What an instruction does besides computing its results, which limits where it may move.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Effect {
    None,
    /// Stays between the same two stores.
    Load,
    /// Keeps its place among all accesses to memory.
    Store,
    /// Nothing moves across it.
    Fence,
    /// A fence, across which every register must keep its name.
    Call,
    /// A fence that reads and writes every register.
    Unknown,
}

/// Where control goes after an instruction.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Flow<'a> {
    Next,
    /// A label. It ends a block, and names the next.
    Label(&'a str),
    Jump(&'a str),
    Branch(&'a str),
    Exit,
}

/// What an instruction does to `exec`, if it writes it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Mask {
    /// Only turns lanes off.
    Narrows,
    /// Adds the lanes of a saved mask, as at the end of an `if`.
    Rejoins,
    /// Chooses other lanes from a saved mask, as at an `else`.
    Switches,
    Any,
}

#[derive(Debug, Clone)]
pub(super) struct Instruction<'a> {
    /// Its position among the function's lines.
    pub line: usize,
    /// Empty for a label, a directive or a comment.
    pub opcode: &'a str,
    /// A hash of its text without the names of its registers.
    pub shape: u64,
    pub registers: Vec<Register>,
    pub effect: Effect,
    pub flow: Flow<'a>,
    pub mask: Mask,
    /// It reads vector registers in lanes that are off, too.
    pub reads_all_lanes: bool,
    /// The positions in `registers` of a destination, and of the source that it is a copy of.
    pub copy: Option<(usize, usize)>,
    /// It is issued with the next one, and both read before either writes.
    pub is_paired: bool,
}

impl Instruction<'_> {
    /// A line that uses no register.
    pub fn plain(line: usize, text: &str, effect: Effect) -> Self {
        Self {
            line,
            opcode: "",
            shape: shape(0, text, 0, &[]),
            registers: Vec::new(),
            effect,
            flow: Flow::Next,
            mask: Mask::Any,
            reads_all_lanes: false,
            copy: None,
            is_paired: false,
        }
    }

    pub fn reads(&self) -> impl Iterator<Item = &Register> {
        self.registers.iter().filter(|it| it.is_read)
    }

    pub fn writes(&self) -> impl Iterator<Item = &Register> {
        self.registers.iter().filter(|it| it.is_written)
    }
}

pub(super) struct Block {
    pub instructions: Range<usize>,
    pub successors: Vec<usize>,
}

/// The basic blocks, in order. `None` if a label is defined twice, or a branch's is not there.
pub(super) fn blocks(instructions: &[Instruction<'_>]) -> Option<Vec<Block>> {
    let runs = instructions.split_inclusive(|it| it.flow != Flow::Next);
    let mut labels = HashMap::new();
    for (index, run) in runs.clone().enumerate() {
        if let Flow::Label(name) = run.last()?.flow
            && labels.insert(name, index + 1).is_some()
        {
            return None;
        }
    }
    let (count, mut start) = (runs.clone().count(), 0);
    let block = |(index, run): (usize, &[Instruction<'_>])| {
        let mut successors = match run.last()?.flow {
            Flow::Next | Flow::Label(_) => vec![index + 1],
            Flow::Jump(label) => vec![*labels.get(label)?],
            Flow::Branch(label) => vec![index + 1, *labels.get(label)?],
            Flow::Exit => Vec::new(),
        };
        successors.retain(|&next| next < count);
        start += run.len();
        Some(Block {
            instructions: start - run.len()..start,
            successors,
        })
    };
    runs.enumerate().map(block).collect()
}

/// Gives each name of a virtual register its unit.
#[derive(Default)]
pub(super) struct Virtuals<'a>(HashMap<&'a str, Unit>);

impl<'a> Virtuals<'a> {
    pub fn units(&mut self, name: &'a str) -> Range<Unit> {
        let next = FIRST_VIRTUAL + self.0.len() as Unit;
        let unit = *self.0.entry(name).or_insert(next);
        unit..unit + 1
    }
}

/// Hashes a line from `start` on, with only the size of each register that it names there.
pub(super) fn shape(seed: u64, text: &str, mut start: usize, registers: &[Register]) -> u64 {
    let mut hash = seed;
    for register in registers.iter().filter(|it| !it.span.is_empty()) {
        hash = mix_text(hash, &text[start..register.span.start]);
        hash = mix(hash, register.units.len() as u64);
        start = register.span.end;
    }
    mix_text(hash, &text[start..])
}

pub(super) fn mix_text(hash: u64, text: &str) -> u64 {
    xxh3_64_with_seed(text.as_bytes(), hash)
}

pub(super) fn mix(left: u64, right: u64) -> u64 {
    xxh3_64(&(u128::from(left) << 64 | u128::from(right)).to_le_bytes())
}

/// The number of the block in a label such as `.LBB3_14`, whose `prefix` is `.LBB`.
/// The other number is only the function's place in its file.
pub(super) fn block_number<'a>(prefix: &str, label: &'a str) -> Option<&'a str> {
    let (_, block) = label.strip_prefix(prefix)?.split_once('_')?;
    block.bytes().all(|c| c.is_ascii_digit()).then_some(block)
}

/// Whether all such labels in the lines have the same number for their function.
pub(super) fn stays_in_function(prefix: &str, lines: &[&str]) -> bool {
    let labels = lines.iter().flat_map(|line| line.split(prefix).skip(1));
    let mut functions = labels.map(|label| label.split('_').next());
    let first = functions.next();
    functions.all(|it| Some(it) == first)
}
