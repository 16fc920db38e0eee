//! `docker/compose.yaml`, run on images made from this machine's own programs, with a mock model.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::Command;

use redan::sandbox::Sandbox;
use serde_json::{Value, json};

use crate::support::{REDAN, Scratch};
use crate::{ROOT, output};

const TOKEN: &str = "token-of-the-test-stack";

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
  gateway: {ports: ["127.0.0.1::7878"], restart: "no"}
  model:
    image: ${NGINX_IMAGE}
    user: "65534:65534"
    entrypoint: [nginx, -e, stderr, -c, /model.conf]
    volumes: ["HOME/model.conf:/model.conf:ro", {type: tmpfs, target: /tmp}]
"#;

/// Taken down when dropped.
pub struct Stack {
    name: String,
    home: Scratch,
}

impl Stack {
    /// With this as the daemon's home.
    pub fn start(home: Scratch) -> Self {
        let stack = Self { name: format!("redan-test-{}", std::process::id()), home };
        let path = stack.home.path();
        std::fs::remove_file(path.join("cache")).unwrap();
        stack.home.write("model.conf", MODEL);
        stack.home.write("overrides.yaml", OVERRIDES.replace("HOME", path.to_str().unwrap()));

        let programs = ["/usr/sbin/nginx", "/usr/bin/redis-server"].map(Path::new);
        let assemble = async { Sandbox::connect(path).await?.assemble(&programs).await };
        let base = tokio::runtime::Runtime::new().unwrap().block_on(assemble).unwrap();
        let dockerfile =
            format!("FROM {base}\nCOPY redan /bin/\nCOPY --chown=65534:65534 home /var/lib/redan");
        stack.home.write("image/Dockerfile", dockerfile);
        stack.home.write("image/home/.keep", "");
        std::fs::copy(REDAN, path.join("image/redan")).unwrap();
        output(
            Command::new("docker").args(["build", "--quiet", "--tag", &stack.name]).arg(path.join("image")),
        );

        output(Command::new("chown").args(["-R", "65534:65534"]).arg(path));
        stack.compose(&["up", "--detach"]);
        stack
    }

    pub fn compose(&self, args: &[&str]) -> String {
        output(self.command("docker-compose").args(["-p", &self.name]).args(self.files("-f")).args(args))
    }

    /// What Swarm would deploy.
    pub fn as_swarm_stack(&self) -> String {
        output(self.command("docker").args(["stack", "config"]).args(&self.files("-c")[..2]))
    }

    /// Runs `redan` in the daemon's container.
    pub fn redan(&self, args: &[&str]) -> String {
        output(Command::new("docker").args(["exec", &self.containers("daemon")[0], "redan"]).args(args))
    }

    pub fn containers(&self, service: &str) -> Vec<String> {
        self.compose(&["ps", "--quiet", service]).lines().map(String::from).collect()
    }

    /// The loopback address of each of a service's containers.
    pub fn addresses(&self, service: &str) -> Vec<String> {
        let address = |container: &String| output(Command::new("docker").args(["port", container, "7878"]));
        self.containers(service).iter().map(address).collect()
    }

    fn files(&self, flag: &str) -> [String; 4] {
        let overrides = self.home.path().join("overrides.yaml").display().to_string();
        [flag.into(), format!("{ROOT}/docker/compose.yaml"), flag.into(), overrides]
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.envs(["REDAN_IMAGE", "VALKEY_IMAGE", "NGINX_IMAGE"].map(|image| (image, &self.name)));
        command.envs([
            ("REDAN_TOKEN", TOKEN),
            ("REDAN_CLUSTER_KEY", "key-of-the-test-stack"),
            ("REDAN_PUBLISH", "127.0.0.1:"),
        ]);
        command.env("REDAN_CONFIG", self.home.path().join("config"));
        command
    }
}

impl Drop for Stack {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.compose(&["logs", "--no-color", "--tail", "20"]));
        }
        self.compose(&["down", "--volumes", "--timeout", "2"]);
        Command::new("docker").args(["rmi", &self.name]).output().ok();
    }
}

pub fn chat(address: &str, client: &str, text: &str) -> String {
    post(
        address,
        "/v1/chat/completions",
        client,
        json!({"model": "m", "messages": [{"role": "user", "content": text}]}),
    )
}

/// The whole HTTP reply, or nothing if there is none.
pub fn post(address: &str, path: &str, client: &str, body: Value) -> String {
    let body = body.to_string();
    let request = format!(
        "POST {path} HTTP/1.1\r\nHost: redan\r\nConnection: close\r\nContent-Type: application/json\r\n\
         x-redan-token: {TOKEN}\r\nAuthorization: Bearer {client}\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    );
    let mut reply = String::new();
    if let Ok(mut stream) = TcpStream::connect(address) {
        stream.write_all(request.as_bytes()).and_then(|()| stream.read_to_string(&mut reply)).ok();
    }
    reply
}
