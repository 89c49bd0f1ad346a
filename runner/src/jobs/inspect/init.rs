//! `--init`: writes a first `litrun.toml`.

use std::io::Write;

use anyhow::{Context, Result};

use crate::support::{atomic, console};

pub(crate) fn init() -> Result<()> {
    let write = || {
        let mut draft = atomic::draft_beside("./litrun.toml".as_ref())?;
        draft.write_all(litrun_config::STARTER_TOML.as_bytes())?;
        draft
            .persist_noclobber("litrun.toml")
            .map_err(|failed| failed.error)
    };
    write().context("cannot create litrun.toml")?;
    console::print("Wrote litrun.toml. Run the tests in this folder with `litrun .`\n");
    Ok(())
}
