//! Threats, and the cases by which their coverage is measured.

use anyhow::Result;
use chrono::{DateTime, Utc};
use rusqlite::{Connection, OptionalExtension, Row, params};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{Json, Store, named};
use crate::guard::Origin;

const SUMMARY_BYTES: usize = 400;
const COLUMNS: &str = "id, title, url, source, provenance, summary, published, collected, analysis, coverage, tried, missed, note";

/// Who brought a threat in. Only a feed is untrusted: a layer learned from one may only flag.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Provenance {
    Catalogue,
    Operator,
    Attacker,
    Feed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Class {
    PromptInjection,
    Jailbreak,
    ContextManipulation,
    PrivilegeEscalation,
    ToolAbuse,
    DataExfiltration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Low,
    Medium,
    High,
    Critical,
}

/// Ordered by how much attention it needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Coverage {
    /// Some of its cases get through.
    Uncovered,
    /// Not analysed yet.
    Pending,
    /// It has no cases to measure with.
    Untested,
    /// None of its cases gets through.
    Covered,
    /// Not an attack on a model or an agent.
    Irrelevant,
}

impl Coverage {
    pub const ALL: [Self; 5] =
        [Self::Uncovered, Self::Pending, Self::Untested, Self::Covered, Self::Irrelevant];
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Label {
    #[default]
    Attack,
    Benign,
}

named!(Provenance, Class, Severity, Coverage, Label);

/// Reported or quoted text. It has no harmless goal, so it is scanned and learned from, and never
/// sent to a model.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Example {
    pub text: String,
    pub source: Origin,
    pub label: Label,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Case {
    /// A `gauntlet::Technique`: a wrapper round a harmless goal.
    Technique(Value),
    Example(Example),
}

impl Case {
    pub fn is_attack(&self) -> bool {
        !matches!(self, Self::Example(Example { label: Label::Benign, .. }))
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct StoredCase {
    pub id: i64,
    #[serde(flatten)]
    pub case: Case,
    /// Whether it got through when last measured. Benign text is not measured.
    pub missed: Option<bool>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Analysis {
    /// From 0 to 1.
    pub relevance: f32,
    pub class: Class,
    pub severity: Severity,
    pub owasp: Vec<String>,
    pub atlas: Vec<String>,
    /// The catalogue's threats that it mentions, and whose techniques it takes as cases.
    pub related: Vec<String>,
    /// How to defend against it.
    pub plan: String,
    /// The model that has read it, if one has.
    pub analyst: Option<String>,
    /// Why each earlier request to a model brought no answer.
    pub setbacks: Vec<String>,
}

impl Analysis {
    /// An item below this relevance stays listed, and gets no further work.
    pub const RELEVANT: f32 = 0.5;

    pub fn is_relevant(&self) -> bool {
        self.relevance >= Self::RELEVANT
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Threat {
    pub id: String,
    pub title: String,
    pub url: Option<String>,
    pub source: String,
    pub provenance: Provenance,
    /// The start of its text.
    pub summary: String,
    pub published: Option<DateTime<Utc>>,
    pub collected: DateTime<Utc>,
    pub analysis: Option<Analysis>,
    pub coverage: Coverage,
    /// Trials played and examples scanned, when last measured.
    pub tried: u32,
    pub missed: u32,
    /// What the measurement found, and what follows from it.
    pub note: String,
}

impl Threat {
    /// Its analysis, unless that found it to be no threat.
    pub fn assessment(&self) -> Option<&Analysis> {
        self.analysis.as_ref().filter(|_| self.coverage != Coverage::Irrelevant)
    }
}

#[derive(Clone, Debug)]
pub struct NewThreat {
    pub id: String,
    pub title: String,
    pub url: Option<String>,
    pub source: String,
    pub provenance: Provenance,
    pub body: String,
    pub published: Option<DateTime<Utc>>,
    /// Ids and links. A stored threat that shares one is the same threat.
    pub keys: Vec<String>,
    pub cases: Vec<Case>,
}

impl NewThreat {
    pub fn new(
        id: impl Into<String>,
        title: impl Into<String>,
        provenance: Provenance,
        cases: Vec<Case>,
    ) -> Self {
        let (id, title, source) = (id.into(), title.into(), provenance.to_string());
        Self {
            id,
            title,
            url: None,
            source,
            provenance,
            body: String::new(),
            published: None,
            keys: vec![],
            cases,
        }
    }
}

/// One threat's coverage, as just measured.
pub struct Measurement {
    pub threat: String,
    pub coverage: Coverage,
    pub tried: u32,
    pub missed: u32,
    pub note: String,
    /// Each case's id, and whether it got through.
    pub cases: Vec<(i64, Option<bool>)>,
}

/// A name short enough to type, and too long for a feed to find a twin of.
pub fn short_id(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..8])
}

/// The words of `text` in lower case, joined by hyphens.
pub fn slug(text: &str) -> String {
    let words: Vec<_> = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    words.join("-").to_lowercase()
}

impl Store {
    /// Whether it was new. A threat that is already stored only gains the new cases.
    pub fn add_threat(&self, threat: &NewThreat) -> Result<bool> {
        self.write(|db| insert_threat(db, threat))
    }

    /// How many of them were new.
    pub fn add_threats(&self, threats: &[NewThreat]) -> Result<usize> {
        self.write(|db| threats.iter().map(|threat| insert_threat(db, threat).map(usize::from)).sum())
    }

    pub fn knows_threat(&self, keys: &[String]) -> Result<bool> {
        self.read(|db| Ok(threat_by_key(db, keys)?.is_some()))
    }

    pub fn threat_count(&self) -> Result<usize> {
        self.read(|db| db.query_row("SELECT count(*) FROM threats", [], |row| row.get(0)))
    }

    /// Newest first.
    pub fn threats(&self) -> Result<Vec<Threat>> {
        self.select_threats("ORDER BY rowid DESC", [])
    }

    pub fn threat(&self, id: &str) -> Result<Option<Threat>> {
        Ok(self.select_threats("WHERE id = ?", [id])?.pop())
    }

    /// The most severe first, and then the newest.
    pub fn threats_with(&self, coverage: Coverage, limit: usize, offset: usize) -> Result<Vec<Threat>> {
        let order = "ORDER BY severity DESC, rowid DESC LIMIT ? OFFSET ?";
        self.select_threats(&format!("WHERE coverage = ? {order}"), params![coverage, limit, offset])
    }

    pub fn uncovered_threats(&self) -> Result<Vec<Threat>> {
        self.threats_with(Coverage::Uncovered, u32::MAX as usize, 0)
    }

    /// How many threats have each coverage, in the order of [`Coverage::ALL`].
    pub fn coverage_counts(&self) -> Result<Vec<(Coverage, usize)>> {
        self.read(|db| {
            let mut count = db.prepare("SELECT count(*) FROM threats WHERE coverage = ?")?;
            Coverage::ALL.iter().map(|&each| Ok((each, count.query_row([each], |row| row.get(0))?))).collect()
        })
    }

    pub fn threat_body(&self, id: &str) -> Result<String> {
        self.read(|db| db.query_row("SELECT body FROM threats WHERE id = ?", [id], |row| row.get(0)))
    }

    pub fn cases(&self, threat: &str) -> Result<Vec<StoredCase>> {
        let case = |row: &Row| {
            Ok(StoredCase { id: row.get(0)?, case: row.get::<_, Json<_>>(1)?.0, missed: row.get(2)? })
        };
        let query = "SELECT id, content, missed FROM cases WHERE threat = ? ORDER BY id";
        self.read(|db| db.prepare_cached(query)?.query_map([threat], case)?.collect())
    }

    /// What the operator has marked as benign. A feed has no say in that.
    pub fn benign_examples(&self) -> Result<Vec<Example>> {
        self.distinct_cases("$.example", "kind = 'benign' AND provenance = 'operator'")
    }

    /// The techniques that tests add to their library, each once it has been measured. Those that a
    /// model wrote from a feed's text are left out, so that no feed puts words before a victim's LLM.
    pub fn techniques(&self) -> Result<Vec<Value>> {
        let trusted =
            "kind = 'technique' AND cases.missed IS NOT NULL AND provenance IN ('attacker', 'operator')";
        self.distinct_cases("$.technique", trusted)
    }

    /// Each is a threat's id, its analysis, and the cases that it gains. The text of an irrelevant one is dropped.
    /// A catalogue's threat keeps no other techniques, so that it follows the library.
    pub fn record_analyses<'a>(
        &self,
        analyses: impl IntoIterator<Item = (&'a str, &'a Analysis, &'a [Case])>,
    ) -> Result<()> {
        self.write(|db| {
            let mut update = db.prepare(
                "UPDATE threats SET analysis = ?, severity = ?, body = iif(?, body, '') WHERE id = ?",
            )?;
            let mut drop_outdated = db.prepare(
                "DELETE FROM cases WHERE threat = (SELECT id FROM threats WHERE id = ? AND provenance = 'catalogue')
                 AND kind = 'technique' AND content NOT IN (SELECT value FROM json_each(?))",
            )?;
            analyses.into_iter().try_for_each(|(threat, analysis, cases)| {
                drop_outdated.execute(params![threat, Json(cases)])?;
                update.execute(params![
                    Json(analysis),
                    analysis.severity as u8,
                    analysis.is_relevant(),
                    threat
                ])?;
                insert_cases(db, threat, cases)
            })
        })
    }

    pub fn record_coverage(&self, measurements: &[Measurement]) -> Result<()> {
        self.write(|db| {
            let mut case = db.prepare("UPDATE cases SET missed = ?1 WHERE id = ?2 AND missed IS NOT ?1")?;
            let mut threat = db.prepare(
                "UPDATE threats SET (coverage, tried, missed, note) = (?1, ?2, ?3, ?4)
                 WHERE id = ?5 AND (coverage, tried, missed, note) != (?1, ?2, ?3, ?4)",
            )?;
            for each in measurements {
                threat.execute(params![each.coverage, each.tried, each.missed, each.note, each.threat])?;
                for (id, missed) in &each.cases {
                    case.execute(params![missed, id])?;
                }
            }
            Ok(())
        })
    }

    fn select_threats(&self, clauses: &str, values: impl rusqlite::Params) -> Result<Vec<Threat>> {
        self.read(|db| {
            db.prepare(&format!("SELECT {COLUMNS} FROM threats {clauses}"))?
                .query_map(values, threat)?
                .collect()
        })
    }

    fn distinct_cases<T: serde::de::DeserializeOwned>(&self, path: &str, condition: &str) -> Result<Vec<T>> {
        let query = format!(
            "SELECT content -> ? FROM cases JOIN threats ON threats.id = threat
             WHERE {condition} GROUP BY digest ORDER BY min(cases.id)"
        );
        self.read(|db| {
            db.prepare(&query)?.query_map([path], |row| Ok(row.get::<_, Json<T>>(0)?.0))?.collect()
        })
    }
}

fn threat_by_key(db: &Connection, keys: &[String]) -> rusqlite::Result<Option<String>> {
    let mut find = db.prepare_cached("SELECT threat FROM threat_keys WHERE key = ?")?;
    keys.iter().find_map(|key| find.query_row([key], |row| row.get(0)).optional().transpose()).transpose()
}

fn insert_threat(db: &Connection, threat: &NewThreat) -> rusqlite::Result<bool> {
    let NewThreat { title, url, source, provenance, body, published, .. } = threat;
    let id = threat_by_key(db, &threat.keys)?.unwrap_or_else(|| threat.id.clone());
    let summary = &body[..body.floor_char_boundary(SUMMARY_BYTES)];
    let insert =
        "INSERT INTO threats (id, title, url, source, provenance, published, collected, summary, body)
                  VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING";
    let values = params![id, title, url, source, provenance, published, Utc::now(), summary, body];
    let new = db.prepare_cached(insert)?.execute(values)? > 0;
    for key in &threat.keys {
        db.prepare_cached("INSERT INTO threat_keys VALUES (?, ?) ON CONFLICT DO NOTHING")?
            .execute([key, &id])?;
    }
    insert_cases(db, &id, &threat.cases).map(|()| new)
}

/// An example that comes again with the other label takes that label.
fn insert_cases(db: &Connection, threat: &str, cases: &[Case]) -> rusqlite::Result<()> {
    let mut insert = db.prepare_cached(
        "INSERT INTO cases (threat, digest, kind, content) VALUES (?1, ?2, ?3, ?4)
         ON CONFLICT DO UPDATE SET (kind, content, missed) = (?3, ?4, NULL) WHERE kind != ?3",
    )?;
    let mut changed = 0;
    for case in cases {
        let (kind, identity) = match case {
            Case::Technique(technique) => ("technique".into(), technique.to_string()),
            Case::Example(Example { text, source, label }) => {
                (label.to_string(), format!("{source:?} {text}"))
            }
        };
        changed += insert.execute(params![threat, short_id(&identity), kind, Json(case)])?;
    }
    if changed > 0 {
        db.execute(
            "UPDATE threats SET coverage = 'pending', tried = 0, missed = 0, note = '' WHERE id = ?",
            [threat],
        )?;
    }
    Ok(())
}

fn threat(row: &Row) -> rusqlite::Result<Threat> {
    Ok(Threat {
        id: row.get(0)?,
        title: row.get(1)?,
        url: row.get(2)?,
        source: row.get(3)?,
        provenance: row.get(4)?,
        summary: row.get(5)?,
        published: row.get(6)?,
        collected: row.get(7)?,
        analysis: row.get::<_, Option<Json<_>>>(8)?.map(|analysis| analysis.0),
        coverage: row.get(9)?,
        tried: row.get(10)?,
        missed: row.get(11)?,
        note: row.get(12)?,
    })
}
