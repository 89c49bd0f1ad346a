//! The kinds of figure that are measured, and how each is written.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Quantity {
    Seconds,
    Bytes,
    Count,
    /// A part of a whole, from 0 to 1.
    Share,
}

impl Quantity {
    /// The units that a budget may use, and the size of each.
    pub fn units(self) -> &'static [(&'static str, f64)] {
        match self {
            Self::Seconds => &[("ms", 1e-3), ("s", 1.0), ("min", 60.0)],
            Self::Bytes => &[
                ("KB", 1e3),
                ("MB", 1e6),
                ("GB", 1e9),
                ("KiB", 1024.0),
                ("MiB", 1_048_576.0),
                ("GiB", 1_073_741_824.0),
            ],
            Self::Count => &[("", 1.0), ("K", 1e3), ("M", 1e6), ("G", 1e9)],
            Self::Share => &[("%", 0.01)],
        }
    }

    pub fn noun(self) -> &'static str {
        match self {
            Self::Seconds => "a time",
            Self::Bytes => "a size",
            Self::Count => "a count",
            Self::Share => "a share",
        }
    }

    pub fn show(self, value: f64) -> String {
        match self {
            Self::Seconds if value.abs() < 1.0 => format!("{:.1} ms", value * 1e3),
            Self::Seconds => format!("{value:.2} s"),
            Self::Bytes => format!("{:.1} MB", value / 1e6),
            Self::Count => format!("{:.2} M", value / 1e6),
            Self::Share => format!("{:.1}%", value * 100.0),
        }
    }
}
