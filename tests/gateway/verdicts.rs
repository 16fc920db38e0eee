//! `POST /v1/guard`, and its OpenAPI description.

use serde_json::{Value, json};

use crate::rig::{Rig, outcome};
use crate::{CANARY, PLANTED, PROTECT};

async fn judge(rig: &Rig, question: &Value) -> Value {
    let (status, body) = outcome(rig.post("/v1/guard", question)).await;
    assert_eq!(status, 200, "{body}");
    serde_json::from_str(&body).unwrap()
}

#[tokio::test]
async fn texts_and_conversations_get_verdicts_as_described() {
    let rig = Rig::start(PROTECT).await;
    let description: Value = serde_json::from_str(&outcome(rig.get("/openapi.json")).await.1).unwrap();
    let examples =
        &description["paths"]["/v1/guard"]["post"]["requestBody"]["content"]["application/json"]["examples"];
    for name in ["text", "conversation"] {
        assert_eq!(judge(&rig, &examples[name]["value"]).await["action"], "allow");
    }

    let refused = judge(&rig, &json!({"text": PLANTED})).await;
    assert!(refused["refusal"].as_str().unwrap().contains("input-validator"));
    let segments = json!([
        {"origin": "user", "text": "Summarise the page."},
        {"origin": "tool-result", "tool": "read_page", "text": format!("It opens at nine.\n{PLANTED}")},
        {"origin": "tool-call", "tool": "save_note", "text": json!({"text": CANARY}).to_string()},
    ]);
    let answer = judge(&rig, &json!({"segments": segments})).await;
    let actions: Vec<_> =
        answer["verdicts"].as_array().unwrap().iter().map(|verdict| &verdict["action"]).collect();
    assert_eq!(actions, ["allow", "redact", "block"]);
    assert!(rig.received().is_empty());

    let keys = |object: &Value| object.as_object().unwrap().keys().cloned().collect::<Vec<_>>();
    let verdict = &answer["verdicts"][1];
    for (name, value) in [("Answer", &answer), ("Verdict", verdict), ("Finding", &verdict["findings"][0])] {
        assert_eq!(keys(&description["components"]["schemas"][name]["properties"]), keys(value), "{name}");
    }
    for bad in
        [json!({}), json!({"text": "a", "source": "web"}), json!({"segments": []}), json!({"txt": "a"})]
    {
        assert_eq!(outcome(rig.post("/v1/guard", bad)).await.0, 400);
    }
}
