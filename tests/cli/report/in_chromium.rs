//! The page as a reviewer meets it.

use serde_json::json;
use sketch::{Sketch, deployment, node};

use super::browser::Browser;
use super::demo;
use crate::support::run_on;

const FIRST_OUTAGE: &str = ".matrix details";

/// Nothing was fetched but the page, and the Content-Security-Policy refused nothing.
fn assert_self_contained(browser: &Browser) {
    let urls = browser.events("Network.requestWillBeSent").into_iter().map(|it| it["request"]["url"].as_str().unwrap());
    let urls: Vec<_> = urls.filter(|&url| url != "data:,").collect();
    assert!(matches!(urls[..], [page] if page.starts_with("file://")), "{urls:?}");
    assert_eq!(browser.events("Log.entryAdded"), [&json!(null); 0]);
}

#[test]
fn a_click_or_a_key_opens_a_timeline_and_a_click_selects_a_fix() {
    let mut browser = Browser::showing(&demo());
    assert!(browser.text().contains("Not safe to isolate the control plane"));
    assert!(!browser.text().contains("Timeline of losing"));

    for _ in 0..browser.all("a, summary").len() {
        if browser.all(".matrix summary:focus").is_empty() {
            browser.press("Tab", '\t');
        }
    }
    assert_eq!(browser.style(".matrix summary:focus", "outline-style"), "solid");
    browser.press("Enter", '\r');
    assert_eq!(browser.text().matches("Timeline of losing").count(), 1);
    browser.press(" ", ' ');
    assert!(!browser.text().contains("Timeline of losing"));

    browser.click(".matrix details:last-child .cell");
    assert_eq!(browser.all(".matrix details:last-child[open]").len(), 1);
    assert!(browser.text().contains("Timeline of losing"));
    assert_self_contained(&browser);

    browser.click("#changes pre");
    browser.edit("copy");
    browser.show("<textarea></textarea>");
    browser.click("textarea");
    browser.edit("paste");
    let (pasted, plan) = (browser.text(), run_on(&sketch::demo(), "plan -o json").json());
    assert!(plan["workloads"].as_array().unwrap().iter().any(|it| it["fix"]["command"] == pasted.trim()), "{pasted}");
}

/// WCAG's relative luminance of `rgb(r, g, b)`.
fn luminance(colour: &str) -> f64 {
    let channels =
        colour.strip_prefix("rgb(").unwrap_or_else(|| panic!("{colour} is not opaque")).trim_end_matches(')');
    let linear = |value: f64| if value <= 0.04045 { value / 12.92 } else { ((value + 0.055) / 1.055).powf(2.4) };
    let channels = channels.split(", ").map(|value| linear(value.parse::<f64>().unwrap() / 255.0));
    channels.zip([0.2126, 0.7152, 0.0722]).map(|(value, weight)| value * weight).sum()
}

#[test]
fn it_is_legible_in_light_in_dark_and_in_print() {
    let mut browser = Browser::showing(&demo());
    let washed = [".badge.bad", ".badge.warning", ".badge.good", ".badge.neutral", ".chip.moves", ".tag", "body"];
    let others = [(".faint", "body"), ("h4", ".zone"), ("nav b", "body"), ("h1", "#verdict"), (".lead", "#verdict")];
    for (medium, scheme, is_dark) in [("screen", "light", false), ("screen", "dark", true), ("print", "dark", false)] {
        browser.emulate(medium, scheme);
        assert_eq!(luminance(&browser.style("body", "background-color")) < 0.1, is_dark, "{medium}, {scheme}");
        for (text, ground) in washed.map(|it| (it, it)).into_iter().chain(others) {
            let [ink, paper] = [(text, "color"), (ground, "background-color")]
                .map(|(selector, property)| luminance(&browser.style(selector, property)) + 0.05);
            assert!(ink.max(paper) / ink.min(paper) >= 4.5, "{text} in {medium}, {scheme}");
        }
    }

    assert!(browser.text().contains("Timeline of losing"), "the worst timelines are printed");
    for folded in ["#changes .fold:not([open])", "#findings .fold"] {
        let [on_paper, on_screen] = ["print", "screen"].map(|medium| {
            browser.emulate(medium, "light");
            browser.height(folded) - browser.height(&format!("{folded} summary"))
        });
        assert!(on_screen < 5.0 && on_paper > 15.0, "{folded}: {on_screen} on screen, {on_paper} on paper");
    }
}

#[test]
fn on_a_phone_a_row_names_its_harm_and_opens_with_no_sideways_swipe() {
    let mut browser = Browser::showing(&demo());
    let phone = json!({"width": 390, "height": 800, "deviceScaleFactor": 1, "mobile": false});
    browser.call("Emulation.setDeviceMetricsOverride", phone);
    browser.click(FIRST_OUTAGE);
    assert_eq!(browser.all(".matrix details[open]").len(), 1);
    let width = browser.call("Page.getLayoutMetrics", json!({}))["cssContentSize"]["width"].as_f64().unwrap();
    assert!(width <= 390.0, "a narrow window scrolls sideways, to {width}");
    for selector in ["[open] .end.bad", "[open] .cell.bad:not(.end)", "[open] .timeline", "[open] .hurt", "[open] pre"]
    {
        let node = browser.first(selector);
        let corners = browser.call("DOM.getBoxModel", json!({"nodeId": node}))["model"]["border"].take();
        let [left, right] = [0, 2].map(|index| corners[index].as_f64().unwrap());
        assert!(left >= 0.0 && right <= 390.0 && right - left > 80.0, "{selector}: {left} to {right}");
    }
    assert_eq!(browser.style("[open] .cell.good", "display"), "none");
    // A word that broke letter by letter would make its box many lines high.
    for selector in ["[open] .lost", "[open] .end", ".outlooks .badge", ".outlooks b", ".findings small"] {
        assert!(browser.height(selector) < 45.0, "{selector}");
    }
}

#[test]
fn markup_in_a_cluster_stays_text() {
    let markup = |place: &str| format!(r#"{place}"'></title></style><img src=x.png><script>alert(1)</script>&amp;"#);
    let [cp, zone, name, label] = ["node", "zone", "name", "label"].map(|place| markup(place).replace('/', ""));
    // Messages quote a label's value.
    let label = label.replace('"', "");
    let sketch = Sketch::with_nodes(0, 1)
        .with(node(&cp).control_plane().zone(&zone).label("disk", &label))
        .with(node("odd").patch(json!({"metadata": {"name": markup("worker")}})).zone("left\u{202e}right\u{1b}[2J"))
        .with(deployment(&format!("shop/{name}")).on(&[&cp]).selects("disk", &label))
        .with(deployment(&format!("shop/quiet{name}")).on(&["worker-1"]));
    let html = run_on(&sketch, "report").exits(0).stdout;
    assert!(!html.contains(['\u{202e}', '\u{1b}']));

    let mut browser = Browser::showing(&html);
    browser.click(FIRST_OUTAGE);
    let text = browser.text();
    for expected in [&cp, &zone, &name, &label, &markup("worker"), r"left\u{202e}right\u{1b}[2J"] {
        assert!(text.contains(expected), "{expected} is not in:\n{text}");
    }
    assert_eq!(browser.all("img, script").len(), 0);
    assert_self_contained(&browser);

    // The second line of defence: even markup that got into the page could neither run nor load.
    let script = "<script>document.body.remove()</script><img src=x.png>";
    browser.show(&html.replace("</main>", &format!("</main>{script}")));
    assert_eq!(browser.all("#verdict").len(), 1);
    assert!(browser.events("Network.loadingFailed").iter().any(|failure| failure["blockedReason"] == "csp"));
}
