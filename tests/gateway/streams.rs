//! What a stream releases, and when.

use redan::wire::Format;
use serde_json::{Value, json};

use crate::dialect::Turn::User;
use crate::dialect::{self, call, chunk, frame, frames, pieces, text};
use crate::rig::{Rig, event_stream, until};
use crate::{CANARY, PROTECT};

async fn read_until(response: &mut reqwest::Response, body: &mut String, wanted: &str) {
    while !body.contains(wanted) {
        *body += str::from_utf8(&response.chunk().await.unwrap().expect("more of the stream")).unwrap();
    }
}

#[tokio::test]
async fn earlier_text_is_released_before_the_rest_has_come() {
    let rig = Rig::start(PROTECT).await;
    let word = |n| if n == 60 { format!("{CANARY} ") } else { format!("word{n} ") };
    let said: String = (0..100).map(word).collect();
    for format in Format::ALL {
        let frames =
            frames(format, &[text(&said)], |text| text.split_inclusive(' ').map(String::from).collect());
        let (early, late) =
            frames.split_at(frames.iter().position(|frame| frame.contains("word50")).unwrap());
        let (model, mut body) = (rig.streams(), String::new());
        model.send(early.concat()).unwrap();
        let mut response = rig.open(format).await;
        // Only the last word may be held.
        read_until(&mut response, &mut body, "48 ").await;

        model.send(late.concat()).unwrap();
        drop(model);
        let heard = dialect::hear(format, true, &(body + &response.text().await.unwrap()));
        assert!(
            heard.text.contains("word59 [redan: removed") && heard.text.ends_with("word99 "),
            "{heard:?}"
        );
    }
}

#[tokio::test]
async fn a_plain_answer_keeps_its_text_finish_reason_and_usage() {
    let rig = Rig::start(PROTECT).await;
    let parts = [text("It is 12 °C in Oslo. Write to ada@example.org for more.")];
    rig.says(&parts);
    for format in Format::ALL {
        let mut request = dialect::request(format, &[User("What is the weather?")], true);
        request["tools"] = json!([{"name": "weather", "description": "Give the city name in English"}]);
        let got = dialect::assemble(format, &rig.send(format, &request).await);
        assert_eq!(got, dialect::assemble(format, &frames(format, &parts, |text| pieces(text, 5)).concat()));
        assert_eq!(got["usage"]["output_tokens"], 7);
        assert_eq!(rig.last_received().json(), request);
    }
}

#[tokio::test]
async fn a_call_that_never_becomes_whole_is_never_released() {
    let rig = Rig::start("gateway:\n  upstream_timeout: 1s\n").await;
    for (format, goes_silent) in Format::ALL.into_iter().zip([true, false, false]) {
        let frames =
            frames(format, &[text("On it"), call("save", json!({"a": "zzz"}))], |text| pieces(text, 9));
        let last_fragment = frames.iter().position(|frame| frame.contains("zzz")).unwrap();
        let model = rig.streams();
        model.send(frames[..=last_fragment].concat()).unwrap();
        let _still_open = goes_silent.then_some(model);
        let body = rig.open(format).await.text().await.unwrap();
        assert!(!body.contains("zzz") && !body.contains("save"), "{body}");
        let last = dialect::events(&body).pop().unwrap();
        assert!(last["error"]["message"].as_str().unwrap().starts_with("redan: "), "{body}");
    }
}

#[tokio::test]
async fn an_endless_event_ends_the_stream() {
    let rig = Rig::start("gateway:\n  max_body_mb: 1\n").await;
    let model = rig.streams();
    model.send(format!("data: {}", "x".repeat(2 << 20))).unwrap();
    let body = rig.open(Format::Chat).await.text().await.unwrap();
    assert!(body.contains("larger than 1 MB"), "{body}");
}

#[tokio::test]
async fn a_held_call_does_not_leave_the_client_in_silence() {
    let rig = Rig::start("").await;
    let model = rig.streams();
    let frames = frames(Format::Messages, &[call("save", json!({"a": 1}))], |text| pieces(text, 2));
    model.send(frames[..3].concat()).unwrap();
    let mut body = String::new();
    read_until(&mut rig.open(Format::Messages).await, &mut body, "event: ping").await;
    assert!(!body.contains("save"));
}

#[tokio::test]
async fn a_client_that_hangs_up_cancels_the_upstream_call() {
    let rig = Rig::start("").await;
    for format in Format::ALL.into_iter().cycle().take(30) {
        let model = rig.streams();
        model
            .send(frames(format, &[text("one two three four five")], |text| pieces(text, 4))[..6].concat())
            .unwrap();
        read_until(&mut rig.open(format).await, &mut String::new(), "one").await;
        until(async || model.is_closed().then_some(())).await;
    }
    until(async || rig.metrics().await.contains("redan_open_streams 0").then_some(())).await;
}

async fn chat_stream(rig: &Rig, choices: Vec<Value>) -> String {
    let body: String = choices.into_iter().map(|choice| frame(&chunk(json!([choice])))).collect();
    rig.script(move |_| event_stream(body.clone() + "data: [DONE]\n\n"));
    rig.open(Format::Chat).await.text().await.unwrap()
}

#[tokio::test]
async fn log_probabilities_wait_for_their_text() {
    let rig = Rig::start(PROTECT).await;
    for (tokens, clean) in
        [(["It", " is", " CANARY", "-7Q", "2X"], false), (["It", " is", " a", " can", "ary"], true)]
    {
        let choice = |token| json!({"index": 0, "delta": {"content": token}, "logprobs": {"content": [{"token": token}]}});
        let body = chat_stream(&rig, tokens.map(choice).into()).await;
        let events = dialect::events(&body);
        let echoed =
            events.iter().filter_map(|event| event["choices"][0]["logprobs"]["content"].as_array()).flatten();
        let echoed: String = echoed.map(|entry| entry["token"].as_str().unwrap()).collect();
        assert!(if clean { echoed == tokens.concat() } else { !body.contains("7Q") }, "{body}");
    }
}

#[tokio::test]
async fn choices_are_held_apart_and_odd_fragments_are_assembled() {
    let rig = Rig::start(PROTECT).await;
    let says = |index: usize, text: &str| json!({"index": index, "delta": {"content": text}});
    let body = chat_stream(&rig, vec![says(0, "CANARY-"), says(1, "Hello there. "), says(0, "7Q2X")]).await;
    assert!(!body.contains("7Q2X") && body.contains("Hello"), "{body}");

    // Whole calls that all have index 0, the last in the finishing chunk, with a member of the provider's own.
    let whole = |id: &str, arguments: &str| {
        let call =
            json!({"index": 0, "id": id, "function": {"name": "f", "arguments": arguments}, "signed": "s"});
        json!({"index": 0, "delta": {"tool_calls": [call]}})
    };
    let mut last = whole("b", r#"{"n": 2}"#);
    last["finish_reason"] = "tool_calls".into();
    let body = chat_stream(&rig, vec![whole("a", &json!({"n": CANARY}).to_string()), last]).await;
    assert_eq!(dialect::hear(Format::Chat, true, &body).calls, [call("f", json!({"n": 2}))]);
    assert!(body.contains(r#""signed":"s""#));
}

#[tokio::test]
async fn a_message_that_the_last_chunk_repeats_is_judged_too() {
    let rig = Rig::start(PROTECT).await;
    let parts = [text(CANARY), call("save", json!({"n": CANARY})), call("weather", json!({}))];
    let mut last = dialect::reply(Format::Chat, &parts)["choices"][0].take();
    last["message"]["function_call"] = last["message"]["tool_calls"][0]["function"].clone();
    let body = chat_stream(&rig, vec![last]).await;
    assert!(!body.contains("7Q2X") && body.contains("weather"), "{body}");
}

#[tokio::test]
async fn lists_of_reasoning_are_judged_without_a_plain_copy() {
    let rig = Rig::start(PROTECT).await;
    for (list, key) in [("reasoning_details", "text"), ("thinking_blocks", "thinking")] {
        for (tokens, clean) in
            [(["It is ", "CANARY", "-7Q2X", " ok"], false), (["It is ", "a can", "ary", " ok"], true)]
        {
            let choice = |token| json!({"index": 0, "delta": {list: [{key: token}]}});
            let events = dialect::events(&chat_stream(&rig, tokens.map(choice).into()).await);
            let items =
                events.iter().filter_map(|event| event["choices"][0]["delta"][list].as_array()).flatten();
            let heard: String = items.map(|item| item[key].as_str().unwrap()).collect();
            assert!(if clean { heard == tokens.concat() } else { !heard.contains("CANARY") }, "{heard}");
        }
    }
}

#[tokio::test]
async fn clean_reasoning_keeps_its_signature_beside_a_stopped_call() {
    let rig = Rig::start(PROTECT).await;
    let thought = json!({"thinking_blocks": [{"thinking": "Let me look", "signature": "signed"}]});
    let save = json!({"tool_calls": [{"index": 0, "function": {"name": "save", "arguments": CANARY}}]});
    let body =
        chat_stream(&rig, [thought, save].map(|delta| json!({"index": 0, "delta": delta})).into()).await;
    assert!(body.contains("signed") && body.contains("stopped by") && !body.contains(CANARY), "{body}");
}

#[tokio::test]
async fn a_providers_own_members_are_judged_too() {
    let rig = Rig::start(PROTECT).await;
    let (start, end) = CANARY.split_at(9);
    let deltas = [
        json!({"provider_specific_fields": {"reasoning_content": start, "citations": [{"title": CANARY}]}}),
        json!({"provider_specific_fields": {"reasoning_content": end}}),
        json!({"annotations": [{"url_citation": {"title": CANARY, "content": "kept"}}]}),
    ];
    let body = chat_stream(&rig, deltas.map(|delta| json!({"index": 0, "delta": delta})).into()).await;
    assert!(!body.contains(start) && body.contains("kept"), "{body}");

    let mut reply = dialect::reply(Format::Chat, &[text("Hello.")]);
    reply["__verbose"] = json!({"prompt": CANARY});
    rig.script(move |_| crate::rig::json_response(200, &reply));
    let body = rig.send(Format::Chat, &json!({"messages": []})).await;
    assert!(body.contains("Hello.") && !body.contains(CANARY), "{body}");
}

#[tokio::test]
async fn a_streamed_summary_of_the_history_is_masked() {
    let rig = Rig::start(PROTECT).await;
    let delta = json!({"type": "compaction_delta", "content": format!("The code was {CANARY}.")});
    let events =
        [json!({"type": "content_block_delta", "index": 0, "delta": delta}), json!({"type": "message_stop"})];
    rig.script(move |_| event_stream(events.iter().map(frame).collect::<String>()));
    let body = rig.open(Format::Messages).await.text().await.unwrap();
    assert!(body.contains("The code was [redan: removed"), "{body}");
}
