//! The error that ends a run before any test starts.

use crate::lit::LitError;
use crate::scratch::ScratchError;
use crate::toml::TomlError;
use crate::toolchain::ToolError;

/// A configuration that cannot be used. Its text names the file and line, and what to do.
#[derive(Debug, Clone, thiserror::Error)]
#[error(transparent)]
pub struct Error(Box<Cause>);

/// Each part of the crate keeps its own errors.
#[derive(Debug, Clone, thiserror::Error)]
pub(crate) enum Cause {
    #[error(transparent)]
    Lit(#[from] LitError),
    #[error(transparent)]
    Toml(#[from] TomlError),
    #[error(transparent)]
    Tool(#[from] ToolError),
    #[error(transparent)]
    Scratch(#[from] ScratchError),
    #[error("the suite '{0}' came from another loader")]
    ForeignSuite(String),
    #[error("interrupted")]
    Interrupted,
}

impl<T> From<T> for Error
where
    Cause: From<T>,
{
    fn from(cause: T) -> Self {
        Self(Box::new(cause.into()))
    }
}
