//! A hash that every build and machine agrees on, which the standard library's is not.

/// 64-bit FNV-1a.
pub(crate) fn stable(bytes: impl IntoIterator<Item = u8>) -> u64 {
    bytes.into_iter().fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    })
}
