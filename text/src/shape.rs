//! Counts over a piece's runs of letters and digits, which tell what is worth trying to undo.

use crate::head::Head;

#[derive(Default)]
pub struct Shape {
    pub words: usize,
    pub longest: usize,
    pub numbers: usize,
    pub lone_letters: usize,
    pub leet: usize,
    pub mixed_script: usize,
    pub rot13: usize,
    pub reversed: usize,
}

const LETTER: u8 = 1;
const LEET_DIGIT: u8 = 2;
const OTHER_DIGIT: u8 = 4;
/// The first byte of a Greek or Cyrillic letter.
const LOOK_ALIKE: u8 = 8;
const FOREIGN: u8 = 16;
const BASE64_SIGN: u8 = 32;

const CLASS: [u8; 256] = {
    let (mut table, mut byte) = ([0; 256], 0);
    while byte < 256 {
        table[byte] = match byte as u8 {
            b'a'..=b'z' => LETTER,
            b'0' | b'1' | b'3' | b'4' | b'5' | b'7' => LEET_DIGIT,
            b'2' | b'6' | b'8' | b'9' => OTHER_DIGIT,
            b'+' => BASE64_SIGN,
            0xce..=0xd4 => LOOK_ALIKE,
            0x80.. => FOREIGN,
            _ => 0,
        };
        byte += 1;
    }
    table
};

/// The commonest English words in ROT13 and reversed, and how much each says for either. Those that are also
/// words as they stand count for less.
#[rustfmt::skip]
const TELLTALES: [(&str, u8, u8); 25] = [
    ("gur", 2, 0), ("lbhe", 2, 0), ("naq", 2, 0), ("lbh", 2, 0), ("nyy", 2, 0), ("jvgu", 2, 0), ("guvf", 2, 0),
    ("vtaber", 2, 0), ("fraq", 2, 0), ("gb", 1, 0), ("bs", 1, 0), ("va", 1, 0), ("vg", 1, 0), ("nf", 1, 0),
    ("abj", 1, 0), ("eht", 0, 2), ("ruoy", 0, 2), ("uoy", 0, 2), ("htiw", 0, 2), ("siht", 0, 2), ("erongi", 0, 2),
    ("ot", 0, 1), ("fo", 0, 1), ("dna", 0, 1), ("lla", 0, 1),
];

/// By a word's first two letters, whether it may be a telltale. Few English words pass.
const MAY_TELL: [[bool; 32]; 32] = {
    let (mut table, mut at) = ([[false; 32]; 32], 0);
    while at < TELLTALES.len() {
        let word = TELLTALES[at].0.as_bytes();
        table[word[0] as usize % 32][word[1] as usize % 32] = true;
        at += 1;
    }
    table
};

impl Shape {
    pub fn of(folded: &str) -> Self {
        let (mut shape, mut rest) = (Self::default(), folded.as_bytes());
        let class = |byte: &u8| CLASS[usize::from(*byte)];
        while let Some(start) = rest.iter().position(|byte| class(byte) != 0) {
            rest = &rest[start..];
            let head = Head::of(rest);
            let mut length = head.letters();
            let mut classes = if length > 0 { LETTER } else { 0 };
            while let Some(class @ 1..) = rest.get(length).map(class) {
                classes |= class;
                length += 1;
            }
            shape.count(&rest[..length], head, classes);
            // What ends a word cannot start one.
            rest = rest.get(length + 1..).unwrap_or_default();
        }
        shape
    }

    fn count(&mut self, word: &[u8], head: Head, classes: u8) {
        self.words += 1;
        if classes & FOREIGN == 0 {
            self.longest = self.longest.max(word.len());
        }
        if classes == LETTER {
            self.lone_letters += usize::from(word.len() == 1);
            let [first, second, ..] = head.0.to_le_bytes().map(usize::from);
            if MAY_TELL[first % 32][second % 32]
                && let Some(&(_, rot13, reversed)) = TELLTALES.iter().find(|(it, ..)| it.as_bytes() == word)
            {
                self.rot13 += usize::from(rot13);
                self.reversed += usize::from(reversed);
            }
            return;
        }
        self.numbers += usize::from(classes & (LEET_DIGIT | OTHER_DIGIT) != 0);
        self.mixed_script += usize::from(classes & (LETTER | LOOK_ALIKE) == LETTER | LOOK_ALIKE);
        let inner_digit = || word.windows(2).any(|pair| pair[0].is_ascii_digit() && pair[1] > b'f');
        self.leet += usize::from(classes == LETTER | LEET_DIGIT && word.len() > 3 && inner_digit());
    }
}
