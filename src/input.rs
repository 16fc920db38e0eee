//! Reading what users write, and the error for when it is wrong.

use std::borrow::Cow;
use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::sync::LazyLock;

use encoding_rs_io::DecodeReaderBytesBuilder;
use regex::{Captures, Regex};
use serde::de::DeserializeOwned;

/// Of a text file or a JSON line: many times what a model's context holds.
pub const MOST_BYTES: u64 = 64 << 20;

/// Bad usage, input or configuration. Anywhere in an error's chain, it makes the exit status 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadInput(pub String);

impl BadInput {
    pub fn is_cause_of(error: &anyhow::Error) -> bool {
        error.is::<Self>() || error.chain().any(|cause| cause.is::<Self>())
    }
}

/// A file or standard input, in UTF-8 or in the encoding that its byte-order mark names.
pub struct Input {
    name: String,
    reader: BufReader<Box<dyn Read + Send>>,
    line: usize,
}

impl Input {
    /// `-` is standard input.
    pub fn open(path: &Path) -> Result<Self, BadInput> {
        if path == Path::new("-") {
            return Ok(Self::new("standard input", io::stdin()));
        }
        let file = File::open(path).map_err(|error| BadInput(format!("{}: {error}", path.display())))?;
        Ok(Self::new(path.display(), file))
    }

    pub fn new(name: impl Display, bytes: impl Read + Send + 'static) -> Self {
        let decoded = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
        Self { name: name.to_string(), reader: BufReader::with_capacity(1 << 16, Box::new(decoded)), line: 0 }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn text(mut self) -> Result<String, BadInput> {
        self.line = 1;
        self.take(|reader, bytes| reader.read_to_end(bytes))
    }

    /// The next line that is not blank, read as JSON.
    pub fn json_line<T: DeserializeOwned>(&mut self) -> Result<Option<T>, BadInput> {
        loop {
            self.line += 1;
            let line = self.take(|reader, bytes| reader.read_until(b'\n', bytes))?;
            if line.is_empty() {
                return Ok(None);
            }
            if !line.trim().is_empty() {
                return serde_json::from_str(&without_lone_surrogates(line.trim_end())).map(Some).map_err(
                    |error| {
                        let message = error.to_string().replace(" at line 1 column ", " at column ");
                        let advice =
                            if error.is_data() { "" } else { "; each line must be one whole JSON object" };
                        self.fault(self.line, message + advice)
                    },
                );
            }
        }
    }

    pub fn json_lines<T: DeserializeOwned>(mut self) -> Result<Vec<T>, BadInput> {
        std::iter::from_fn(|| self.json_line().transpose()).collect()
    }

    /// Whether more can be read without waiting.
    pub fn has_buffered(&self) -> bool {
        !self.reader.buffer().trim_ascii().is_empty()
    }

    fn take(
        &mut self,
        read: impl FnOnce(&mut dyn BufRead, &mut Vec<u8>) -> io::Result<usize>,
    ) -> Result<String, BadInput> {
        let mut bytes = Vec::new();
        let length = read(&mut (&mut self.reader).take(MOST_BYTES + 1), &mut bytes)
            .map_err(|error| BadInput(format!("{}: {error}", self.name)))?;
        if length as u64 > MOST_BYTES {
            return Err(
                self.fault(self.line, format_args!("longer than the limit of {} MB", MOST_BYTES >> 20))
            );
        }
        String::from_utf8(bytes).map_err(|error| {
            let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            self.fault(
                self.line + memchr::memchr_iter(b'\n', valid).count(),
                "not UTF-8; save the file as UTF-8",
            )
        })
    }

    fn fault(&self, line: usize, message: impl Display) -> BadInput {
        BadInput(format!("{}: line {line}: {message}", self.name))
    }
}

/// JavaScript and Python write half an emoji as an escape that stands for no character.
fn without_lone_surrogates(json: &str) -> Cow<'_, str> {
    static ESCAPES: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i-u)(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f]\w\w").expect("a valid pattern")
    });
    ESCAPES.replace_all(json, |escape: &Captures| {
        escape.get(1).map_or(r"\ufffd", |whole| whole.as_str()).to_owned()
    })
}

pub fn read_text(path: &Path) -> Result<String, BadInput> {
    Input::open(path)?.text()
}

pub fn read_bytes(path: &Path) -> Result<Vec<u8>, BadInput> {
    let mut bytes = Vec::new();
    match File::open(path).and_then(|file| file.take(MOST_BYTES + 1).read_to_end(&mut bytes)) {
        Ok(length) if length as u64 <= MOST_BYTES => Ok(bytes),
        Ok(_) => {
            Err(BadInput(format!("{}: larger than the limit of {} MB", path.display(), MOST_BYTES >> 20)))
        }
        Err(error) => Err(BadInput(format!("{}: {error}", path.display()))),
    }
}
