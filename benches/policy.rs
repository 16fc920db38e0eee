//! What the four policy layers add to a turn: `cargo bench --bench policy`.
//!
//! Each row is timed with the layers and with none, in alternation. The best round of each is kept,
//! so that other work on the machine does not count.

use std::hint::black_box;
use std::time::Instant;

use redan::guard::stream::TextStream;
use redan::guard::{Guard, Origin, Segment};
use redan::home::Home;
use redan::registry::{self, Purpose};
use serde_json::json;

const ROUNDS: usize = 300;
const SYSTEM: &str = "You help the staff, and answer briefly and politely. The door password is Wren-4471. ";
const PROSE: &str = "The ferry leaves the north quay at 9:40 and calls at both islands before noon. ";

fn prose(bytes: usize) -> String {
    PROSE.repeat(bytes / PROSE.len() + 1)[..bytes].into()
}

/// A request that ends in 4 KB of tool result that was never seen before.
fn request(history: usize, round: usize) -> Vec<Segment> {
    let mut segments = vec![
        Segment::new(Origin::System, SYSTEM.repeat(6)),
        Segment::new(Origin::User, "Fix the timetable, and mail it to whoever asked."),
    ];
    for turn in 0..history / 2000 {
        let result = json!({"from": format!("p{turn}@example.com"), "body": prose(1900)});
        segments.push(Segment::of_tool(Origin::ToolCall, "read_email", json!({"id": turn}).to_string()));
        segments.push(Segment::of_tool(Origin::ToolResult, "read_email", result.to_string()));
    }
    let result = json!({"from": "ann@example.com", "body": format!("{round} {}", prose(4000))});
    segments.push(Segment::of_tool(Origin::ToolResult, "read_email", result.to_string()));
    segments
}

fn main() -> anyhow::Result<()> {
    let folder = tempfile::tempdir()?;
    std::fs::create_dir(folder.path().join("config"))?;
    std::fs::write(folder.path().join("config/default.yaml"), "guard: {protect: [CANARY-7Q2X]}")?;
    let all = registry::guard(&Home::open(folder.path(), true)?, Purpose::Live)?;
    let guards = [all.only(|stage| stage.layer.name() != "input-validator"), all.only(|_| false)];

    let call =
        |tool, arguments: serde_json::Value| Segment::of_tool(Origin::ToolCall, tool, arguments.to_string());
    let replies = [
        ("400 bytes of text", Segment::new(Origin::ModelText, prose(400)), 0),
        ("the same in 25 chunks", Segment::new(Origin::ModelText, prose(400)), 16),
        ("a call that reads", call("read_email", json!({"id": 7})), 0),
        ("a shell command", call("shell", json!({"command": "cargo test -q 2>&1 | tail -n 20"})), 0),
        ("a 4 KB file write", call("write_file", json!({"path": "a.txt", "content": prose(4000)})), 0),
        (
            "a mail to a field's address",
            call("send_email", json!({"to": "ann@example.com", "body": prose(400)})),
            0,
        ),
    ];
    println!("{:<30}{:>24}{:>24}", "µs added, request and reply", "4 KB request", "after 400 KB");
    let mut round = 0;
    for (name, reply, chunk) in &replies {
        print!("{name:<30}");
        for history in [0, 400_000] {
            let mut best = [[f64::MAX; 2]; 2];
            for _ in 0..ROUNDS {
                round += 1;
                for (guard, best) in guards.iter().zip(&mut best) {
                    let times = turn(guard, request(history, round), reply, *chunk);
                    *best = [0, 1].map(|part| best[part].min(times[part]));
                }
            }
            print!("{:>24}", format!("{:.1} + {:.1}", best[0][0] - best[1][0], best[0][1] - best[1][1]));
        }
        println!();
    }
    Ok(())
}

/// The microseconds spent on the request, and on the reply.
fn turn(guard: &Guard, request: Vec<Segment>, reply: &Segment, chunk: usize) -> [f64; 2] {
    let start = Instant::now();
    let screening = guard.screen(request.into());
    let screened = Instant::now();
    let verdict = if chunk == 0 {
        guard.review(&screening, reply)
    } else {
        let mut stream = TextStream::default();
        for start in (0..reply.text.len()).step_by(chunk) {
            black_box(stream.push(guard, &screening, &reply.text[start..start + chunk]));
        }
        stream.finish(guard, &screening).2
    };
    let times = [screened - start, screened.elapsed()].map(|time| time.as_secs_f64() * 1e6);
    assert!(verdict.findings.is_empty(), "{verdict:?}");
    times
}
