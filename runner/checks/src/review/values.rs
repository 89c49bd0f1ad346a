//! Decides whether two versions of a function compute the same, by numbering their values.
//!
//! An instruction's number is a hash of its shape, of the numbers that it reads, and of the last
//! store or fence that it must stay behind. Each pair of blocks must hold the same numbers. Where
//! paths meet, two registers share a number only if they do so on every path, and a loop is gone
//! through until that no longer changes.
//!
//! A vector instruction writes only the lanes that are on, and the others keep what they had. So a
//! vector register has three numbers: for the lanes that are on, for those that were on at entry, and
//! for all. When lanes may have been turned on, the first is replaced by one of the other two.

use std::collections::{BTreeSet, HashMap};

use super::code::{
    Block, ENTRY_EXEC, EXEC, Effect, FIRST_VIRTUAL, Instruction, Mask, Register, SPECIAL, Unit,
    VECTORS, mix,
};

/// Past this many blocks times registers, a function is shown rather than compared.
const MAX_STATE: usize = 40_000_000;

/// Offsets from a vector register's first slot, which is for the lanes that are on.
const ENTRY_LANES: usize = 1;
const ALL_LANES: usize = 2;

/// Which lanes may be on.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Lanes {
    AsOnEntry,
    SomeOfEntry,
    Any,
}

/// For each old instruction, the position of the new one that does the same. `None` if the two
/// versions may differ. `has_caller` says that someone needs the lanes that were off at entry.
pub(super) fn pair_up(
    sides: [&[Instruction<'_>]; 2],
    blocks: &[Block],
    has_caller: bool,
) -> Option<Vec<usize>> {
    let slots = Slots::new(sides);
    if slots.count * blocks.len() > MAX_STATE {
        return None;
    }
    let mut partners = vec![0; sides[0].len()];
    let mut visit = |block: &Block, entry: &Classes| {
        let range = block.instructions.clone();
        let mut machines = [0, 1].map(|side| Numberer::new(&slots, entry, side, has_caller));
        let [old, new] = [0, 1].map(|side| {
            let numbers = machines[side].run(&sides[side][range.clone()]);
            let mut numbered = Vec::from_iter(numbers.into_iter().zip(range.clone()));
            numbered.sort_unstable();
            numbered
        });
        for (old, new) in old.into_iter().zip(new) {
            (old.0 == new.0).then_some(())?;
            partners[old.1] = new.1;
        }
        Some(machines)
    };
    let start = slots.on_entry();
    let mut entries = Vec::from_iter((0..blocks.len()).map(|it| (it == 0).then(|| start.clone())));
    let mut due = BTreeSet::from_iter((0..blocks.len()).take(1));
    while let Some(index) = due.pop_first() {
        let [old, new] = visit(&blocks[index], entries[index].as_ref()?)?;
        for &next in &blocks[index].successors {
            let numbers = old.numbers.iter().chain(&new.numbers).copied();
            let met = Classes::meet(entries[next].as_ref(), numbers, old.lanes.max(new.lanes));
            if entries[next].as_ref() != Some(&met) {
                entries[next] = Some(met);
                due.insert(next);
            }
        }
    }
    // What no path reaches must still be the same on both sides.
    for (block, _) in blocks.iter().zip(&entries).filter(|it| it.1.is_none()) {
        visit(block, &start)?;
    }
    Some(partners)
}

/// Where each register that either version uses keeps its numbers.
struct Slots {
    first: Vec<Option<usize>>,
    /// Each unit that has a slot, and its first.
    used: Vec<(Unit, usize)>,
    count: usize,
}

impl Slots {
    fn new(sides: [&[Instruction<'_>]; 2]) -> Self {
        let mut is_used = vec![false; FIRST_VIRTUAL as usize];
        let registers = sides.into_iter().flatten().flat_map(|it| &it.registers);
        // A register that neither version names or writes is the same in both.
        let registers = registers.filter(|it| it.is_written || !it.span.is_empty());
        let units = registers.flat_map(|it| it.units.clone());
        for unit in units.chain(SPECIAL).map(|it| it as usize) {
            is_used.resize(is_used.len().max(unit + 1), false);
            is_used[unit] = true;
        }
        let (mut used, mut count) = (Vec::new(), 0);
        let place = |(unit, is_used): (Unit, bool)| {
            let slot = is_used.then_some(count)?;
            used.push((unit, slot));
            count += Self::width(unit);
            Some(slot)
        };
        let first = (0..).zip(is_used).map(place).collect();
        Self { first, used, count }
    }

    fn width(unit: Unit) -> usize {
        if VECTORS.contains(&unit) { 3 } else { 1 }
    }

    fn of(&self, register: &Register) -> impl Iterator<Item = (Unit, usize)> {
        let slot = |unit| Some((unit, self.first[unit as usize]?));
        register.units.clone().filter_map(slot)
    }

    /// A real register holds the same as its namesake, and virtual ones all hold nothing.
    fn on_entry(&self) -> Classes {
        let numbers = self.used.iter().flat_map(|&(unit, _)| {
            let name = match ENTRY_EXEC.contains(&unit) {
                true => unit - ENTRY_EXEC.start + EXEC.start,
                false => unit.min(FIRST_VIRTUAL),
            };
            std::iter::repeat_n(u64::from(name), Self::width(unit))
        });
        Classes::meet(None, numbers.clone().chain(numbers), Lanes::AsOnEntry)
    }
}

/// Which slots are known to be equal at the start of a block: the old version's, then the new one's.
#[derive(Clone, PartialEq)]
struct Classes {
    of_slot: Vec<u32>,
    lanes: Lanes,
}

impl Classes {
    /// What stays known when one more path arrives with these numbers.
    fn meet(known: Option<&Self>, numbers: impl Iterator<Item = u64>, lanes: Lanes) -> Self {
        let mut classes = HashMap::new();
        let class = |(slot, number): (usize, u64)| {
            let (key, next) = ((known.map(|it| it.of_slot[slot]), number), classes.len());
            *classes.entry(key).or_insert(next as u32)
        };
        Self {
            of_slot: numbers.enumerate().map(class).collect(),
            lanes: known.map_or(lanes, |it| it.lanes.max(lanes)),
        }
    }
}

/// Goes through one version of a block.
struct Numberer<'a> {
    slots: &'a Slots,
    has_caller: bool,
    numbers: Vec<u64>,
    lanes: Lanes,
    /// For each vector register written since the lanes last changed, its two wider numbers at that
    /// time. A later write replaces an earlier one in the same lanes.
    underneath: HashMap<usize, [u64; 2]>,
    last_store: u64,
    last_fence: u64,
    /// How often each load has been made. Another thread may store between two that look the same.
    loads: HashMap<u64, u64>,
}

impl<'a> Numberer<'a> {
    fn new(slots: &'a Slots, entry: &Classes, side: usize, has_caller: bool) -> Self {
        let classes = &entry.of_slot[side * slots.count..][..slots.count];
        Self {
            slots,
            has_caller,
            numbers: classes.iter().map(|&class| class.into()).collect(),
            lanes: entry.lanes,
            underneath: HashMap::new(),
            last_store: 0,
            last_fence: 0,
            loads: HashMap::new(),
        }
    }

    /// The number of each instruction.
    fn run(&mut self, instructions: &[Instruction<'_>]) -> Vec<u64> {
        let mut numbers = Vec::with_capacity(instructions.len());
        for issued in instructions.split_inclusive(|it| !it.is_paired) {
            let start = numbers.len();
            for instruction in issued {
                let mut number = self.number(instruction);
                if instruction.effect == Effect::Load {
                    let count = self.loads.entry(number).or_default();
                    *count += 1;
                    number = mix(number, *count);
                }
                numbers.push(number);
            }
            for (instruction, &number) in issued.iter().zip(&numbers[start..]) {
                self.apply(instruction, number);
            }
        }
        numbers
    }

    fn number(&self, instruction: &Instruction<'_>) -> u64 {
        let mut number = mix(instruction.shape, self.last_fence);
        if instruction.effect >= Effect::Load {
            number = mix(number, self.last_store);
        }
        let in_all_lanes = |(unit, slot)| self.numbers[slot + Slots::width(unit) - 1];
        if instruction.effect == Effect::Unknown {
            return (self.slots.used.iter().copied().map(in_all_lanes)).fold(number, mix);
        }
        for (unit, slot) in instruction.reads().flat_map(|it| self.slots.of(it)) {
            let read = match instruction.reads_all_lanes {
                true => in_all_lanes((unit, slot)),
                false => self.numbers[slot],
            };
            number = mix(number, read);
        }
        if self.has_caller && self.lanes == Lanes::Any {
            // This may overwrite the caller's lanes, which is only right where they were saved.
            let written = instruction.writes().flat_map(|it| self.slots.of(it));
            let vectors = written.filter(|(unit, _)| VECTORS.contains(unit));
            number = vectors.map(|(unit, _)| unit.into()).fold(number, mix);
        }
        number
    }

    fn apply(&mut self, instruction: &Instruction<'_>, number: u64) {
        let slots = self.slots;
        if instruction.effect >= Effect::Store {
            self.last_store = number;
        }
        if instruction.effect >= Effect::Fence {
            self.last_fence = number;
        }
        if instruction.effect >= Effect::Call {
            self.clobber(instruction.effect, number);
        }
        let copied = instruction.copy.map(|(to, from)| {
            let sources = slots.of(&instruction.registers[from]);
            (to, Vec::from_iter(sources.map(|it| self.numbers[it.1])))
        });
        let is_back_at_entry = instruction.mask == Mask::Rejoins
            && self.lanes != Lanes::Any
            && instruction.reads().any(|it| self.holds_entry_exec(it));
        let written = instruction.writes().flat_map(|it| slots.of(it));
        for (position, (unit, slot)) in (0..).zip(written) {
            let result = mix(number, position);
            self.numbers[slot] = match is_back_at_entry && EXEC.contains(&unit) {
                true => self.entry_exec(unit - EXEC.start),
                false => result,
            };
            if VECTORS.contains(&unit) {
                let held = [ENTRY_LANES, ALL_LANES].map(|it| self.numbers[slot + it]);
                let [in_entry_lanes, in_all_lanes] = *self.underneath.entry(slot).or_insert(held);
                self.numbers[slot + ENTRY_LANES] = match self.lanes {
                    Lanes::AsOnEntry => result,
                    _ => mix(in_entry_lanes, result),
                };
                self.numbers[slot + ALL_LANES] = mix(in_all_lanes, result);
            }
        }
        if let Some((to, sources)) = copied {
            for ((_, slot), source) in slots.of(&instruction.registers[to]).zip(sources) {
                self.numbers[slot] = source;
            }
        }
        if instruction.writes().any(|it| it.overlaps(&EXEC)) {
            self.last_fence = number;
            self.change_lanes(instruction.mask);
        }
    }

    /// Ties each register's number to its name.
    fn clobber(&mut self, effect: Effect, number: u64) {
        self.underneath.clear();
        for &(unit, first) in &self.slots.used {
            if ENTRY_EXEC.contains(&unit) || (effect == Effect::Call && EXEC.contains(&unit)) {
                continue;
            }
            for held in &mut self.numbers[first..first + Slots::width(unit)] {
                *held = mix(mix(number, unit.into()), *held);
            }
        }
        if effect == Effect::Unknown {
            self.change_lanes(Mask::Any);
        }
    }

    fn entry_exec(&self, half: Unit) -> u64 {
        let slot = self.slots.first[(ENTRY_EXEC.start + half) as usize];
        slot.map_or(0, |slot| self.numbers[slot])
    }

    fn holds_entry_exec(&self, register: &Register) -> bool {
        let mut halves = (0..).zip(self.slots.of(register));
        let is_entry = |(half, (_, slot))| self.numbers[slot] == self.entry_exec(half);
        register.units.len() <= EXEC.len() && halves.all(is_entry)
    }

    fn change_lanes(&mut self, mask: Mask) {
        self.underneath.clear();
        let exec = Register::implicit_read(EXEC);
        self.lanes = match mask {
            _ if self.holds_entry_exec(&exec) => Lanes::AsOnEntry,
            Mask::Any => Lanes::Any,
            _ => self.lanes.max(Lanes::SomeOfEntry),
        };
        let source = match (mask, self.lanes) {
            (Mask::Narrows, _) => return,
            (_, Lanes::Any) => ALL_LANES,
            _ => ENTRY_LANES,
        };
        let vectors = self.slots.used.iter().filter(|it| VECTORS.contains(&it.0));
        for &(_, slot) in vectors {
            self.numbers[slot] = self.numbers[slot + source];
        }
    }
}
