//! Compares what the review takes each AMDGPU instruction to read and write with what LLVM says.
//!
//! The instructions are those in LLVM's tests, one of each form. `llvm-mc --show-inst` gives their
//! opcodes and operands on each processor, and TableGen says which operands are results and what is
//! used implicitly.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use litrun_checks::review::Operation;
use regex::Regex;

/// Each with the number of its lanes.
const PROCESSORS: [(&str, u8); 13] = [
    ("tahiti", 64),
    ("bonaire", 64),
    ("fiji", 64),
    ("gfx900", 64),
    ("gfx906", 64),
    ("gfx90a", 64),
    ("gfx940", 64),
    ("gfx1010", 64),
    ("gfx1030", 32),
    ("gfx1100", 32),
    ("gfx1150", 64),
    ("gfx1200", 32),
    ("gfx1200", 64),
];

#[derive(clap::Args)]
pub struct Args {
    /// The `llvm` folder of LLVM's sources
    source: PathBuf,
    /// The tools of the same release
    #[arg(long, value_name = "DIR")]
    llvm_bin: PathBuf,
    /// Keep TableGen's output here, and use it again
    #[arg(long, value_name = "DIR")]
    cache: Option<PathBuf>,
}

/// What LLVM says of an opcode.
struct Description {
    results: usize,
    implicit_reads: Vec<String>,
    implicit_writes: Vec<String>,
    may_load: bool,
    may_store: bool,
}

pub fn run(args: Args) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let table = |kind: &str| -> Result<String> {
        let file = args
            .cache
            .as_deref()
            .unwrap_or(folder.path())
            .join(format!("{kind}.inc"));
        if !file.exists() {
            let mut tablegen = Command::new(args.llvm_bin.join("llvm-tblgen"));
            let target = args.source.join("lib/Target/AMDGPU");
            tablegen
                .arg(format!("-gen-{kind}"))
                .arg("-I")
                .arg(args.source.join("include"));
            super::output(
                tablegen
                    .arg("-I")
                    .arg(&target)
                    .arg(target.join("AMDGPU.td"))
                    .arg("-o")
                    .arg(&file),
            )?;
        }
        Ok(fs::read_to_string(file)?)
    };
    let descriptions = descriptions(&table("instr-info")?)?;
    let registers = table("register-info")?;
    let registers = registers
        .split("NUM_TARGET_REGS")
        .next()
        .unwrap_or_default();
    let named = Regex::new(r"(?m)^  (\w+) = (\d+),").expect("valid");
    let registers = HashMap::<_, _>::from_iter(
        named
            .captures_iter(registers)
            .map(|it| (it[2].to_owned(), singles(&it[1]))),
    );
    let input = folder.path().join("forms.s");
    fs::write(&input, forms(&args.source.join("test"))?)?;

    let (mut checked, mut unknown, mut wrong) = (BTreeSet::new(), BTreeSet::new(), BTreeMap::new());
    let mut lines = 0;
    for (cpu, lanes) in PROCESSORS {
        let flags = [
            format!("-mcpu={cpu}"),
            format!("-mattr=+wavefrontsize{lanes}"),
        ];
        let mut assembler = Command::new(args.llvm_bin.join("llvm-mc"));
        // It rejects the instructions of other processors, and prints the rest.
        let printed = assembler
            .args(["-triple=amdgcn", "--show-inst"])
            .args(flags)
            .arg(&input)
            .output()?;
        for instruction in String::from_utf8_lossy(&printed.stdout).split("\n\t") {
            let Some((text, dump)) = instruction.split_once("; <MCInst #") else {
                continue;
            };
            let text = Vec::from_iter(text.split_whitespace()).join(" ");
            let name = dump.split([' ', '\n', '>']).nth(1).unwrap_or_default();
            let Some(ours) = Operation::of(&text) else {
                unknown.insert(name.to_owned());
                continue;
            };
            let theirs = descriptions
                .get(name)
                .with_context(|| format!("TableGen has no {name}"))?;
            let operands = dump.split("<MCOperand ").skip(1).map(|operand| {
                let number = operand.strip_prefix("Reg:")?.split('>').next()?;
                registers.get(number).cloned()
            });
            let operands = Vec::from_iter(operands.map(Option::unwrap_or_default));
            let lanes = if text.contains("_saveexec_b32") {
                32
            } else {
                lanes
            };
            if let Some(fault) = disagreement(&ours, theirs, &operands, lanes) {
                wrong.insert(name.to_owned(), format!("{text} ({cpu}): {fault}"));
            }
            checked.insert(name.to_owned());
            lines += 1;
        }
    }
    wrong
        .iter()
        .for_each(|(name, fault)| println!("{name}: {fault}"));
    println!(
        "{lines} instructions with {} of LLVM's opcodes: {} opcodes disagree. {} more are waits, hints or not understood.",
        checked.len(),
        wrong.len(),
        unknown.difference(&checked).count()
    );
    ensure!(lines > 0, "llvm-mc assembled nothing");
    ensure!(wrong.is_empty(), "the review's table is wrong");
    Ok(())
}

/// The review may read more than LLVM says, and may write more if it reads that too.
fn disagreement(
    ours: &Operation,
    theirs: &Description,
    operands: &[Vec<String>],
    lanes: u8,
) -> Option<String> {
    let (results, sources) = operands.split_at(theirs.results.min(operands.len()));
    let all = |named: &[Vec<String>], implicit: &[String]| {
        let implicit = implicit
            .iter()
            .filter(|it| lanes == 64 || !matches!(it.as_str(), "vcc_hi" | "exec_hi"));
        Vec::from_iter(named.iter().flatten().chain(implicit).cloned())
    };
    let (reads, writes) = (
        all(sources, &theirs.implicit_reads),
        all(results, &theirs.implicit_writes),
    );
    let lacks =
        |theirs: &[String], ours: &[String]| theirs.iter().find(|it| !ours.contains(it)).cloned();
    let faults = [
        lacks(&reads, &ours.reads).map(|it| format!("it also reads {it}")),
        lacks(&writes, &ours.writes).map(|it| format!("it also writes {it}")),
        lacks(&ours.writes, &[writes, ours.reads.clone()].concat())
            .map(|it| format!("it does not write {it}")),
        (theirs.may_load && !ours.may_load).then(|| "it may load".into()),
        (theirs.may_store && !ours.may_store).then(|| "it may store".into()),
    ];
    faults.into_iter().flatten().next()
}

/// The single registers in one of LLVM's, as assembly writes them. Constants such as `null` have none,
/// and so has `MODE`, since nothing moves across a change to it.
fn singles(name: &str) -> Vec<String> {
    let halves = |name: &str| vec![format!("{name}_lo"), format!("{name}_hi")];
    let name = name
        .trim_end_matches("_ci")
        .trim_end_matches("_vi")
        .replace("FLAT_SCR", "FLAT_SCRATCH")
        .to_lowercase();
    match name.as_str() {
        "vcc" | "exec" | "flat_scratch" => halves(&name),
        "scc" | "vcc_lo" | "vcc_hi" | "exec_lo" | "exec_hi" | "flat_scratch_lo"
        | "flat_scratch_hi" => vec![name],
        _ if name.starts_with("m0") => vec!["m0".into()],
        _ => {
            let parts = name
                .split('_')
                .filter(|it| it.contains("gpr") || it.starts_with("ttmp"));
            let numbered = parts.filter(|it| it.ends_with(|c: char| c.is_ascii_digit()));
            numbered.map(|it| it.replace("gpr", "")).collect()
        }
    }
}

/// Reads the output of `llvm-tblgen -gen-instr-info`.
fn descriptions(table: &str) -> Result<HashMap<String, Description>> {
    let lists = table
        .lines()
        .filter_map(|line| line.trim().strip_prefix("/* ")?.split_once("*/ AMDGPU::"));
    let mut implicit = BTreeMap::new();
    for (start, names) in lists {
        let names = names
            .split(',')
            .map(|it| it.trim().trim_start_matches("AMDGPU::"));
        implicit.extend((start.trim().parse::<usize>()?..).zip(names.filter(|it| !it.is_empty())));
    }
    let mut descriptions = HashMap::new();
    for line in table.lines().filter(|it| it.contains("AMDGPUImpOpBase + ")) {
        let Some((row, name)) = line
            .split_once("// Inst #")
            .and_then(|(row, end)| Some((row, end.rsplit(' ').next()?)))
        else {
            continue;
        };
        let fields = Vec::from_iter(
            row.split(',')
                .map(|it| it.trim().trim_start_matches("AMDGPUImpOpBase + ")),
        );
        let number = |at: usize| {
            fields[at]
                .parse::<usize>()
                .with_context(|| format!("cannot read `{line}`"))
        };
        let (reads, writes, start) = (number(5)?, number(6)?, number(7)?);
        let names = |start: usize, count: usize| {
            implicit
                .range(start..start + count)
                .flat_map(|it| singles(it.1))
                .collect()
        };
        let description = Description {
            results: number(2)?,
            implicit_reads: names(start, reads),
            implicit_writes: names(start + reads, writes),
            may_load: row.contains("MCID::MayLoad"),
            may_store: row.contains("MCID::MayStore"),
        };
        descriptions.insert(name.to_owned(), description);
    }
    Ok(descriptions)
}

/// One instruction for each opcode, number of operands and set of modifiers that bear on operands. The
/// one with the most different words wins, since a register named twice could hide a mistake.
fn forms(tests: &Path) -> Result<String> {
    const MODIFIERS: [&str; 9] = [
        "glc", "sc0", "RETURN", "tfe", "lds", "gds", "PRESERVE", "vcc_lo", "fi:1",
    ];
    let mut forms = BTreeMap::<_, (usize, String)>::new();
    for folder in ["MC/AMDGPU", "CodeGen/AMDGPU"] {
        for entry in walkdir::WalkDir::new(tests.join(folder)) {
            let text = fs::read_to_string(entry?.path()).unwrap_or_default();
            for line in text.lines().filter_map(|it| {
                it.split_once("-NEXT: ")
                    .map(|it| it.1)
                    .or(it.split("//").next())
            }) {
                let line = line.split(';').next().unwrap_or_default().trim();
                let opcode = line.split(' ').next().unwrap_or_default();
                let is_opcode = opcode
                    .bytes()
                    .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == b'_');
                if !is_opcode
                    || !(opcode.contains('_') || opcode.starts_with("exp"))
                    || line.contains(['{', '=', '%'])
                {
                    continue;
                }
                let key = (
                    opcode.to_owned(),
                    line.matches(", ").count(),
                    MODIFIERS.map(|it| line.contains(it)),
                );
                let registers = line
                    .split([' ', ','])
                    .filter(|it| it.starts_with(['v', 's', 'a']));
                let variety = BTreeSet::from_iter(registers).len();
                let known = forms.entry(key).or_default();
                if variety > known.0 || known.1.is_empty() {
                    *known = (variety, format!("{line}\n"));
                }
            }
        }
    }
    Ok(forms.into_values().map(|it| it.1).collect())
}
