//! Headless Chromium, driven through the DevTools protocol on a pipe. It runs no script in the page.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::Home;

/// Only so that a hung browser fails the test, however busy the machine.
const PATIENCE: Duration = Duration::from_secs(180);
/// Chromium reads descriptor 3 and writes 4. It ends when they close, so it cannot outlive the test.
const LAUNCHER: &str = r#"[ "$(id -u)" = 0 ] && set -- "$@" --no-sandbox; exec "$@" 3<&0 4>&1 </dev/null >log 2>&1"#;
const FLAGS: [&str; 9] = [
    "--headless",
    "--remote-debugging-pipe",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--window-size=1280,900",
];

pub struct Browser {
    child: Child,
    messages: Receiver<Value>,
    events: Vec<Value>,
    last_id: u64,
    session: Value,
    document: Value,
    home: Home,
}

impl Browser {
    pub fn showing(html: &str) -> Self {
        let home = Home::new();
        let mut command = Command::new("sh");
        command.args(["-c", LAUNCHER, "sh"]).arg(xtask::programs::chromium().unwrap()).args(FLAGS);
        command.arg(format!("--user-data-dir={}/profile", home.path().display()));
        command.current_dir(home.path()).env("HOME", home.path());
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (sender, messages) = channel();
        let frames = BufReader::new(child.stdout.take().unwrap()).split(0).map_while(Result::ok);
        std::thread::spawn(move || {
            frames.map(|it| serde_json::from_slice(&it).unwrap()).try_for_each(|it| sender.send(it))
        });

        let (session, document) = (Value::Null, Value::Null);
        let mut browser = Self { child, messages, events: Vec::new(), last_id: 0, session, document, home };
        let target = browser.call("Target.createTarget", json!({"url": "about:blank"}))["targetId"].take();
        browser.session =
            browser.call("Target.attachToTarget", json!({"targetId": target, "flatten": true}))["sessionId"].take();
        for domain in ["Page", "Network", "Log", "DOM", "CSS"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser.show(html);
        browser
    }

    pub fn show(&mut self, html: &str) {
        let url = format!("file://{}", self.home.write(&format!("page-{}.html", self.last_id), html).display());
        self.events.clear();
        self.call("Page.navigate", json!({"url": url}));
        while self.events("Page.loadEventFired").is_empty() {
            let event = self.receive();
            self.events.push(event);
        }
        self.document = self.call("DOM.getDocument", json!({}))["root"]["nodeId"].take();
    }

    pub fn call(&mut self, method: &str, params: Value) -> Value {
        self.last_id += 1;
        let mut request = json!({"id": self.last_id, "method": method, "params": params});
        if !self.session.is_null() {
            request["sessionId"] = self.session.clone();
        }
        self.child.stdin.as_ref().unwrap().write_all(format!("{request}\0").as_bytes()).unwrap();
        loop {
            let mut message = self.receive();
            if message["id"] == self.last_id {
                assert!(message["error"].is_null(), "{request}: {message}");
                return message["result"].take();
            }
            self.events.push(message);
        }
    }

    /// The parameters of each such event since the page was opened.
    pub fn events(&self, method: &str) -> Vec<&Value> {
        self.events.iter().filter(|event| event["method"] == method).map(|event| &event["params"]).collect()
    }

    pub fn all(&mut self, selector: &str) -> Vec<Value> {
        let found = self.call("DOM.querySelectorAll", json!({"nodeId": self.document, "selector": selector}));
        found["nodeIds"].as_array().unwrap().clone()
    }

    #[track_caller]
    pub fn first(&mut self, selector: &str) -> Value {
        self.all(selector).first().unwrap_or_else(|| panic!("nothing matches {selector}")).clone()
    }

    pub fn height(&mut self, selector: &str) -> f64 {
        let node = self.first(selector);
        self.call("DOM.getBoxModel", json!({"nodeId": node}))["model"]["height"].as_f64().unwrap()
    }

    pub fn style(&mut self, selector: &str, property: &str) -> String {
        let node = self.first(selector);
        let styles = self.call("CSS.getComputedStyleForNode", json!({"nodeId": node}));
        crate::support::named(&styles["computedStyle"], property)["value"].as_str().unwrap().to_owned()
    }

    /// All that a screen reader could say of the page as it is now.
    pub fn text(&mut self) -> String {
        let tree = self.call("Accessibility.getFullAXTree", json!({}));
        let texts = tree["nodes"].as_array().unwrap().iter().filter(|node| node["role"]["value"] == "StaticText");
        texts.filter_map(|node| node["name"]["value"].as_str()).collect::<Vec<_>>().join("\n")
    }

    pub fn click(&mut self, selector: &str) {
        let node = json!({"nodeId": self.first(selector)});
        self.call("DOM.scrollIntoViewIfNeeded", node.clone());
        let corner = self.call("DOM.getBoxModel", node)["model"]["content"].take();
        let [x, y] = [0, 1].map(|axis| corner[axis].as_f64().unwrap() + 5.0);
        for action in ["mousePressed", "mouseReleased"] {
            let event = json!({"type": action, "x": x, "y": y, "button": "left", "clickCount": 1});
            self.call("Input.dispatchMouseEvent", event);
        }
    }

    pub fn press(&mut self, key: &str, letter: char) {
        for action in ["keyDown", "keyUp"] {
            let event = json!({"type": action, "key": key, "text": letter, "windowsVirtualKeyCode": letter as u32});
            self.call("Input.dispatchKeyEvent", event);
        }
    }

    /// An editing command, such as `copy`.
    pub fn edit(&mut self, command: &str) {
        self.call("Input.dispatchKeyEvent", json!({"type": "rawKeyDown", "commands": [command]}));
    }

    pub fn emulate(&mut self, medium: &str, scheme: &str) {
        let features = json!([{"name": "prefers-color-scheme", "value": scheme}]);
        self.call("Emulation.setEmulatedMedia", json!({"media": medium, "features": features}));
    }

    fn receive(&self) -> Value {
        self.messages.recv_timeout(PATIENCE).unwrap_or_else(|error| {
            panic!("Chromium: {error}\n{}", std::fs::read_to_string(self.home.path().join("log")).unwrap_or_default())
        })
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        drop(self.child.stdin.take());
        // Its end of the pipe closes once it has put its profile away.
        while self.messages.recv_timeout(PATIENCE).is_ok() {}
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
