//! Gives each unit one digest for itself and for all that it can reach.
//!
//! Reach ends at a function that has a probe, since a test's record says whether that one was entered.
//! Such a function stands in a digest by its key alone. Anything else stands there by its label and
//! its own digest.

use std::ops::{BitOrAssign, Range};
use std::sync::LazyLock;

use petgraph::graph::DiGraph;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::linked::Linked;
use super::marks::Marks;
use super::object_file::{Class, Symbol};
use super::placement::{Placement, UnitId, Units};
use super::references::{Reference, Target, name_digest};
use super::{map_on_all_cores, tables};
use crate::jobs::affected::digest::mix;

/// Linkers define these. They lead to nothing, or to what counts for every test anyway.
static PLAIN_MARKERS: LazyLock<FxHashSet<u64>> = LazyLock::new(|| {
    digests_of(
        "_GLOBAL_OFFSET_TABLE_ _DYNAMIC _TLS_MODULE_BASE_ __dso_handle __TMC_END__ \
         __init_array_start __init_array_end __preinit_array_start __preinit_array_end \
         __fini_array_start __fini_array_end",
    )
});

/// They also export these unasked, which show how large the file is.
static SIZE_MARKERS: LazyLock<FxHashSet<u64>> =
    LazyLock::new(|| digests_of("__bss_start _edata _end _etext etext edata end"));

fn digests_of(names: &str) -> FxHashSet<u64> {
    let names = names.split_whitespace();
    names.map(|it| name_digest(it.as_bytes())).collect()
}

/// These search the exports while the program runs, by name or by address.
pub(super) static LOOKUPS: LazyLock<[u64; 6]> = LazyLock::new(|| {
    [
        "dlsym",
        "dlvsym",
        "dladdr",
        "dladdr1",
        "backtrace_symbols",
        "backtrace_symbols_fd",
    ]
    .map(|it| name_digest(it.as_bytes()))
});

/// What can be said of something, or of anything that it reaches.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(in crate::jobs::affected) struct Traits {
    /// It calls one of the [`LOOKUPS`].
    pub looks_up: bool,
    pub has_revision: bool,
    /// The object files do not say what it is, so it counts as changed in every new build.
    pub is_in_doubt: bool,
}

impl BitOrAssign for Traits {
    fn bitor_assign(&mut self, other: Self) {
        self.looks_up |= other.looks_up;
        self.has_revision |= other.has_revision;
        self.is_in_doubt |= other.is_in_doubt;
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Value {
    pub digest: u64,
    pub traits: Traits,
}

impl Value {
    pub fn of(digest: u64) -> Self {
        let traits = Traits::default();
        Self { digest, traits }
    }

    pub fn add(&mut self, other: Self) {
        self.digest = mix(self.digest, other.digest);
        self.traits |= other.traits;
    }

    /// For values that have no order.
    pub fn sum(values: impl Iterator<Item = Self>) -> Self {
        values.fold(Self::default(), |mut sum, value| {
            sum.digest = sum.digest.wrapping_add(mix(0, value.digest));
            sum.traits |= value.traits;
            sum
        })
    }
}

/// What the link has made of a name.
#[derive(Clone, Copy)]
struct Meaning<'a> {
    definition: Option<(UnitId, &'a Symbol)>,
    value: Value,
    /// Neither the linked file nor an object file has it.
    is_nowhere: bool,
}

/// By name. Each thread keeps its own.
type Meanings<'a> = FxHashMap<u64, Meaning<'a>>;

pub(super) struct Graph<'a> {
    linked: &'a Linked<'a>,
    units: &'a Units<'a>,
    placement: &'a Placement<'a>,
    marks: &'a Marks,
    /// A digest that differs in every build.
    build: u64,
    /// By unit. Those that nothing in the linked file reaches stay empty.
    values: Vec<Value>,
}

impl<'a> Graph<'a> {
    pub fn of(
        linked: &'a Linked<'a>,
        units: &'a Units<'a>,
        placement: &'a Placement<'a>,
        marks: &'a Marks,
        build: u64,
    ) -> Self {
        let mut this = Self {
            linked,
            units,
            placement,
            marks,
            build,
            values: vec![Value::default(); units.count()],
        };
        // Each unit first gets the value of what it shows itself.
        let mut reached = Vec::from_iter(placement.in_order.iter().map(|(_, id)| *id));
        reached.extend(
            this.start_up()
                .filter(|id| placement.addresses[*id as usize].is_none()),
        );
        let mut places = vec![None; units.count()];
        for (place, id) in (0_u32..).zip(&reached) {
            places[*id as usize] = Some(place);
        }
        // The units of the table reach each other, by way of the first.
        let table = tables::find(linked, units, placement);
        let in_table = FxHashSet::from_iter(table.units.iter().map(|(_, id)| *id));
        let head = table.units.first().map(|(_, id)| *id);
        let mut layout = match table.is_explained {
            true => Value::of(table.size),
            false => this.doubt(),
        };
        for &(offset, id) in &table.units {
            layout.add(Value::of(mix(this.label(id), offset)));
        }
        // A marker that the compiler has named may stand beside a part that a programmer has.
        let is_stray =
            |id: UnitId| units.get(id).unit.looks_like_table_part && !in_table.contains(&id);
        let pairs = placement.in_order.array_windows();
        let beside_strays = pairs.filter(|[a, b]| is_stray(a.1) || is_stray(b.1));
        let beside_strays = beside_strays.filter(|[a, b]| {
            linked
                .section_at(a.0.start)
                .is_some_and(|it| it.range.contains(&b.0.start))
        });
        let beside_strays = FxHashSet::from_iter(beside_strays.flat_map(|[a, b]| [a.1, b.1]));
        let (mut edges, mut spans) = (Vec::new(), Vec::<Range<usize>>::new());
        let mut own_values = Vec::new().into_iter();
        while let Some(&id) = reached.get(spans.len()) {
            if own_values.len() == 0 {
                own_values = this.own_values(&reached[spans.len()..]).into_iter();
            }
            let first = edges.len();
            let (value, targets) = own_values.next().unwrap_or_default();
            this.values[id as usize] = value;
            edges.extend(targets);
            if is_stray(id) || beside_strays.contains(&id) {
                let doubt = this.doubt();
                this.values[id as usize].add(doubt);
            }
            if head == Some(id) {
                this.values[id as usize].add(layout);
                edges.extend(table.units.iter().map(|(_, id)| *id));
            } else if in_table.contains(&id) {
                edges.extend(head);
            }
            for &target in &edges[first..] {
                places[target as usize].get_or_insert_with(|| {
                    reached.push(target);
                    reached.len() as u32 - 1
                });
            }
            spans.push(first..edges.len());
        }
        for id in &placement.doubtful {
            let doubt = this.doubt();
            this.values[*id as usize].add(doubt);
        }

        let mut graph = DiGraph::<(), ()>::with_capacity(reached.len(), edges.len());
        reached.iter().for_each(|_| _ = graph.add_node(()));
        for (from, span) in (0_u32..).zip(&spans) {
            for to in edges[span.clone()]
                .iter()
                .filter_map(|it| places[*it as usize])
            {
                graph.add_edge(from.into(), to.into(), ());
            }
        }
        // Units that reach each other come together, after all that they reach besides.
        let mut circle_values = Vec::new();
        for circle in petgraph::algo::kosaraju_scc(&graph) {
            circle_values.clear();
            circle_values.extend(circle.iter().map(|node| {
                let mut value = this.values[reached[node.index()] as usize];
                let targets = edges[spans[node.index()].clone()].iter();
                targets.for_each(|target| value.add(this.values[*target as usize]));
                value
            }));
            let all = Value::sum(circle_values.iter().copied());
            for (node, mut value) in circle.iter().zip(circle_values.iter().copied()) {
                value.add(all);
                this.values[reached[node.index()] as usize] = value;
            }
        }
        this
    }

    pub fn value(&self, id: UnitId) -> Value {
        self.values[id as usize]
    }

    /// The parts of `.init` and `.fini`.
    pub fn start_up(&self) -> impl Iterator<Item = UnitId> + use<'a> {
        let units = self.units;
        (0..units.count() as UnitId).filter(|id| units.get(*id).unit.class == Class::StartUp)
    }

    /// Stands for whatever is at an address that the loader calls.
    pub fn value_at(&self, address: u64) -> Value {
        let key = |(id, offset)| Some(self.key(id, self.function_at(id, offset as i64)?));
        let mut keys = self.placement.units_at(address).filter_map(key).peekable();
        match keys.peek() {
            Some(_) => Value::sum(keys.map(Value::of)),
            None => self.contents_at(address),
        }
    }

    /// The same by its contents, even if it has a probe.
    pub fn contents_at(&self, address: u64) -> Value {
        let mut units = self.placement.units_at(address).peekable();
        if units.peek().is_none() {
            return self.doubt();
        }
        Value::sum(units.map(|(id, offset)| {
            let mut value = self.value(id);
            value.add(Value::of(offset));
            value
        }))
    }

    /// Whether the export is the linker's own. A program may have an `end` of its own instead.
    pub fn is_plain_marker(&self, name: u64) -> bool {
        let definitions = self.placement.names.get(&name);
        let mut offered = definitions.iter().flat_map(|it| &it.offered);
        (PLAIN_MARKERS.contains(&name) || SIZE_MARKERS.contains(&name))
            && !offered.any(|(_, symbol)| symbol.is_global)
    }

    fn doubt(&self) -> Value {
        let mut value = Value::of(self.build);
        value.traits.is_in_doubt = true;
        value
    }

    /// What each unit shows itself, and the units that it reaches directly.
    fn own_values(&self, ids: &[UnitId]) -> Vec<(Value, Vec<UnitId>)> {
        let shares = Vec::from_iter(ids.chunks(ids.len().div_ceil(crate::support::cores())));
        let values = map_on_all_cores(&shares, |share| {
            let mut meanings = Meanings::default();
            Vec::from_iter(share.iter().map(|id| self.own_value(*id, &mut meanings)))
        });
        values.into_iter().flatten().collect()
    }

    fn own_value(&self, id: UnitId, meanings: &mut Meanings<'a>) -> (Value, Vec<UnitId>) {
        let mut edges = Vec::new();
        let of = self.units.get(id);
        let mut value = Value::of(mix(of.unit.content, self.label(id)));
        value.traits.has_revision = of.unit.has_revision;
        if let Some(assertions) = of.assertions()
            && self.mark_of_assertions(id).is_none()
        {
            value.add(Value::of(assertions.digest));
        }
        for reference in of.references().iter().filter(|it| !it.is_message) {
            let (target, symbol) = match reference.target {
                Target::Nothing => continue,
                Target::Unit(index) => (of.sibling(index), None),
                Target::Name(name) => {
                    let meaning = *meanings.entry(name).or_insert_with(|| self.meaning(name));
                    value.add(meaning.value);
                    if meaning.is_nowhere && !reference.is_optional {
                        value.add(self.doubt());
                    }
                    let Some((target, symbol)) = meaning.definition else {
                        continue;
                    };
                    (target, Some(symbol))
                }
            };
            let (digest, is_reached) = self.stand_in(reference, target, symbol);
            value.digest = mix(value.digest, digest);
            edges.extend((is_reached && target != id).then_some(target));
        }
        (value, edges)
    }

    /// What stands for the target in its referrer's digest, and whether its value must be added.
    fn stand_in(
        &self,
        reference: &Reference,
        target: UnitId,
        symbol: Option<&'a Symbol>,
    ) -> (u64, bool) {
        let function = match (reference.offset_meant(), symbol) {
            (Some(0), Some(symbol)) => self.mark_of(target, symbol).map(|_| symbol),
            (Some(offset), None) => self.function_at(target, offset),
            _ => None,
        };
        let (digest, is_reached) = match function {
            // A name that is in the referrer's content needs no more.
            Some(_) if symbol.is_some() => (0, false),
            Some(function) => (self.key(target, function), false),
            None => {
                let offset = symbol
                    .map_or(0, |it| it.offset)
                    .wrapping_add_signed(reference.addend);
                (mix(self.label(target), offset), true)
            }
        };
        // Pointers to two functions can be compared without entering either.
        let shows_address =
            !reference.is_call() && self.units.get(target).unit.class == Class::Code;
        match self.placement.addresses[target as usize] {
            Some(start) if shows_address => {
                let offset = function.or(symbol).map_or(0, |it| it.offset);
                (mix(digest, self.names_at(start + offset)), is_reached)
            }
            _ => (digest, is_reached),
        }
    }

    /// A digest of the symbols that share an address, as aliases and folded functions do.
    fn names_at(&self, address: u64) -> u64 {
        let keys = self.placement.units_at(address).flat_map(|(id, offset)| {
            (self.symbols_at(id, offset)).map(move |symbol| self.key(id, symbol))
        });
        keys.fold(0, u64::wrapping_add)
    }

    fn meaning(&self, name: u64) -> Meaning<'a> {
        let definitions = self.placement.names.get(&name);
        let offered = definitions.iter().flat_map(|it| &it.offered).copied();
        let mut chosen = offered.filter(|(id, symbol)| self.is_chosen(*id, symbol));
        let definition = chosen.next();
        let place = |(id, symbol): (UnitId, &Symbol)| self.address_of(id, symbol);
        let (outside, is_marker) = (
            self.linked.outside.get(&name),
            PLAIN_MARKERS.contains(&name),
        );
        let mut value = match (definition, outside) {
            // It has several versions.
            (Some(first), _) if chosen.any(|other| place(other) != place(first)) => self.doubt(),
            (Some(_), _) => Value::default(),
            _ if is_marker => Value::default(),
            (None, Some(known)) => Value::of(*known),
            // The linker has defined it, as it does `__start_SECTION`, or has dropped its symbol.
            _ if definitions.is_some() => self.doubt(),
            _ => Value::default(),
        };
        // If the loader looks for it, another file's may be used.
        let imports = &self.linked.imports;
        let is_import = imports.binary_search_by_key(&name, |it| it.name).is_ok();
        value.digest = mix(value.digest, is_import.into());
        value.traits.looks_up = LOOKUPS.contains(&name);
        Meaning {
            definition,
            value,
            is_nowhere: definitions.is_none() && outside.is_none() && !is_marker,
        }
    }

    fn address_of(&self, id: UnitId, symbol: &Symbol) -> Option<u64> {
        Some(self.placement.addresses[id as usize]? + symbol.offset)
    }

    /// Whether this is the definition that the linker took for a global name.
    fn is_chosen(&self, id: UnitId, symbol: &Symbol) -> bool {
        symbol.is_global
            && self.address_of(id, symbol).is_some_and(|address| {
                let definitions = self.placement.names.get(&symbol.name);
                definitions.is_some_and(|it| it.addresses.contains(&address))
            })
    }

    /// What a symbol is known by in every build.
    pub fn key(&self, id: UnitId, symbol: &Symbol) -> u64 {
        match self.units.get(id) {
            _ if self.is_chosen(id, symbol) => symbol.key,
            of => of.in_scope(mix(symbol.key, 0)),
        }
    }

    /// What a unit is known by. Two variables are not the same just because they start alike.
    pub fn label(&self, id: UnitId) -> u64 {
        let of = self.units.get(id);
        let named = of
            .symbols()
            .iter()
            .find(|symbol| self.is_chosen(id, symbol));
        named.map_or_else(|| of.in_scope(of.unit.label), |symbol| symbol.key)
    }

    pub fn mark_of(&self, id: UnitId, symbol: &Symbol) -> Option<u32> {
        let address = self.address_of(id, symbol).filter(|_| symbol.takes_probe)?;
        self.marks.functions.get(&address).copied()
    }

    pub fn mark_of_assertions(&self, id: UnitId) -> Option<u32> {
        let address = self.placement.addresses[id as usize]?;
        self.marks.assertions.get(&address).copied()
    }

    /// The function with a probe that starts there.
    fn function_at(&self, id: UnitId, offset: i64) -> Option<&'a Symbol> {
        (self.symbols_at(id, offset as u64)).find(|symbol| self.mark_of(id, symbol).is_some())
    }

    fn symbols_at(&self, id: UnitId, offset: u64) -> impl Iterator<Item = &'a Symbol> + use<'a> {
        let symbols = self.units.get(id).symbols();
        let later = symbols[symbols.partition_point(|it| it.offset < offset)..].iter();
        later.take_while(move |it| it.offset == offset)
    }
}
