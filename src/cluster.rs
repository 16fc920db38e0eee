//! What a daemon and its replicas share, in Redis or Valkey.
//!
//! Values are sealed with the cluster's key, so whoever can reach the server can neither read a
//! conversation nor plant a layer. No request waits for a server that is down: the first failure
//! drops the connection, and only [`Cluster::reconnect`] makes a new one.

use std::collections::BTreeSet;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use chacha20poly1305::XChaCha20Poly1305;
use chacha20poly1305::aead::{Aead, KeyInit, Payload};
use redis::{Client, Connection, ConnectionAddr, RedisError, RedisResult};
use sha2::{Digest, Sha256};

use crate::guard::SharedCounters;
use crate::input::BadInput;

const SHORTEST_KEY: usize = 16;
const NONCE_BYTES: usize = 24;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(1);
const RECEIPT_SECONDS: u64 = 600;

pub struct Cluster {
    client: Client,
    cipher: XChaCha20Poly1305,
    /// Keys the hash that hides each name, so clusters with different keys never meet.
    names: Sha256,
    /// For what a request waits on.
    quick: Line,
    /// For layer sets and incidents, which may be large.
    bulk: Line,
}

struct Line {
    connection: Mutex<Option<Connection>>,
    timeout: Duration,
}

impl Cluster {
    pub fn new(url: &str, key: &str, offline: bool) -> Result<Self, BadInput> {
        let client = Client::open(url)
            .map_err(|_| BadInput("--redis takes a URL such as redis://host:6379".into()))?;
        if let ConnectionAddr::Tcp(host, _) = client.get_connection_info().addr()
            && offline
            && !crate::net::is_loopback(host)
        {
            return Err(BadInput(format!("--offline allows no connection to {host}")));
        }
        if key.len() < SHORTEST_KEY {
            let advice = "the same for the daemon and its replicas; `openssl rand -hex 32` makes one";
            return Err(BadInput(format!(
                "REDAN_CLUSTER_KEY must have {SHORTEST_KEY} characters or more, {advice}"
            )));
        }
        let derive = |purpose: &str| Sha256::new_with_prefix(purpose).chain_update(key).finalize();
        let line = |millis| Line { connection: Mutex::default(), timeout: Duration::from_millis(millis) };
        Ok(Self {
            client,
            cipher: XChaCha20Poly1305::new(&<[u8; 32]>::from(derive("values")).into()),
            names: Sha256::new_with_prefix(derive("names")),
            quick: line(250),
            bulk: line(10_000),
        })
    }

    /// Makes the connections that are missing. It may wait, so call it off the request path.
    pub fn reconnect(&self) -> Result<()> {
        for line in [&self.quick, &self.bulk] {
            if line.run(|server| redis::cmd("PING").exec(server)).is_err() {
                let connection =
                    self.client.get_connection_with_timeout(CONNECT_TIMEOUT).map_err(|error| {
                        // Or a replica that is stopping would wait for a server that hangs.
                        *self.bulk.lock() = None;
                        describe(error)
                    })?;
                connection.set_read_timeout(Some(line.timeout))?;
                connection.set_write_timeout(Some(line.timeout))?;
                *line.lock() = Some(connection);
            }
        }
        Ok(())
    }

    /// Shares a value for a while, if the server is there.
    pub fn remember(&self, name: &str, value: &[u8], lifetime: Duration) {
        let mut set = redis::cmd("SET");
        set.arg(self.key(name)).arg(self.seal(name, value)).arg("EX").arg(lifetime.as_secs());
        self.quick.run(|server| set.exec(server)).ok();
    }

    /// `None` also when the server is down.
    pub fn recall(&self, name: &str) -> Option<Vec<u8>> {
        let sealed: Option<Vec<u8>> =
            self.quick.run(|server| redis::cmd("GET").arg(self.key(name)).query(server)).ok()?;
        self.open(name, &sealed?).ok()
    }

    /// The hash of the value that was last published under this name.
    pub fn published_hash(&self, name: &str) -> Result<Option<String>> {
        self.bulk.run(|server| redis::cmd("HGET").arg(self.key(name)).arg("hash").query(server))
    }

    pub fn publish(&self, name: &str, hash: &str, value: &[u8]) -> Result<()> {
        let mut set = redis::cmd("HSET");
        set.arg(self.key(name)).arg(("hash", hash)).arg("value").arg(self.seal(name, value));
        self.bulk.run(|server| set.exec(server))
    }

    pub fn fetch(&self, name: &str) -> Result<Vec<u8>> {
        let sealed: Vec<u8> =
            self.bulk.run(|server| redis::cmd("HGET").arg(self.key(name)).arg("value").query(server))?;
        self.open(name, &sealed)
    }

    /// Leaves a letter in a mailbox, unless it is there already, and says whether it has been collected.
    /// The server may lose it, so a sender repeats this until it has.
    pub fn deliver(
        &self,
        mailbox: &str,
        name: &str,
        letter: impl FnOnce() -> Result<String>,
    ) -> Result<bool> {
        let (key, mut ask) = (self.key(mailbox), redis::pipe());
        ask.atomic().cmd("HEXISTS").arg(&key).arg(name).cmd("EXISTS").arg(self.receipt(name));
        let (waiting, collected): (bool, bool) = self.bulk.run(|server| ask.query(server))?;
        if !waiting && !collected {
            let sealed = self.seal(name, letter()?.as_bytes());
            self.bulk.run(|server| redis::cmd("HSET").arg(&key).arg(name).arg(sealed).exec(server))?;
        }
        Ok(collected)
    }

    /// Hands each letter to `keep`, in the order of their names, and leaves a receipt once it is kept.
    pub fn collect(&self, mailbox: &str, mut keep: impl FnMut(&str, &[u8]) -> Result<()>) -> Result<()> {
        let key = self.key(mailbox);
        let names: BTreeSet<String> = self.bulk.run(|server| redis::cmd("HKEYS").arg(&key).query(server))?;
        for name in &names {
            let sealed: Vec<u8> =
                self.bulk.run(|server| redis::cmd("HGET").arg(&key).arg(name).query(server))?;
            let mut done = redis::pipe();
            done.atomic().cmd("HDEL").arg(&key).arg(name);
            match self.open(name, &sealed) {
                Ok(letter) => {
                    keep(name, &letter)?;
                    done.cmd("SET").arg(self.receipt(name)).arg(("", "EX", RECEIPT_SECONDS));
                }
                Err(error) => tracing::warn!("{error}"),
            }
            self.bulk.run(|server| done.exec(server))?;
        }
        Ok(())
    }

    fn receipt(&self, letter: &str) -> String {
        self.key(&format!("receipt {letter}"))
    }

    fn key(&self, name: &str) -> String {
        format!("redan:{}", hex::encode(&self.names.clone().chain_update(name).finalize()[..16]))
    }

    fn seal(&self, name: &str, value: &[u8]) -> Vec<u8> {
        let nonce: [u8; NONCE_BYTES] = rand::random();
        let sealed = self.cipher.encrypt(&nonce.into(), Payload { msg: value, aad: name.as_bytes() });
        [&nonce[..], &sealed.expect("far below the cipher's limit")].concat()
    }

    fn open(&self, name: &str, sealed: &[u8]) -> Result<Vec<u8>> {
        let opened = sealed.split_first_chunk::<NONCE_BYTES>().and_then(|(nonce, msg)| {
            self.cipher.decrypt(nonce.into(), Payload { msg, aad: name.as_bytes() }).ok()
        });
        opened.context("a value in Redis was not sealed with the cluster's key, and is ignored")
    }
}

impl SharedCounters for Cluster {
    fn add(&self, name: &str, amount: u64, window: Duration) -> Option<u64> {
        // One command, since the client would wait out its timeout for each reply of a transaction.
        const ADD: &str = "redis.call('SET', KEYS[1], 0, 'NX', 'EX', ARGV[1])
                           return redis.call('INCRBY', KEYS[1], ARGV[2])";
        let mut add = redis::cmd("EVAL");
        add.arg((ADD, 1, self.key(&format!("counter {name}")), window.as_secs().max(1), amount));
        self.quick.run(|server| add.query(server)).ok()
    }
}

impl Line {
    fn run<T>(&self, command: impl FnOnce(&mut Connection) -> RedisResult<T>) -> Result<T> {
        let mut slot = self.lock();
        let result = command(slot.as_mut().context("Redis is out of reach")?);
        result.map_err(|error| {
            // After a time-out, a late reply would be taken for the answer to the next command.
            *slot = None;
            describe(error)
        })
    }

    fn lock(&self) -> MutexGuard<'_, Option<Connection>> {
        self.connection.lock().expect("nothing panics under this lock")
    }
}

fn describe(error: RedisError) -> anyhow::Error {
    if error.is_timeout() { anyhow!("Redis does not answer") } else { anyhow!("Redis: {error}") }
}
