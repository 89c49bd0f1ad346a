//! Makes cases by damaging the check files and inputs of recorded calls.

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use bstr::ByteSlice;
use fastrand::Rng;
use litrun_filecheck::outline;

use super::compare::{self, Case, pick};
use super::recording::{self, Call};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    compare: compare::Args,
    /// The folder that `record` filled
    #[arg(long, value_name = "DIR")]
    recording: PathBuf,
    /// Skip the calls whose check file or input is larger
    #[arg(long, value_name = "BYTES", default_value_t = 64 << 10)]
    largest: u64,
}

const SUFFIXES: [&str; 10] = [
    "",
    "-NEXT",
    "-SAME",
    "-EMPTY",
    "-NOT",
    "-DAG",
    "-LABEL",
    "-COUNT-2",
    "{LITERAL}",
    "_NEXT",
];

const INSERTIONS: [&str; 24] = [
    " ", "\t", "\r", "\n", "0", "1", "v", "X", ":", "[", "]", "[[", "]]", "{{", "}}", "{{.*}}",
    "{{$}}", "{{^}}", "|", "?", "+", "(", "\\", "[[#]]",
];

pub fn run(args: &Args) -> Result<()> {
    let mut calls = recording::load(&args.recording)?;
    let recorded = calls.len();
    let is_small = |path| fs::metadata(path).is_ok_and(|file| file.len() <= args.largest);
    calls.retain(|call| is_small(call.check.clone()) && is_small(call.input.clone()));
    ensure!(!calls.is_empty(), "no recorded call is small enough");
    println!("Damaging {} of {recorded} recorded calls.", calls.len());
    compare::run(&args.compare, |rng| {
        damaged(&calls[rng.usize(..calls.len())], rng)
    })
}

fn damaged(call: &Call, rng: &mut Rng) -> Result<Case> {
    let mut case = Case {
        check: fs::read(&call.check)?,
        input: fs::read(&call.input)?,
        flags: call.flags.clone(),
    };
    let words: Vec<OsString> = std::iter::once("FileCheck".into())
        .chain(call.flags.iter().map(Into::into))
        .collect();
    let usage = outline::usage(&words).with_context(|| format!("invalid flags: {words:?}"))?;
    for _ in 0..rng.usize(1..=3) {
        if rng.bool() {
            let mut lines = split(&case.input);
            let all: Vec<usize> = (0..lines.len()).collect();
            damage_line(&mut lines, &all, rng);
            case.input = lines.concat();
            continue;
        }
        let mut lines = split(&case.check);
        let mut directives =
            outline::directives(&case.check, &usage.check_prefixes, &usage.comment_prefixes);
        directives.retain(|directive| directive.kind != outline::Kind::Comment);
        if let Some(directive) = rng.choice(&directives).filter(|_| rng.u32(..4) == 0) {
            let line = &mut lines[directive.line - 1];
            let start = directive.column - 1 + directive.prefix.len();
            let length = line[start..].find_byte(b':').unwrap_or(0);
            line.splice(start..start + length, pick(rng, &SUFFIXES).bytes());
        } else {
            let live: Vec<usize> = directives
                .iter()
                .map(|directive| directive.line - 1)
                .collect();
            damage_line(&mut lines, &live, rng);
        }
        case.check = lines.concat();
    }
    case.flags.extend(compare::random_flags(rng, 30));
    Ok(case)
}

fn split(text: &[u8]) -> Vec<Vec<u8>> {
    text.lines_with_terminator().map(<[u8]>::to_vec).collect()
}

/// Drops, swaps, repeats or alters one of the lines whose indices are `targets`.
fn damage_line(lines: &mut Vec<Vec<u8>>, targets: &[usize], rng: &mut Rng) {
    let Some(nth) = rng.choice(0..targets.len()) else {
        return;
    };
    let line = targets[nth];
    let at = rng.usize(..lines[line].len());
    match rng.u32(..7) {
        0 => drop(lines.remove(line)),
        1 => lines.swap(line, targets[nth.saturating_sub(1)]),
        2 => lines.swap(line, targets[rng.usize(..targets.len())]),
        3 => lines.insert(line, lines[line].clone()),
        4 => drop(lines[line].remove(at)),
        5 => lines[line][at] = rng.alphanumeric() as u8,
        _ => drop(lines[line].splice(at..at, pick(rng, &INSERTIONS).bytes())),
    }
}
