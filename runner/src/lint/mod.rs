//! `--lint`: finds checks that check nothing, without running a test.

use anyhow::{Result, bail};

use crate::Exit;
use crate::session::Session;
use crate::test::Test;

/// Prints the findings in `tests`, which are in listing order.
pub(crate) fn run(_session: &Session<'_>, _tests: &[Test]) -> Result<Exit> {
    bail!("--lint has no rules yet")
}
