//! Sums up how a compiler's output changed.

use std::fmt::{self, Display};

use bstr::ByteSlice;
use litrun_checks::review::{Checks, Comparison, Kind, Totals};

/// The change in those outputs of one test that differ.
#[derive(Debug, Default)]
pub(super) struct OutputChange {
    functions: Vec<Comparison>,
    has_text: bool,
    /// An object file or bitcode, which is not looked into.
    has_binary: bool,
}

impl OutputChange {
    /// `test` says how its functions are called, and `cpu` is the value of `-mcpu`.
    pub fn add(&mut self, test: &Checks<'_>, old: &[u8], new: &[u8], cpu: Option<&str>) {
        if old.contains(&0) || new.contains(&0) {
            self.has_binary = true;
            return;
        }
        self.has_text = true;
        let functions = test.compare_outputs(&old.to_str_lossy(), &new.to_str_lossy(), cpu);
        // Only the figures are shown, and a whole suite's differences would be large.
        self.functions
            .extend(functions.into_iter().map(|it| Comparison {
                difference: Vec::new(),
                ..it
            }));
    }

    /// Whether any output differs.
    pub fn is_any(&self) -> bool {
        self.has_text || self.has_binary
    }

    /// The totals of many tests, if a function differs in one.
    pub fn sum_up<'a>(changes: impl Iterator<Item = &'a Self>) -> Option<String> {
        let totals = Totals::from_iter(changes.flat_map(|it| &it.functions));
        let count: usize = totals.kinds.values().sum();
        (count > 0).then(|| {
            format!(
                "In all, {count} function(s) differ:\n{}\n",
                totals.lines().join("\n")
            )
        })
    }
}

impl Display for OutputChange {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let totals = Totals::from_iter(&self.functions);
        let mut parts = Vec::from_iter(
            self.has_binary
                .then(|| "a binary output differs".to_owned()),
        );
        parts.extend(match totals.kinds.keys().max() {
            None => self.has_text.then(|| "no instruction differs".into()),
            Some(Kind::Registers) => Some("only registers differ".into()),
            Some(Kind::Order) => Some("only registers and order differ".into()),
            Some(_) => Some(totals.counts()),
        });
        let changed = totals.named_figures().filter(|(_, old, new)| old != new);
        parts.extend(changed.map(|(name, old, new)| format!("{name} {old} -> {new}")));
        out.write_str(&parts.join(", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_how_deep_a_change_goes() {
        let test = Checks::of("define i32 @f(i32 %a, i32 %b) {\n}\n");
        let old = "\t.type\tf,@function\nf:\n\tv_not_b32_e32 v2, v0\n\tv_sub_u32_e32 v0, v2, v1\n\
                   \ts_setpc_b64 s[30:31]\n.Lfunc_end0:\n; Occupancy: 4\n";
        for (from, to, expected) in [
            ("Occupancy: 4", "Occupancy: 8", "no instruction differs"),
            ("v2", "v5", "only registers differ, VGPRs 3 -> 6"),
            ("v2, v1", "v1, v2", "1 function(s): 1 changed"),
            (
                "\ts_setpc",
                "\tscratch_store_dword off, v0, s2 ; 4-byte Folded Spill\n\ts_setpc",
                "1 function(s): 1 changed, instructions 3 -> 4, spills 0 -> 1",
            ),
            ("f:", "\0", "a binary output differs"),
        ] {
            let mut change = OutputChange::default();
            change.add(
                &test,
                old.as_bytes(),
                old.replace(from, to).as_bytes(),
                Some("gfx900"),
            );
            assert_eq!(change.to_string(), expected);
        }
    }
}
