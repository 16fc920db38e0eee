//! A table as data, so that the pages and the Markdown report show the same thing.

/// How a state should strike the reader. Its name is always shown too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Good,
    Warn,
    Bad,
    Plain,
}

/// Any of these strings may be hostile.
pub enum Cell {
    Word(String),
    Number(String),
    State(Tone, String),
    /// Running text, with a lesser line below it.
    Text {
        text: String,
        note: String,
        url: Option<String>,
    },
}

impl Cell {
    pub fn word(word: impl ToString) -> Self {
        Self::Word(word.to_string())
    }

    pub fn state(tone: Tone, name: impl ToString) -> Self {
        Self::State(tone, name.to_string())
    }

    pub fn text(text: impl Into<String>, note: impl Into<String>) -> Self {
        Self::Text { text: text.into(), note: note.into(), url: None }
    }
}

pub struct Table {
    pub title: String,
    /// Our own words, with commands in backticks.
    pub about: &'static str,
    /// What to do next, when there are no rows. Our own words too.
    pub empty: &'static str,
    pub columns: Vec<&'static str>,
    pub rows: Vec<Vec<Cell>>,
}

impl Table {
    pub fn new<const N: usize>(
        title: impl Into<String>,
        columns: [&'static str; N],
        rows: impl IntoIterator<Item = [Cell; N]>,
    ) -> Self {
        let rows = rows.into_iter().map(Vec::from).collect();
        Self { title: title.into(), about: "", empty: "", columns: columns.into(), rows }
    }

    pub fn about(self, about: &'static str) -> Self {
        Self { about, ..self }
    }

    pub fn or_else(self, empty: &'static str) -> Self {
        Self { empty, ..self }
    }

    pub fn is_numeric(&self, column: usize) -> bool {
        self.rows.first().is_some_and(|row| matches!(row[column], Cell::Number(_)))
    }
}
