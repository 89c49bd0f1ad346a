//! Sums a linked file up as what is kept of it: its functions, its exports, and what every run uses.

use rustc_hash::{FxHashMap, FxHashSet};

use super::graph::{Graph, Value};
use super::linked::{Linked, Pointer, Role};
use super::placement::{Placement, Units};
use super::{Export, Function, Program};
use crate::jobs::affected::digest::mix;

pub(super) fn fill_in(
    program: &mut Program,
    linked: &Linked<'_>,
    units: &Units<'_>,
    placement: &Placement<'_>,
    graph: &Graph<'_>,
) {
    // Other files call a function by its name, so that name's version and presence are a part of it.
    let mut exported = FxHashMap::<(u64, u64), u64>::default();
    for export in &linked.exports {
        if let Some(address) = export.address {
            let details = exported.entry((export.name, address)).or_default();
            *details = details.wrapping_add(export.detail);
        }
    }
    let mut marked = FxHashSet::default();
    for (range, id) in &placement.in_order {
        let (of, value) = (units.get(*id), graph.value(*id));
        let mut add = |function: Function, address, name| {
            let mut symbols = linked.symbols_at(address).iter();
            let symbol = symbols
                .clone()
                .find(|it| it.name == name)
                .or(symbols.next());
            program
                .names
                .push(symbol.map_or(&b"a function with no name"[..], |it| it.text));
            program
                .lookups
                .extend(function.traits.looks_up.then_some(function.mark));
            program.build.functions.push(function);
        };
        for symbol in of.symbols() {
            let Some(mark) = graph.mark_of(*id, symbol) else {
                continue;
            };
            let (key, address) = (graph.key(*id, symbol), range.start + symbol.offset);
            let export = exported.get(&(symbol.name, address));
            marked.extend(export.map(|_| (key, address)));
            let function = Function {
                key,
                digest: mix(mix(value.digest, symbol.offset), *export.unwrap_or(&0)),
                mark,
                traits: value.traits,
                is_assertion: false,
            };
            add(function, address, symbol.name);
        }
        if let Some((assertions, mark)) = of.assertions().zip(graph.mark_of_assertions(*id)) {
            let function = Function {
                key: mix(graph.label(*id), u64::MAX),
                digest: assertions.digest,
                mark,
                traits: Default::default(),
                is_assertion: true,
            };
            add(function, range.start, 0);
        }
        if of.unit.has_revision {
            program.build.revision = program.build.revision.wrapping_add(of.unit.content);
        }
    }

    for export in &linked.exports {
        let is_marked = export
            .address
            .is_some_and(|it| marked.contains(&(export.name, it)));
        let mut value = Value::of(export.detail);
        match export.address {
            _ if is_marked || graph.is_plain_marker(export.name) => {}
            Some(address) => value.add(graph.contents_at(address)),
            None => {}
        }
        program.may_always_look_up |= value.traits.looks_up;
        // Several versions of a symbol share its name.
        let Export {
            digest,
            is_unmarked,
            function_address,
            ..
        } = program.exports.entry(export.name).or_default();
        *digest = digest.wrapping_add(value.digest);
        *is_unmarked |= !is_marked;
        *function_address = export.address.filter(|it| linked.code.0.contains(it));
    }

    let start_up = start_up(linked, graph);
    program.may_always_look_up |= start_up.traits.looks_up;
    let thread_image = linked.thread_image.end - linked.thread_image.start;
    let constructors = match start_up.traits.is_in_doubt {
        true => "bytes, and constructors that its symbols and object files do not explain",
        false => "constructors",
    };
    let common = [
        ("needed libraries", linked.needs),
        ("symbol versions", linked.versions),
        ("settings for the loader", linked.settings),
        ("size of thread-local data", thread_image),
        (constructors, start_up.digest),
    ];
    (program.build.common).extend(common.map(|(part, digest)| (part.to_owned(), digest)));
}

/// All that the loader runs, with the constructors in their order.
fn start_up(linked: &Linked<'_>, graph: &Graph<'_>) -> Value {
    let mut value = Value::sum(graph.start_up().map(|id| graph.value(id)));
    let choosers = linked
        .pointers
        .iter()
        .filter_map(|(_, pointer)| match pointer {
            Pointer::ChosenBy(address) => Some(graph.value_at(*address)),
            _ => None,
        });
    value.add(Value::sum(choosers));
    let lists = linked.sections.iter().filter(|it| it.role == Role::Calls);
    let lists = lists.flat_map(|list| {
        let pointers = list
            .range
            .clone()
            .step_by(8)
            .map(|at| linked.pointer_at(at));
        pointers.chain([Pointer::Other])
    });
    for pointer in linked
        .entries
        .iter()
        .map(|it| Pointer::To(*it))
        .chain(lists)
    {
        match pointer {
            // Old lists have these at their ends.
            Pointer::To(0 | u64::MAX) | Pointer::ChosenBy(_) | Pointer::Other => {
                value.add(Value::default());
            }
            Pointer::To(address) => value.add(graph.value_at(address)),
            Pointer::Named(name) => {
                let own = linked.exports.iter().filter(|it| it.name == name);
                value.add(Value::of(name));
                value.add(Value::sum(
                    own.filter_map(|it| Some(graph.value_at(it.address?))),
                ));
            }
        }
    }
    value
}
