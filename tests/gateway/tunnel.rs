//! `HTTPS_PROXY`, with this test as the proxy. The provider's name is never looked up.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

use redan::wire::Format;

use crate::dialect::{self, Turn::User};
use crate::rig::{client, origin, outcome};
use crate::support::{REDAN, Scratch, Service};

#[tokio::test]
async fn a_remote_upstream_is_reached_through_the_proxy() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let proxy = std::thread::spawn(move || {
        ["407 Proxy Authentication Required", "200 OK"].map(|status| {
            let mut stream = BufReader::new(listener.accept().unwrap().0);
            let head: Vec<_> =
                (&mut stream).lines().map(Result::unwrap).take_while(|it| !it.is_empty()).collect();
            write!(stream.get_mut(), "HTTP/1.1 {status}\r\n\r\n").unwrap();
            (head, stream.bytes().next().transpose().ok().flatten())
        })
    });

    let (scratch, mut command) = (Scratch::new(), std::process::Command::new(REDAN));
    command
        .env_clear()
        .env("REDAN_HOME", scratch.path())
        .env("HTTPS_PROXY", format!("http://ann:plum@{address}"));
    let service = Service::start(command.args([
        "serve",
        "--listen",
        "127.0.0.1:0",
        "--upstream",
        "https://llm.invalid",
    ]));
    let request = dialect::request(Format::Chat, &[User("Hello")], false);
    let ask = || outcome(client().post(origin(&service) + dialect::path(Format::Chat)).json(&request));
    let (status, body) = ask().await;
    assert!(status == 502 && body.contains("proxy authorization") && !body.contains("plum"), "{body}");
    ask().await;

    let [_, (head, first_byte)] = proxy.join().unwrap();
    assert_eq!(head[0], "CONNECT llm.invalid:443 HTTP/1.1");
    assert!(head.contains(&"Proxy-Authorization: Basic YW5uOnBsdW0=".into()), "{head:?}");
    assert_eq!(first_byte, Some(0x16), "a TLS handshake follows");
}
