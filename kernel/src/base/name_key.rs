//! A number for a name, the same on every platform.

/// FNV-1a with its high half folded in, so that the low bits are as good as the high ones.
pub(crate) const fn name_key(name: &str) -> u64 {
    let bytes = name.as_bytes();
    let mut key = 0xcbf2_9ce4_8422_2325_u64;
    let mut index = 0;
    while index < bytes.len() {
        key = (key ^ bytes[index] as u64).wrapping_mul(0x0100_0000_01b3);
        index += 1;
    }
    key ^ (key >> 32)
}
