//! Deleting what would otherwise pile up. Incidents, trials and calls are pruned as they are written.

use anyhow::Result;
use rusqlite::params;

use super::threats::Provenance;
use super::{Json, Store};

/// Of each kind of record: a nightly job's for nearly three years.
const RECORDS: usize = 1000;
const ATTEMPTS_PER_THREAT: usize = 50;
const AUDITS_PER_PATH: usize = 100;

impl Store {
    /// Keeps `most` threats of this provenance, the newest and the relevant first, and all that a stored layer came from.
    pub fn prune_threats(&self, provenance: Provenance, most: u32) -> Result<()> {
        let prune = "DELETE FROM threats WHERE id IN (
                         SELECT id FROM threats WHERE provenance = ?
                         AND id NOT IN (SELECT value FROM layer_versions, json_each(pedigree, '$.threats'))
                         ORDER BY coverage = 'irrelevant', rowid DESC LIMIT -1 OFFSET ?
                     )";
        self.write(|db| {
            db.execute(prune, params![provenance, most])?;
            db.execute("DELETE FROM attempts WHERE threat NOT IN (SELECT id FROM threats)", []).map(drop)
        })
    }

    /// Of the versions that are out of use, keeps the `most` that were last in a change. A retired layer
    /// goes with its current version, unless the operator retired it or it is `spared`.
    pub fn prune_layers(&self, most: u32, spared: &[&String]) -> Result<()> {
        let surplus = "
            SELECT name, version, version = standing ->> 'version' AS is_current
            FROM layer_versions JOIN layers USING (name)
            LEFT JOIN (SELECT name, version, max(change) AS last FROM layer_mentions GROUP BY 1, 2) USING (name, version)
            WHERE NOT is_current OR standing ->> 'state' = 'retired' AND NOT standing ->> 'pinned'
                                    AND name NOT IN (SELECT value FROM json_each(?))
            ORDER BY last DESC, name, version DESC LIMIT -1 OFFSET ?";
        self.write(|db| {
            let surplus: Vec<(String, u32, bool)> = db
                .prepare(surplus)?
                .query_map(params![Json(spared), most], |row| row.try_into())?
                .collect::<Result<_, _>>()?;
            for (name, version, is_current) in surplus {
                for (table, column) in [("layer_versions", "name"), ("live_counts", "layer")] {
                    let delete = format!("DELETE FROM {table} WHERE {column} = ? AND (version = ? OR ?)");
                    db.execute(&delete, params![name, version, is_current])?;
                }
                for table in ["layers", "layer_worth", "layer_order"] {
                    db.execute(
                        &format!("DELETE FROM {table} WHERE name = ? AND ?"),
                        params![name, is_current],
                    )?;
                }
            }
            Ok(())
        })
    }

    /// Keeps the newest runs, tests, changes, attempts and audits. Returns the files of the audits that went.
    pub fn prune_history(&self) -> Result<Vec<String>> {
        let prune = |table: &str, group: &str, most: usize| {
            format!(
                "DELETE FROM {table} WHERE rowid IN (SELECT old FROM (
                     SELECT rowid AS old, row_number() OVER (PARTITION BY {group} ORDER BY rowid DESC) AS age FROM {table}
                 ) WHERE age > {most})"
            )
        };
        self.write(|db| {
            for (table, group, most) in [
                ("runs", "job", RECORDS),
                ("tests", "NULL", RECORDS),
                ("layer_changes", "NULL", 10 * RECORDS),
                ("attempts", "threat", ATTEMPTS_PER_THREAT),
            ] {
                db.execute(&prune(table, group, most), [])?;
            }
            let audits = prune("audits", "path", AUDITS_PER_PATH) + " RETURNING record";
            db.prepare(&audits)?.query_map([], |row| row.get(0))?.collect()
        })
    }
}
