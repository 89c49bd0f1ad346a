//! What the name of a GPU says about its rules.

/// A GPU, as far as it is known.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Processor {
    pub(super) generation: Option<u8>,
    /// A tuple of vector registers is sure to be allowed to start at an odd one.
    pub(super) allows_odd_tuples: bool,
    /// It is sure to lack XNACK.
    pub(super) never_replays: bool,
}

impl Processor {
    /// From the value of `-mcpu`.
    pub fn named(name: &str) -> Self {
        let number = name
            .strip_prefix("gfx")
            .and_then(|rest| match rest.split_once('-') {
                Some((major, _)) => major.parse().ok(),
                None => rest.get(..rest.len().checked_sub(2)?)?.parse().ok(),
            });
        let generation = number.or(match name {
            "tahiti" | "pitcairn" | "verde" | "oland" | "hainan" => Some(6),
            "kaveri" | "hawaii" | "bonaire" | "kabini" | "mullins" => Some(7),
            "tonga" | "fiji" | "carrizo" | "iceland" | "stoney" | "polaris10" | "polaris11" => {
                Some(8)
            }
            _ => None,
        });
        let aligning = ["gfx90a", "gfx94", "gfx95", "gfx9-4", "gfx125", "gfx12-5"];
        let replaying = [
            "carrizo", "stoney", "gfx801", "gfx810", "gfx9", "gfx101", "gfx10-1", "gfx125",
            "gfx12-5",
        ];
        Self {
            generation,
            never_replays: matches!(generation, Some(..=12))
                && !replaying.iter().any(|it| name.starts_with(it)),
            allows_odd_tuples: matches!(generation, Some(..=12))
                && !aligning.iter().any(|it| name.starts_with(it)),
        }
    }

    /// Whether two 16-bit elements of a vector are sure to share a register.
    pub(super) fn packs_halves(self) -> bool {
        self.generation >= Some(8)
    }
}
