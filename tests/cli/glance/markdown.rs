use pulldown_cmark::{Event, Options, Parser, Tag};
use sketch::{Sketch, deployment};

use crate::support::{Home, run_on};

fn events(markdown: &str) -> Vec<Event<'_>> {
    Parser::new_ext(markdown, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_MATH).collect()
}

#[test]
fn each_answer_has_a_heading_a_table_and_folded_details() {
    let home = Home::new();
    home.write(
        "change.json",
        Sketch::default()
            .with(deployment("library/new").on(&[""]).requests("64", "1Gi"))
            .without("Pod")
            .without("ReplicaSet")
            .json(),
    );
    for verb in [
        "plan",
        "check",
        "outage",
        "outage cp-2",
        "drain",
        "drain cp-3",
        "drain --rolling",
        "capacity",
        "fit change.json",
    ] {
        let ran = home.run(&format!("{verb} --demo -o markdown"));
        assert_eq!(ran.status, home.run(&format!("{verb} --demo")).status);
        let (shown, details) = ran.stdout.split_once("<details>").unwrap_or_else(|| panic!("{verb}: {}", ran.stdout));
        assert!(shown.starts_with("### ") && shown.lines().count() <= 35 && details.contains("```text\n"), "{shown}");
        assert!(events(shown).iter().any(|it| matches!(it, Event::Start(Tag::Table(_)))), "{shown}");
    }
    home.run("quorum --demo -o markdown").exits(2).says("print Markdown");
    home.run("apply -o markdown").exits(2).says("print Markdown");
}

#[test]
fn a_clusters_text_stays_text() {
    let name = "a|b`c```<img>[x](y)*z*_w_@all#1~~s~~$m$&amp;";
    let workload = deployment(&format!("shop/{name}")).on(&["cp-1"]).selects("kubernetes.io/hostname", "cp-1");
    let sketch = Sketch::with_nodes(1, 1).with(workload);
    for verb in ["plan", "check", "outage cp-1", "drain cp-1", "report"] {
        let page = run_on(&sketch, &format!("{verb} -o markdown")).stdout;
        let mut in_a_block = false;
        for event in events(&page) {
            match event {
                Event::Start(Tag::CodeBlock(_)) => in_a_block = true,
                Event::End(pulldown_cmark::TagEnd::CodeBlock) => in_a_block = false,
                Event::Text(text) => assert!(in_a_block || !text.contains(['@', '#', '<']), "{verb}: {text}"),
                Event::Html(html) | Event::InlineHtml(html) => assert!(!html.contains("img"), "{verb}: {html}"),
                Event::Start(Tag::Link { .. } | Tag::Emphasis | Tag::Strikethrough) | Event::InlineMath(_) => {
                    panic!("{verb}: {page}")
                }
                _ => {}
            }
        }
        let is_whole = |it: &Event| matches!(it, Event::Code(code) if code.contains(name));
        assert!(events(&page).iter().any(is_whole), "{verb}: {page}");
    }
}

#[test]
fn a_report_whose_name_ends_in_md_is_markdown() {
    let home = Home::new();
    home.run("report --demo --out r.md").exits(0);
    let page = std::fs::read_to_string(home.path().join("r.md")).unwrap();
    assert!(page.starts_with("## Isolating the control plane\n\n### ❌ NOT SAFE") && !page.contains("<html"), "{page}");
    assert!(
        ["## Capacity", "## Findings today", "## Outages after isolation", "## Drains today"]
            .iter()
            .all(|it| page.contains(it))
    );
}
