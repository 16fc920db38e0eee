//! A scratch home, and the real binary to run in it.
#![allow(dead_code, reason = "each test binary uses its own part")]

use std::fs;
use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use redan::guard::Package;
use redan::home::Home;
use redan::store::layers::{Author, Change, Evidence, Kind, Pedigree, Standing, State, Step};
use rustix::process::{Pid, Signal, kill_process};

pub const REDAN: &str = env!("CARGO_BIN_EXE_redan");

pub struct Scratch(tempfile::TempDir);

impl Scratch {
    pub fn new() -> Self {
        let scratch = Self(tempfile::tempdir().unwrap());
        // Compiling the layers again for every test would take most of the suite's time.
        let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join("compiled-layers");
        fs::create_dir_all(&cache).unwrap();
        std::os::unix::fs::symlink(cache, scratch.path().join("cache")).unwrap();
        scratch
    }

    /// With this as its `config/default.yaml`.
    pub fn with_settings(yaml: &str) -> Self {
        let scratch = Self::new();
        scratch.write("config/default.yaml", yaml);
        scratch
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    pub fn home(&self) -> Home {
        let mut home = Home::open(self.path(), true).unwrap();
        home.executable = REDAN.into();
        home
    }

    /// `redan --offline ARGS`, in this home.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(REDAN);
        command.env("REDAN_HOME", self.path()).current_dir(self.path()).arg("--offline").args(args);
        command
    }

    /// As [`Self::command`], after a line of shell such as `umask 0`.
    pub fn command_after(&self, shell: &str, args: &[&str]) -> Command {
        let mut command = Command::new("sh");
        command.args(["-ec", &format!("{shell}; exec \"$@\""), "sh", REDAN, "--offline"]).args(args);
        command.env("REDAN_HOME", self.path()).current_dir(self.path());
        command
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        self.run_with_input(args, "")
    }

    pub fn run_with_input(&self, args: &[&str], input: impl AsRef<[u8]>) -> Ran {
        let mut command = self.command(args);
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref().to_vec());
        std::thread::spawn(move || stdin.write_all(&input));
        child.wait_with_output().unwrap().into()
    }

    /// What a command that must succeed prints under `--json`.
    #[track_caller]
    pub fn json(&self, args: &[&str]) -> serde_json::Value {
        self.run(&[&["--json"], args].concat()).exits(0).json()
    }

    /// Starts a command that goes on running, such as `daemon` or `serve`.
    pub fn spawn(&self, args: &[&str]) -> Service {
        Service::start(&mut self.command(args))
    }
}

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(Output { status, stdout, stderr }: Output) -> Self {
        let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { code: status.code().unwrap_or_else(|| panic!("{status}: {stderr}")), stdout, stderr }
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}

/// Killed when dropped.
pub struct Service {
    pub child: Child,
    log: tempfile::NamedTempFile,
}

impl Service {
    pub fn start(command: &mut Command) -> Self {
        let log = tempfile::NamedTempFile::new().unwrap();
        let child = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(log.reopen().unwrap()).spawn();
        Self { child: child.unwrap(), log }
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.log.path()).unwrap()
    }

    #[track_caller]
    pub fn wait_for_log(&self, text: &str) {
        assert!(eventually(|| self.log().contains(text)), "{text:?} is not in the log:\n{}", self.log());
    }

    /// Where it listens, once it does.
    #[track_caller]
    pub fn address(&self) -> String {
        const CUE: &str = "listening on http://";
        self.wait_for_log(CUE);
        self.log().split_once(CUE).unwrap().1.lines().next().unwrap().into()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

/// Stores a version of a layer, past the gate.
pub fn add_layer(home: &Home, package: &Package, origin: Author, state: State) {
    let (layer, version) = (package.manifest.name.clone(), package.manifest.version);
    let before = home.store.layer(&layer).unwrap().map(|layer| layer.standing);
    let after = Standing { version, state, flag_only: false, pinned: false };
    let change = Change::new(Kind::Added, "a test", vec![Step { layer, before, after }]);
    let (threats, plan, evidence) = (Vec::new(), String::new(), Evidence::default());
    let pedigree = Pedigree { origin, threats, plan, evidence, source: None };
    home.store.change_layers(&change, Some((package, &pedigree))).unwrap();
}

/// Sends `request` for as long as the server reads it. Returns the whole reply, or nothing if there is none.
pub fn http(address: &str, mut request: impl Read + Send + 'static) -> String {
    let Ok(mut connection) = TcpStream::connect(address) else { return String::new() };
    let (mut sending, mut reply) = (connection.try_clone().unwrap(), Vec::new());
    std::thread::spawn(move || io::copy(&mut request, &mut sending));
    // A connection that is closed in mid-upload ends in a reset.
    connection.read_to_end(&mut reply).ok();
    String::from_utf8_lossy(&reply).into()
}

/// `headers` each end in a line break.
pub fn request(line: &str, headers: &str, body: &str) -> io::Cursor<String> {
    let head = format!("{line} HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\n{headers}");
    io::Cursor::new(format!("{head}content-length: {}\r\n\r\n{body}", body.len()))
}

/// Whether `condition` comes true before a patient observer would give up.
#[must_use]
pub fn eventually(mut condition: impl FnMut() -> bool) -> bool {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !condition() {
        if Instant::now() > deadline {
            return false;
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    true
}
