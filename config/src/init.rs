//! The starter configuration.

/// What `litrun --init` writes.
pub const STARTER_TOML: &str = "";
