//! Compares two versions of one function.

use std::collections::{BTreeMap, HashSet};

use super::amdgpu::{self, AGPRS, Convention, Processor, SGPRS, Timing, VGPRS};
use super::code::{self, Flow, Instruction};
use super::difference::{self, Row};
use super::{names, ptx, values};

/// How a function changed, from what needs the least reading to what needs the most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    /// The same data flow in other registers.
    Registers,
    /// The same, with independent instructions moved.
    Order,
    /// It had no checks.
    Added,
    /// It has none now.
    Removed,
    /// Anything else.
    Changed,
}

impl Kind {
    /// Compares all the lines of two versions, as [`Comparison::of`] does.
    pub fn of(old: &[&str], new: &[&str], language: &Language) -> Self {
        fold(&Version::both([old, new], language), language).unwrap_or(Self::Changed)
    }

    /// Its name in reports.
    pub fn word(self) -> &'static str {
        match self {
            Self::Registers => "registers",
            Self::Order => "order",
            Self::Added => "added",
            Self::Removed => "removed",
            Self::Changed => "changed",
        }
    }

    /// Whether there is nothing to read.
    pub fn is_folded(self) -> bool {
        self <= Self::Order
    }
}

/// What a function's lines are written in.
#[derive(Debug, Clone, PartialEq)]
pub enum Language {
    /// The assembly of a real machine. Only AMDGPU's instructions are understood.
    Assembly(Processor, Convention),
    /// NVPTX's assembly.
    Ptx,
    /// LLVM's IR.
    Ir,
    /// Machine IR, of any target.
    Mir,
}

/// The size of one version of a function.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Figures(pub [usize; Self::NAMES.len()]);

impl Figures {
    /// What is counted. A GPU's registers are counted up to the highest that is named.
    pub const NAMES: [&str; 6] = [
        "instructions",
        "VGPRs",
        "SGPRs",
        "AGPRs",
        "PTX registers",
        "spills",
    ];

    /// The first figure.
    pub fn instructions(&self) -> usize {
        self.0[0]
    }
}

/// What changed in one function.
#[derive(Debug, Clone)]
pub struct Comparison {
    /// Whether it needs reading.
    pub kind: Kind,
    /// Before and after.
    pub figures: [Figures; 2],
    /// How many more there are of each opcode whose count changed.
    pub opcodes: Vec<(String, isize)>,
    /// For a changed function, what is left once the renaming is taken out.
    pub difference: Vec<Row>,
}

impl Comparison {
    /// Takes each version's lines, with single spaces and no indentation. A function that is not in
    /// one of them has none there. Unless both are `whole`, data flow cannot be followed.
    pub fn of(old: &[&str], new: &[&str], language: &Language, whole: bool) -> Self {
        let versions = Version::both([old, new], language);
        let kind = match () {
            () if old.is_empty() => Kind::Added,
            () if new.is_empty() => Kind::Removed,
            () => (whole.then(|| fold(&versions, language)).flatten()).unwrap_or(Kind::Changed),
        };
        let mut counts = BTreeMap::new();
        for (version, step) in versions.iter().zip([-1, 1]) {
            for opcode in version.opcodes(language) {
                *counts.entry(opcode).or_insert(0) += step;
            }
        }
        counts.retain(|_, count| *count != 0);
        Self {
            kind,
            figures: [0, 1].map(|side| versions[side].figures(language)),
            opcodes: counts
                .into_iter()
                .map(|(name, count)| (name.to_owned(), count))
                .collect(),
            difference: match kind {
                Kind::Changed => difference::of_code(&versions),
                _ => Vec::new(),
            },
        }
    }
}

/// One version of a function.
pub(super) struct Version<'a> {
    pub lines: &'a [&'a str],
    pub instructions: Vec<Instruction<'a>>,
    /// For AMDGPU, one for each instruction.
    timings: Vec<Timing>,
}

impl<'a> Version<'a> {
    fn both(sides: [&'a [&'a str]; 2], language: &Language) -> [Self; 2] {
        let [mut old, mut new] = sides.map(|lines| {
            let (instructions, timings) = match language {
                Language::Assembly(processor, _) => amdgpu::parse(lines, *processor),
                Language::Ptx => (ptx::parse(lines), Vec::new()),
                Language::Ir | Language::Mir => {
                    (names::parse(lines, *language == Language::Mir), Vec::new())
                }
            };
            Self {
                lines,
                instructions,
                timings,
            }
        });
        if let Language::Assembly(_, convention) = language {
            convention.bind([&mut old.instructions, &mut new.instructions]);
        }
        [old, new]
    }

    fn opcodes(&self, language: &Language) -> Vec<&'a str> {
        let Language::Assembly(..) = language else {
            return self
                .instructions
                .iter()
                .map(|it| it.opcode)
                .filter(|it| !it.is_empty())
                .collect();
        };
        // The waits count too. A kernel's header has lines such as `priority = 0`.
        let words = self
            .lines
            .iter()
            .map(|line| line.split_once(' ').unwrap_or((line, "")));
        let is_instruction = |(first, rest): &(&str, &str)| {
            first.starts_with(char::is_alphabetic)
                && !first.ends_with(':')
                && !rest.starts_with("= ")
        };
        words
            .filter(is_instruction)
            .map(|(first, _)| first)
            .collect()
    }

    fn figures(&self, language: &Language) -> Figures {
        let named = || {
            (self.instructions.iter().flat_map(|it| &it.registers)).filter(|it| !it.span.is_empty())
        };
        let highest = |bank| amdgpu::registers_used(&self.instructions, bank) as usize;
        let virtuals = named()
            .filter(|_| *language == Language::Ptx)
            .map(|it| it.units.start);
        Figures([
            self.opcodes(language).len(),
            highest(VGPRS),
            highest(SGPRS),
            highest(AGPRS),
            virtuals.collect::<HashSet<_>>().len(),
            self.lines
                .iter()
                .filter(|it| it.ends_with(" Spill"))
                .count(),
        ])
    }
}

/// `Registers` or `Order`, if the versions are sure to do the same.
fn fold([old, new]: &[Version<'_>; 2], language: &Language) -> Option<Kind> {
    let sides = [&old.instructions[..], &new.instructions[..]];
    let flows = |side: usize| sides[side].iter().map(|it| it.flow);
    flows(0).eq(flows(1)).then_some(())?;
    let blocks = code::blocks(sides[0])?;
    let is_local = |prefix: &&str| code::stays_in_function(prefix, new.lines);
    [".LBB", "$L__BB"].iter().all(is_local).then_some(())?;
    // Nothing runs off the end of PTX, so checks that do were cut short.
    let last = sides[0].iter().rfind(|it| !it.opcode.is_empty());
    if *language == Language::Ptx && !matches!(last?.flow, Flow::Exit | Flow::Jump(_)) {
        return None;
    }
    let has_caller = matches!(language, Language::Assembly(_, it) if it.has_caller());
    let partners = values::pair_up(sides, &blocks, has_caller)?;
    let holds = match language {
        Language::Assembly(processor, _) => {
            let timings = [&old.timings[..], &new.timings];
            amdgpu::keeps_constraints(sides, &partners, *processor)
                && amdgpu::keeps_layout([old.lines, new.lines], sides)
                && amdgpu::keeps_replay(sides, timings, &partners, *processor)
                && amdgpu::keeps_waits(sides, timings, &blocks, &partners, *processor)
        }
        Language::Ptx => true,
        Language::Ir | Language::Mir => names::correspond(sides[0], sides[1], &partners),
    };
    holds.then_some(())?;
    let [before, after] =
        [old, new].map(|it| it.lines.iter().filter(|it| it.starts_with("s_clause ")));
    before.eq(after).then_some(())?;
    let pairs = || sides[0].iter().zip(sides[1]);
    if !partners.is_sorted() || pairs().any(|(old, new)| old.is_paired != new.is_paired) {
        return Some(Kind::Order);
    }
    // Other waits may come of other registers. On their own, they are a change.
    let is_renamed = pairs().any(|(a, b)| old.lines.get(a.line) != new.lines.get(b.line));
    let has_same_hints = old
        .timings
        .iter()
        .zip(&new.timings)
        .all(|(old, new)| old.hints == new.hints);
    (is_renamed && has_same_hints).then_some(Kind::Registers)
}
