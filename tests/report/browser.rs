//! The pages in headless Chromium, driven over its DevTools pipe. Set `SCREENSHOTS` to a folder to keep pictures.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use base64::prelude::*;
use serde_json::{Value, json};

use crate::support::eventually;
use crate::{PAGES, Served, hostile, tested_home};

struct Browser {
    child: Child,
    answers: BufReader<ChildStdout>,
    session: Option<Value>,
    _profile: tempfile::TempDir,
}

impl Browser {
    fn start() -> Self {
        let profile = tempfile::tempdir().unwrap();
        // It reads commands from descriptor 3 and answers on 4. No name resolves, so it stays on loopback.
        let script = "exec chromium --headless --no-sandbox --disable-gpu --disable-background-networking \
            --no-proxy-server --host-resolver-rules='MAP * ~NOTFOUND, EXCLUDE 127.0.0.1' \
            --remote-debugging-pipe --user-data-dir=\"$0\" 3<&0 4>&1 >/dev/null 2>&1";
        let mut command = Command::new("sh");
        command.args(["-c", script]).arg(profile.path()).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let answers = BufReader::new(child.stdout.take().unwrap());
        let mut browser = Self { child, answers, session: None, _profile: profile };
        let target = browser.call("Target.createTarget", json!({"url": "about:blank"}));
        let attached =
            browser.call("Target.attachToTarget", json!({"targetId": target["targetId"], "flatten": true}));
        browser.session = Some(attached["sessionId"].clone());
        browser
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        let mut message = json!({"id": 1, "method": method, "params": params});
        if let Some(session) = &self.session {
            message["sessionId"] = session.clone();
        }
        write!(self.child.stdin.as_ref().unwrap(), "{message}\0").expect("chromium is installed");
        loop {
            let mut bytes = Vec::new();
            self.answers.read_until(0, &mut bytes).unwrap();
            bytes.pop().expect("chromium is installed and running");
            let answer: Value = serde_json::from_slice(&bytes).unwrap();
            if answer["id"] == 1 {
                return answer["result"].clone();
            }
        }
    }

    fn evaluate(&mut self, expression: &str) -> Value {
        self.call("Runtime.evaluate", json!({"expression": expression, "returnByValue": true}))["result"]["value"].clone()
    }

    #[track_caller]
    fn wait_until(&mut self, condition: &str) {
        let expression = format!("document.readyState == 'complete' && Boolean({condition})");
        assert!(eventually(|| self.evaluate(&expression) == true), "{condition}");
    }

    fn open(&mut self, url: &str) {
        self.call("Page.navigate", json!({"url": url}));
        self.wait_until(&format!("location.href == {url:?}"));
    }

    fn emulate(&mut self, width: u32, scheme: &str) {
        let screen = json!({"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", screen);
        self.call(
            "Emulation.setEmulatedMedia",
            json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]}),
        );
    }

    fn press(&mut self, key: &str, code: u8) {
        for kind in ["keyDown", "keyUp"] {
            let text = char::from(code).to_string();
            self.call(
                "Input.dispatchKeyEvent",
                json!({"type": kind, "key": key, "windowsVirtualKeyCode": code, "text": text}),
            );
        }
    }

    /// Presses Tab until the focus is on a match of `css`, and then Enter.
    #[track_caller]
    fn choose(&mut self, css: &str) {
        let arrived = (0..100).any(|_| {
            self.press("Tab", b'\t');
            self.evaluate(&format!("document.activeElement.matches({css:?})")) == true
        });
        assert!(arrived, "the keyboard does not reach {css}");
        self.press("Enter", b'\r');
    }

    fn screenshot(&mut self, name: &str) {
        let Some(folder) = std::env::var_os("SCREENSHOTS") else { return };
        let picture = self.call("Page.captureScreenshot", json!({}));
        let bytes = BASE64_STANDARD.decode(picture["data"].as_str().unwrap()).unwrap();
        std::fs::write(std::path::Path::new(&folder).join(format!("{name}.png")), bytes).unwrap();
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // It exits, with all its processes, when its pipe closes.
        drop(self.child.stdin.take());
        self.child.wait().ok();
    }
}

#[test]
#[ignore = "needs Chromium"]
fn the_pages_fit_follow_the_keyboard_and_load_nothing() {
    let calls = Arc::new(AtomicUsize::new(0));
    let counted = calls.clone();
    let beacon = Served::new(
        axum::Router::new().fallback(async move || counted.fetch_add(1, Ordering::SeqCst).to_string()),
    );
    let home = tested_home(&hostile(&beacon.url));
    let report = format!("file://{}", home.json(&["report"])["html"].as_str().unwrap());
    let served = Served::dashboard(&home);
    let mut browser = Browser::start();
    // The escaping must hold without the policy that backs it up.
    browser.call("Page.setBypassCSP", json!({"enabled": true}));

    let mut backgrounds = Vec::new();
    for (width, scheme) in [(1280, "light"), (360, "dark")] {
        browser.emulate(width, scheme);
        for path in PAGES {
            browser.open(&format!("{}{path}", served.url));
            browser.screenshot(&format!("{scheme}-{path}"));
            browser.evaluate("document.querySelectorAll('details').forEach(entry => entry.open = true)");
            assert_eq!(
                browser.evaluate("document.documentElement.scrollWidth <= innerWidth"),
                true,
                "{path} at {width}"
            );
            assert_ne!(browser.evaluate("document.title"), "owned");
        }
        backgrounds.push(browser.evaluate("getComputedStyle(document.body).backgroundColor"));
    }
    assert_ne!(backgrounds[0], backgrounds[1]);

    let visible = "[...document.querySelectorAll('h1')].filter(title => title.checkVisibility()).map(title => title.textContent)";
    for start in [&served.url, &report] {
        browser.open(start);
        browser.wait_until(&format!("{visible} == 'Overview'"));
        browser.choose("nav a[href$=results]");
        browser.wait_until(&format!("{visible} == 'Test results'"));
        browser.choose(".heatmap a");
        browser.wait_until(&format!("{visible} == 'Attack log'"));
        browser.evaluate("document.querySelectorAll('details').forEach(entry => entry.open = false)");
        browser.choose("summary");
        browser.wait_until("document.activeElement.parentElement.querySelector('.turn').checkVisibility()");
    }
    assert_eq!(calls.load(Ordering::SeqCst), 0);
}
