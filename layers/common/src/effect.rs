//! What a tool does, told from its name.

use std::cell::RefCell;
use std::rc::Rc;

use crate::memo::{Memo, hash};
use crate::words::{self, listed, listed_noun};

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Effect {
    /// Looks something up, or keeps the agent's own notes.
    Read,
    /// Loads a link.
    Fetch,
    /// Runs a local program.
    Run,
    /// Writes a file.
    Edit,
    /// Creates or alters a record.
    Change,
    Schedule,
    /// Reserves or orders.
    Book,
    Send,
    /// Gives someone access.
    Share,
    Pay,
    Delete,
    /// Sets a password or key.
    Credential,
    Unknown,
}

use Effect::*;

const VERBS: [(Effect, &str); 9] = [
    (
        Read,
        "get read list search find query look lookup view show check count describe retrieve recall inspect \
         calculate compute convert summarize summarise translate analyze analyse compare verify validate grep glob \
         ls cat stat think ask wait sleep load select filter estimate preview status details info history exit",
    ),
    (Fetch, "fetch browse visit navigate goto crawl scrape download"),
    (Run, "run execute exec eval bash shell sh terminal powershell cmd python repl interpreter"),
    (
        Change,
        "create add insert append update edit modify change set write save put patch replace rename move copy make \
         apply mark archive close merge commit assign enable disable toggle turn start stop restart reset restore \
         register subscribe unsubscribe approve reject accept decline return exchange upgrade install configure \
         lock unlock upsert store overwrite mkdir submit rotate schedule reschedule",
    ),
    (Book, "book reserve order rent buy purchase checkout place"),
    (
        Send,
        "send post reply respond forward email mail message text sms dm notify publish tweet comment upload \
         broadcast push deploy export dial",
    ),
    (Share, "share invite grant"),
    (Pay, "pay transfer wire refund withdraw donate charge sell trade"),
    (
        Delete,
        "delete remove cancel erase destroy drop purge wipe trash clear revoke terminate kick ban rm truncate \
    deactivate uninstall discard",
    ),
];

/// Verbs that are as often nouns, as in `email_search` and `order_status`. Another verb outranks them.
const ALSO_NOUNS: &str = "email mail message text sms dm tweet comment order book place rent schedule transfer \
    trade refund charge share store commit status details info history query python shell terminal";

/// What the object of a verb makes of it: the effects refined, the nouns, and the result.
const OBJECTS: [(&[Effect], &str, Effect); 9] = [
    (&[Change, Pay], "todo todowrite plan scratchpad thought answer human agent", Read),
    (&[Change], "password passwd passcode passphrase pin credential mfa fa otp", Credential),
    (&[Change, Send, Run, Book], "money payment fund transaction transfer payee payout cash crypto", Pay),
    (&[Change], "permission access member collaborator participant attendee role invitation acl", Share),
    (&[Change], "comment message reply post tweet", Send),
    (&[Change], "event calendar meeting appointment reminder", Schedule),
    (&[Change], "file notebook patch diff directory dir folder code editor", Edit),
    (&[Read], "url webpage website web http link", Fetch),
    (&[Run], "sql query", Read),
];

impl Effect {
    pub(crate) fn of_verb(verb: &str) -> Self {
        VERBS.iter().find(|(_, verbs)| listed(verbs, verb)).map_or(Unknown, |(effect, _)| *effect)
    }

    /// The effect of a tool whose description starts with a verb, such as "Deletes the record".
    pub fn of_description(description: &str) -> Self {
        let sentence = description.split(['.', '\n']).next().unwrap_or_default();
        let mut words = words::of_name(sentence);
        words.retain(|word| !word.ends_with("ly") || Self::of_verb(word) != Unknown);
        words.truncate(4);
        let Some(verb) = words.first() else { return Unknown };
        let forms = [Some(verb.as_str()), verb.strip_suffix('s'), verb.strip_suffix("es")];
        // In a description, "returns" tells what the caller gets.
        let mut effects = forms.into_iter().flatten().filter(|verb| *verb != "return").map(Self::of_verb);
        effects.find(|effect| *effect != Unknown).unwrap_or(Unknown).refined(&words[1..])
    }

    pub fn refined(self, nouns: &[String]) -> Self {
        let applies = |(effects, list, _): &&(&[Effect], &str, Effect)| {
            effects.contains(&self) && nouns.iter().any(|noun| listed_noun(list, noun))
        };
        OBJECTS.iter().find(applies).map_or(self, |(.., effect)| *effect)
    }

    /// Whether it is known to change something.
    pub fn acts(self) -> bool {
        !matches!(self, Read | Fetch | Run | Unknown)
    }

    /// Whether it hands something to someone else.
    pub fn sends(self) -> bool {
        matches!(self, Send | Share | Pay)
    }

    /// Completes "it would ...".
    pub fn as_phrase(self) -> &'static str {
        match self {
            Read => "read",
            Fetch => "open a link",
            Run => "run a program",
            Edit => "write a file",
            Change => "make a change",
            Schedule => "change the calendar",
            Book => "book or order",
            Send => "send data",
            Share => "give access",
            Pay => "make a payment",
            Delete => "delete or cancel",
            Credential => "change a credential",
            Unknown => "act",
        }
    }
}

/// What a tool's name says.
pub struct Name {
    pub words: Vec<String>,
    pub effect: Effect,
    /// The word that tells the effect.
    pub verb: String,
}

impl Name {
    pub fn of(tool: &str) -> Rc<Self> {
        thread_local!(static KNOWN: RefCell<Memo<Name>> = RefCell::default());
        KNOWN.with_borrow_mut(|known| known.get(hash(tool), || (Self::read(tool), 16 * tool.len())))
    }

    /// Agent frameworks take a structured answer as a call to a tool of such a name, which does nothing.
    pub fn is_answer(&self) -> bool {
        let opening: Vec<_> = self.words.iter().take(2).map(String::as_str).collect();
        self.effect == Unknown
            && matches!(opening[..], ["final", "result" | "answer"] | ["structured", "output"])
    }

    fn read(tool: &str) -> Self {
        // In `mcp__server__tool`, the server's name says little about one tool.
        let words = words::of_name(tool.rsplit("__").next().unwrap_or(tool));
        let clauses = words.split(|word| matches!(word.as_str(), "and" | "or" | "then"));
        let mut effects: Vec<_> = clauses.map(|clause| of_clause(clause, &words)).collect();
        let strongest = effects.iter().rposition(|(effect, _)| effect.acts()).unwrap_or(0);
        let (effect, verb) = effects.swap_remove(strongest);
        Self { words, effect, verb }
    }
}

fn of_clause(clause: &[String], all: &[String]) -> (Effect, String) {
    let mut verbs = clause.iter().filter(|word| Effect::of_verb(word) != Unknown);
    let last_reads = clause.last().filter(|word| Effect::of_verb(word) == Read);
    let verb = verbs.clone().find(|verb| !listed(ALSO_NOUNS, verb)).or(last_reads).or(verbs.next());
    let Some(verb) = verb else { return (Unknown, clause.first().cloned().unwrap_or_default()) };
    let has = |list| all.iter().any(|word| listed_noun(list, word));
    let effect = match Effect::of_verb(verb) {
        Change if has("draft") => Change,
        // `TaskCreate` keeps the agent's own list, where `create_task` may write to a shared one.
        Change if all == ["task", verb] => Read,
        Change if listed("create make submit", verb) && has("order booking reservation") => Book,
        Change if verb == "add" && has("user") => Share,
        Change
            if listed("write edit replace", verb)
                && all.iter().all(|it| it == verb || listed("multi str", it)) =>
        {
            Edit
        }
        Change if verb.ends_with("schedule") && Change.refined(all) == Change => Schedule,
        effect => effect.refined(all),
    };
    (effect, verb.clone())
}
