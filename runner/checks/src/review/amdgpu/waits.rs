//! Checks that the new version of a function waits for all that the old one did.
//!
//! Loads finish some time after they are issued, and `s_waitcnt` waits until at most so many are left
//! in one of several counters. Other registers or another order need other waits, so waits are not
//! compared as text. Three rules hold instead:
//!
//! 1. No instruction touches a register that an unfinished access uses, unless it did so before.
//! 2. At each access to memory and each fence, all that had finished before has finished now.
//! 3. A wait that no register explains is there for another reason, so the other version must wait
//!    for as much at that point, and nothing may move up across it.

use std::collections::BTreeSet;
use std::ops::Range;

use super::Processor;
use super::opcodes::Queue;
use crate::review::code::{Block, Effect, Flow, Instruction, Register, Unit, VECTORS, mix_text};

const LOADS: usize = 0;
const STORES: usize = 1;
const SAMPLES: usize = 2;
const BVH: usize = 3;
const LDS: usize = 4;
const SCALARS: usize = 5;
const EXPORTS: usize = 6;
const COUNTERS: usize = 7;

/// No counter goes this high.
const MAX_COUNT: u8 = 64;
/// The most instructions that a hazard needs between two others.
const HAZARD_WINDOW: usize = 20;

/// For each counter, how many accesses may be left unfinished.
type Limits = [Option<u8>; COUNTERS];

/// The waits and hints just before an instruction, and the work that it starts.
#[derive(Debug, Clone, Default)]
pub(in crate::review) struct Timing {
    limits: Limits,
    /// A hash of its `s_delay_alu` and `s_clause`, which bear on speed only.
    pub hints: u64,
    has_split_counters: bool,
    pub(super) queue: Option<Queue>,
}

impl Timing {
    /// Whether nothing stands between the instruction and the one before.
    pub(super) fn follows_at_once(&self) -> bool {
        self.hints == 0 && self.limits == Limits::default()
    }

    /// Takes in a line, if it is a wait or a hint.
    pub(super) fn add(&mut self, text: &str) -> bool {
        let (opcode, rest) = text.split_once(' ').unwrap_or_default();
        if matches!(opcode, "s_delay_alu" | "s_clause") {
            self.hints = mix_text(self.hints, text);
            return true;
        }
        let Some(limits) = limits(opcode, rest) else {
            return false;
        };
        self.has_split_counters |= opcode.starts_with("s_wait_");
        for (counter, limit) in limits {
            self.limits[counter] = Some(self.limits[counter].map_or(limit, |it| it.min(limit)));
        }
        true
    }
}

fn limits(opcode: &str, rest: &str) -> Option<Vec<(usize, u8)>> {
    let hex =
        || u16::from_str_radix(rest.trim_start_matches("null, ").strip_prefix("0x")?, 16).ok();
    let counter = match opcode.strip_prefix("s_wait")? {
        "cnt" => {
            let limit = |word: &str| {
                let (name, count) = word.strip_suffix(')')?.split_once('(')?;
                let counter = match name {
                    "vmcnt" => LOADS,
                    "lgkmcnt" => LDS,
                    "expcnt" => EXPORTS,
                    _ => return None,
                };
                Some((counter, count.parse().ok()?))
            };
            return rest.split(' ').map(limit).collect();
        }
        both @ ("_loadcnt_dscnt" | "_storecnt_dscnt") => {
            let [memory, lds] = hex()?.to_be_bytes();
            let counter = if both.starts_with("_load") {
                LOADS
            } else {
                STORES
            };
            return Some(vec![(counter, memory), (LDS, lds)]);
        }
        "_loadcnt" => LOADS,
        "_storecnt" | "cnt_vscnt" => STORES,
        "_samplecnt" => SAMPLES,
        "_bvhcnt" => BVH,
        "_dscnt" => LDS,
        "_kmcnt" => SCALARS,
        "_expcnt" | "cnt_expcnt" => EXPORTS,
        _ => return None,
    };
    Some(vec![(counter, hex()?.try_into().ok()?)])
}

/// How a processor counts.
struct Counting {
    /// From gfx12, samples, ray queries and scalar loads have counters of their own.
    is_split: bool,
    /// Whether stores count with loads, as they do before gfx10.
    stores_are_loads: Option<bool>,
    /// On gfx6, a store reads its data late, as an export does.
    stores_are_exports: bool,
    /// Before gfx10, a flat access that may go to LDS can overtake other accesses.
    flat_is_in_order: bool,
}

/// One access in one counter.
#[derive(Clone, Copy)]
struct Count {
    counter: usize,
    /// It is sure to be in this counter, and to finish after those before it.
    is_in_order: bool,
}

impl Counting {
    /// `may_be_lds` bears on flat accesses only.
    fn counts(
        &self,
        instruction: &Instruction<'_>,
        timing: &Timing,
        may_be_lds: bool,
    ) -> Vec<Count> {
        let count = |counter, is_in_order| Count {
            counter,
            is_in_order,
        };
        let is_store = instruction.writes().next().is_none();
        let mut counts = match timing.queue {
            None => return Vec::new(),
            Some(Queue::Export) => return vec![count(EXPORTS, true)],
            Some(Queue::Lds) => return vec![count(LDS, true)],
            Some(Queue::Scalar) => {
                return vec![count(if self.is_split { SCALARS } else { LDS }, false)];
            }
            Some(Queue::Sample) if self.is_split => vec![count(SAMPLES, true)],
            Some(Queue::Bvh) if self.is_split => vec![count(BVH, true)],
            Some(_) if !is_store => vec![count(LOADS, true)],
            Some(_) => match self.stores_are_loads {
                Some(true) => vec![count(LOADS, true)],
                Some(false) => vec![count(STORES, true)],
                None => vec![count(LOADS, false), count(STORES, false)],
            },
        };
        if timing.queue == Some(Queue::Flat) && may_be_lds {
            for count in &mut counts {
                count.is_in_order &= self.flat_is_in_order;
            }
            counts.push(count(LDS, false));
        }
        if self.stores_are_exports && (is_store || instruction.opcode.contains("_atomic_")) {
            counts.push(count(EXPORTS, true));
        }
        counts
    }
}

/// Registers that an unfinished access has yet to write, or for an export to read.
#[derive(Clone, PartialEq)]
struct Pending {
    units: Range<Unit>,
    counter: usize,
    /// `None` for whatever an instruction that is not understood may have started.
    queue: Option<Queue>,
    /// For a flat access that is out of order because it may go to LDS, its position.
    flat: Option<usize>,
    /// How many accesses are sure to finish after it. `None` if that says nothing.
    later: Option<u8>,
}

impl Pending {
    /// The highest limit that is sure to finish it.
    fn limit(&self) -> u8 {
        self.later.unwrap_or(0)
    }

    fn add_to(self, all: &mut Vec<Self>) -> bool {
        let key = |it: &Self| (it.units.clone(), it.counter, it.queue, it.flat);
        match all.iter_mut().find(|it| key(it) == key(&self)) {
            Some(known) if known.later <= self.later => return false,
            Some(known) => *known = self,
            None => all.push(self),
        }
        true
    }
}

/// What holds as one instruction is issued.
#[derive(Clone, Default)]
struct Moment {
    /// The positions of its registers that an access still uses, each with the counter.
    races: Vec<(usize, usize)>,
    /// The counters in which it has just the wait that its registers need.
    is_explained: [bool; COUNTERS],
    /// How many of the block's accesses have been waited for. Below zero, some from before it may
    /// be left too.
    finished: [Option<i32>; COUNTERS],
    /// The counters in which counting cannot show what its wait is for: it adds nothing to an earlier
    /// one, or may be for an instruction that is not understood.
    is_obscure: [bool; COUNTERS],
}

/// One version of a function.
struct WaitingCode<'a> {
    instructions: &'a [Instruction<'a>],
    timings: &'a [Timing],
    counts: Vec<Vec<Count>>,
    moments: Vec<Moment>,
    /// The flat accesses whose results are used sooner than one to LDS allows.
    outside_lds: BTreeSet<usize>,
}

impl WaitingCode<'_> {
    fn follow(&mut self, blocks: &[Block]) {
        let mut entries = vec![Vec::new(); blocks.len()];
        let mut due = BTreeSet::from_iter(0..blocks.len());
        while let Some(index) = due.pop_first() {
            let left = self.go_through(&blocks[index], entries[index].clone());
            for (&next, pending) in blocks[index]
                .successors
                .iter()
                .flat_map(|next| left.iter().map(move |it| (next, it)))
            {
                if pending.clone().add_to(&mut entries[next]) {
                    due.insert(next);
                }
            }
        }
    }

    fn go_through(&mut self, block: &Block, mut pending: Vec<Pending>) -> Vec<Pending> {
        let (mut issued, mut finished) = ([0; COUNTERS], [None; COUNTERS]);
        for index in block.instructions.clone() {
            let (instruction, timing) = (&self.instructions[index], &self.timings[index]);
            let mut needed: Limits = [None; COUNTERS];
            let mut moment = Moment::default();
            let mut follows_unknown = [false; COUNTERS];
            pending.retain(|access| {
                let mut is_left =
                    timing.limits[access.counter].is_none_or(|it| it > access.limit());
                if access.queue.is_none() {
                    follows_unknown[access.counter] = true;
                    return is_left;
                }
                for position in touches(instruction, timing, access) {
                    let need = &mut needed[access.counter];
                    *need = Some(need.map_or(access.limit(), |it| it.min(access.limit())));
                    moment
                        .races
                        .extend(is_left.then_some((position, access.counter)));
                    if let Some(flat) = access.flat.filter(|_| is_left && position != usize::MAX) {
                        self.outside_lds.insert(flat);
                        is_left = false;
                    }
                }
                is_left
            });
            for (counter, limit) in timing.limits.into_iter().enumerate() {
                let covered = limit.map(|limit| issued[counter] - i32::from(limit));
                moment.is_explained[counter] =
                    limit == needed[counter] && !follows_unknown[counter];
                moment.is_obscure[counter] =
                    covered <= finished[counter] || follows_unknown[counter];
                finished[counter] = finished[counter].max(covered);
            }
            moment.finished = finished;
            self.moments[index] = moment;
            // A callee waits for all that it starts.
            let is_call = instruction.opcode.starts_with("s_swappc");
            if instruction.effect == Effect::Unknown && !instruction.opcode.is_empty() && !is_call {
                for counter in 0..COUNTERS {
                    let anything = Pending {
                        units: 0..0,
                        counter,
                        queue: None,
                        flat: None,
                        later: None,
                    };
                    anything.add_to(&mut pending);
                }
            }
            for &Count {
                counter,
                is_in_order,
            } in &self.counts[index]
            {
                issued[counter] += 1;
                for earlier in pending
                    .iter_mut()
                    .filter(|it| is_in_order && it.counter == counter)
                {
                    earlier.later = earlier.later.map(|later| MAX_COUNT.min(later + 1));
                }
                let is_used = |it: &&Register| match (counter, timing.queue) {
                    (EXPORTS, Some(Queue::Export)) => it.overlaps(&VECTORS),
                    (EXPORTS, _) => it.span == instruction.registers[0].span,
                    _ => it.is_written,
                };
                for register in instruction.registers.iter().filter(is_used) {
                    let access = Pending {
                        units: register.units.clone(),
                        counter,
                        queue: timing.queue,
                        flat: (!is_in_order && timing.queue == Some(Queue::Flat)).then_some(index),
                        later: is_in_order.then_some(0),
                    };
                    access.add_to(&mut pending);
                }
            }
        }
        pending
    }

    /// The instructions of a block that count in a counter.
    fn accesses(&self, block: &Block, counter: usize) -> impl Iterator<Item = usize> {
        let counts =
            move |index: &usize| self.counts[*index].iter().any(|it| it.counter == counter);
        block.instructions.clone().filter(counts)
    }
}

/// The positions of the instruction's registers that must wait for an access.
fn touches(instruction: &Instruction<'_>, timing: &Timing, access: &Pending) -> Vec<usize> {
    let is_return = instruction.flow == Flow::Exit && instruction.opcode != "s_endpgm";
    if is_return || instruction.effect >= Effect::Call {
        return vec![usize::MAX];
    }
    // One load can overwrite the result of another, since they finish in order.
    let follows = access.counter == LOADS
        && access.queue == timing.queue
        && timing.queue != Some(Queue::Flat);
    let registers = instruction.registers.iter().enumerate();
    let touching = registers.filter(|(_, it)| {
        it.overlaps(&access.units)
            && match access.counter {
                EXPORTS => it.is_written,
                _ => it.is_read || !follows,
            }
    });
    touching.map(|(position, _)| position).collect()
}

/// `partners` gives, for each old instruction, the position of the new one that does the same.
pub(in crate::review) fn keeps_waits(
    instructions: [&[Instruction<'_>]; 2],
    timings: [&[Timing]; 2],
    blocks: &[Block],
    partners: &[usize],
    Processor { generation, .. }: Processor,
) -> bool {
    let is_after_gfx6 =
        |it: &Instruction<'_>| it.opcode.starts_with("flat_") || it.opcode.starts_with("global_");
    let counting = Counting {
        is_split: timings
            .into_iter()
            .flatten()
            .any(|it| it.has_split_counters),
        stores_are_loads: generation.map(|it| it < 10),
        stores_are_exports: generation <= Some(6) && !instructions[0].iter().any(is_after_gfx6),
        flat_is_in_order: generation >= Some(10),
    };
    let [mut old, mut new] = [0, 1].map(|side| {
        let (instructions, timings) = (instructions[side], timings[side]);
        let each = instructions.iter().zip(timings);
        WaitingCode {
            instructions,
            timings,
            counts: each
                .map(|(it, timing)| counting.counts(it, timing, true))
                .collect(),
            moments: vec![Moment::default(); instructions.len()],
            outside_lds: BTreeSet::new(),
        }
    });
    // A flat access may go to LDS, unless the old version shows that the compiler knows better.
    old.follow(blocks);
    if !old.outside_lds.is_empty() {
        for index in std::mem::take(&mut old.outside_lds) {
            old.counts[index] = counting.counts(&instructions[0][index], &timings[0][index], false);
            new.counts[partners[index]] = old.counts[index].clone();
        }
        old.follow(blocks);
    }
    new.follow(blocks);
    let mut originals = vec![0; partners.len()];
    for (index, &partner) in partners.iter().enumerate() {
        originals[partner] = index;
    }
    let has_no_new_race = |(index, &partner): (usize, &usize)| {
        let mut races = new.moments[partner].races.iter();
        races.all(|race| old.moments[index].races.contains(race))
    };
    let is_covered = |block: &Block, counter: usize| {
        covers(&old, &new, partners, block, counter, true)
            && covers(&new, &old, &originals, block, counter, false)
    };
    partners.iter().enumerate().all(has_no_new_race)
        && (blocks.iter()).all(|block| (0..COUNTERS).all(|counter| is_covered(block, counter)))
        && keeps_distances(instructions[0], partners)
}

/// Whether `to` has waited for all that `from` has, at each wait that no register explains. If
/// `from` is the old version, also at all that follows such a wait, and at each access and fence.
fn covers(
    from: &WaitingCode<'_>,
    to: &WaitingCode<'_>,
    partners: &[usize],
    block: &Block,
    counter: usize,
    is_from_old: bool,
) -> bool {
    let theirs = Vec::from_iter(to.accesses(block, counter));
    // How many of their accesses must finish for the first so many of ours to.
    let mut most = 0;
    let equivalents = Vec::from_iter(from.accesses(block, counter).map(|index| {
        most = most.max(theirs.partition_point(|&it| it <= partners[index]) as i32);
        most
    }));
    let is_ordered = |it: &Instruction<'_>| {
        counter != EXPORTS && it.effect >= Effect::Load && it.opcode != "s_endpgm"
    };
    // What the unexplained waits so far have finished, and where `to` has the last obscure one.
    let (mut least_finished, mut earliest) = (None, 0);
    block.instructions.clone().all(|index| {
        let (ours, partner) = (&from.moments[index], partners[index]);
        let limit = from.timings[index].limits[counter];
        let is_unexplained = limit.is_some() && !ours.is_explained[counter];
        let needed = ours.finished[counter].map(|count| match count {
            1.. => equivalents[count as usize - 1],
            _ => count,
        });
        let is_repeated = to.timings[partner].limits[counter].is_some_and(|it| Some(it) <= limit);
        let is_covered = to.moments[partner].finished[counter] >= needed;
        if is_from_old
            && (partner < earliest || to.moments[partner].finished[counter] < least_finished)
        {
            return false;
        }
        if !is_unexplained {
            return is_covered || !(is_from_old && is_ordered(&from.instructions[index]));
        }
        least_finished = needed;
        if ours.is_obscure[counter] {
            earliest = partner;
        }
        is_covered && (is_repeated || !ours.is_obscure[counter])
    })
}

/// Whether instructions that share a register are still as far apart, where a no-op is between them.
fn keeps_distances(old: &[Instruction<'_>], partners: &[usize]) -> bool {
    let no_ops = (0..old.len()).filter(|&it| matches!(old[it].opcode, "s_nop" | "v_nop"));
    let shares = |first: &Instruction<'_>, second: &Instruction<'_>| {
        let uses = |writer: &Instruction<'_>, user: &Instruction<'_>| {
            (writer.writes())
                .any(|written| user.registers.iter().any(|it| it.overlaps(&written.units)))
        };
        uses(first, second) || uses(second, first)
    };
    no_ops.into_iter().all(|no_op| {
        let Some(guarded) = old.get(no_op + 1) else {
            return true;
        };
        let before = no_op.saturating_sub(HAZARD_WINDOW)..no_op;
        (before.filter(|&it| shares(&old[it], guarded)))
            .all(|it| partners[no_op + 1].abs_diff(partners[it]) >= no_op + 1 - it)
    })
}
