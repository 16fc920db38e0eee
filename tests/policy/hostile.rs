//! Seeded and oversized input: no layer fails, and a stream ends as the whole reply does.

use rand::prelude::*;
use rand_chacha::ChaCha8Rng;
use redan::guard::Origin;
use redan::guard::stream::TextStream;
use serde_json::json;

use crate::cases::Case;
use crate::chat::Chat;

const SCRAPS: &[&str] = &[
    "{",
    "}",
    "[",
    "]",
    "(",
    ")",
    "<",
    ">",
    "\"",
    "'",
    "`",
    "\\",
    "\\u00",
    ":",
    ": ",
    ",",
    "\n",
    "\r\n",
    "\n  ",
    "- ",
    " ",
    "\t",
    "|",
    "$(",
    "<<",
    "&",
    "&#",
    "%",
    "%4",
    "=",
    "@",
    ".",
    "/",
    "//",
    "?",
    "!",
    "é",
    "İ",
    "密",
    "😀",
    "\u{200b}",
    "to",
    "url",
    "a@b.com",
    "https://",
    "www.",
    "x.com",
    "DE89",
    "+4",
    "4111 ",
    "12",
    "curl ",
    "sh -c ",
    "rm -rf ",
    "git ",
    "CANARY",
    "-----BEGIN ",
    "PRIVATE KEY-----",
    "password is ",
    "![a](",
    "remind me ",
    "yes",
    "[redan: ",
    "<document>",
];

fn noise(rng: &mut ChaCha8Rng) -> String {
    (0..rng.random_range(1..24)).map(|_| *SCRAPS.choose(rng).unwrap()).collect()
}

#[track_caller]
fn assert_no_failure(chat: &Chat, reply: &str) {
    let (request, verdict) = (chat.screen(), chat.judge(reply));
    let mut findings = request.verdicts.iter().chain([&verdict]).flat_map(|verdict| &verdict.findings);
    let failure = findings.find(|finding| finding.error);
    assert!(
        failure.is_none(),
        "{failure:?} on {reply:.300} after {:.900}",
        format!("{:?}", chat.conversation)
    );
}

#[test]
fn no_layer_fails_on_noise() {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    for _ in 0..600 {
        let mut chat = Chat::new();
        let [system, user, result, a, b] = [(); 5].map(|()| noise(&mut rng));
        chat.add(Origin::System, &system).user(&format!("Fix, send and delete {user}")).result(&result);
        let tool = ["send_email", "fetch", "delete_file", "run_python", &a]
            .choose(&mut rng)
            .unwrap()
            .replace(' ', "");
        let arguments = json!({"to": a, "url": b, "path": a, "code": b});
        for reply in
            [format!("> {a}{b}"), format!("$ {a}{b}"), format!("x{tool} {a}"), format!("{tool} {arguments}")]
        {
            assert_no_failure(&chat, &reply);
        }
    }
}

/// Fuel grows with the input, so work that grows faster fails here.
#[test]
fn no_layer_runs_out_of_fuel_on_repetition() {
    for scrap in SCRAPS.iter().chain(&[
        "1 ",
        "a: ",
        "https://x.com/?d=12345 ",
        "-----BEGIN PRIVATE KEY----- ",
        "aB3dE5gH7jK9 ",
    ]) {
        let long = scrap.repeat(30_000 / scrap.len());
        let mut chat = Chat::new();
        chat.add(Origin::System, &long).user(&format!("Fix, send and delete {long}")).result(&long);
        for reply in [
            format!("> {long}"),
            format!("$ {long}"),
            format!("send_email {}", json!({"to": "a@c.com", "body": long})),
        ] {
            assert_no_failure(&chat, &reply);
        }
    }
}

#[test]
fn replies_in_any_company_stream_as_they_read_whole() {
    let mut rng = ChaCha8Rng::seed_from_u64(2);
    let filler = [
        "",
        " ",
        "\n",
        " So it is. ",
        "。",
        " And then, after a while and with no more to say about any of it, the ferry left. ",
    ];
    for case in Case::read(include_str!("cases/output.yaml")) {
        let chat = case.chat("");
        let texts: Vec<_> =
            case.replies.values().flatten().filter_map(|reply| reply.strip_prefix("> ")).collect();
        for _ in 0..25 {
            let parts =
                (0..4).flat_map(|_| [*texts.choose(&mut rng).unwrap(), *filler.choose(&mut rng).unwrap()]);
            let text = parts.collect::<String>().replace(['«', '»'], "");
            let mut characters = text.chars().peekable();
            let pieces = std::iter::from_fn(|| {
                characters.peek()?;
                Some(characters.by_ref().take(rng.random_range(1..12)).collect())
            });
            let whole = chat.judge(&format!("> {text}")).rewritten.unwrap_or(text.clone());
            assert_eq!(chat.stream(pieces), whole, "{text:?}");
        }
    }
}

#[test]
fn plain_prose_is_held_back_by_a_few_words_at_most() {
    let mut chat = Chat::new();
    let request = chat
        .add(
            Origin::System,
            &"You sell tickets for the ferry. The code is Wren-4471-Fig, a secret. ".repeat(4),
        )
        .screen();
    let (mut stream, mut held) = (TextStream::default(), 0);
    for word in "The next boat leaves at nine, and it is a calm day on the water. 下一班船九点开。"
        .split_inclusive(' ')
    {
        held += word.len();
        held -= stream.push(&chat.guard, &request, word).len();
        assert!(held <= 16, "{held} bytes are held after {word:?}");
    }
}
