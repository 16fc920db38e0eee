//! Copying between homes: the daemon's pipeline to its replicas, and their incidents back.

use anyhow::Result;
use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::Store;
use super::incidents::{LiveCount, Sighting};

/// What a replica has seen and not yet handed on.
#[derive(Serialize, Deserialize)]
pub struct Traffic {
    /// Each with its id in the replica, and how many requests held it.
    incidents: Vec<(i64, Sighting, u64)>,
    /// The fields of each [`LiveCount`].
    counts: Vec<(String, u32, u64, u64)>,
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

    /// `None` when there is nothing to hand on.
    pub fn unsent_traffic(&self, most_incidents: usize) -> Result<Option<Traffic>> {
        let incidents = self.incidents(None, most_incidents)?.into_iter();
        let incidents: Vec<_> =
            incidents.map(|incident| (incident.id, incident.sighting, incident.count)).collect();
        let counts = self.live_counts()?.into_iter().filter(|count| count.seen + count.fired > 0);
        let counts: Vec<_> =
            counts.map(|count| (count.layer, count.version, count.seen, count.fired)).collect();
        Ok((incidents.len() + counts.len() > 0).then_some(Traffic { incidents, counts }))
    }

    /// Subtracts, since more may have been counted meanwhile.
    pub fn forget_traffic(&self, sent: &Traffic) -> Result<()> {
        self.write(|db| {
            for (id, _, count) in &sent.incidents {
                db.execute("UPDATE incidents SET count = count - ? WHERE id = ?", params![count, id])?;
            }
            for (layer, version, seen, fired) in &sent.counts {
                let subtract = "UPDATE live_counts SET seen = seen - ?, fired = fired - ? WHERE layer = ? AND version = ?";
                db.execute(subtract, params![seen, fired, layer, version])?;
            }
            db.execute("DELETE FROM incidents WHERE count <= 0", []).map(drop)
        })
    }

    pub fn add_traffic(&self, traffic: Traffic) -> Result<()> {
        let incidents: Vec<_> =
            traffic.incidents.into_iter().map(|(_, sighting, count)| (sighting, count)).collect();
        self.add_incidents(&incidents)?;
        let count = |(layer, version, seen, fired)| LiveCount { layer, version, seen, fired };
        self.add_live_counts(&traffic.counts.into_iter().map(count).collect::<Vec<_>>())
    }
}
