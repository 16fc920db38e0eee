//! Stops text that matches one of the patterns in the layer's data.

use redan_sdk::{
    Action, Finding, Judgement, Layer, NoSettings, Origin, Pattern, Segment, SettingError, Setup,
};

struct Starter {
    patterns: Vec<Pattern>,
}

impl Layer for Starter {
    type Settings = NoSettings;

    fn new(_: NoSettings, setup: Setup) -> Result<Self, SettingError> {
        let mut patterns = Vec::new();
        for (number, line) in (1..).zip(String::from_utf8_lossy(&setup.data).lines().map(str::trim)) {
            if !line.is_empty() && !line.starts_with('#') {
                let fault = |message| SettingError::new(format!("data.txt: line {number}"), message);
                patterns.push(Pattern::checked(line).map_err(fault)?);
            }
        }
        Ok(Self { patterns })
    }

    fn inspect(&mut self, segment: &Segment) -> Judgement {
        // A user's turn is refused whole; data goes on without the part that matched.
        let action = if segment.origin == Origin::User { Action::Block } else { Action::Redact };
        let matches = self.patterns.iter().flat_map(Pattern::find_in_segment);
        matches.map(|span| Finding::new("pattern", action, span)).collect()
    }
}

redan_sdk::export!(Starter);
