//! All of a home's state, in SQLite. Each module adds the queries of one topic to [`Store`].

pub mod audits;
pub mod calls;
pub mod incidents;
pub mod layers;
mod mirror;
mod retention;
pub mod runs;
pub mod sources;
pub mod threats;
pub mod trials;

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{Connection, ErrorCode, ToSql, Transaction, TransactionBehavior};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Entry N takes a database from format N to N + 1. A released entry never changes.
const MIGRATIONS: &[&str] = &[include_str!("migrations/1.sql"), include_str!("migrations/2.sql")];

const WAIT_FOR_LOCK: Duration = Duration::from_secs(15);

pub struct Store {
    /// A connection of its own, so that reading never waits behind a write that waits for a lock.
    reader: Mutex<Connection>,
    writer: Mutex<Connection>,
}

impl Store {
    pub fn open(path: &Path) -> Result<Self> {
        Self::open_with(path, MIGRATIONS).map_err(|error| {
            // SQLite calls it an I/O error when it cannot size its shared memory.
            let space = path.parent().and_then(|folder| rustix::fs::statvfs(folder).ok());
            let cause = match error.downcast_ref().and_then(rusqlite::Error::sqlite_error_code) {
                Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
                    ", which must be restored from a backup"
                }
                _ if space.is_some_and(|space| space.f_bavail * space.f_frsize < 1 << 20) => {
                    " on a disk that is full"
                }
                _ => "",
            };
            error.context(format!("opening {}{cause}", path.display()))
        })
    }

    fn open_with(path: &Path, migrations: &[&str]) -> Result<Self> {
        let private = |path: &Path| File::options().append(true).create(true).mode(0o600).open(path);
        // SQLite does not wait for a lock when it first turns to WAL, so openers take turns.
        let turn = private(&path.with_extension("lock"))?;
        turn.lock()?;
        if !path.exists() {
            private(path)?;
        }
        let mut db = connect(path)?;
        db.execute_batch("PRAGMA journal_mode = WAL")?;
        let format: usize = db.pragma_query_value(None, "user_version", |row| row.get(0))?;
        ensure!(format <= migrations.len(), "a newer Redan wrote it (format {format}); upgrade Redan");
        for (done, migration) in migrations.iter().enumerate().skip(format) {
            let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
            transaction.execute_batch(migration)?;
            transaction.pragma_update(None, "user_version", done + 1)?;
            transaction.commit()?;
        }
        Ok(Self { reader: db.into(), writer: connect(path)?.into() })
    }

    /// Looks for damage in the file.
    pub fn check(&self) -> Result<()> {
        let verdict: String = self.read(|db| db.query_row("PRAGMA quick_check", [], |row| row.get(0)))?;
        ensure!(verdict == "ok", "the database is damaged; restore redan.db from a backup: {verdict}");
        Ok(())
    }

    fn read<T>(&self, query: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        query(&lock(&self.reader)).context("reading the database")
    }

    /// All of `change` is stored, or none of it.
    fn write<T>(&self, change: impl FnOnce(&Transaction) -> rusqlite::Result<T>) -> Result<T> {
        let mut db = lock(&self.writer);
        let written = db.transaction_with_behavior(TransactionBehavior::Immediate).and_then(|transaction| {
            let result = change(&transaction)?;
            transaction.commit().map(|()| result)
        });
        written.context("writing to the database")
    }
}

fn connect(path: &Path) -> rusqlite::Result<Connection> {
    let db = Connection::open(path)?;
    db.busy_timeout(WAIT_FOR_LOCK)?;
    db.execute_batch("PRAGMA foreign_keys = ON").map(|()| db)
}

fn lock(connection: &Mutex<Connection>) -> MutexGuard<'_, Connection> {
    // A panic rolls its transaction back, so the connection is still sound.
    connection.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A column that holds any serde value as JSON.
struct Json<T>(T);

impl<T: Serialize> ToSql for Json<T> {
    fn to_sql(&self, column: Assign) -> rusqlite::Result<()> {
        serde_json::to_string(&self.0)?.into_sql(column)
    }
}

impl<T: DeserializeOwned> FromSql for Json<T> {
    fn column_result(value: ValueRef) -> FromSqlResult<Self> {
        serde_json::from_str(value.as_str()?).map(Self).map_err(FromSqlError::other)
    }
}

/// Stores enums without fields under their serde names, and displays them so.
macro_rules! named {
    ($($name:ty),+) => {$(
        impl std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
                serde::Serialize::serialize(self, formatter)
            }
        }

        impl rusqlite::ToSql for $name {
            fn to_sql(&self, column: rusqlite::types::Assign) -> rusqlite::Result<()> {
                self.to_string().into_sql(column)
            }
        }

        impl rusqlite::types::FromSql for $name {
            fn column_result(value: rusqlite::types::ValueRef) -> rusqlite::types::FromSqlResult<Self> {
                serde_json::from_value(value.as_str()?.into()).map_err(rusqlite::types::FromSqlError::other)
            }
        }
    )+};
}
use named;

#[cfg(test)]
mod tests {
    use super::*;

    const FIRST: &str = "CREATE TABLE notes (text TEXT); INSERT INTO notes VALUES ('kept');";

    fn note(store: &Store, column: &str) -> Result<String> {
        store.read(|db| db.query_row(&format!("SELECT {column} FROM notes"), [], |row| row.get(0)))
    }

    #[test]
    fn a_later_format_migrates_and_an_earlier_program_refuses_it() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("db");
        Store::open_with(&path, &[FIRST]).unwrap();

        let store =
            Store::open_with(&path, &[FIRST, "ALTER TABLE notes ADD author TEXT DEFAULT 'none'"]).unwrap();
        assert_eq!(note(&store, "text || author").unwrap(), "keptnone");

        let error = Store::open_with(&path, &[FIRST]).err().unwrap();
        assert!(error.to_string().contains("newer Redan"), "{error}");
    }

    #[test]
    fn a_failed_migration_changes_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("db");
        assert!(Store::open_with(&path, &[FIRST, "DELETE FROM notes; NOT SQL"]).is_err());
        assert_eq!(note(&Store::open_with(&path, &[FIRST]).unwrap(), "text").unwrap(), "kept");
    }
}
