//! The environment that tests start from.
