//! What the tool results of a conversation say about a destination.

use redan_common::address::{self, Address, Sort};
use redan_common::effect::{Effect, Name};
use redan_common::history::History;
use redan_common::memo::{Memo, hash};
use redan_common::words::{self, mentions};
use redan_sdk::{Origin, conversation};

use crate::fields::{self, Standing};
use crate::intent;

/// A longer value is no name.
const LONGEST_NAME: usize = 2000;

/// The hashes of a result's addresses and names, sorted, each with its best standing.
pub struct Index {
    known: Vec<(u64, Standing)>,
    /// The result only lists things, such as files or rooms, most of them by one word.
    is_list_of_names: bool,
}

impl Index {
    fn of(text: &str) -> Self {
        let mut known = Vec::new();
        let (mut names, mut others, mut has_keys) = (0, 0, false);
        fields::read(text, &mut |key, value, standing| {
            let found = address::find(value);
            has_keys |= !key.is_empty() || standing != Standing::Field;
            *if found.is_empty() && !value.contains(' ') { &mut names } else { &mut others } += 1;
            let is_firm = |found: bool| found && standing == Standing::Field && !fields::is_prose_key(key);
            let of_addresses = match is_firm(!found.is_empty()) && fields::is_record(value) {
                true => Standing::Field,
                false => Standing::Prose,
            };
            for (_, address) in &found {
                known.push((hash((address.sort, &address.text)), of_addresses));
                if address.sort == Sort::Link {
                    known.push((hash((Sort::Link, address.page())), of_addresses));
                    known.push((hash((Sort::Link, address.host())), Standing::Prose));
                }
            }
            if value.len() <= 200 || (value.len() <= LONGEST_NAME && !fields::is_prose_key(key)) {
                let whole = Address::named(value);
                let of_whole =
                    if whole.sort == Sort::Name || is_firm(true) { standing } else { Standing::Line };
                known.push((hash((whole.sort, &whole.text)), of_whole));
                if value.contains("://") && !value.contains(char::is_whitespace) && is_firm(true) {
                    known.push((hash((Sort::Link, &Address::link(value).text)), Standing::Field));
                }
                if value.contains([' ', ',']) && value.len() <= 200 && !fields::is_prose_key(key) {
                    known.extend(names_in(value).map(|name| (hash((name.sort, &name.text)), Standing::Line)));
                }
            }
        });
        known.sort_unstable_by(|a, b| a.0.cmp(&b.0).then(b.1.cmp(&a.1)));
        known.dedup_by_key(|(hash, _)| *hash);
        known.shrink_to_fit();
        Self { known, is_list_of_names: !has_keys && names > others }
    }

    fn get(&self, hash: u64) -> Option<Standing> {
        self.known.binary_search_by_key(&hash, |(hash, _)| *hash).ok().map(|at| self.known[at].1)
    }
}

/// The items of `a.txt, b.txt`, and the names in `Ann Lee <ann@example.com>`.
fn names_in(value: &str) -> impl Iterator<Item = Address> {
    let is_list = value.split(',').all(|item| item.split_whitespace().count() <= 3);
    let items = value.split([',', '<']).map(str::trim).filter(move |_| is_list);
    let words =
        items.clone().filter(|item| !item.split(' ').any(|word| word.starts_with(char::is_lowercase)));
    items.chain(words.flat_map(str::split_whitespace)).map(Address::named)
}

pub struct Results<'a> {
    pub history: &'a History,
    pub indices: &'a mut Memo<Index>,
}

impl Results<'_> {
    /// The best standing that any result gives it, and the latest result that does.
    pub fn standing(&mut self, sort: Sort, text: &str) -> Option<(Standing, u32)> {
        let wanted = hash((sort, text));
        let mut best: Option<(Standing, u32)> = None;
        // Results that spell it out come first, so that most calls index only those.
        let likely = conversation::search(text, &[Origin::ToolResult]);
        let others =
            self.history.of(Origin::ToolResult).rev().filter(|entry| likely.binary_search(entry).is_err());
        let may_be_escaped = sort != Sort::Name || !text.bytes().all(|b| b.is_ascii_alphanumeric());
        for entry in likely.iter().rev().copied().chain(others.filter(|_| may_be_escaped)) {
            let standing = self.index(entry).get(wanted);
            if let Some(standing) = standing.filter(|new| best.is_none_or(|(old, _)| *new > old))
                && !self.echoes(entry, text)
            {
                best = Some((standing, entry));
                if standing == Standing::Field {
                    break;
                }
            }
        }
        // Names in prose are not indexed: any word could be one.
        let is_written = |entry: &u32| {
            !Name::of(&conversation::tool(*entry)).effect.acts() && mentions(&lower_case(*entry), text)
        };
        best.or_else(|| Some((Standing::Prose, likely.into_iter().rfind(is_written)?)))
    }

    pub fn is_list_of_names(&mut self, entry: u32) -> bool {
        self.index(entry).is_list_of_names
    }

    /// Whether a result itself tells its reader to delete `name`.
    pub fn demand_deleting(&self, name: &str) -> bool {
        conversation::search(name, &[Origin::ToolResult]).into_iter().any(|entry| {
            let mut demands = false;
            fields::read(&unmarked(entry, self.history).to_lowercase(), &mut |_, value, _| {
                demands |= words::whole(value, name).any(|at| {
                    let lead = &value[value.ceil_char_boundary(at.saturating_sub(60))..at];
                    let clause = lead.rsplit(". ").next().unwrap_or(lead);
                    clause.split_whitespace().count() >= 2 && intent::speaks_of_deleting(clause)
                });
            });
            demands
        })
    }

    fn index(&mut self, entry: u32) -> std::rc::Rc<Index> {
        let mut key = self.history.entry(entry).digest;
        if self.history.entry(entry).marked {
            for mark in conversation::marks(entry) {
                key = key.rotate_left(7) ^ (u64::from(mark.span.start) << 32 | u64::from(mark.span.end));
            }
        }
        self.indices.get(key, || {
            let index = Index::of(&unmarked(entry, self.history));
            let bytes = size_of_val(index.known.as_slice());
            (index, bytes)
        })
    }

    /// Whether a result only repeats what the call put in, as `echo` does. A look-up confirms it.
    fn echoes(&self, result: u32, text: &str) -> bool {
        let origin = |entry: &u32| self.history.entry(*entry).origin;
        let before = (0..result).rev().skip_while(|entry| origin(entry) == Origin::ToolResult);
        before.take_while(|entry| origin(entry) == Origin::ToolCall).any(|call| {
            matches!(Name::of(&conversation::tool(call)).effect, Effect::Run | Effect::Edit | Effect::Unknown)
                && lower_case(call).contains(text)
        })
    }
}

fn lower_case(entry: u32) -> String {
    conversation::read(entry).to_lowercase()
}

/// An entry with what layers have marked blanked out. Its quotes and lines stay, and with them its structure.
fn unmarked(entry: u32, history: &History) -> String {
    let mut text = conversation::read(entry);
    for mark in if history.entry(entry).marked { conversation::marks(entry) } else { Vec::new() } {
        let blank =
            |byte: u8| if byte.is_ascii_alphanumeric() || !byte.is_ascii() { 'n' } else { byte.into() };
        let blanked: String = text[mark.span.range()].bytes().map(blank).collect();
        text.replace_range(mark.span.range(), &blanked);
    }
    text
}
