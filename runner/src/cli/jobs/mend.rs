//! The flag of `--mend`.

use crate::jobs::mend::Mending;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Mending hand-written checks (docs/mend.md)")]
pub(crate) struct MendArgs {
    /// Find the word replacements that make failing checks match, and ask about each. With =all,
    /// make every replacement that at least three tests need
    #[arg(long, value_name = "HOW", num_args = 0..=1, require_equals = true, default_missing_value = "ask", conflicts_with = "generate_checks")]
    pub mend: Option<Mending>,
}
