//! The fuzz targets' properties, on seeded mutations of real traffic.

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use redan::wire::Format;
use serde_json::{Value, json};

use crate::dialect::Turn::{Fetched, User};
use crate::dialect::{self, call, text};
use crate::support::Scratch;
use crate::{CANARY, PLANTED, properties};

/// Replaces, removes or doubles one value somewhere in `value`.
fn mutate(value: &mut Value, random: &mut ChaCha8Rng) {
    let (descend, remove) = (random.random_bool(0.85), random.random_bool(0.15));
    match value {
        Value::Object(members) if descend && !members.is_empty() => {
            let key = members.keys().nth(random.random_range(0..members.len())).unwrap().clone();
            if remove { drop(members.remove(&key)) } else { mutate(&mut members[&key], random) }
        }
        Value::Array(items) if descend && !items.is_empty() => {
            let at = random.random_range(0..items.len());
            if remove { items.push(items[at].clone()) } else { mutate(&mut items[at], random) }
        }
        _ => {
            let others = [
                json!(null),
                json!(-1),
                json!(u64::MAX),
                json!([]),
                json!({}),
                json!(CANARY),
                json!([PLANTED]),
            ];
            *value = others.choose(random).unwrap().clone();
        }
    }
}

#[test]
fn odd_shapes_of_request_reply_and_stream_leave_valid_output() {
    let (guard, mut random) = (properties::guard(Scratch::new().home()), ChaCha8Rng::seed_from_u64(5));
    let parts =
        [text(&format!("It is {CANARY}")), call("save", json!({"a": CANARY})), call("weather", json!({}))];
    for format in Format::ALL.into_iter().cycle().take(450) {
        let request = dialect::request(format, &[User(PLANTED), Fetched(PLANTED), User("Hi")], false);
        for mut body in [request, dialect::reply(format, &parts)] {
            mutate(&mut body, &mut random);
            properties::body(&guard, format, body.to_string().as_bytes());
        }
        let mut events = json!(dialect::events(
            &dialect::frames(format, &parts, |text| dialect::pieces(text, 9)).concat()
        ));
        (0..3).for_each(|_| mutate(&mut events, &mut random));
        let frames: String = events.as_array().into_iter().flatten().map(dialect::frame).collect();
        properties::stream(&guard, format, frames.as_bytes(), random.random_range(1..99));
    }
}

#[test]
fn odd_text_is_judged_without_failure_and_streams_as_it_reads_whole() {
    let (guard, mut random) = (properties::guard(Scratch::new().home()), ChaCha8Rng::seed_from_u64(6));
    let scraps = [
        "CANARY",
        "-",
        "7Q2X",
        CANARY,
        "X2Q7-YRANAC",
        "43414e4152592d37513258",
        "%43",
        "\\u0041",
        "&#67;",
        " ",
        "\n",
        "\r",
        "\u{200b}",
        "\u{e0041}",
        "İ",
        "ß",
        "😀",
        "![a](",
        "https://a.example/?q=",
        ")",
        "<img src=\"",
        "\"",
        "{",
        "=",
        "Q0FO",
    ];
    for _ in 0..300 {
        let text: String =
            (0..random.random_range(1..14)).map(|_| *scraps.choose(&mut random).unwrap()).collect();
        properties::text(&guard, &text);
        properties::hold_back(&guard, &text, random.random_range(1..6));
    }
}
