//! The start of a text as one number. A loop over a word's bytes would end where no processor can foresee,
//! and that costs more than all else that is done with the word.

/// Sixteen bytes, the first one lowest, with zeros past the end of the text.
#[derive(Clone, Copy)]
pub struct Head(pub u128);

impl Head {
    pub const BYTES: usize = size_of::<u128>();

    #[inline]
    pub fn of(text: &[u8]) -> Self {
        if let Some(&bytes) = text.first_chunk() {
            return Self(u128::from_le_bytes(bytes));
        }
        let mut bytes = [0; Self::BYTES];
        bytes[..text.len()].copy_from_slice(text);
        Self(u128::from_le_bytes(bytes))
    }

    /// How many of the letters from a to z it starts with.
    #[inline]
    pub fn letters(self) -> usize {
        const ONES: u128 = u128::MAX / 255;
        let at_least = |byte: u8| (self.0 & (ONES * 0x7f)) + ONES * u128::from(0x80 - byte);
        let others = !at_least(b'a') | at_least(b'z' + 1) | self.0;
        (others & (ONES * 0x80)).trailing_zeros() as usize / 8
    }

    /// With zeros from byte `length` on.
    #[inline]
    pub fn cut(self, length: usize) -> Self {
        Self(self.0 & !u128::MAX.unbounded_shl(8 * length.min(Self::BYTES) as u32))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn letters_end_at_any_other_byte() {
        for length in 0..20 {
            for end in (0..=255).filter(|byte: &u8| !byte.is_ascii_lowercase()) {
                let word = &b"azmzabcdefghijklmnoz"[..length];
                let head = Head::of(&[word, &[end], b"more"].concat());
                assert_eq!(head.letters(), length.min(Head::BYTES));
                assert_eq!(head.cut(length).0, Head::of(word).0);
            }
        }
    }
}
