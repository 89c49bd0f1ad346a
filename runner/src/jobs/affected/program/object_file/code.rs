//! Finds which functions of an object file can take a probe, and the line numbers of its assertions.

use std::ops::Range;
use std::sync::LazyLock;

use bstr::ByteSlice;

use super::reader::Draft;
use super::{Assertions, Class};
use crate::jobs::affected::digest::{digest, mix};
use crate::jobs::affected::program::instructions::{JUMP_SIZE, Landmarks, Survey};
use crate::jobs::affected::program::references::{Form, Reference, Target, name_digest};

/// What `assert` and `llvm_unreachable` call.
static FAILURES: LazyLock<[u64; 2]> = LazyLock::new(|| {
    [
        "__assert_fail",
        "_ZN4llvm25llvm_unreachable_internalEPKcS1_j",
    ]
    .map(|name| name_digest(name.as_bytes()))
});

/// clang names a function after the places of the lambdas in its type.
const PLACE_IN_NAME: &str = "(lambda at ";

pub(super) fn examine(drafts: &mut [Draft<'_>]) -> Vec<Assertions> {
    let mut all = Vec::new();
    for (unit, mut targets) in targets_of_relocations(drafts).into_iter().enumerate() {
        let draft = &drafts[unit];
        if draft.class != Class::Code {
            continue;
        }
        let starts = Vec::from_iter(draft.symbols.iter().map(|it| it.offset));
        let mut survey = Survey::of(draft.bytes, &starts, &landmarks(drafts, draft));
        targets.extend(survey.targets.iter().chain(&starts));
        targets.sort_unstable();
        for symbol in drafts[unit].symbols.iter_mut().filter(|it| it.takes_probe) {
            let start = symbol.offset;
            symbol.takes_probe = !has_any(&targets, start + 1..start + JUMP_SIZE)
                && !has_any(&survey.invalid, start..start.saturating_add(symbol.size));
            // Two probes cannot share bytes.
            (survey.lines).retain(|site| !(start..start + JUMP_SIZE).contains(&site.start));
        }
        if !survey.lines.is_empty() {
            all.push(set_apart(drafts, unit, survey.lines));
        }
    }
    all
}

fn has_any(sorted: &[u64], range: Range<u64>) -> bool {
    let next = sorted.get(sorted.partition_point(|it| *it < range.start));
    next.is_some_and(|it| *it < range.end)
}

/// For each unit, the offsets in it that relocations lead to.
fn targets_of_relocations(drafts: &[Draft<'_>]) -> Vec<Vec<u64>> {
    let mut targets = vec![Vec::new(); drafts.len()];
    for reference in drafts.iter().flat_map(|draft| &draft.references) {
        if let (Target::Unit(unit), Some(offset)) = (reference.target, reference.offset_meant()) {
            targets[unit as usize].push(offset as u64);
        }
    }
    // The entries of a jump table count from the table's start, whose address some code takes.
    for (table, draft) in drafts.iter().enumerate() {
        let mut starts = targets[table].clone();
        starts.sort_unstable();
        for entry in draft
            .references
            .iter()
            .filter(|it| it.form == Form::Distance)
        {
            let at = u64::from(entry.at);
            let start = starts[..starts.partition_point(|it| *it <= at)].last();
            if let Target::Unit(unit) = entry.target
                && drafts[unit as usize].class == Class::Code
            {
                let offset = (entry.addend as u64).wrapping_sub(at - start.unwrap_or(&at));
                targets[unit as usize].push(offset);
            }
        }
    }
    targets
}

fn end_of(reference: &Reference) -> u64 {
    u64::from(reference.at) + 4
}

fn landmarks(drafts: &[Draft<'_>], draft: &Draft<'_>) -> Landmarks {
    let mut found = Landmarks::default();
    for reference in &draft.references {
        match reference.target {
            Target::Name(name) if FAILURES.contains(&name) => {
                found.failures.push(end_of(reference))
            }
            _ if message_of(drafts, reference).is_some() => found.messages.push(end_of(reference)),
            _ => {}
        }
    }
    found.failures.sort_unstable();
    found.messages.sort_unstable();
    found
}

fn message_of<'a>(drafts: &[Draft<'a>], reference: &Reference) -> Option<&'a [u8]> {
    let Target::Unit(unit) = reference.target else {
        return None;
    };
    let Draft { class, bytes, .. } = drafts[unit as usize];
    (class == Class::Entry && bytes.contains_str(PLACE_IN_NAME)).then_some(bytes)
}

fn set_apart(drafts: &mut [Draft<'_>], unit: usize, sites: Vec<Range<u64>>) -> Assertions {
    let code = drafts[unit].bytes;
    let of_site = |site: &Range<u64>| digest(&code[site.start as usize..site.end as usize]);
    let mut sum = sites.iter().map(of_site).fold(0, mix);
    for index in 0..drafts[unit].references.len() {
        let reference = drafts[unit].references[index];
        if let Some(text) = message_of(drafts, &reference)
            && sites
                .binary_search_by_key(&end_of(&reference), |it| it.end)
                .is_ok()
        {
            sum = mix(sum, mix(digest(text), reference.addend as u64));
            drafts[unit].references[index].is_message = true;
        }
    }
    Assertions {
        unit: unit as u32,
        sites,
        digest: sum,
    }
}

/// A digest of the code, but for the numbers at the ends of these instructions.
pub(super) fn without(code: &[u8], assertions: &Assertions) -> u64 {
    let mut code = code.to_vec();
    for site in &assertions.sites {
        code[site.end as usize - 4..site.end as usize].fill(0);
    }
    digest(&code)
}
