//! Reads `litrun.toml`.
