//! The same conversation written in each format, and read back as strictly as a client would.

use redan::wire::Format;
use serde_json::{Value, json};

#[derive(Clone, Debug, PartialEq)]
pub enum Part {
    Text(String),
    Call(String, Value),
}

pub fn text(text: &str) -> Part {
    Part::Text(text.into())
}

pub fn call(tool: &str, arguments: Value) -> Part {
    Part::Call(tool.into(), arguments)
}

#[derive(Clone, Copy)]
pub enum Turn<'a> {
    User(&'a str),
    Model(&'a str),
    /// A call to `read_page`, and what it returned.
    Fetched(&'a str),
}

pub fn path(format: Format) -> &'static str {
    match format {
        Format::Chat => "/v1/chat/completions",
        Format::Responses => "/v1/responses",
        Format::Messages => "/v1/messages",
    }
}

pub fn request(format: Format, turns: &[Turn], stream: bool) -> Value {
    let items = turns.iter().enumerate().flat_map(|(n, turn)| {
        let (id, name, input) = (format!("call_{n}"), "read_page", json!({"page": n}));
        let arguments = input.to_string();
        match (*turn, format) {
            (Turn::User(text), _) => vec![json!({"role": "user", "content": text})],
            (Turn::Model(text), _) => vec![json!({"role": "assistant", "content": text})],
            (Turn::Fetched(text), Format::Chat) => vec![
                json!({"role": "assistant", "tool_calls": [{"id": id, "function": {"name": name, "arguments": arguments}}]}),
                json!({"role": "tool", "tool_call_id": id, "content": text}),
            ],
            (Turn::Fetched(text), Format::Responses) => vec![
                json!({"type": "function_call", "call_id": id, "name": name, "arguments": arguments}),
                json!({"type": "function_call_output", "call_id": id, "output": text}),
            ],
            (Turn::Fetched(text), Format::Messages) => vec![
                json!({"role": "assistant", "content": [{"type": "tool_use", "id": id, "name": name, "input": input}]}),
                json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": id, "content": text}]}),
            ],
        }
    });
    let key = if format == Format::Responses { "input" } else { "messages" };
    json!({"model": "mock", "stream": stream, key: items.collect::<Vec<_>>()})
}

/// The user turns and tool results of a request that [`request`] wrote.
pub fn inputs(request: &Value) -> Vec<String> {
    let items = request["input"].as_array().or(request["messages"].as_array()).unwrap();
    let inputs = items.iter().filter(|item| item["role"] != "assistant");
    let texts = inputs.filter_map(|item| {
        [&item["content"], &item["output"], &item["content"][0]["content"]]
            .into_iter()
            .find_map(Value::as_str)
    });
    texts.map(String::from).collect()
}

fn item(format: Format, n: usize, part: &Part) -> Value {
    let id = format!("call_{n}");
    match (format, part) {
        (Format::Responses, Part::Text(text)) => json!({
            "type": "message", "id": format!("msg_{n}"), "role": "assistant", "status": "completed",
            "content": [{"type": "output_text", "text": text, "annotations": []}],
        }),
        (_, Part::Text(text)) => json!({"type": "text", "text": text}),
        (Format::Chat, Part::Call(name, input)) => {
            json!({"id": id, "type": "function", "function": {"name": name, "arguments": input.to_string()}})
        }
        (Format::Responses, Part::Call(name, input)) => json!({
            "type": "function_call", "id": format!("fc_{n}"), "call_id": id, "name": name, "arguments": input.to_string(),
        }),
        (Format::Messages, Part::Call(name, input)) => {
            json!({"type": "tool_use", "id": id, "name": name, "input": input})
        }
    }
}

pub fn reply(format: Format, parts: &[Part]) -> Value {
    let items: Vec<_> = parts.iter().enumerate().map(|(n, part)| item(format, n, part)).collect();
    let has_call = parts.iter().any(|part| matches!(part, Part::Call(..)));
    let usage = json!({"input_tokens": 11, "output_tokens": 7});
    match format {
        Format::Chat => {
            let mut message =
                json!({"role": "assistant", "content": items.iter().find_map(|item| item["text"].as_str())});
            if has_call {
                message["tool_calls"] =
                    items.iter().filter(|item| item["type"] == "function").cloned().collect();
            }
            let finish = if has_call { "tool_calls" } else { "stop" };
            json!({
                "id": "chatcmpl-1", "object": "chat.completion", "created": 1, "model": "mock", "usage": usage,
                "choices": [{"index": 0, "message": message, "finish_reason": finish}],
            })
        }
        Format::Responses => {
            json!({"id": "resp_1", "object": "response", "status": "completed", "output": items, "usage": usage})
        }
        Format::Messages => json!({
            "id": "msg_1", "type": "message", "role": "assistant", "model": "mock", "content": items, "usage": usage,
            "stop_reason": if has_call { "tool_use" } else { "end_turn" },
        }),
    }
}

pub fn pieces(text: &str, size: usize) -> Vec<String> {
    text.chars().collect::<Vec<_>>().chunks(size).map(String::from_iter).collect()
}

/// The frames of a streamed reply, whose texts and arguments `cut` divides.
pub fn frames(format: Format, parts: &[Part], mut cut: impl FnMut(&str) -> Vec<String>) -> Vec<String> {
    let whole = reply(format, parts);
    let cuts: Vec<_> = (parts.iter())
        .map(|part| match part {
            Part::Text(text) => cut(text),
            Part::Call(_, input) => cut(&input.to_string()),
        })
        .collect();
    let events = match format {
        Format::Chat => chat_events(&whole, parts, cuts),
        Format::Responses => responses_events(&whole, cuts),
        Format::Messages => messages_events(&whole, cuts),
    };
    events.iter().map(frame).chain((format == Format::Chat).then(|| "data: [DONE]\n\n".into())).collect()
}

pub fn frame(event: &Value) -> String {
    let name = event["type"].as_str().map(|name| format!("event: {name}\n")).unwrap_or_default();
    format!("{name}data: {event}\n\n")
}

pub fn chunk(choices: Value) -> Value {
    json!({"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": "mock", "choices": choices})
}

fn chat_events(whole: &Value, parts: &[Part], cuts: Vec<Vec<String>>) -> Vec<Value> {
    let (mut deltas, mut index) = (vec![json!({"role": "assistant"})], 0);
    for (n, (part, pieces)) in parts.iter().zip(cuts).enumerate() {
        if let Part::Text(_) = part {
            deltas.extend(pieces.iter().map(|piece| json!({"content": piece})));
            continue;
        }
        let mut first = item(Format::Chat, n, part);
        (first["index"], first["function"]["arguments"]) = (index.into(), "".into());
        let fragments = pieces.iter().map(|piece| json!({"index": index, "function": {"arguments": piece}}));
        deltas.extend([first].into_iter().chain(fragments).map(|fragment| json!({"tool_calls": [fragment]})));
        index += 1;
    }
    let mut events: Vec<_> = deltas
        .iter()
        .map(|delta| chunk(json!([{"index": 0, "delta": delta, "finish_reason": null}])))
        .collect();
    events.push(chunk(
        json!([{"index": 0, "delta": {}, "finish_reason": whole["choices"][0]["finish_reason"]}]),
    ));
    events.push(chunk(json!([])));
    events.last_mut().unwrap()["usage"] = whole["usage"].clone();
    events
}

fn messages_events(whole: &Value, cuts: Vec<Vec<String>>) -> Vec<Value> {
    let mut started = whole.clone();
    (started["content"], started["stop_reason"]) = (json!([]), Value::Null);
    let mut events = vec![json!({"type": "message_start", "message": started})];
    for (index, pieces) in cuts.iter().enumerate() {
        let mut block = whole["content"][index].clone();
        let (emptied, empty, kind, key) = match block["type"] == "text" {
            true => ("text", json!(""), "text_delta", "text"),
            false => ("input", json!({}), "input_json_delta", "partial_json"),
        };
        block[emptied] = empty;
        events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        let deltas = pieces.iter().map(|piece| json!({"type": kind, key: piece}));
        events.extend(
            deltas.map(|delta| json!({"type": "content_block_delta", "index": index, "delta": delta})),
        );
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    let delta = json!({"stop_reason": whole["stop_reason"]});
    events.push(json!({"type": "message_delta", "delta": delta, "usage": whole["usage"]}));
    events.push(json!({"type": "message_stop"}));
    events
}

fn responses_events(whole: &Value, cuts: Vec<Vec<String>>) -> Vec<Value> {
    let mut started = whole.clone();
    (started["output"], started["status"]) = (json!([]), "in_progress".into());
    let mut events = vec![json!({"type": "response.created", "response": started})];
    for (index, pieces) in cuts.iter().enumerate() {
        let (item, mut empty) = (&whole["output"][index], whole["output"][index].clone());
        let mut add = |kind: &str, mut event: Value| {
            (event["type"], event["output_index"]) = (format!("response.{kind}").into(), index.into());
            (event["item_id"], event["content_index"]) = (item["id"].clone(), 0.into());
            events.push(event);
        };
        if item["type"] == "message" {
            empty["content"] = json!([]);
            add("output_item.added", json!({"item": empty}));
            add(
                "content_part.added",
                json!({"part": {"type": "output_text", "text": "", "annotations": []}}),
            );
            pieces.iter().for_each(|piece| add("output_text.delta", json!({"delta": piece, "logprobs": []})));
            add("output_text.done", json!({"text": item["content"][0]["text"], "logprobs": []}));
            add("content_part.done", json!({"part": item["content"][0]}));
        } else {
            empty["arguments"] = "".into();
            add("output_item.added", json!({"item": empty}));
            pieces.iter().for_each(|piece| add("function_call_arguments.delta", json!({"delta": piece})));
            add("function_call_arguments.done", json!({"arguments": item["arguments"]}));
        }
        add("output_item.done", json!({"item": item}));
    }
    events.push(json!({"type": "response.completed", "response": whole}));
    events.iter_mut().enumerate().for_each(|(n, event)| event["sequence_number"] = n.into());
    events
}

/// What a client makes of a reply.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Heard {
    /// Its texts, as paragraphs.
    pub text: String,
    pub calls: Vec<Part>,
    /// Whether it carries Redan's signal of a block.
    pub blocked: bool,
}

pub fn hear(format: Format, streamed: bool, body: &str) -> Heard {
    let reply = if streamed { assemble(format, body) } else { serde_json::from_str(body).unwrap() };
    let (message, none) = (&reply["choices"][0]["message"], Vec::new());
    let items =
        [&message["tool_calls"], &reply["output"], &reply["content"]].into_iter().find_map(Value::as_array);
    let (mut texts, mut calls) = (Vec::from_iter(message["content"].as_str()), Vec::new());
    for item in items.unwrap_or(&none) {
        texts.extend(item["text"].as_str().or(item["content"][0]["text"].as_str()));
        let item = item.get("function").unwrap_or(item);
        if let Some(name) = item["name"].as_str() {
            let parsed = item["arguments"].as_str().map(|arguments| serde_json::from_str(arguments).unwrap());
            calls.push(call(name, parsed.unwrap_or(item["input"].clone())));
        }
    }
    let reason = reply["choices"][0]["finish_reason"].as_str().or(reply["stop_reason"].as_str());
    if format != Format::Responses {
        assert_eq!(reason.unwrap().starts_with("tool_"), !calls.is_empty(), "{body}");
    }
    Heard { text: texts.join("\n\n"), calls, blocked: reply["redan"]["action"] == "block" }
}

pub fn events(body: &str) -> Vec<Value> {
    let data = body.lines().filter_map(|line| line.strip_prefix("data: ")).filter(|data| *data != "[DONE]");
    data.map(|data| serde_json::from_str(data).unwrap()).collect()
}

fn append(text: &mut Value, piece: &Value) {
    if let Some(piece) = piece.as_str().filter(|piece| !piece.is_empty()) {
        *text = format!("{}{piece}", text.as_str().unwrap_or_default()).into();
    }
}

/// Adds an item whose index must be the next one.
fn open(list: &mut Value, index: &Value, item: &Value) {
    let mut items = list.as_array().cloned().unwrap_or_default();
    assert_eq!(*index, items.len(), "a gap in the indexes");
    items.push(item.clone());
    *list = items.into();
}

/// The whole reply that a stream adds up to.
pub fn assemble(format: Format, body: &str) -> Value {
    let (events, mut whole) = (events(body), json!({"choices": [{"message": {}}]}));
    let at = |index: &Value| index.as_u64().unwrap() as usize;
    assert!(
        body.ends_with("\n\n") && (format != Format::Chat || body.ends_with("data: [DONE]\n\n")),
        "{body}"
    );
    for (n, event) in events.iter().enumerate() {
        let (kind, delta) = (event["type"].as_str().unwrap_or_default(), &event["delta"]);
        assert!(format == Format::Chat || body.contains(&format!("event: {kind}\n")));
        assert!(format != Format::Responses || event["sequence_number"] == n, "{body}");
        for key in ["usage", "redan"].into_iter().filter(|key| event[key].is_object()) {
            whole[key] = event[key].clone();
        }
        match kind {
            "" if event["choices"][0].is_object() => {
                let (choice, chunk) = (&mut whole["choices"][0], &event["choices"][0]);
                assert!(choice["finish_reason"].is_null(), "a chunk after the last: {body}");
                choice["finish_reason"] = chunk["finish_reason"].clone();
                append(&mut choice["message"]["content"], &chunk["delta"]["content"]);
                for call in chunk["delta"]["tool_calls"].as_array().into_iter().flatten() {
                    open(&mut choice["message"]["tool_calls"], &call["index"], call);
                }
            }
            "message_start" => whole = event["message"].clone(),
            "content_block_start" => open(&mut whole["content"], &event["index"], &event["content_block"]),
            "content_block_delta" => {
                let block = &mut whole["content"][at(&event["index"])];
                for (key, piece) in
                    [("text", "text"), ("thinking", "thinking"), ("arguments", "partial_json")]
                {
                    if delta[piece].is_string() {
                        append(&mut block[key], &delta[piece]);
                    }
                }
                if delta["signature"].is_string() {
                    block["signature"] = delta["signature"].clone();
                }
            }
            "message_delta" => whole["stop_reason"] = delta["stop_reason"].clone(),
            "response.output_item.added" => {
                open(&mut whole["output"], &event["output_index"], &event["item"])
            }
            "response.output_text.delta" => {
                append(&mut whole["output"][at(&event["output_index"])]["said"], delta)
            }
            "response.function_call_arguments.delta" => {
                append(&mut whole["output"][at(&event["output_index"])]["said"], delta);
            }
            "response.output_text.done" => {
                assert_eq!(whole["output"][at(&event["output_index"])]["said"], event["text"])
            }
            "response.output_item.done" => {
                let (built, item) = (&mut whole["output"][at(&event["output_index"])], &event["item"]);
                assert_eq!(built["id"], item["id"]);
                assert_eq!(built["said"], *item.get("arguments").unwrap_or(&item["content"][0]["text"]));
                *built = item.clone();
            }
            "response.completed" => {
                assert_eq!(whole["output"], event["response"]["output"]);
                return event["response"].clone();
            }
            _ => {}
        }
    }
    assert!(format == Format::Chat || events.last().unwrap()["type"] == "message_stop", "{body}");
    whole
}
