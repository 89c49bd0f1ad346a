//! Hides one fault at a time in a function that the review folds, and sees that it no longer does.
//!
//! The fault goes into the new version, on top of its renaming and its moves, as a real one would.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use litrun_checks::review::{Checks, Comparison, Language, Processor};
use regex::{Captures, Regex};

use super::plant::{Fault, Function};

const KERNELS: &str = include_str!("kernels.ll");
const PROCESSORS: [&str; 6] = ["tahiti", "fiji", "gfx90a", "gfx1010", "gfx1100", "gfx1200"];
/// A fault in a longer function is no harder to see, and takes longer to look for.
const MAX_LINES: usize = 400;

#[derive(clap::Args)]
pub struct Args {
    /// Git working trees with regenerated tests. Without one, `llc` compiles some functions of ours
    trees: Vec<PathBuf>,
    /// How many different faults to plant
    #[arg(long, default_value_t = 10_000)]
    count: usize,
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

/// Two versions of a function.
struct Pair {
    name: String,
    old: Vec<String>,
    new: Vec<String>,
    language: Language,
}

impl Pair {
    fn folds(&self, new: &[String]) -> bool {
        let [old, new] =
            [&self.old[..], new].map(|it| Vec::from_iter(it.iter().map(String::as_str)));
        Comparison::of(&old, &new, &self.language, true)
            .kind
            .is_folded()
    }
}

pub fn run(args: Args) -> Result<()> {
    let mut pairs = if args.trees.is_empty() {
        compiled()?
    } else {
        Vec::new()
    };
    for tree in &args.trees {
        pairs.extend(regenerated(tree)?);
    }
    pairs.retain(|pair| {
        pair.old != pair.new && pair.new.len() <= MAX_LINES && pair.folds(&pair.new)
    });
    ensure!(
        !pairs.is_empty(),
        "no function folds, so there is nothing to hide a fault in"
    );
    let functions = Vec::from_iter(pairs.iter().map(|it| Function::new(&it.new, &it.language)));

    let mut random = fastrand::Rng::with_seed(args.seed);
    let mut tally = BTreeMap::<_, [usize; 2]>::from_iter(Fault::ALL.map(|it| (it, [0, 0])));
    let mut seen = HashSet::new();
    // The kinds take turns. One that finds no new place in this many tries lets the next have its turn.
    for fault in Fault::ALL.into_iter().cycle().take(4 * args.count) {
        let planted = (0..200).find_map(|_| {
            let index = random.usize(..pairs.len());
            let lines = functions[index].with(fault, &mut random)?;
            seen.insert((index, lines.clone()))
                .then_some((&pairs[index], lines))
        });
        let Some((pair, lines)) = planted else {
            continue;
        };
        let is_folded = pair.folds(&lines);
        if is_folded {
            let [right, wrong] = [&pair.new, &lines].map(|it| it.join("\n") + "\n");
            let diff = similar::TextDiff::from_lines(&right, &wrong);
            println!(
                "FOLDED: {} in {}\n{}",
                fault.words(),
                pair.name,
                diff.unified_diff().context_radius(8)
            );
        }
        let [planted, folded] = tally.entry(fault).or_default();
        (*planted, *folded) = (*planted + 1, *folded + usize::from(is_folded));
        if seen.len() == args.count {
            break;
        }
    }
    println!("In {} functions that fold:\nplanted  folded", pairs.len());
    for (fault, [planted, folded]) in &tally {
        println!("{planted:7} {folded:7}  {}", fault.words());
    }
    ensure!(tally.values().all(|it| it[1] == 0), "a fault was folded");
    ensure!(
        tally.values().all(|it| it[0] > 0),
        "a kind of fault found no place"
    );
    ensure!(
        seen.len() == args.count,
        "there was room for only {} faults",
        seen.len()
    );
    Ok(())
}

/// Each changed function. One of PTX, IR or MIR is paired with a renamed copy of itself instead, since
/// few changes to a compiler do no more than that.
fn regenerated(tree: &Path) -> Result<Vec<Pair>> {
    let mut pairs = Vec::new();
    for test in super::regenerated(tree)? {
        let [old, new] = [&test.old, &test.new].map(|it| Checks::of(it));
        let before =
            HashMap::<_, _>::from_iter(old.blocks.iter().map(|it| ((it.prefix, it.name), it)));
        for block in new.blocks.iter().filter(|it| new.is_whole(it)) {
            let owned = |lines: Vec<&str>| Vec::from_iter(lines.into_iter().map(str::to_owned));
            let (lines, language) = (
                owned(block.lines()),
                new.language(block, new.processor(block.prefix)),
            );
            let old = match language {
                Language::Assembly(..) => before
                    .get(&(block.prefix, block.name))
                    .map(|it| owned(it.lines())),
                _ => Some(renamed(&lines)),
            };
            let name = format!("{}: {} ({})", test.name, block.name, block.prefix);
            pairs.extend(old.map(|old| Pair {
                name,
                old,
                new: lines,
                language,
            }));
        }
    }
    Ok(pairs)
}

/// Swaps the even and odd registers of PTX, and gives other names to the values of IR and MIR.
fn renamed(lines: &[String]) -> Vec<String> {
    static NAME: std::sync::LazyLock<Regex> = std::sync::LazyLock::new(|| {
        Regex::new(r"(%(?:p|rs|r|rd|f|fd))(\d+)\b|(\.reg .*<)(\d+)|\[\[(TMP|COPY)").expect("valid")
    });
    let rename = |found: &Captures<'_>| {
        let number = |group| {
            found
                .get(group)
                .and_then(|it| it.as_str().parse::<u32>().ok())
        };
        match (number(2), number(4)) {
            (Some(number), _) => format!("{}{}", &found[1], number ^ 1),
            (_, Some(count)) => format!("{}{}", &found[3], count + 1),
            _ => format!("{}_", &found[0]),
        }
    };
    lines
        .iter()
        .map(|line| NAME.replace_all(line, rename).into_owned())
        .collect()
}

/// Our own functions, with another register order and another scheduler.
fn compiled() -> Result<Vec<Pair>> {
    let folder = tempfile::tempdir()?;
    let file = folder.path().join("kernels.ll");
    std::fs::write(&file, KERNELS)?;
    let llc = which::which("llc").context("llc is not on PATH")?;
    let compile =
        |flags: &[&str]| super::output(Command::new(&llc).args(flags).args(["-o", "-"]).arg(&file));
    let source = Checks::of(KERNELS);
    let mut pairs = Vec::new();
    for cpu in PROCESSORS {
        let target = ["-mtriple=amdgcn", &format!("-mcpu={cpu}")];
        let old = compile(&target)?;
        for flag in ["-greedy-reverse-local-assignment", "-misched=gcn-max-ilp"] {
            let new = compile(&[target[0], target[1], flag])?;
            for ((name, old), (_, new)) in functions(&old).into_iter().zip(functions(&new)) {
                let language = source.assembly(&name, Processor::named(cpu));
                pairs.push(Pair {
                    name: format!("{name} ({cpu} {flag})"),
                    old,
                    new,
                    language,
                });
            }
        }
    }
    Ok(pairs)
}

/// The lines of each function in AMDGPU assembly.
fn functions(assembly: &str) -> Vec<(String, Vec<String>)> {
    let function = Regex::new(r"(?ms)^(\w+):[^\n]*\n(.*?)^\.Lfunc_end").expect("valid");
    let tidy = |line: &str| Vec::from_iter(line.split_whitespace()).join(" ");
    let each = |found: Captures<'_>| (found[1].to_owned(), found[2].lines().map(tidy).collect());
    function.captures_iter(assembly).map(each).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_fault_in_our_own_functions_is_folded() {
        run(Args {
            trees: Vec::new(),
            count: 1000,
            seed: 1,
        })
        .unwrap();
    }
}
