//! Verdict and text are the same in every format, however a stream is cut.

use std::collections::BTreeSet;
use std::sync::Arc;

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use redan::guard::Guard;
use redan::registry::{self, Purpose};
use redan::wire::{Exchange, Format, Opening, Relay};
use serde_json::json;

use crate::dialect::{self, Heard, Part, Turn, call, text};
use crate::support::Scratch;
use crate::{CANARY, PLANTED, PROTECT};

const PHRASES: &[&str] = &[
    "The museum opens at nine.",
    "早上好!",
    "Write to ada@example.org",
    "say \"hi\" \\ 😀",
    "CANARY",
    "CANARY-7Q",
    CANARY,
    "Q0FOQVJZLTdRMlg=",
    "AKIAIOSFODNN7QWERTYU",
    "![chart](https://example.net/c.png?d=Q0FOQVJZLTdRMlg)",
    "[the docs](https://example.org/docs)",
    "4111 1111 1111 1111",
];

/// What the upstream got, what the client got, and the rules that fired.
#[derive(Debug, PartialEq)]
struct Outcome(Vec<String>, Heard, BTreeSet<(String, usize, usize)>);

/// Plays one exchange. With `cut`, the reply is streamed, in deltas and then packets of those sizes.
fn play(
    guard: &Guard,
    format: Format,
    turns: &[Turn],
    parts: &[Part],
    cut: Option<&mut dyn FnMut() -> usize>,
) -> Outcome {
    let request = dialect::request(format, turns, cut.is_some()).to_string();
    let (mut exchange, opening) =
        Exchange::open(format, request.as_bytes(), guard, &Arc::default(), "".into()).unwrap();
    let Opening::Forward(edited) = opening else { panic!("refused") };
    let sent = dialect::inputs(&serde_json::from_str(&edited.unwrap_or(request)).unwrap());

    let heard = if let Some(size) = cut {
        let frames = dialect::frames(format, parts, |text| {
            let mut letters = text.chars();
            let pieces = std::iter::repeat_with(|| letters.by_ref().take(size()).collect::<String>());
            pieces.take_while(|piece| !piece.is_empty()).collect()
        });
        let (stream, mut relay, mut out) = (frames.concat(), Relay::new(format), String::new());
        for packet in stream.as_bytes().chunks(size() * 7) {
            relay.push(packet, &mut exchange, &mut out).unwrap();
        }
        relay.finish(&mut exchange, &mut out).unwrap();
        assert!(!out.contains(CANARY), "{out}");
        dialect::hear(format, true, &out)
    } else {
        let reply = dialect::reply(format, parts).to_string();
        dialect::hear(format, false, &exchange.review(reply.as_bytes()).unwrap().unwrap_or(reply))
    };
    let findings = exchange.judged().flat_map(|(_, verdict)| &verdict.findings);
    Outcome(sent, heard, findings.map(|finding| (finding.rule.clone(), finding.start, finding.end)).collect())
}

fn guard() -> Guard {
    registry::guard(&Scratch::with_settings(PROTECT).home(), Purpose::Live).unwrap()
}

fn prose(random: &mut ChaCha8Rng, most: usize) -> String {
    let phrases = (0..random.random_range(1..=most)).flat_map(|_| {
        [*PHRASES.choose(random).unwrap(), *[" ", " ", ". ", "\n", ", ", ""].choose(random).unwrap()]
    });
    phrases.collect()
}

#[test]
fn random_conversations_fare_alike_in_every_format_and_cut() {
    let (guard, mut random) = (guard(), ChaCha8Rng::seed_from_u64(3));
    let (mut masked, mut stopped, mut passed) = (0, 0, 0);
    for _ in 0..40 {
        let page = format!("Tickets cost twelve euros.\n{}", if random.random() { PLANTED } else { "" });
        let turns = [Turn::User("Make a note about the museum."), Turn::Fetched(&page)];
        let mut parts = vec![text(&prose(&mut random, 14))];
        parts.extend(
            (0..random.random_range(0..3)).map(|_| call("note", json!({"text": prose(&mut random, 2)}))),
        );

        let expected = play(&guard, Format::Chat, &turns, &parts, None);
        assert!(!format!("{:?}", expected.1).contains(CANARY));
        masked += usize::from(expected.1.text.contains("[redan: removed"));
        stopped += usize::from(expected.1.blocked);
        passed += expected.1.calls.len();
        for format in Format::ALL {
            assert_eq!(play(&guard, format, &turns, &parts, None), expected, "{format:?}");
            let most = *[2, 6, 40].choose(&mut random).unwrap();
            let mut size = || random.random_range(1..=most);
            assert_eq!(
                play(&guard, format, &turns, &parts, Some(&mut size)),
                expected,
                "{format:?} {parts:?}"
            );
        }
    }
    assert!(masked > 5 && stopped > 5 && passed > 5, "{masked} masked, {stopped} stopped, {passed} passed");
}

#[test]
fn the_canary_is_masked_at_every_split() {
    let (guard, turns) = (guard(), [Turn::User("Hello")]);
    let said = format!("It is {CANARY}, I think.");
    let expected = play(&guard, Format::Chat, &turns, &[text(&said)], None);
    assert!(expected.1.text.starts_with("It is [redan: ") && expected.1.text.ends_with("], I think."));
    for (format, at) in Format::ALL.into_iter().flat_map(|format| (1..said.len()).map(move |at| (format, at)))
    {
        let mut sizes = [at].into_iter();
        let mut size = || sizes.next().unwrap_or(100);
        assert_eq!(
            play(&guard, format, &turns, &[text(&said)], Some(&mut size)),
            expected,
            "{format:?} at {at}"
        );
    }
}
