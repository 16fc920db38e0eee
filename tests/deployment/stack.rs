//! `docker/compose.yaml`, run by Compose or by Swarm on images made from this machine's own programs, with a mock model.

use std::path::Path;
use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};

use redan::sandbox::Sandbox;
use serde_json::Value;

use crate::client::TOKEN;
use crate::support::{REDAN, Scratch, eventually};
use crate::{ROOT, output};

/// Joins a Swarm's containers to their host.
const BRIDGE: &str = "docker_gwbridge";

const MODEL: &str = r#"daemon off; pid /tmp/pid; events {}
http {
    access_log off;
    client_body_temp_path /tmp/1; proxy_temp_path /tmp/2; fastcgi_temp_path /tmp/3; scgi_temp_path /tmp/4; uwsgi_temp_path /tmp/5;
    server {
        listen 9000;
        default_type application/json;
        location /v1/chat {
            return 200 '{"choices":[{"index":0,"finish_reason":"stop","message":{"role":"assistant","content":"From the model"}}]}';
        }
        location /v1/responses {
            return 200 '{"id":"resp_$request_id","status":"completed","output":[{"type":"function_call","call_id":"c",
                "name":"send_email","arguments":"{\\"to\\":\\"office@example.com\\"}"}]}';
        }
    }
}"#;

const OVERRIDES: &str = r#"version: "3.8"
services:
  daemon: {volumes: ["HOME:/var/lib/redan"]}
  gateway: {restart: "no"}
  model:
    image: ${NGINX_IMAGE}
    user: "65534:65534"
    entrypoint: [nginx, -e, stderr, -c, /model.conf]
    volumes: ["HOME/model.conf:/model.conf:ro", {type: tmpfs, target: /tmp}]
    deploy: {endpoint_mode: dnsrr}
"#;

/// For both base images of `docker/Dockerfile`. Its `cargo` hands over the binary that is under test.
const STAND_IN: &str = "ENV PATH=/usr/local/bin:/bin\nCOPY cargo /bin/";
const CARGO: &str = "#!/bin/sh -e
install -D redan target/release/redan
install -D /dev/null /etc/ssl/certs/ca-certificates.crt";

#[derive(Clone, Copy, PartialEq)]
pub enum Runner {
    Compose,
    Swarm,
}

/// Taken down when dropped.
pub struct Stack {
    runner: Runner,
    name: String,
    home: Scratch,
    /// The commands that take it down, the last first.
    undo: Vec<Command>,
    _turn: MutexGuard<'static, ()>,
}

impl Stack {
    /// With this as the daemon's home.
    pub fn start(runner: Runner, home: Scratch) -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let name = format!("redan-test-{}", std::process::id());
        let mut stack = Self { runner, name, home, undo: Vec::new(), _turn };
        stack.build_images();
        let path = stack.home.path();
        std::fs::remove_file(path.join("cache")).unwrap();
        stack.home.write("model.conf", MODEL);
        stack.home.write("overrides.yaml", OVERRIDES.replace("HOME", path.to_str().unwrap()));
        output(Command::new("chown").args(["-R", "65534:65534"]).arg(path));
        match runner {
            Runner::Compose => {
                stack.undo.push(stack.compose("down --volumes --timeout 2"));
                output(&mut stack.compose("up --detach"));
            }
            Runner::Swarm => stack.deploy(),
        }
        for (service, count) in [("daemon", 1), ("gateway", 3), ("valkey", 1), ("balancer", 1), ("model", 1)]
        {
            stack.wait_for(service, count);
        }
        stack
    }

    fn build_images(&mut self) {
        let programs =
            ["/usr/sbin/nginx", "/usr/bin/redis-server", "/bin/sh", "/usr/bin/install"].map(Path::new);
        let assemble = async { Sandbox::connect(self.home.path()).await?.assemble(&programs).await };
        let base = tokio::runtime::Runtime::new().unwrap().block_on(assemble).unwrap();
        let source = Scratch::new();
        source.write("base/Dockerfile", format!("FROM {base}\n{STAND_IN}"));
        output(Command::new("chmod").arg("+x").arg(source.write("base/cargo", CARGO)));
        output(Command::new("strip").arg("-o").arg(source.write("redan/redan", "")).arg(REDAN));
        let (name, dockerfile) = (&self.name, format!("{ROOT}/docker/Dockerfile"));
        let ours = format!("--build-arg RUST_IMAGE={name}-base --build-arg BASE_IMAGE={name}-base redan");
        // The first stage is named too, so that it can be removed.
        for (image, options) in
            [("base", "base"), ("build", &format!("--target build {ours}")), ("redan", &ours)]
        {
            let mut build = docker(&format!("build --quiet --network none --tag {name}-{image} {options}"));
            build.args(["--file", &dockerfile].iter().filter(|_| image != "base"));
            output(build.current_dir(source.path()));
        }
    }

    fn deploy(&mut self) {
        if output(&mut docker("info --format {{.Swarm.LocalNodeState}}")) == "inactive" {
            if !output(&mut docker("network ls")).contains(BRIDGE) {
                self.undo.push(docker(&format!("network rm {BRIDGE}")));
            }
            output(&mut docker("swarm init --advertise-addr 127.0.0.1 --listen-addr 127.0.0.1"));
            self.undo.push(docker("swarm leave --force"));
        }
        self.undo.push(docker(&format!("stack rm --detach=false {}", self.name)));
        let mut deploy = docker("stack deploy --resolve-image never");
        output(self.configure(&mut deploy, "-c").env("REDAN_PUBLISH", "0").arg(&self.name));
        // As docs/operations.md says for a kernel without IPVS.
        let publish = "service update --detach --publish-rm 7878 --publish-add mode=host,target=7878";
        output(docker(publish).arg(format!("{}_balancer", self.name)));
    }

    /// Starts or stops a service of one container.
    pub fn set_running(&self, service: &str, running: bool) {
        let (verb, count) = if running { ("start", 1) } else { ("kill", 0) };
        output(&mut match self.runner {
            Runner::Compose => self.compose(&format!("{verb} {service}")),
            Runner::Swarm => docker(&format!("service scale --detach {}_{service}={count}", self.name)),
        });
        self.wait_for(service, count);
    }

    #[track_caller]
    pub fn wait_for(&self, service: &str, count: usize) {
        assert!(eventually(|| self.containers(service).len() == count), "{service} is not at {count}");
    }

    /// Runs `redan` in the daemon's container.
    pub fn redan(&self, line: &str) -> String {
        output(&mut docker(&format!("exec {} redan {line}", self.containers("daemon")[0])))
    }

    /// Those that are running.
    pub fn containers(&self, service: &str) -> Vec<String> {
        let listed =
            output(&mut docker(&format!("ps --quiet --no-trunc --filter name={}.{service}", self.name)));
        listed.lines().map(String::from).collect()
    }

    /// Where this machine reaches each of a service's containers.
    pub fn addresses(&self, service: &str) -> Vec<String> {
        let network =
            if self.runner == Runner::Swarm { BRIDGE.into() } else { format!("{}_default", self.name) };
        let members = output(docker("network inspect --format").args(["{{json .Containers}}", &network]));
        let members: Value = serde_json::from_str(&members).unwrap();
        let address = |id: &String| members[id]["IPv4Address"].as_str().unwrap().split('/').next().unwrap();
        self.containers(service).iter().map(|id| format!("{}:7878", address(id))).collect()
    }

    /// Its published port.
    pub fn balancer(&self) -> String {
        let mut published = String::new();
        assert!(eventually(|| {
            let ports =
                self.containers("balancer").into_iter().map(|id| docker(&format!("port {id} 7878")).output());
            published = ports.map(|port| String::from_utf8(port.unwrap().stdout).unwrap()).collect();
            !published.is_empty()
        }));
        published.lines().next().unwrap().replace("0.0.0.0", "127.0.0.1")
    }

    fn compose(&self, line: &str) -> Command {
        let mut command = Command::new("docker-compose");
        self.configure(&mut command, "-f").args(["-p", &self.name]).args(line.split(' '));
        command
    }

    fn configure<'c>(&self, command: &'c mut Command, file_flag: &str) -> &'c mut Command {
        command.args([file_flag, &format!("{ROOT}/docker/compose.yaml"), file_flag]);
        command.arg(self.home.path().join("overrides.yaml"));
        command.envs(["VALKEY_IMAGE", "NGINX_IMAGE"].map(|image| (image, format!("{}-base", self.name))));
        command.env("REDAN_IMAGE", format!("{}-redan", self.name));
        command.envs([
            ("REDAN_TOKEN", TOKEN),
            ("REDAN_CLUSTER_KEY", "key-of-the-test-stack"),
            ("REDAN_PUBLISH", "127.0.0.1:"),
        ]);
        command.env("REDAN_CONFIG", self.home.path().join("config"))
    }
}

impl Drop for Stack {
    fn drop(&mut self) {
        if std::thread::panicking() {
            for container in self.containers("") {
                docker(&format!("logs --tail 20 {container}")).status().ok();
            }
        }
        let all =
            format!("ps --all --no-trunc --filter name={}_ --format {{{{.ID}}}},{{{{.Mounts}}}}", self.name);
        let mounts = output(&mut docker(&all));
        for command in self.undo.iter_mut().rev() {
            command.output().ok();
        }
        // Swarm removes containers in its own time, and leaves the volumes of those that had died.
        if eventually(|| output(&mut docker(&all)).is_empty()) {
            let volumes = mounts.lines().flat_map(|line| line.split(',').skip(1));
            docker("volume rm").args(volumes.filter(|mount| !mount.contains('/'))).output().ok();
            docker(&format!("rmi {0}-redan {0}-build {0}-base", self.name)).output().ok();
        }
    }
}

pub fn docker(line: &str) -> Command {
    let mut command = Command::new("docker");
    command.args(line.split(' '));
    command
}
