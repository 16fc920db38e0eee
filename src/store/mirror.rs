//! Copying between homes: the daemon's pipeline to its replicas, and their incidents back.

use anyhow::Result;
use chrono::Utc;
use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::incidents::{Incident, LiveCount, add_incident, add_live_count, incident, live_count};
use super::{Json, Store};

const INCIDENTS_PER_BATCH: usize = 500;
/// Beyond this the daemon is away, and incidents stay where retention bounds them.
const MOST_BATCHES: usize = 100;
/// About nine hours' worth, from three busy replicas.
const RECEIPTS_KEPT: i64 = 100_000;

/// What a replica has seen.
#[derive(Serialize, Deserialize)]
struct Traffic {
    incidents: Vec<Incident>,
    counts: Vec<LiveCount>,
}

impl Store {
    /// The current version of each layer, their order and the exceptions, as JSON. A retired layer is
    /// left out unless the text of the `settings` names it, since they are checked against it.
    pub fn export_pipeline(&self, settings: &str) -> Result<String> {
        let export = "SELECT json_object(
            'layers', json((SELECT json_group_array(json_array(
                name, version, hash, created, manifest, pedigree, hex(component), hex(data), standing) ORDER BY name)
                FROM layers JOIN layer_versions USING (name) WHERE version = standing ->> 'version'
                AND (standing ->> 'state' != 'retired' OR instr(?, name)))),
            'order', json((SELECT json_group_array(name ORDER BY position) FROM layer_order)),
            'exceptions', json((SELECT json_group_array(json_array(id, fingerprint, layer, rule, created) ORDER BY id)
                FROM exceptions)))";
        self.read(|db| db.query_row(export, [settings], |row| row.get(0)))
    }

    /// Puts another home's pipeline in the place of this one's.
    pub fn import_pipeline(&self, pipeline: &str) -> Result<()> {
        self.write(|db| {
            db.execute_batch(
                "DELETE FROM layers; DELETE FROM layer_versions; DELETE FROM layer_order; DELETE FROM exceptions;
                 UPDATE pipeline SET revision = revision + 1",
            )?;
            for import in [
                "INSERT INTO layer_versions (name, version, hash, created, manifest, pedigree, component, data)
                 SELECT value ->> 0, value ->> 1, value ->> 2, value ->> 3, value ->> 4, value ->> 5,
                        unhex(value ->> 6), unhex(value ->> 7) FROM json_each(?, '$.layers')",
                "INSERT INTO layers (name, standing) SELECT value ->> 0, value ->> 8 FROM json_each(?, '$.layers')",
                "INSERT INTO layer_order SELECT key, value FROM json_each(?, '$.order')",
                "INSERT INTO exceptions (id, fingerprint, layer, rule, created, incident, note)
                 SELECT value ->> 0, value ->> 1, value ->> 2, value ->> 3, value ->> 4, 0, ''
                 FROM json_each(?, '$.exceptions')",
            ] {
                db.execute(import, [pipeline])?;
            }
            Ok(())
        })
    }

    /// Moves incidents and live counts into the outbox, as far as that has room.
    pub fn pack_traffic(&self) -> Result<()> {
        let oldest =
            "DELETE FROM incidents WHERE id IN (SELECT id FROM incidents ORDER BY id LIMIT ?) RETURNING *";
        self.write(|db| {
            for _ in db.query_row("SELECT count(*) FROM outbox", [], |row| row.get(0))?..MOST_BATCHES {
                let traffic = Traffic {
                    incidents: db
                        .prepare(oldest)?
                        .query_map([INCIDENTS_PER_BATCH], incident)?
                        .collect::<Result<_, _>>()?,
                    counts: db
                        .prepare("DELETE FROM live_counts RETURNING *")?
                        .query_map([], live_count)?
                        .collect::<Result<_, _>>()?,
                };
                if traffic.incidents.is_empty() && traffic.counts.is_empty() {
                    break;
                }
                // Names sort by age, since only an incident's first sighting carries its text.
                let batch = format!("{} {:x}", Utc::now().timestamp_micros(), rand::random::<u64>());
                db.execute("INSERT INTO outbox VALUES (?, ?)", params![batch, Json(traffic)])?;
            }
            Ok(())
        })
    }

    /// The names of its batches, oldest first.
    pub fn outbox(&self) -> Result<Vec<String>> {
        self.read(|db| {
            db.prepare("SELECT batch FROM outbox ORDER BY batch")?.query_map([], |row| row.get(0))?.collect()
        })
    }

    pub fn batch(&self, name: &str) -> Result<String> {
        self.read(|db| db.query_row("SELECT traffic FROM outbox WHERE batch = ?", [name], |row| row.get(0)))
    }

    pub fn forget_batch(&self, name: &str) -> Result<()> {
        self.write(|db| db.execute("DELETE FROM outbox WHERE batch = ?", [name]).map(drop))
    }

    /// Takes in a batch from another home's outbox, unless it has come before.
    pub fn add_batch(&self, name: &str, batch: &[u8]) -> Result<()> {
        let Ok(Traffic { incidents, counts }) = serde_json::from_slice(batch) else {
            // An error would hold up every batch behind it.
            tracing::warn!("incidents from a replica of another version are dropped");
            return Ok(());
        };
        self.write(|db| {
            if db.execute("INSERT OR IGNORE INTO receipts (batch) VALUES (?)", [name])? == 0 {
                return Ok(());
            }
            db.execute("DELETE FROM receipts WHERE id <= ?", [db.last_insert_rowid() - RECEIPTS_KEPT])?;
            for Incident { sighting, count, first_seen, last_seen, .. } in &incidents {
                add_incident(db, sighting, *count, [*first_seen, *last_seen])?;
            }
            counts.iter().try_for_each(|count| add_live_count(db, count))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_that_comes_twice_counts_once_and_a_full_outbox_loses_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let [replica, daemon] =
            ["replica", "daemon"].map(|name| Store::open(&folder.path().join(name)).unwrap());
        let count = |seen| [LiveCount { layer: "mine".into(), version: 1, seen, fired: 0 }];
        for _ in 0..MOST_BATCHES + 5 {
            replica.add_live_counts(&count(1)).unwrap();
            replica.pack_traffic().unwrap();
        }
        assert_eq!(replica.live_counts().unwrap(), count(5));

        for name in [replica.outbox().unwrap(), replica.outbox().unwrap()].concat() {
            daemon.add_batch(&name, replica.batch(&name).unwrap().as_bytes()).unwrap();
        }
        assert_eq!(daemon.live_counts().unwrap(), count(MOST_BATCHES as u64));
    }
}
