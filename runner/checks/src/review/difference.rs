//! What is left to read of a changed function, once the renaming of its registers is taken out.
//!
//! Lines are lined up by their shapes. A pair of them is marked only if its operands do not fit the
//! renaming that the other pairs show, and old lines are written with the new version's registers.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag};

use super::amdgpu;
use super::code::{self, Block, FIRST_VIRTUAL, Flow, Register, Unit, mix, mix_text};
use super::function::Version;

const CONTEXT_LINES: usize = 2;
/// After this long on one function, a longer diff will do.
const PATIENCE: Duration = Duration::from_secs(2);

/// What a row of a difference is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Sign {
    /// In both versions.
    Context,
    /// Only in the old one.
    Old,
    /// Only in the new one.
    New,
    /// In both, but it reads another value now.
    OtherValue,
    /// Stands for lines that are left out.
    Gap,
}

impl Sign {
    /// What stands before the row's text.
    pub fn mark(self) -> &'static str {
        match self {
            Self::Context => " ",
            Self::Old => "-",
            Self::New => "+",
            Self::OtherValue => "!",
            Self::Gap => "...",
        }
    }
}

/// One row of a difference.
#[derive(Debug, Clone, PartialEq)]
pub struct Row {
    /// Which version has it.
    pub sign: Sign,
    /// The line.
    pub text: String,
}

/// Old and new positions, in order. A line that only one side has is alone.
fn line_up<T: Hash + Ord>(old: &[T], new: &[T]) -> Vec<[Option<usize>; 2]> {
    let deadline = Some(Instant::now() + PATIENCE);
    let steps = similar::capture_diff_slices_deadline(Algorithm::Patience, old, new, deadline);
    let mut pairs = Vec::new();
    for (tag, old, new) in steps.iter().map(|step| step.as_tag_tuple()) {
        if tag == DiffTag::Equal {
            pairs.extend(old.zip(new).map(|(old, new)| [Some(old), Some(new)]));
        } else {
            pairs.extend(old.map(|old| [Some(old), None]));
            pairs.extend(new.map(|new| [None, Some(new)]));
        }
    }
    pairs
}

/// Some rows that belong together, and the position in the new version of their first change.
pub(super) type Hunk = (usize, Vec<Row>);

/// A plain diff.
pub(super) fn of_text(old: &[&str], new: &[&str]) -> Vec<Hunk> {
    let rows = Vec::from_iter(line_up(old, new).into_iter().filter_map(|pair| match pair {
        [Some(_), Some(at)] => Some((Sign::Context, new[at])),
        [Some(at), None] => Some((Sign::Old, old[at])),
        [None, at] => Some((Sign::New, new[at?])),
    }));
    hunks(&rows)
}

/// The marked rows, with a few around them.
fn hunks(rows: &[(Sign, impl AsRef<str>)]) -> Vec<Hunk> {
    let (mut hunks, mut is_open, mut position) = (Vec::<Hunk>::new(), false, 0);
    for (index, (sign, text)) in rows.iter().enumerate() {
        let near = index.saturating_sub(CONTEXT_LINES)..rows.len().min(index + CONTEXT_LINES + 1);
        let was_open = std::mem::replace(
            &mut is_open,
            rows[near].iter().any(|it| it.0 != Sign::Context),
        );
        if is_open && !was_open {
            let context = rows[index..].iter().take_while(|it| it.0 == Sign::Context);
            hunks.push((position + context.count(), Vec::new()));
        }
        if let Some((_, hunk)) = hunks.last_mut().filter(|_| is_open) {
            hunk.push(Row {
                sign: *sign,
                text: text.as_ref().to_owned(),
            });
        }
        position += usize::from(*sign != Sign::Old);
    }
    hunks
}

pub(super) fn of_code(versions: &[Version<'_>; 2]) -> Vec<Row> {
    let registers = versions
        .iter()
        .flat_map(|it| &it.instructions)
        .flat_map(|it| it.writes());
    let written = HashSet::from_iter(registers.flat_map(|it| it.units.clone()));
    let [old, new] = [0, 1].map(|side| NumberedCode::new(&versions[side], &written));
    let keys = |side: &NumberedCode<'_>| Vec::from_iter(side.lines.iter().map(|it| it.key));
    let pairs = line_up(&keys(&old), &keys(&new));
    let both = |pair: &[Option<usize>; 2]| Some((&old.lines[pair[0]?], &new.lines[pair[1]?]));
    let operands = || {
        (pairs.iter().filter_map(both))
            .flat_map(|(old, new)| old.operands.iter().zip(&new.operands))
    };

    // What must keep its name comes first, so that the line that breaks the rule is the one marked.
    let mut renaming = Renaming::default();
    for (&old, &new) in old.on_entry.iter().zip(&new.on_entry) {
        renaming.pair_values(old, new);
    }
    for (old, new) in operands().filter(|it| it.0.register.span.is_empty()) {
        renaming.insist(old, new);
    }
    for (old, new) in operands().filter(|it| it.0.register.is_written) {
        renaming.pair(old, new);
    }
    let marks = Vec::from_iter(pairs.iter().map(|pair| {
        let (old, new) = both(pair)?;
        let named = old
            .operands
            .iter()
            .zip(&new.operands)
            .filter(|it| !it.0.register.span.is_empty());
        Some(named.fold(false, |is_marked, (old, new)| {
            !renaming.pair(old, new) || is_marked
        }))
    }));

    let mut rows: Vec<(Sign, String)> = Vec::new();
    for (pair, mark) in pairs.iter().zip(marks) {
        let after = pair[1].map(|at| new.lines[at].text.to_owned());
        let before = pair[0].filter(|_| mark != Some(false));
        let before = before.map(|at| renaming.rewrite(&old.lines[at], &new));
        match mark {
            Some(false) => rows.extend(after.map(|text| (Sign::Context, text))),
            _ if before == after => rows.extend(after.map(|text| (Sign::OtherValue, text))),
            _ => {
                rows.extend(before.map(|text| (Sign::Old, text)));
                rows.extend(after.map(|text| (Sign::New, text)));
            }
        }
    }
    rows.pop_if(|last| last.1.is_empty());
    let hunks = match hunks(&rows) {
        none if none.is_empty() => of_text(versions[0].lines, versions[1].lines),
        hunks => hunks,
    };
    let gap = Row {
        sign: Sign::Gap,
        text: String::new(),
    };
    Vec::from_iter(hunks.into_iter().map(|it| it.1)).join(&gap)
}

/// A life of a register: some writes, and the reads that they reach.
type Life = usize;

struct Operand<'a> {
    register: &'a Register,
    /// One for each of its registers.
    values: Vec<Life>,
}

struct NumberedLine<'a> {
    text: &'a str,
    key: u64,
    operands: Vec<Operand<'a>>,
}

struct NumberedCode<'a> {
    lines: Vec<NumberedLine<'a>>,
    /// The value that each real register starts with.
    on_entry: Vec<Life>,
    /// The register of each value.
    units: Vec<Unit>,
    virtual_names: HashMap<Unit, &'a str>,
}

impl<'a> NumberedCode<'a> {
    /// `written` has the registers that either version writes.
    fn new(version: &'a Version<'a>, written: &HashSet<Unit>) -> Self {
        let instructions = &version.instructions;
        let whole = || {
            vec![Block {
                instructions: 0..instructions.len(),
                successors: Vec::new(),
            }]
        };
        let blocks = code::blocks(instructions).unwrap_or_else(whole);
        let mut lives = Lives::new(&blocks);
        let line = |text: &&'a str| NumberedLine {
            text,
            key: mix_text(0, text),
            operands: Vec::new(),
        };
        // A shader's return has no line.
        let mut lines = Vec::from_iter(version.lines.iter().chain([&""]).map(line));
        let (mut virtual_names, mut is_pair) = (HashMap::new(), false);
        for (index, block) in blocks.iter().enumerate() {
            for instruction in &instructions[block.instructions.clone()] {
                let line = &mut lines[instruction.line];
                line.key = mix(if is_pair { line.key } else { 0 }, instruction.shape);
                is_pair = instruction.is_paired;
                let is_wanted =
                    |it: &&Register| !it.span.is_empty() || instruction.flow == Flow::Exit;
                for register in instruction.registers.iter().filter(is_wanted) {
                    let units = register.units.clone();
                    let units =
                        units.filter(|it| !register.span.is_empty() || written.contains(it));
                    let values = units
                        .map(|unit| lives.value(index, unit, register.is_read))
                        .collect();
                    virtual_names.insert(register.units.start, &line.text[register.span.clone()]);
                    line.operands.push(Operand { register, values });
                }
                for operand in line
                    .operands
                    .iter()
                    .filter(|it| it.register.is_written && !is_pair)
                {
                    lives.last[index].extend(
                        operand
                            .register
                            .units
                            .clone()
                            .zip(operand.values.iter().copied()),
                    );
                }
            }
        }
        lives.join();
        let values = lines
            .iter_mut()
            .flat_map(|it| &mut it.operands)
            .flat_map(|it| &mut it.values);
        values.for_each(|value| *value = lives.root(*value));
        lines.retain(|it| !amdgpu::is_remark(it.text));
        Self {
            lines,
            on_entry: (0..FIRST_VIRTUAL as Life)
                .map(|unit| lives.root(unit))
                .collect(),
            units: lives.units,
            virtual_names,
        }
    }
}

/// Finds the values of one version. The first ones are those of the real registers on entry.
struct Lives {
    parents: Vec<Life>,
    units: Vec<Unit>,
    predecessors: Vec<Vec<usize>>,
    /// For each block, what its registers hold so far.
    last: Vec<HashMap<Unit, Life>>,
    /// Values that come into a block from outside.
    incoming: Vec<(usize, Life)>,
    virtuals: HashMap<Unit, Life>,
}

impl Lives {
    fn new(blocks: &[Block]) -> Self {
        let mut predecessors = vec![Vec::new(); blocks.len()];
        for (index, block) in blocks.iter().enumerate() {
            block
                .successors
                .iter()
                .for_each(|&next| predecessors[next].push(index));
        }
        Self {
            parents: (0..FIRST_VIRTUAL as Life).collect(),
            units: (0..FIRST_VIRTUAL).collect(),
            predecessors,
            last: vec![HashMap::new(); blocks.len()],
            incoming: Vec::new(),
            virtuals: HashMap::new(),
        }
    }

    /// What a register holds at this point of a block if it `is_read`, and else a new value. A virtual
    /// register has one value throughout.
    fn value(&mut self, block: usize, unit: Unit, is_read: bool) -> Life {
        let fresh = self.parents.len();
        let value = match is_read {
            _ if unit >= FIRST_VIRTUAL => *self.virtuals.entry(unit).or_insert(fresh),
            true => *self.last[block].entry(unit).or_insert_with(|| {
                self.incoming.push((block, fresh));
                fresh
            }),
            false => fresh,
        };
        if value == fresh {
            self.parents.push(fresh);
            self.units.push(unit);
        }
        value
    }

    fn join(&mut self) {
        while let Some((block, value)) = self.incoming.pop() {
            let unit = self.units[value];
            let from = self.predecessors[block].clone().into_iter();
            let sources = Vec::from_iter(from.map(|it| self.value(it, unit, true)));
            for source in sources
                .into_iter()
                .chain((block == 0).then_some(unit as Life))
            {
                let (source, value) = (self.root(source), self.root(value));
                self.parents[value] = source;
            }
        }
    }

    fn root(&mut self, mut value: Life) -> Life {
        while self.parents[value] != value {
            self.parents[value] = self.parents[self.parents[value]];
            value = self.parents[value];
        }
        value
    }
}

/// The new value that stands for each old one.
#[derive(Default)]
struct Renaming {
    forward: HashMap<Life, Life>,
    taken: HashSet<Life>,
}

impl Renaming {
    /// Pairs two values unless one is paired otherwise, and says whether they are a pair.
    fn pair_values(&mut self, old: Life, new: Life) -> bool {
        if !self.forward.contains_key(&old) && self.taken.insert(new) {
            self.forward.insert(old, new);
        }
        self.forward.get(&old) == Some(&new)
    }

    fn pair(&mut self, old: &Operand<'_>, new: &Operand<'_>) -> bool {
        let values = old.values.iter().zip(&new.values);
        values.fold(true, |fits, (&old, &new)| {
            self.pair_values(old, new) && fits
        })
    }

    /// Pairs the values of a result even with ones that are taken, so that the write which should have
    /// made the result does not fit.
    fn insist(&mut self, old: &Operand<'_>, new: &Operand<'_>) {
        self.pair(old, new);
        for (&old, &new) in old.values.iter().zip(&new.values) {
            self.forward.entry(old).or_insert(new);
        }
    }

    /// An old line with the new version's registers, where those are known.
    fn rewrite(&self, line: &NumberedLine<'_>, new: &NumberedCode<'_>) -> String {
        let name = |operand: &Operand<'_>| {
            let unit = |value| Some(new.units[*self.forward.get(value)?]);
            let first = unit(operand.values.first()?)?;
            let units = first..first + operand.values.len() as Unit;
            operand
                .values
                .iter()
                .map(unit)
                .eq(units.clone().map(Some))
                .then_some(())?;
            match first >= FIRST_VIRTUAL {
                true => Some((*new.virtual_names.get(&first)?).to_owned()),
                false => Some(amdgpu::spell(&units)),
            }
        };
        let mut text = line.text.to_owned();
        for operand in line
            .operands
            .iter()
            .rev()
            .filter(|it| !it.register.span.is_empty())
        {
            if let Some(name) = name(operand) {
                text.replace_range(operand.register.span.clone(), &name);
            }
        }
        text
    }
}

/// The same for two differences that are alike but for the names of their registers.
pub(super) fn fingerprint(rows: &[Row]) -> u64 {
    let mut names = HashMap::new();
    let mut hash = 0;
    for row in rows
        .iter()
        .filter(|it| !matches!(it.sign, Sign::Context | Sign::Gap))
    {
        hash = mix(hash, row.sign as u64);
        for word in row
            .text
            .split_inclusive([' ', ',', ';', '-', '|', '(', ')', '+'])
        {
            let name = word.trim_end_matches([' ', ',', ';', '-', '|', '(', ')', '+']);
            let (next, class) = (names.len() as u64, register_class(name));
            hash = match class {
                Some(class) => mix_text(
                    mix(mix(hash, class), *names.entry(name).or_insert(next)),
                    &word[name.len()..],
                ),
                None => mix_text(hash, word),
            };
        }
    }
    hash
}

/// For a word that is one register of AMDGPU or NVPTX, a hash of its bank and size.
pub(super) fn register_class(word: &str) -> Option<u64> {
    let ptx = || {
        super::ptx::class(word.trim_matches(['[', ']', '{', '}', '@', '!']))
            .map(|it| mix_text(0, it))
    };
    amdgpu::class(word).or_else(ptx)
}
