//! Quick 64-bit digests, which stand in for contents in a record.

use std::hash::{Hash, Hasher};

pub(super) use xxhash_rust::xxh3::xxh3_64 as digest;
use xxhash_rust::xxh3::{Xxh3, xxh3_64_with_seed};

/// Adds a value to a digest. The order of values matters.
pub(super) fn mix(digest: u64, value: u64) -> u64 {
    xxh3_64_with_seed(&value.to_le_bytes(), digest)
}

/// Another build of litrun may give another digest, but takes none of this one's records.
pub(super) fn digest_of(value: impl Hash) -> u64 {
    let mut hasher = Xxh3::new();
    value.hash(&mut hasher);
    hasher.finish()
}
