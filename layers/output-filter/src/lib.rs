use redan_sdk::{Judgement, Layer, NoSettings, Segment, SettingError, Setup};

struct Unwritten;

impl Layer for Unwritten {
    type Settings = NoSettings;

    fn new(_: NoSettings, _: Setup) -> Result<Self, SettingError> {
        Ok(Self)
    }

    fn inspect(&mut self, _: &Segment) -> Judgement {
        Judgement::default()
    }
}

redan_sdk::export!(Unwritten);
