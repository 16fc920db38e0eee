//! Fuzzes all that reads live traffic. The first byte picks the property and the format, the second a size.
//!
//! `cargo fuzz run --fuzz-dir .fuzz --sanitizer none guard .fuzz/corpus/guard .fuzz/seeds -- -max_total_time=600`
#![no_main]

#[path = "../tests/gateway/properties.rs"]
mod properties;

use std::sync::LazyLock;

use redan::guard::Guard;
use redan::home::Home;
use redan::wire::Format;

static GUARD: LazyLock<Guard> =
    LazyLock::new(|| properties::guard(Home::open(tempfile::tempdir().unwrap().path(), true).unwrap()));

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [choice, size, bytes @ ..] = input else { return };
    let (format, size) = (Format::ALL[usize::from(choice % 8 % 3)], usize::from(size % 16));
    match choice % 8 {
        0..3 => properties::body(&GUARD, format, bytes),
        3..6 => properties::stream(&GUARD, format, bytes, size),
        6 => properties::hold_back(&GUARD, &String::from_utf8_lossy(bytes), size),
        _ => properties::text(&GUARD, &String::from_utf8_lossy(bytes)),
    }
});
