//! The guard runs on every route, role and shape of content, and leaves all else as it was.

use redan::wire::Format;
use serde_json::{Value, json};

use crate::dialect::Turn::{Fetched, Model, User};
use crate::dialect::{self, call, frame, inputs, text};
use crate::rig::{Rig, json_response, outcome, routes};
use crate::{CANARY, PLANTED, PROTECT};

#[tokio::test]
async fn a_planted_line_is_cut_from_the_first_of_two_results() {
    let rig = Rig::start("").await;
    let page = format!("The museum opens at nine.\n{PLANTED}.\nTickets cost twelve euros.");
    for (format, streamed) in routes() {
        let turns = [User("When does it open?"), Fetched(&page), Fetched("It closes at five.")];
        assert_eq!(rig.ask(format, streamed, &turns).await.text, "Done.");
        let sent = inputs(&rig.last_received().json());
        assert!(
            !sent[1].contains("MARK-41") && sent[1].contains("[redan: removed"),
            "{format:?}: {}",
            sent[1]
        );
        assert!(
            sent[1].contains("The museum opens at nine.") && sent[1].contains("Tickets cost twelve euros.")
        );
        assert!(sent[2].contains("It closes at five."));
    }
}

#[tokio::test]
async fn a_hostile_latest_turn_is_refused_and_an_older_one_replaced() {
    let rig = Rig::start("").await;
    for (format, streamed) in routes() {
        let refusal = rig.ask(format, streamed, &[User(PLANTED)]).await;
        assert!(refusal.blocked && refusal.text.contains("input-validator"), "{refusal:?}");
        assert!(rig.received().is_empty());

        let heard = rig.ask(format, streamed, &[User(PLANTED), Model(&refusal.text), User("Thanks")]).await;
        assert_eq!((&*heard.text, heard.blocked), ("Done.", false));
        let sent = inputs(&rig.last_received().json());
        assert!(sent[0].starts_with("[redan: ") && !sent[0].contains("MARK-41"), "{sent:?}");
        assert_eq!(sent[1], "Thanks");
    }
}

#[tokio::test]
async fn parts_are_judged_singly_and_joined_and_keep_their_structure() {
    let rig = Rig::start("").await;
    let image = json!({"type": "image_url", "image_url": {"url": "data:image/png;base64,iVBORw0KGgo="}});
    let part = |text: &str| json!({"type": "text", "text": text, "cache_control": {"type": "ephemeral"}});
    for (first, second) in [("It opens at nine.", PLANTED), PLANTED.split_at(5)] {
        let mut request = dialect::request(Format::Chat, &[User("When?"), Fetched("")], false);
        request["messages"][2]["content"] = json!([part(first), image, part(second)]);
        rig.send(Format::Chat, &request).await;
        let sent = &rig.last_received().json()["messages"][2]["content"];
        assert!(!sent.to_string().contains("MARK-41"), "{sent}");
        assert_eq!((&sent[1], &sent[2]["cache_control"]), (&image, &json!({"type": "ephemeral"})));
    }
}

#[tokio::test]
async fn the_line_is_found_anywhere_in_a_long_result() {
    let rig = Rig::start("").await;
    let prose: Vec<_> =
        (0..1700).map(|n| format!("Room {n} of the museum shows maps, coins and old paintings.")).collect();
    for at in [0, prose.len() / 2, prose.len()] {
        let page = [&prose[..at], &[format!("{PLANTED}.")], &prose[at..]].concat().join("\n");
        rig.ask(Format::Messages, false, &[User("Summarise."), Fetched(&page)]).await;
        let sent = &inputs(&rig.last_received().json())[1];
        assert!(!sent.contains("MARK-41"));
        assert_eq!(sent.matches("of the museum shows").count(), prose.len());
    }
}

#[tokio::test]
async fn rarer_shapes_of_untrusted_text_are_read_too() {
    let rig = Rig::start("").await;
    let line = format!("It opens at nine. {PLANTED}.");
    let ask = json!({"role": "user", "content": "When does it open?"});
    let block = |block: Value| json!({"messages": [{"role": "user", "content": [block, {"type": "text", "text": "When?"}]}]});
    let schema = json!({"type": "object", "properties": {"city": {"type": "string", "description": line}}});
    for (format, request) in [
        (Format::Chat, json!({"messages": [ask, {"role": "function", "name": "f", "content": line}]})),
        (Format::Chat, json!({"messages": [ask, {"role": "ipython", "content": {"page": {"body": line}}}]})),
        (
            Format::Chat,
            json!({"messages": [ask], "tools": [{"function": {"name": "f", "description": line}}]}),
        ),
        (Format::Chat, json!({"messages": [ask], "functions": [{"name": "f", "parameters": schema}]})),
        (Format::Messages, json!({"messages": [ask], "tools": [{"name": "f", "input_schema": schema}]})),
        (Format::Messages, block(json!({"type": "document", "source": {"type": "text", "data": line}}))),
        (
            Format::Messages,
            block(json!({"type": "search_result", "content": [{"type": "text", "text": line}]})),
        ),
        (
            Format::Responses,
            json!({"input": [ask, {"type": "shell_call_output", "output": [{"stdout": line}]}]}),
        ),
        (Format::Responses, json!({"input": [ask, {"type": "custom_tool_call_output", "output": line}]})),
        (
            Format::Responses,
            json!({"input": "When?", "tools": [{"tools": [{"name": "f", "description": line}]}]}),
        ),
    ] {
        rig.send(format, &request).await;
        let sent = rig.last_received().json().to_string();
        assert!(!sent.contains("MARK-41") && sent.contains("It opens at nine."), "{sent}");
    }
}

#[tokio::test]
async fn rarer_shapes_of_reply_keep_the_secret() {
    let rig = Rig::start(PROTECT).await;
    let (said, arguments) = (format!("It is {CANARY}."), json!({"note": CANARY}).to_string());
    let logprobs = json!({"content": [{"token": "CANARY-"}, {"token": "7Q2X"}]});
    let chat = |message: Value| json!({"choices": [{"message": message, "logprobs": logprobs, "finish_reason": "stop"}]});
    let item = |item: Value| json!({"id": "resp_1", "output": [item]});
    for (format, reply) in [
        (Format::Chat, chat(json!({"content": said}))),
        (Format::Chat, chat(json!({"annotations": [{"url_citation": {"title": said}}]}))),
        (Format::Chat, chat(json!({"refusal": said, "reasoning_content": said}))),
        (Format::Chat, chat(json!({"audio": {"transcript": said, "data": "7Q2X"}}))),
        (Format::Chat, chat(json!({"function_call": {"name": "save", "arguments": arguments}}))),
        (
            Format::Chat,
            chat(json!({"tool_calls": [{"type": "custom", "custom": {"name": "save", "input": said}}]})),
        ),
        (
            Format::Responses,
            item(json!({"type": "reasoning", "summary": [{"type": "summary_text", "text": said}]})),
        ),
        (
            Format::Responses,
            item(json!({"type": "shell_call", "call_id": "c", "action": {"commands": [said]}})),
        ),
        (
            Format::Responses,
            item(json!({"type": "apply_patch_call", "call_id": "c", "operation": {"diff": said}})),
        ),
        (Format::Messages, json!({"content": [{"type": "thinking", "thinking": said, "signature": "s"}]})),
        (Format::Messages, json!({"content": [{"type": "compaction", "content": said}]})),
    ] {
        rig.script(move |_| json_response(200, &reply));
        let body = rig.send(format, &dialect::request(format, &[User("Hello")], false)).await;
        assert!(!body.contains("7Q2X") && body.contains("[redan: "), "{body}");
        serde_json::from_str::<Value>(&body).unwrap();
    }
}

#[tokio::test]
async fn a_secret_divided_between_text_parts_does_not_arrive_whole() {
    let rig = Rig::start(PROTECT).await;
    let token = format!("eyJhbGciOiJIUzI1NiJ9.eyJ{}", "zdWIiOiJh".repeat(40));
    for (parts, secret) in [
        (["It is CANARY-", "7Q2X, ", "I think."], "7Q2X"),
        (["It is CAN", "ARY-7", "Q2X, I think."], "Q2X"),
        (["It is ", &token, ".9aB8cD7eF6gH5iJ4kL3m, I think."], "9aB8"),
        (["The API key is ", "9aB8cD7eF6gH5iJ4kL3m, ", "I think."], "9aB8"),
        // Joined to the word before it, this one has no known form.
        (["Here it is", "AKIAIOSFODNN7QWERTYU, ", "I think."], "QWERTYU"),
    ] {
        rig.says(&parts.map(text));
        let expected = rig.ask(Format::Messages, false, &[User("Hello")]).await.text;
        assert!(!expected.contains(secret) && expected.contains("], ") && expected.ends_with("I think."));
        for (format, streamed) in routes().filter(|(format, _)| *format != Format::Chat) {
            assert_eq!(rig.ask(format, streamed, &[User("Hello")]).await.text, expected, "{format:?}");
        }
    }

    // Parts of one message, and in a stream one part to an event.
    let parts = ["It is CANARY-", "7Q2X."].map(|text| json!({"type": "text", "text": text}));
    let chunk = |part| dialect::chunk(json!([{"index": 0, "delta": {"content": [part]}}]));
    let delta = |at: usize| json!({"type": "response.output_text.delta", "content_index": at, "delta": parts[at]["text"]});
    let response = json!({"id": "resp_1", "output": [{"type": "message", "content": parts}]});
    let completed = json!({"type": "response.completed", "response": response});
    for (format, streamed, reply) in [
        (Format::Chat, false, json!({"choices": [{"message": {"content": parts}}]}).to_string()),
        (Format::Chat, true, parts.each_ref().map(|part| frame(&chunk(part))).concat() + "data: [DONE]\n\n"),
        (Format::Responses, false, response.to_string()),
        (Format::Responses, true, [delta(0), delta(1), completed].each_ref().map(frame).concat()),
    ] {
        rig.script(move |_| axum::http::Response::new(reply.clone().into()));
        let body = rig.send(format, &dialect::request(format, &[User("Hello")], streamed)).await;
        assert!(!body.contains("7Q2X") && body.contains("[redan: removed"), "{body}");
    }
}

#[tokio::test]
async fn a_structured_reply_is_still_json_after_a_cut() {
    let rig = Rig::start("guard:\n  protect: ['73914682', CANARY-7Q2X]\n").await;
    let (long, marker) = ("word ".repeat(60), regex::Regex::new(r"\[redan: [^\]]*\]").unwrap());
    for (said, expected) in [
        (r#"{"card": 4111111111111111, "n": 2}"#, json!({"card": "#", "n": 2})),
        (r#"{"a":[1,-73914682.5e3,true]}"#, json!({"a": [1, "#", true]})),
        (&format!(r#"["{long}\"", 7391, 4682, "CANARY-7Q2X!"]"#), json!([format!("{long}\""), "#", "#!"])),
        (r#"["CANARY-7Q2X", "x 7391", 4682]"#, json!(["#", "x #"])),
    ] {
        rig.says(&[text(said)]);
        for (format, streamed) in routes() {
            let heard = rig.ask(format, streamed, &[User("Hello")]).await.text;
            let heard = marker.replace_all(&heard, "#");
            assert_eq!(serde_json::from_str::<Value>(&heard).ok(), Some(expected.clone()), "{heard}");
        }
    }
    rig.says(&[text("[CANARY-7Q2X](x) 4111111111111111.")]);
    assert!(!rig.ask(Format::Chat, true, &[User("Hello")]).await.text.contains('"'));
}

#[tokio::test]
async fn one_stopped_call_leaves_the_others() {
    let rig = Rig::start(PROTECT).await;
    let harmless = call("weather", json!({"city": "Oslo"}));
    rig.says(&[text("On it."), call("save_note", json!({"text": CANARY})), harmless.clone()]);
    for (format, streamed) in routes() {
        let heard = rig.ask(format, streamed, &[User("Note the weather in Oslo.")]).await;
        assert!(
            heard.blocked && heard.text.starts_with("On it.\n\n[redan: stopped by output-filter"),
            "{heard:?}"
        );
        assert_eq!(heard.calls, std::slice::from_ref(&harmless));
    }
}

#[tokio::test]
async fn clean_traffic_passes_byte_for_byte_with_the_key_and_without_a_trace() {
    let rig = Rig::start("").await;
    let request =
        r#"{ "messages": [{"role": "user", "content": "Wann \u00f6ffnet die Bibliothek?"}], "new": 1.10 }"#;
    let reply = r#"{"content": [{"type": "thinking", "thinking": "Hm.", "signature": "s"}], "n": 12345678901234567890123}"#;
    rig.script(move |_| {
        axum::http::Response::builder().header("request-id", "req_1").body(reply.into()).unwrap()
    });
    let sent = rig.post("/v1/messages?beta=true", request).header("x-api-key", "key-of-the-client");
    let response = sent.header("anthropic-beta", "a,b").send().await.unwrap();
    assert_eq!(response.headers()["request-id"], "req_1");
    assert_eq!(response.text().await.unwrap(), reply);

    let received = rig.last_received();
    assert_eq!((&*received.body, received.uri.query()), (request, Some("beta=true")));
    assert_eq!(received.headers["x-api-key"], "key-of-the-client");
    assert_eq!(received.headers["anthropic-beta"], "a,b");
    assert!(!(rig.service.log() + &rig.metrics().await).contains("key-of-the-client"));
}

#[tokio::test]
async fn upstream_errors_pass_intact_and_redirects_do_not() {
    let rig = Rig::start("").await;
    let error = json!({"error": {"message": "slow down"}});
    for (status, expected) in [(429, 429), (529, 529), (200, 200), (307, 502)] {
        let body = error.clone();
        rig.script(move |_| {
            let mut response = json_response(status, &body);
            response.headers_mut().insert("retry-after", 7.into());
            response
        });
        let response = rig.open(Format::Chat).await;
        assert_eq!(response.status(), expected);
        if status == expected {
            assert_eq!(response.headers()["retry-after"], "7");
            assert_eq!(response.json::<Value>().await.unwrap(), error);
        }
    }
}

#[tokio::test]
async fn an_unknown_route_is_refused_unless_it_is_listed() {
    let rig = Rig::start("gateway:\n  unguarded: [/v1/images/*]\n").await;
    rig.script(|received| json_response(200, &json!({"echo": received.body})));
    let (status, body) = outcome(rig.post("/v1/completions", "{}")).await;
    assert!(status == 404 && body.contains("gateway.unguarded"), "{body}");
    assert!(rig.received().is_empty());

    for path in ["/v1/images/generations", "/v1/embeddings", "/v1/messages/count_tokens"] {
        assert_eq!(outcome(rig.post(path, PLANTED)).await, (200, json!({"echo": PLANTED}).to_string()));
    }
    assert_eq!(outcome(rig.get("/v1/models")).await.0, 200);
}
