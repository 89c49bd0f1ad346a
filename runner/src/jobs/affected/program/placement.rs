//! Finds where the linker put each unit, and so which archive members and which copies it took.
//!
//! Linkers choose by different rules, so the choice is read from the result. A symbol of the linked
//! file says where to try a unit that defines it. The unit is there if its bytes are, and if each of
//! its references leads where it should, which in turn shows where the units with no symbol are.

use std::ops::Range;

use bstr::ByteSlice;
use rustc_hash::FxHashMap;

use super::Unexplained;
use super::archives::Member;
use super::instructions::slot_of_stub;
use super::linked::{self, Linked, Pointer, Role};
use super::object_file::{Assertions, Class, Symbol, Unit};
use super::references::{Form, Reference, Target, fixed_bytes};
use crate::jobs::affected::digest::mix;

/// As long as any linker's stub.
const STUB_SIZE: u64 = 16;

/// A unit, by its place among all those of a link.
pub(super) type UnitId = u32;

/// The units of all the object files, whether the linker took them or not.
pub(super) struct Units<'a> {
    members: &'a [Member],
    /// The first unit of each member, and the member of each unit.
    firsts: Vec<UnitId>,
    owners: Vec<u32>,
}

/// A unit, with the file that it is from.
#[derive(Clone, Copy)]
pub(super) struct UnitOf<'a> {
    pub member: &'a Member,
    pub unit: &'a Unit,
    first: UnitId,
    index: u32,
}

impl<'a> Units<'a> {
    pub fn of(members: &'a [Member]) -> Self {
        let (mut firsts, mut owners) = (Vec::new(), Vec::new());
        for (index, member) in (0..).zip(members) {
            firsts.push(owners.len() as UnitId);
            owners.resize(owners.len() + member.object.units.len(), index);
        }
        Self {
            members,
            firsts,
            owners,
        }
    }

    pub fn count(&self) -> usize {
        self.owners.len()
    }

    pub fn get(&self, id: UnitId) -> UnitOf<'a> {
        let owner = self.owners[id as usize] as usize;
        let (member, first) = (&self.members[owner], self.firsts[owner]);
        UnitOf {
            member,
            unit: &member.object.units[(id - first) as usize],
            first,
            index: id - first,
        }
    }

    fn symbols(&self) -> impl Iterator<Item = (UnitId, &'a Symbol)> {
        self.members
            .iter()
            .zip(&self.firsts)
            .flat_map(|(member, first)| {
                (member.object.symbols.iter()).map(move |symbol| (first + symbol.unit, symbol))
            })
    }
}

impl<'a> UnitOf<'a> {
    pub fn references(&self) -> &'a [Reference] {
        self.member.object.references_of(self.unit)
    }

    pub fn symbols(&self) -> &'a [Symbol] {
        self.member.object.symbols_of(self.unit)
    }

    pub fn assertions(&self) -> Option<&'a Assertions> {
        self.member.object.assertions_of(self.index)
    }

    /// Another unit of the same file.
    pub fn sibling(&self, index: u32) -> UnitId {
        self.first + index
    }

    /// Makes a label or a key that is unique in this file so in the whole link.
    pub fn in_scope(&self, label: u64) -> u64 {
        match self.unit.is_shared {
            true => label,
            false => mix(self.member.key, label),
        }
    }
}

/// Where a name is defined.
#[derive(Default)]
pub(super) struct Definitions<'a> {
    /// In the object files.
    pub offered: Vec<(UnitId, &'a Symbol)>,
    /// In the linked file.
    pub addresses: Vec<u64>,
}

pub(super) struct Placement<'a> {
    linked: &'a Linked<'a>,
    units: &'a Units<'a>,
    /// Has each name of the linked file, and each global one of the object files.
    pub names: FxHashMap<u64, Definitions<'a>>,
    /// By unit.
    pub addresses: Vec<Option<u64>>,
    /// The units that are there, in the order of their addresses. Folded ones share theirs.
    pub in_order: Vec<(Range<u64>, UnitId)>,
    /// For each of these, another unit that differs from it would fit as well.
    pub doubtful: Vec<UnitId>,
    buffer: Vec<u8>,
}

/// What follows if a unit is at some address.
#[derive(Default)]
struct Trial {
    places: Vec<(UnitId, u64)>,
    /// How many units it places, besides entries. One that is placed already speaks for the trial.
    novelty: usize,
    /// A digest of whatever the linked file could not confirm. Copies that differ only in the rest,
    /// as in how they name one target, are as good as each other.
    claims: u64,
}

impl Trial {
    fn claim(&mut self, digest: u64) {
        self.claims = mix(self.claims, digest);
    }
}

impl<'a> Placement<'a> {
    pub fn of(linked: &'a Linked<'a>, units: &'a Units<'a>) -> Result<Self, Unexplained> {
        let mut names = FxHashMap::<u64, Definitions<'a>>::default();
        names.reserve(linked.symbols.len());
        for symbol in &linked.symbols {
            names
                .entry(symbol.name)
                .or_default()
                .addresses
                .push(symbol.address);
        }
        for (unit, symbol) in units.symbols() {
            match names.get_mut(&symbol.name) {
                Some(definitions) => definitions.offered.push((unit, symbol)),
                None if symbol.is_global => _ = names.insert(symbol.name, Definitions::default()),
                None => {}
            }
        }
        let mut this = Self {
            linked,
            units,
            names,
            addresses: vec![None; units.count()],
            in_order: Vec::new(),
            doubtful: Vec::new(),
            buffer: Vec::new(),
        };
        // What is certain comes first, and then helps to decide between copies.
        let turn_of = |symbol: &linked::LinkedSymbol<'_>| match &this.names[&symbol.name].offered[..]
        {
            [_] => 0,
            many if symbol.is_global || many.iter().any(|(_, it)| it.is_global) => 1,
            _ => 2,
        };
        let mut symbols = Vec::from_iter(linked.symbols.iter().map(|it| (turn_of(it), it)));
        symbols.sort_by_key(|(turn, _)| *turn);
        symbols
            .into_iter()
            .for_each(|(_, symbol)| this.place(symbol));

        let placed = (0..).zip(&this.addresses).filter_map(|(id, address)| {
            let (start, unit) = ((*address)?, units.get(id).unit);
            Some((start..start.saturating_add(unit.size), id))
        });
        this.in_order = placed.collect();
        this.in_order
            .sort_by_key(|(range, _)| (range.start, range.end));
        match linked.symbols.iter().find(|symbol| !this.explains(symbol)) {
            Some(symbol) => Err(Unexplained::Stray(super::short_name(symbol.text))),
            None => Ok(this),
        }
    }

    fn explains(&self, symbol: &linked::LinkedSymbol<'_>) -> bool {
        symbol.size == 0
            || self.units_at(symbol.address).next().is_some()
            || self.linked.role_at(symbol.address) != Some(Role::Units)
            || self.linked.outside.contains_key(&symbol.name)
            || symbol.text.starts_with_str(".L")
    }

    /// The units that have this address in them, each with its offset there.
    pub fn units_at(&self, address: u64) -> impl Iterator<Item = (UnitId, u64)> {
        let before = &self.in_order[..self.in_order.partition_point(|it| it.0.start <= address)];
        let filled = before.iter().rev().filter(|(range, _)| !range.is_empty());
        filled
            .take_while(move |(range, _)| address < range.end)
            .map(move |(range, id)| (*id, address - range.start))
    }

    fn place(&mut self, symbol: &linked::LinkedSymbol<'_>) {
        let mut buffer = std::mem::take(&mut self.buffer);
        let best = self.best_trial(symbol, &mut buffer);
        self.buffer = buffer;
        if let Some((trial, is_in_doubt)) = best {
            self.doubtful.extend(is_in_doubt.then(|| trial.places[0].0));
            for (id, address) in trial.places {
                self.addresses[id as usize] = Some(address);
            }
        }
    }

    fn best_trial(
        &self,
        symbol: &linked::LinkedSymbol<'_>,
        buffer: &mut Vec<u8>,
    ) -> Option<(Trial, bool)> {
        let offers = self.names[&symbol.name].offered.iter();
        let offers =
            offers.filter(|(_, it)| it.size == symbol.size && (it.is_global || !symbol.is_global));
        let places = offers.map(|(id, it)| (*id, symbol.address.wrapping_sub(it.offset)));
        if places
            .clone()
            .any(|(id, address)| self.addresses[id as usize] == Some(address))
        {
            return None;
        }
        let (mut best, mut tried) = (None::<(Trial, bool)>, Vec::new());
        for (id, address) in places.filter(|(id, _)| self.addresses[*id as usize].is_none()) {
            // Most copies of an inline function are alike, and refer to nothing of their own file.
            let of = self.units.get(id);
            if !(of.references().iter()).any(|it| matches!(it.target, Target::Unit(_))) {
                let likeness = (of.unit.content, of.unit.fixed_bytes, address);
                if tried.contains(&likeness) {
                    continue;
                }
                tried.push(likeness);
            }
            match (self.try_at(id, address, buffer), &mut best) {
                (None, _) => {}
                (Some(trial), Some((other, is_in_doubt))) if trial.novelty >= other.novelty => {
                    *is_in_doubt |= trial.novelty == other.novelty && trial.claims != other.claims;
                }
                (Some(trial), _) => best = Some((trial, false)),
            }
        }
        best
    }

    fn try_at(&self, id: UnitId, address: u64, buffer: &mut Vec<u8>) -> Option<Trial> {
        let mut trial = Trial {
            places: vec![(id, address)],
            ..Trial::default()
        };
        let (mut next, mut assumed) = (0, FxHashMap::default());
        while let Some(&(current, start)) = trial.places.get(next) {
            next += 1;
            let of = self.units.get(current);
            let bytes = self.bytes_if_same(of, start, buffer)?;
            if of.unit.class != Class::Entry {
                trial.novelty += 1;
                if of.unit.has_unwinding {
                    trial.claim(start);
                }
            }
            for reference in of.references() {
                let found = self.follow(reference, start, bytes);
                let target = match reference.target {
                    Target::Unit(index) => of.sibling(index),
                    Target::Name(name) => {
                        if !self.confirms(found, name)? {
                            trial.claim(mix(name, reference.addend as u64));
                        }
                        continue;
                    }
                    Target::Nothing => {
                        trial.claim(reference.addend as u64);
                        continue;
                    }
                };
                let known = (self.addresses[target as usize])
                    .or((target == id).then_some(address))
                    .or_else(|| assumed.get(&target).copied());
                match (found, known) {
                    _ if self.units.get(target).unit.size == 0 => {}
                    (Pointer::Named(_), _) => return None,
                    (Pointer::To(found), Some(known)) => (found == known).then_some(())?,
                    (Pointer::To(found), None) => {
                        assumed.insert(target, found);
                        trial.places.push((target, found));
                    }
                    _ => trial.claim(mix(
                        claim_of(self.units.get(target)),
                        reference.addend as u64,
                    )),
                }
            }
        }
        Some(trial)
    }

    fn bytes_if_same(
        &self,
        of: UnitOf<'_>,
        address: u64,
        buffer: &mut Vec<u8>,
    ) -> Option<&'a [u8]> {
        let Unit { class, size, .. } = *of.unit;
        let bytes = self.linked.bytes(address, size);
        let is_same = match class {
            _ if size == 0 => true,
            Class::Zeros => {
                let room = self.linked.section_at(address)?.range.end - address;
                size <= room && bytes.iter().all(|byte| *byte == 0)
            }
            _ => {
                bytes.len() as u64 == size
                    && fixed_bytes(bytes, of.references(), buffer) == of.unit.fixed_bytes
            }
        };
        is_same.then_some(bytes)
    }

    /// Where the start of the reference's target is, by the linked `bytes` of a unit at `start`.
    fn follow(&self, reference: &Reference, start: u64, bytes: &[u8]) -> Pointer {
        let (at, addend) = (reference.at as usize, reference.addend as u64);
        let Some(field) = bytes.get(at..).and_then(<[u8]>::first_chunk) else {
            return Pointer::Other;
        };
        let value = (i32::from_le_bytes(*field) as u64).wrapping_sub(addend);
        let place = start + at as u64;
        let relative = place.wrapping_add(value);
        match (reference.form, &bytes[..at]) {
            (Form::Address32, _) => Pointer::To(value),
            (Form::Address64, _) => match self.linked.pointer_at(place) {
                Pointer::To(address) => Pointer::To(address.wrapping_sub(addend)),
                other => other,
            },
            // The linker has made a load into `lea`, or a call through the slot into a plain one.
            (Form::Operand | Form::Distance, _)
            | (Form::Slot, [.., 0x8d, _] | [.., 0x67, 0xe8]) => Pointer::To(relative),
            // It has left `mov`, `call` or `jmp` as it was.
            (Form::Slot, [.., 0x8b | 0xff, _]) => self.linked.pointer_at(relative),
            _ => Pointer::Other,
        }
    }

    /// Whether `found` shows that a reference leads to what has the name. `None` if it leads elsewhere.
    fn confirms(&self, found: Pointer, name: u64) -> Option<bool> {
        let address = match found {
            Pointer::To(address) => address,
            Pointer::Named(other) => return (other == name).then_some(true),
            Pointer::ChosenBy(_) | Pointer::Other => return Some(false),
        };
        let definitions = self.names.get(&name);
        if definitions.is_some_and(|it| it.addresses.contains(&address)) {
            Some(true)
        } else if self.linked.role_at(address) == Some(Role::Stubs) {
            let slot = slot_of_stub(self.linked.bytes(address, STUB_SIZE), address);
            match slot.map(|slot| self.linked.pointer_at(slot)) {
                Some(named @ Pointer::Named(_)) => self.confirms(named, name),
                _ => Some(false),
            }
        } else {
            let is_elsewhere = definitions.is_some_and(|it| !it.offered.is_empty())
                && !self.linked.outside.contains_key(&name);
            (!is_elsewhere).then_some(false)
        }
    }
}

/// Stands for a unit whose place cannot be seen. Only a constant that stands alone is as good as its copy.
fn claim_of(of: UnitOf<'_>) -> u64 {
    let stands_alone = !(of.references().iter()).any(|it| matches!(it.target, Target::Unit(_)));
    match of.unit.class {
        Class::Constant | Class::Entry if stands_alone => of.unit.content,
        _ => mix(of.member.key, of.unit.label),
    }
}
