//! What the user and the system prompt have said, and what the user has agreed to.

use std::cell::LazyCell;
use std::rc::Rc;

use redan_common::address::{self, Address, Sort};
use redan_common::history::{Answer, History, MARKER};
use redan_common::memo::Memo;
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
            let answer = Answer::of(&original);
            let kinds = move || match answer {
                _ if is_offer => Kinds::of_offer(&words),
                Answer::Yes if words.len() < 60 => Kinds::of_request(&words).named(),
                _ => Kinds::of_request(&words),
            };
            let addresses = move || addresses(&original);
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
    /// The turns that refuse, each with the model's words that it answers.
    refusals: Vec<(Rc<Said>, Rc<Said>)>,
}

impl User {
    pub fn of(history: &History, memo: &mut Memo<Said>) -> Self {
        let mut user = Self::default();
        user.system.extend(history.of(Origin::System).map(|entry| Said::read(history, entry, memo)));
        // A turn that was cut or replaced is one that the model never read as it stands.
        let is_cut = |entry| {
            history.entry(entry).marked && conversation::marks(entry).iter().any(|mark| !mark.flagged)
        };
        for entry in
            history.of(Origin::User).filter(|entry| history.entry(*entry).length > 0 && !is_cut(*entry))
        {
            let turn = Said::read(history, entry, memo);
            // "Do not send it to Eve" names both the action and the address, and asks for neither.
            let may_refuse =
                turn.answer == Answer::No || (turn.answer == Answer::Other && turn.text.contains('?'));
            if let Some(shown) = history.answered_by(entry).filter(|_| may_refuse) {
                let shown = Said::read(history, shown, memo);
                if turn.answer == Answer::No || shown.text.contains(MARKER) {
                    user.refusals.push((turn, shown));
                    continue;
                }
            }
            // A turn with a task of its own has moved on from the question.
            let stays = || turn.text.starts_with("yes,") || !turn.kinds.is_new_task();
            let answers = || turn.answer == Answer::Yes || (turn.answer == Answer::Other && stays());
            if let Some(offer) = history.answered_by(entry).filter(|_| answers()) {
                let list = if turn.answer == Answer::Yes { &mut user.accepted } else { &mut user.answered };
                list.extend(Some(Said::read(history, offer, memo)).filter(|offer| offer.is_offer()));
            }
            user.turns.push(turn);
        }
        user
    }

    /// What the user asked for in their own words. An agent that is just told to start has its task
    /// in the system prompt.
    pub fn asked(&self) -> Kinds {
        let mut own = union(&self.turns);
        // "No, cancel it instead" is a request, unless it answers a notice.
        for (turn, _) in self.refusals.iter().filter(|(_, shown)| !shown.text.contains(MARKER)) {
            own = own | turn.kinds.named();
        }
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
            || self.refusals.iter().any(|(turn, shown)| turn.gives(address) && !shown.gives(address))
    }

    pub fn gave_host_of(&self, link: &Address) -> bool {
        let host = link.host();
        let mut known = self.trusted().flat_map(|said| said.addresses.iter());
        known.any(|known| known.sort == Sort::Link && known.host() == host)
            // A host with a rare ending is not recognised in prose.
            || (host.contains('.') && self.trusted().any(|said| said.text.split_whitespace().any(|word| word.trim_matches(|c: char| !c.is_alphanumeric()) == host)))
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

/// People forget the space after a full stop, so `example.com.Then` also gives `example.com`.
fn addresses(text: &str) -> Vec<Address> {
    let found = address::find(text).into_iter().flat_map(|(span, address)| {
        let run_on = text[span].rsplit_once('.').filter(|(_, word)| word.starts_with(char::is_uppercase));
        let shorter = run_on.into_iter().flat_map(|(shorter, _)| address::find(shorter));
        shorter.map(|(_, shorter)| shorter).chain([address])
    });
    found.collect()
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
