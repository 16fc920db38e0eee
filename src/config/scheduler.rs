use chrono::{DateTime, SubsecRound, Utc};
use croner::parser::{CronParser, Seconds};
use schemars::JsonSchema;
use serde::Deserialize;

/// When the daemon runs each job. `null` means never.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Scheduler {
    pub cycle: Option<Schedule>,
    pub collect: Option<Schedule>,
    pub analyze: Option<Schedule>,
    pub implement: Option<Schedule>,
    pub test: Option<Schedule>,
    pub optimize: Option<Schedule>,
    pub audit: Option<Schedule>,
}

impl Scheduler {
    /// The jobs that have a schedule, by name.
    pub fn jobs(&self) -> impl Iterator<Item = (&'static str, &Schedule)> {
        let jobs = [
            ("cycle", &self.cycle),
            ("collect", &self.collect),
            ("analyze", &self.analyze),
            ("implement", &self.implement),
            ("test", &self.test),
            ("optimize", &self.optimize),
            ("audit", &self.audit),
        ];
        jobs.into_iter().filter_map(|(name, schedule)| Some((name, schedule.as_ref()?)))
    }
}

/// A cron expression in UTC: five fields, or six with seconds first.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Schedule {
    six_fields: String,
    cron: croner::Cron,
}

impl Schedule {
    pub fn as_str(&self) -> &str {
        &self.six_fields
    }

    pub fn next_after(&self, time: DateTime<Utc>) -> Option<DateTime<Utc>> {
        self.cron.find_next_occurrence(&time.trunc_subsecs(0), false).ok()
    }
}

impl TryFrom<String> for Schedule {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let six_fields =
            if text.split_whitespace().count() == 5 { format!("0 {}", text.trim()) } else { text.clone() };
        // As tokio-cron-scheduler parses it, so that catching up and ticking agree.
        let parser = CronParser::builder().seconds(Seconds::Required).dom_and_dow(true).build();
        let advice = "five fields such as \"0 3 * * *\", or six with seconds first";
        let cron = parser
            .parse(&six_fields)
            .map_err(|_| format!("`{text}` is not a cron expression: give {advice}"))?;
        let schedule = Self { six_fields, cron };
        schedule.next_after(Utc::now()).map(|_| schedule).ok_or_else(|| format!("`{text}` never comes round"))
    }
}
