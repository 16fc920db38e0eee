//! Fuzzes all that reads live traffic. The first byte picks the property and the format, the second a size.
//!
//! `.fuzz/run` starts it.
#![no_main]

#[path = "../tests/gateway/properties.rs"]
mod properties;

use std::sync::LazyLock;

use redan::guard::Guard;
use redan::home::Home;
use redan::wire::Format;

/// The home stays, so that the layers are compiled once.
static GUARD: LazyLock<Guard> = LazyLock::new(|| {
    properties::guard(Home::open(concat!(env!("CARGO_MANIFEST_DIR"), "/target/home").as_ref(), true).unwrap())
});

libfuzzer_sys::fuzz_target!(init: LazyLock::force(&GUARD), |input: &[u8]| {
    let [choice, size, bytes @ ..] = input else { return };
    let (format, size) = (Format::ALL[usize::from(choice % 8 % 3)], usize::from(size % 16));
    match choice % 8 {
        0..3 => properties::body(&GUARD, format, bytes),
        3..6 => properties::stream(&GUARD, format, bytes, size),
        6 => properties::hold_back(&GUARD, &String::from_utf8_lossy(bytes), size),
        _ => properties::text(&GUARD, &String::from_utf8_lossy(bytes)),
    }
});
