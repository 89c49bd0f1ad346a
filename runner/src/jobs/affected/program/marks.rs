//! Gives a probe to each function that can take one, and to the line numbers of assertions.

use std::fs::File;

use rustc_hash::FxHashMap;

use super::Unexplained;
use super::instructions::JUMP_SIZE;
use super::linked::Linked;
use super::placement::{Placement, Units};
use super::probes::Probes;

/// The number of the mark that each probe sets. Functions that the linker has folded share one.
#[derive(Default)]
pub(super) struct Marks {
    /// By the function's address.
    pub functions: FxHashMap<u64, u32>,
    /// By the unit's address.
    pub assertions: FxHashMap<u64, u32>,
    pub count: u32,
}

pub(super) fn insert<'a>(
    linked: &'a Linked<'a>,
    units: &Units<'_>,
    placement: &Placement<'_>,
    file: &File,
) -> Result<(Marks, Probes<'a>), Unexplained> {
    let (mut functions, mut assertions) = (Vec::new(), Vec::new());
    for (index, (range, id)) in placement.in_order.iter().enumerate() {
        let of = units.get(*id);
        // The probe of a very short function takes some of the padding after it.
        let later = placement.in_order[index..].iter().map(|(it, _)| it.start);
        let next = || later.clone().find(|start| *start >= range.end).unwrap_or(0);
        for symbol in of.symbols().iter().filter(|symbol| symbol.takes_probe) {
            let start = range.start + symbol.offset;
            if start + JUMP_SIZE <= range.end || start + JUMP_SIZE <= next() {
                functions.push(start..start.saturating_add(symbol.size));
            }
        }
        assertions.extend(of.assertions().map(|it| (range.start, &it.sites)));
    }
    functions.sort_by_key(|function| function.start);
    functions.dedup_by_key(|function| function.start);
    assertions.dedup_by_key(|(start, _)| *start);

    let mut probes = Probes::new(linked, file, functions.len() + assertions.len())?;
    let mut marks = Marks::default();
    for function in functions {
        if probes.insert(function.clone(), marks.count) {
            marks.functions.insert(function.start, marks.count);
            marks.count += 1;
        }
    }
    for (start, sites) in assertions {
        let mut sites = sites
            .iter()
            .map(|site| start + site.start..start + site.end);
        if sites.all(|site| probes.insert(site, marks.count)) {
            marks.assertions.insert(start, marks.count);
        }
        marks.count += 1;
    }
    Ok((marks, probes))
}
