//! Turns virtual registers into FileCheck variables, named after the opcode that defines them.

use std::collections::{HashMap, HashSet};

use crate::generate::tools::Release;
use crate::text::{is_word, split_digits, split_while};

/// The flags that may stand before an opcode, by the release whose script first knew them. A
/// register keeps its number if its definition has any other.
const FLAGS: [(Release, &str); 3] = [
    (
        Release(0),
        "afn arcp contract exact frame-destroy frame-setup ninf nnan nofpexcept nomerge nsw nsz \
         nuw reassoc",
    ),
    (
        Release(20),
        "disjoint inbounds nneg noconvergent nusw samesign unpredictable",
    ),
    (Release(23), "lr-split nonnull"),
];

/// What follows a variable's name where it is defined.
const NUMBER: &str = ":%[0-9]+";

pub(super) fn name_all(body: &[&str], release: Release) -> Vec<String> {
    let mut names = Names::default();
    let name_line = |line: &&str| {
        let (results, opcode) = definition(line, release).unwrap_or_default();
        let mut named = substitute(results, |number| {
            Some(format!("[[{}{NUMBER}]]", names.define(number, opcode)))
        });
        named += &substitute(&line[results.len()..], |number| {
            Some(format!("[[{}]]", names.by_number.get(number)?))
        });
        named
    };
    body.iter().map(name_line).collect()
}

/// Gives a new definition to each variable whose own was filtered out.
pub(super) fn define_at_first_mention(body: &mut [String]) {
    let mut defined = HashSet::new();
    for line in body {
        let mut pieces = line.split("[[");
        let mut text = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let (name, rest) = split_while(piece, is_word);
            let is_first_use = defined.insert(name.to_owned()) && rest.starts_with("]]");
            text.extend(["[[", name, if is_first_use { NUMBER } else { "" }, rest]);
        }
        *line = text;
    }
}

/// Replaces each `%N` for which `variable` has something.
fn substitute(text: &str, mut variable: impl FnMut(&str) -> Option<String>) -> String {
    let mut pieces = text.split('%');
    let mut result = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (number, rest) = split_digits(piece);
        let is_register = !number.is_empty() && !rest.starts_with(is_word);
        match is_register.then(|| variable(number)).flatten() {
            Some(variable) => result.extend([&variable, rest]),
            None => result.extend(["%", piece]),
        }
    }
    result
}

/// The results and the opcode of an instruction whose results are all virtual registers.
fn definition(line: &str, release: Release) -> Option<(&str, &str)> {
    let (results, instruction) = line.split_once(" = ")?;
    results
        .trim_start()
        .split(", ")
        .all(is_virtual_result)
        .then_some(())?;
    let is_flag = |word: &&str| {
        let mut known = FLAGS.iter().filter(|(since, _)| *since <= release);
        known.any(|(_, flags)| flags.split(' ').any(|flag| flag == *word))
    };
    let word = instruction.split(' ').find(|word| !is_flag(word))?;
    let (opcode, _) = split_while(word, is_word);
    // Thumb's opcodes start with a small t.
    let is_opcode = opcode.len() > 1 && opcode.starts_with(|c: char| c.is_uppercase() || c == 't');
    is_opcode.then_some((results, opcode))
}

/// Such as `%1`, `undef %1.sub0:vreg_64` or `dead %1:_(<2 x s32>)`.
fn is_virtual_result(text: &str) -> bool {
    let text = (text
        .trim_start_matches("dead ")
        .trim_start_matches("undef "))
    .trim_start_matches("dead ");
    let Some((number, rest)) = text.strip_prefix('%').map(split_digits) else {
        return false;
    };
    let is_small = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let (_, kind) = split_while(rest, |c| is_small(c) || "_.:".contains(c));
    let is_type = |inner: &str| inner.chars().all(|c| is_small(c) || "<> ".contains(c));
    let inner = kind
        .strip_prefix('(')
        .and_then(|kind| kind.strip_suffix(')'));
    !number.is_empty() && (kind.is_empty() || inner.is_some_and(is_type))
}

#[derive(Default)]
struct Names {
    by_number: HashMap<String, String>,
    uses_of_stem: HashMap<String, usize>,
}

impl Names {
    fn define(&mut self, number: &str, opcode: &str) -> &str {
        self.by_number.entry(number.to_owned()).or_insert_with(|| {
            let stem = stem(opcode);
            let earlier = self.uses_of_stem.entry(stem.clone()).or_default();
            *earlier += 1;
            match *earlier - 1 {
                0 => stem,
                count => format!("{stem}{count}"),
            }
        })
    }
}

fn stem(opcode: &str) -> String {
    let mut stem = opcode.strip_prefix("G_").unwrap_or(opcode);
    if opcode.ends_with("_PSEUDO") {
        // The script keeps as many letters as it means to remove, and tests now depend on that.
        stem = stem.get(.."_PSEUDO".len()).unwrap_or(stem);
    }
    let stem = match stem {
        "CONSTANT" | "FCONSTANT" => "C",
        "EXTRACT_VECTOR_ELT" => "EVEC",
        "GLOBAL_VALUE" => "GV",
        "IMPLICIT_DEF" => "DEF",
        "INSERT_VECTOR_ELT" => "IVEC",
        "INTRINSIC" | "INTRINSIC_W_SIDE_EFFECTS" => "INT",
        "MERGE_VALUES" => "MV",
        "SHUFFLE_VECTOR" => "SHUF",
        "UNMERGE_VALUES" => "UV",
        other => other,
    };
    // A final digit would run into the counter.
    let gap = if stem.ends_with(|c: char| c.is_ascii_digit()) {
        "_"
    } else {
        ""
    };
    format!("{stem}{gap}")
}
