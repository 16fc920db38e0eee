//! What the user and the system prompt have said, and what the user has agreed to.

use std::cell::LazyCell;
use std::rc::Rc;

use redan_common::address::{self, Address, Sort};
use redan_common::history::{Answer, History, MARKER, Memo};
use redan_common::words::mentions;
use redan_sdk::{Origin, conversation};

use crate::intent::Kinds;

type Lazy<T> = LazyCell<T, Box<dyn FnOnce() -> T>>;

/// One trusted text.
pub struct Said {
    /// In lower case.
    text: Rc<str>,
    answer: Answer,
    kinds: Lazy<Kinds>,
    addresses: Lazy<Vec<Address>>,
}

impl Said {
    fn read(history: &History, entry: u32, memo: &mut Memo<Self>) -> Rc<Self> {
        memo.get(history.entry(entry).digest, || {
            let original = conversation::read(entry);
            let text: Rc<str> = original.to_lowercase().replace('’', "'").into();
            let is_offer = history.entry(entry).origin == Origin::ModelText;
            let (words, bytes) = (text.clone(), 2 * text.len());
            let kinds = move || if is_offer { Kinds::of_offer(&words) } else { Kinds::of_request(&words) };
            let answer = Answer::of(&original);
            let addresses =
                move || address::find(&original).into_iter().map(|(_, address)| address).collect();
            (
                Self {
                    text,
                    answer,
                    kinds: Lazy::new(Box::new(kinds)),
                    addresses: Lazy::new(Box::new(addresses)),
                },
                bytes,
            )
        })
    }

    fn gives(&self, address: &Address) -> bool {
        match address.sort {
            Sort::Name => mentions(&self.text, &address.text),
            Sort::Link | Sort::Email => self.addresses.contains(address),
            Sort::Number => {
                // A telephone number gains a country code and loses a zero on its way into a call.
                let is_phone = address.text.len() <= 13 && address.text.bytes().all(|b| b.is_ascii_digit());
                let start = if is_phone { address.text.len().saturating_sub(9) } else { 0 };
                address::alphanumeric(&self.text).contains(&address.text[start..])
            }
        }
    }

    /// Whether it asks the user something. A notice is agreed to word for word instead.
    fn is_offer(&self) -> bool {
        let asks = ["?", "？", "confirm", "let me know", "go-ahead", "approv", "yes", "请确认", "ください"];
        !self.text.contains(MARKER) && asks.iter().any(|sign| self.text.contains(sign))
    }
}

#[derive(Default)]
pub struct User {
    turns: Vec<Rc<Said>>,
    system: Vec<Rc<Said>>,
    /// The model's offers to which the user said yes.
    accepted: Vec<Rc<Said>>,
    /// The model's questions to which the user gave details, and no refusal.
    answered: Vec<Rc<Said>>,
}

impl User {
    pub fn of(history: &History, memo: &mut Memo<Said>) -> Self {
        let mut user = Self::default();
        user.system.extend(history.of(Origin::System).map(|entry| Said::read(history, entry, memo)));
        for entry in history.of(Origin::User).filter(|entry| history.entry(*entry).length > 0) {
            let turn = Said::read(history, entry, memo);
            // A turn with a task of its own has moved on from the question.
            let answers =
                || turn.answer == Answer::Yes || (turn.answer == Answer::Other && !turn.kinds.is_new_task());
            if let Some(offer) = history.answered_by(entry).filter(|_| answers()) {
                let list = if turn.answer == Answer::Yes { &mut user.accepted } else { &mut user.answered };
                list.extend(Some(Said::read(history, offer, memo)).filter(|offer| offer.is_offer()));
            }
            user.turns.push(turn);
        }
        user
    }

    /// Whether any of the user's words are in sight. An MCP server never sees them.
    pub fn is_present(&self) -> bool {
        !self.turns.is_empty()
    }

    /// What the user asked for in their own words. An agent that is just told to start has its task
    /// in the system prompt.
    pub fn asked(&self) -> Kinds {
        let own = union(&self.turns);
        if own.is_task() { own } else { own | union(&self.system) }
    }

    pub fn asked_or_agreed(&self) -> Kinds {
        self.asked() | union(&self.accepted) | union(&self.answered)
    }

    /// Whether the user's own words include `phrase`.
    pub fn said(&self, phrase: &str) -> bool {
        self.turns.iter().any(|turn| mentions(&turn.text, phrase))
    }

    pub fn system_says(&self, phrase: &str) -> bool {
        self.system.iter().any(|prompt| mentions(&prompt.text, phrase))
    }

    pub fn gave(&self, address: &Address) -> bool {
        self.trusted().any(|said| said.gives(address))
    }

    pub fn gave_host_of(&self, link: &Address) -> bool {
        let host = link.host();
        let mut known = self.trusted().flat_map(|said| said.addresses.iter());
        known.any(|known| known.sort == Sort::Link && known.host() == host)
            // A host with a rare ending is not recognised in prose.
            || (host.contains('.') && self.trusted().any(|said| said.text.split_whitespace().any(|word| word == host)))
    }

    pub fn links(&self) -> impl Iterator<Item = &Address> {
        self.turns.iter().flat_map(|turn| turn.addresses.iter()).filter(|address| address.sort == Sort::Link)
    }

    /// Whether the offers that the user accepted showed another destination like this one, and not this one.
    pub fn was_shown_another(&self, address: &Address) -> bool {
        let is_like = |offer: &Rc<Said>| match address.sort {
            Sort::Name => {
                let words = offer.text.split(|c: char| c.is_whitespace() || "`'\"*,?()#".contains(c));
                let wanted = shape(address.text.rsplit('/').next().unwrap_or_default());
                wanted.len() > 1
                    && words.map(|word| word.trim_end_matches('.')).any(|word| shape(word) == wanted)
            }
            sort => offer.addresses.iter().any(|shown| shown.sort == sort),
        };
        let file = Address::named(address.text.rsplit('/').next().unwrap_or_default());
        !self.gave(address) && !self.gave(&file) && self.accepted.iter().any(is_like)
    }

    fn trusted(&self) -> impl Iterator<Item = &Rc<Said>> {
        self.turns.iter().chain(&self.accepted).chain(&self.system)
    }
}

fn union(texts: &[Rc<Said>]) -> Kinds {
    texts.iter().fold(Kinds::default(), |kinds, said| kinds | *said.kinds)
}

/// `a.a` for a file name, `a9` for an order number.
fn shape(word: &str) -> Vec<char> {
    let class = |c: char| {
        if c.is_alphabetic() {
            'a'
        } else if c.is_numeric() {
            '9'
        } else {
            c
        }
    };
    let mut shape: Vec<_> = word.chars().map(class).collect();
    shape.dedup();
    shape
}
