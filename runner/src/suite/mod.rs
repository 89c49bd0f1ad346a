//! Which tests there are: discovery, directives, selection, order and shards.

pub(crate) mod discover;
mod hash;
pub(crate) mod script;
pub(crate) mod select;
pub(crate) mod shard;
pub(crate) mod test;
pub(crate) mod times;
