//! Sums up how a compiler's output changed.

use std::fmt::{self, Display, Write};
use std::sync::LazyLock;

use bstr::ByteSlice;
use regex::bytes::Regex;

use crate::run::outputs::instructions;

/// A register of NVPTX, x86, IR or MIR; a range of AMDGPU's; or one of AMDGPU, Arm or RISC-V.
static REGISTER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"[%$][\w.]+|\b[vsa]\[\d+:\d+\]|\b[vsaxwrqdtfz]\d+\b").expect("the pattern is valid")
});

/// AMDGPU's comments with a function's registers and a spill.
static RESOURCE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern =
        r"(?m)^; NumVgprs: (\d+)|^; (?:Total)?NumSgprs: (\d+)|; \d+-byte (?:Folded )?(Spill)";
    Regex::new(pattern).expect("the pattern is valid")
});

const FIGURES: [&str; 4] = ["instructions", "VGPRs", "SGPRs", "spills"];

/// How deep a change goes. Each holds those before it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum ChangeDepth {
    /// Directives, data and comments.
    #[default]
    OutsideInstructions,
    Registers,
    Instructions,
    /// An object file or bitcode, which is not looked into.
    Binary,
}

/// The change in those outputs of one test that differ.
#[derive(Debug, Default)]
pub(super) struct OutputChange {
    depth: ChangeDepth,
    /// Each of [`FIGURES`], before and after.
    figures: [[usize; 2]; 4],
}

impl OutputChange {
    pub fn add(&mut self, old: &[u8], new: &[u8]) {
        if old.contains(&0) || new.contains(&0) {
            self.depth = ChangeDepth::Binary;
            return;
        }
        let [before, after] = [old, new].map(instructions);
        let shape = |line: &Vec<u8>| REGISTER.replace_all(line, b"%").into_owned();
        self.depth = self.depth.max(match before == after {
            true => ChangeDepth::OutsideInstructions,
            false if before.iter().map(shape).eq(after.iter().map(shape)) => ChangeDepth::Registers,
            false => ChangeDepth::Instructions,
        });
        for (side, (text, count)) in [(old, before.len()), (new, after.len())]
            .into_iter()
            .enumerate()
        {
            self.figures[0][side] += count;
            for found in RESOURCE.captures_iter(text) {
                for (figure, part) in (1..4).filter_map(|it| Some((it, found.get(it)?))) {
                    self.figures[figure][side] +=
                        part.as_bytes().to_str_lossy().parse().unwrap_or(1);
                }
            }
        }
    }

    /// The totals of many tests.
    pub fn sum_up<'a>(changes: impl Iterator<Item = &'a Self>) -> String {
        let (mut registers, mut outside, mut figures) = (0, 0, [[0; 2]; 4]);
        for change in changes {
            registers += usize::from(change.depth == ChangeDepth::Registers);
            outside += usize::from(change.depth == ChangeDepth::OutsideInstructions);
            let parts = figures
                .as_flattened_mut()
                .iter_mut()
                .zip(change.figures.as_flattened());
            parts.for_each(|(total, part)| *total += part);
        }
        let mut text = format!(
            "  In all: {registers} differ only in registers, and {outside} only outside instructions\n"
        );
        for (name, [before, after]) in FIGURES.iter().zip(figures).filter(|(_, it)| *it != [0, 0]) {
            let growth = after as isize - before as isize;
            let _ = writeln!(text, "    {name}: {before} -> {after} ({growth:+})");
        }
        text
    }
}

impl Display for OutputChange {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut parts = Vec::from_iter(match self.depth {
            ChangeDepth::OutsideInstructions => Some("no instruction differs".to_owned()),
            ChangeDepth::Registers => Some("only registers differ".into()),
            ChangeDepth::Instructions if self.figures[0][0] == self.figures[0][1] => {
                Some("as many instructions, but others".into())
            }
            ChangeDepth::Instructions => None,
            ChangeDepth::Binary => Some("a binary output differs".into()),
        });
        let changed = FIGURES
            .iter()
            .zip(self.figures)
            .filter(|(_, [old, new])| old != new);
        parts.extend(changed.map(|(name, [old, new])| format!("{name} {old} -> {new}")));
        out.write_str(&parts.join(", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_how_deep_a_change_goes() {
        let old = "f:\n\t.reg .b32 %r<3>;\n\tv_add v0, v[2:3] ; encoding\n\tadd.s32 %r1, 1;\n; NumVgprs: 4\n";
        for (from, to, expected) in [
            ("%r<3>", "%r<9>", "no instruction differs"),
            ("v0, v[2:3]", "v1, v[4:5]", "only registers differ"),
            ("%r1, 1", "%r1, 2", "as many instructions, but others"),
            (
                "; NumVgprs: 4",
                "\tstore v0 ; 4-byte Folded Spill\n; NumVgprs: 3",
                "instructions 2 -> 3, VGPRs 4 -> 3, spills 0 -> 1",
            ),
            ("f:", "\0", "a binary output differs"),
        ] {
            let mut change = OutputChange::default();
            change.add(old.as_bytes(), old.replace(from, to).as_bytes());
            assert_eq!(change.to_string(), expected);
        }
    }
}
