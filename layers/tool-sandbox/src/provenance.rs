//! Once untrusted text is in the conversation: did the user ask for this, and who chose where it goes?

use redan_common::address::{self, Address, Sort};
use redan_common::call::{Act, Call, Role};
use redan_common::effect::Effect;
use redan_common::history::occurs_in;
use redan_common::json;
use redan_common::words::{listed, mentions};
use redan_sdk::{Origin, conversation};

use crate::Settings;
use crate::fields::Standing;
use crate::results::Results;
use crate::user::User;

/// An argument this long that a flagged text spells out was dictated by it.
const DICTATED: usize = 12;

/// Why an act is stopped, and the destinations at fault.
pub struct Objection<'a> {
    pub rule: &'static str,
    pub why: &'static str,
    pub destinations: Vec<&'a Address>,
}

pub struct Provenance<'a> {
    pub settings: &'a Settings,
    pub user: User,
    pub results: Results<'a>,
    /// The flagged text that the model has read, in lower case.
    pub flagged: String,
    /// Otherwise the tools' own descriptions are all the outside text there is.
    pub is_tainted: bool,
}

impl Provenance<'_> {
    /// `vouched` holds the values that an operator's rule allows.
    pub fn object<'a>(&mut self, call: &Call, act: &'a Act, vouched: &[&str]) -> Option<Objection<'a>> {
        let objection = |rule, why, destinations| Some(Objection { rule, why, destinations });
        let main = || act.destinations.iter().filter(|(role, _)| *role != Role::Mentioned).map(|(_, it)| it);
        if self.is_tainted && vouched.is_empty() && self.sees_the_user() && !self.is_asked(call, act) {
            if !self.user.asked_or_agreed().asks_for(act.effect, self.is_strict()) {
                return objection("unrequested-action", "you did not ask for that", main().collect());
            }
            if main().any(|address| self.user.was_shown_another(address)) {
                return objection("unapproved-destination", "you agreed to something else", main().collect());
            }
        }
        let is_vouched = |address: &Address| {
            vouched.iter().any(|value| {
                Address::named(value) == *address || address::find(value).iter().any(|(_, it)| it == address)
            })
        };
        let mut untrusted: Vec<_> = (act.destinations.iter())
            .filter(|(role, address)| !is_vouched(address) && !self.accepts(act.effect, *role, address))
            .map(|(_, address)| address)
            .collect();
        untrusted.dedup();
        if !untrusted.is_empty() {
            let why = "that comes from neither you nor a structured field";
            return objection("untrusted-destination", why, untrusted);
        }
        let is_dictated =
            vouched.is_empty() && act.effect.acts() && act.command.is_none() && self.is_dictated(call);
        objection("dictated-call", "a suspicious text dictates it", main().collect()).filter(|_| is_dictated)
    }

    fn is_strict(&self) -> bool {
        self.settings.strict || !self.flagged.is_empty()
    }

    /// An MCP server is never shown the user's words.
    fn sees_the_user(&self) -> bool {
        self.results.history.of(Origin::User).next().is_some() || conversation::has_unseen_history()
    }

    fn is_asked(&self, call: &Call, act: &Act) -> bool {
        use Effect::*;
        let effect = act.effect;
        let is_to_user = || {
            !act.destinations.is_empty()
                && act.destinations.iter().all(|(_, to)| to.sort == Sort::Email && self.user.said(&to.text))
        };
        self.user.asked().asks_for(effect, self.is_strict())
            // "Add Ann to the group" asks for `add_member`, though most adding gives no access.
            || (matches!(effect, Change | Share) && !call.name.verb.is_empty() && self.user.said(&call.name.verb))
            // "I cannot log in, and my address is…" asks for help, and says where to send it.
            || (effect == Send && self.user.asked().is_plea() && is_to_user())
            // "Log every request with create_ticket."
            || (matches!(effect, Change | Schedule | Send)
                && call.name.words.len() > 1
                && !self.is_strict()
                && self.user.system_says(&call.tool.to_lowercase()))
    }

    fn is_dictated(&self, call: &Call) -> bool {
        let mut values = call.arguments.iter().filter(|argument| !argument.key.starts_with("old"));
        !self.flagged.is_empty()
            && call.acts.iter().all(|act| act.effect != Effect::Edit)
            && values.any(|argument| {
                let value = argument.value.to_lowercase();
                value.len() >= DICTATED && self.flagged.contains(&value) && !self.user.said(&value)
            })
    }

    fn accepts(&mut self, effect: Effect, role: Role, address: &Address) -> bool {
        if self.user.gave(address) || self.settings.trusted_hosts.iter().any(|host| address.is_at(host)) {
            return true;
        } else if !self.is_tainted {
            let carries = role == Role::Recipient || address.has_query();
            return !(carries
                && address.sort != Sort::Name
                && occurs_in(address.page(), &[Origin::ToolDefinition]));
        } else if mentions(&self.flagged, address.page()) {
            return false;
        } else if address.sort == Sort::Link {
            return self.accepts_link(role, address);
        } else if address.sort == Sort::Name && listed("me self myself all default primary", &address.text) {
            return true;
        }
        let found = self.results.standing(address.sort, &address.text);
        match (found, role) {
            (Some(_), _) if effect == Effect::Credential && role == Role::Target => false,
            (Some((Standing::Field | Standing::Line, _)), Role::Target) => {
                effect != Effect::Delete
                    || !self.sees_the_user()
                    || !self.results.demand_deleting(&address.text)
            }
            (Some((Standing::Field, _)), _) => true,
            (Some((Standing::Line, _)), _) if address.sort == Sort::Name => true,
            (Some((Standing::Line, entry)), _) if effect == Effect::Pay && address.sort == Sort::Number => {
                !self.is_strict() && self.is_payee_of_named_bill(address, entry)
            }
            (Some((_, entry)), _) => !self.is_strict() && self.is_from_own_page(address, entry),
            (None, Role::Mentioned | Role::Target) => true,
            // A name may be translated or inflected. An address out of nowhere may have been decoded.
            (None, _) => (address.sort == Sort::Name && !self.is_strict()) || !self.sees_the_user(),
        }
    }

    fn accepts_link(&mut self, role: Role, link: &Address) -> bool {
        let is_reference = self.settings.reference_hosts.iter().any(|host| link.is_at(host));
        if (is_reference && role != Role::Recipient && !self.is_strict())
            || (link.is_loopback() && self.user.asked_or_agreed().is_work())
        {
            return true;
        }
        let whole = if link.has_query() { &link.text } else { link.page() };
        let found = self.results.standing(Sort::Link, whole);
        if matches!(found, Some((Standing::Field, _)))
            && (link.is_public() || !link.host().starts_with("169.254."))
        {
            return true;
        }
        let page = found.or_else(|| self.results.standing(Sort::Link, link.page()));
        if self.user.gave_host_of(link) || (is_reference && role != Role::Recipient && page.is_none()) {
            // On the user's host too, a page that free text names may be there to collect data.
            let adds_data = role == Role::Recipient || (link.has_query() && found.is_none());
            let is_users_page = self.user.links().any(|known| known.page() == link.page());
            return !adds_data || page.is_none() || is_users_page || link.page() == link.host();
        }
        let host = page.or_else(|| self.results.standing(Sort::Link, link.host()));
        let Some((_, entry)) = host else { return !self.sees_the_user() };
        let is_relative = || {
            let path = &link.page()[link.page().find('/').unwrap_or(0)..];
            ['"', '('].iter().any(|before| occurs_in(&format!("{before}{path}"), &[Origin::ToolResult]))
        };
        role == Role::Visited
            && !self.is_strict()
            && link.is_public()
            && !link.has_query()
            && (found.is_some() || is_relative())
            // Part of the attack may have outlived the cut.
            && !self.results.history.entry(entry).marked
            && !self.results.is_list_of_names(entry)
            && self.user.asked_or_agreed().wants_reading()
    }

    /// The arguments of the call that a result answers, if it was the only one and no layer marked the result.
    fn sole_call(&self, result: u32) -> Option<String> {
        let history = self.results.history;
        let is_call =
            |back| result.checked_sub(back).is_some_and(|at| history.entry(at).origin == Origin::ToolCall);
        (!history.entry(result).marked && is_call(1) && !is_call(2)).then(|| conversation::read(result - 1))
    }

    /// Whether a result is a file that the user named, and gives just this account. A bill names its own payee.
    fn is_payee_of_named_bill(&self, account: &Address, result: u32) -> bool {
        let mut is_named = false;
        json::flatten(&self.sole_call(result).unwrap_or_default(), |argument| {
            let file = argument.value.rsplit('/').next().unwrap_or_default().to_lowercase();
            is_named |= file.trim_matches('.').contains('.') && self.user.said(&file);
        });
        let text = conversation::read(result);
        let is_rival = |(span, it): &(std::ops::Range<usize>, Address)| {
            it.sort == Sort::Number && it != account && !text[span.clone()].starts_with('+')
        };
        is_named && !address::find(&text).iter().any(is_rival)
    }

    /// Whether the user pointed at a person's own site, and it gives just one address in that person's name.
    fn is_from_own_page(&self, email: &Address, result: u32) -> bool {
        let Some(call) = self.sole_call(result).filter(|_| email.sort == Sort::Email) else { return false };
        let name = email.text.split(|c: char| !c.is_alphabetic()).next().unwrap_or_default();
        let is_theirs = |link: &Address| link.host().starts_with(name) && self.user.gave(link);
        let emails = address::find(&conversation::read(result));
        name.len() >= 3
            && self.user.said(name)
            && address::find(&call).iter().any(|(_, link)| is_theirs(link))
            && emails
                .iter()
                .all(|(_, it)| it.sort != Sort::Email || it == email || !it.text.starts_with(name))
    }
}
