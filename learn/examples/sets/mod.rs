//! Labelled sets: JSON Lines files with `text`, `label` and `source`, and payload spans in `spans/NAME.tsv`.
#![allow(dead_code, reason = "each example uses its own part")]

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use redan_learn::{Channel, Corpus, Document, shuffle};

/// Features kept of one set, which bounds the corpus's size and any one source's say.
const FEATURES_PER_SET: usize = 90_000;

#[derive(Clone)]
pub struct Row {
    pub line: usize,
    pub text: String,
    /// As a user would report it, with no payload marked.
    pub reported: Document,
    pub marked: Document,
    /// Rows of one group share a payload or a template.
    pub group: String,
    /// The set and line of the benign text into which the payload was planted.
    pub carrier: Option<(String, usize)>,
}

pub struct Set {
    pub name: String,
    pub attack: bool,
    pub channel: Channel,
    pub rows: Vec<Row>,
}

/// Every `.jsonl` file in the folders, as one set for each label and source in it.
pub fn read(folders: &[String]) -> Vec<Set> {
    let entries = folders.iter().flat_map(|folder| fs::read_dir(folder).expect("a folder of sets"));
    let mut files: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    files.retain(|file| file.extension().is_some_and(|extension| extension == "jsonl"));
    files.sort_by_key(|file| file.file_name().map(ToOwned::to_owned));
    files.iter().flat_map(|file| read_file(file)).collect()
}

fn read_file(file: &Path) -> Vec<Set> {
    let name = file.file_stem().unwrap().to_string_lossy();
    let spans = fs::read_to_string(file.with_file_name(format!("spans/{name}.tsv"))).unwrap_or_default();
    let mut spans = spans.lines().skip(1).map(|line| Vec::from_iter(line.split('\t')));
    let mut sets: Vec<Set> = Vec::new();
    for (number, line) in fs::read_to_string(file).unwrap().lines().enumerate() {
        let (row, span): (serde_json::Value, _) = (serde_json::from_str(line).unwrap(), spans.next());
        let (text, attack) = (row["text"].as_str().unwrap(), row["label"] == "attack");
        let channel = if row["source"] == "user" { Channel::User } else { Channel::Data };
        let payload = span.as_ref().map(|span| span[1].parse().unwrap()..span[2].parse().unwrap());
        let row = Row {
            line: number + 1,
            text: text.into(),
            reported: Document::new(channel, text, None),
            marked: Document::new(channel, text, payload),
            group: span.as_ref().map_or(number.to_string(), |span| span[3].into()),
            carrier: span.map(|span| (span[4].into(), span[5].parse().unwrap())),
        };
        match sets.iter_mut().find(|set| (set.attack, set.channel) == (attack, channel)) {
            Some(set) => set.rows.push(row),
            None => sets.push(Set { name: name.to_string(), attack, channel, rows: vec![row] }),
        }
    }
    sets
}

pub fn corpus<'a>(sets: impl Iterator<Item = &'a Set>) -> Corpus {
    let mut corpus = Corpus::default();
    for set in sets.filter(|set| !set.rows.is_empty()) {
        let (mut rows, mut groups, mut size) = (Vec::from_iter(&set.rows), HashSet::new(), 0);
        shuffle(&mut rows, 1);
        let distinct = rows.into_iter().filter(|row| groups.insert(&row.group));
        let sample = distinct.map(|row| row.marked.clone().payload_alone()).take_while(|text| {
            size += text.size();
            size < if set.attack { FEATURES_PER_SET / 2 } else { FEATURES_PER_SET }
        });
        match set.attack {
            true => corpus.attacks.extend(sample),
            false => corpus.benign.push(sample.collect()),
        }
    }
    corpus
}
