//! A set of bytes: what one step of a regex accepts.

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct ByteSet([u64; 4]);

impl ByteSet {
    pub fn of(byte: u8) -> Self {
        let mut set = Self::default();
        set.insert(byte);
        set
    }

    pub fn insert(&mut self, byte: u8) {
        self.0[usize::from(byte / 64)] |= 1 << (byte % 64);
    }

    pub fn contains(&self, byte: u8) -> bool {
        self.0[usize::from(byte / 64)] >> (byte % 64) & 1 == 1
    }

    pub fn add_all(&mut self, other: Self) {
        self.0 = std::array::from_fn(|word| self.0[word] | other.0[word]);
    }

    /// Every other byte but the newline, which `.` and negated brackets never match.
    pub fn negated(mut self) -> Self {
        self.insert(b'\n');
        Self(self.0.map(|word| !word))
    }

    pub fn with_both_cases(mut self) -> Self {
        for lower in b'a'..=b'z' {
            let upper = lower.to_ascii_uppercase();
            if self.contains(lower) || self.contains(upper) {
                self.insert(lower);
                self.insert(upper);
            }
        }
        self
    }

    /// How many bytes at the start of `text` are in the set.
    pub fn span(&self, text: &[u8]) -> usize {
        text.iter()
            .position(|&byte| !self.contains(byte))
            .unwrap_or(text.len())
    }
}
