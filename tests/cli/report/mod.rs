//! `report`: where the page goes, and what it says.

mod browser;
mod in_chromium;
mod one_account;

use sketch::{Sketch, daemon_set, deployment, node, pod};

use crate::support::{Home, run_on};

fn demo() -> String {
    Home::new().run("report --demo").exits(0).stdout
}

#[track_caller]
fn between<'a>(text: &'a str, start: &str, end: &str) -> &'a str {
    let (_, rest) = text.split_once(start).unwrap_or_else(|| panic!("no {start} in:\n{text}"));
    rest.split_once(end).map_or(rest, |(inside, _)| inside)
}

/// The tooltips of the pods that are drawn after `start`, up to the end of that list.
fn pods<'a>(map: &'a str, start: &str) -> Vec<&'a str> {
    between(map, start, "</ul>").split("<li ").skip(1).map(|item| between(item, "title=\"", "\"")).collect()
}

#[test]
fn a_file_and_a_pipe_get_the_same_page() {
    let home = Home::new();
    assert_eq!(home.run("report --demo --out page.html").exits(0).says("Saved the report to page.html").stdout, "");
    assert_eq!(std::fs::read_to_string(home.path().join("page.html")).unwrap(), demo());
}

#[test]
fn a_failed_run_leaves_the_old_page() {
    let home = Home::new();
    let path = home.write("page.html", "old");
    home.run("report --demo --fix no/such --out page.html").exits(2).says("no/such");
    home.run("report --demo -o json --out page.html").exits(2).says("a report is HTML");
    home.run("report --demo --out missing/page.html").exits(2).says("cannot write missing/page.html");
    assert_eq!(std::fs::read_to_string(path).unwrap(), "old");
}

#[test]
fn the_command_under_the_verdict_makes_it_safe() {
    let unsafe_page = demo();
    let flags = between(between(&unsafe_page, "id=\"verdict\"", "</div>"), ">quarterdeck plan ", "</pre>");
    let page = Home::new().run(&format!("report {flags}")).exits(0).stdout;
    assert!(between(&unsafe_page, "<h1", "</h1>").contains(">Not safe to"));
    assert!(between(&page, "<h1", "</h1>").contains(">Safe to"));
}

#[test]
fn the_drain_that_is_stuck_comes_first_with_its_cure() {
    let page = demo();
    let section = between(&page, "id=\"drains\"", "</section>");
    assert!(section.contains("The upgrade is stuck at step 3, cp-3"));
    let first = between(section, "<tbody>", "</tr>");
    assert!(["stuck", "cp-3", "library/loans", "--replicas=2"].iter().all(|words| first.contains(words)), "{first}");
}

#[test]
fn each_pod_is_drawn_where_it_is_and_where_it_will_be() {
    let sketch = Sketch::with_nodes(1, 1)
        .with(deployment("shop/api").on(&["cp-1"]))
        .with(deployment("shop/pinned").on(&["cp-1"]).selects("kubernetes.io/hostname", "cp-1"))
        .with(daemon_set("shop/agent").on(&["cp-1", "worker-1"]))
        .with(pod("shop/shell").on(&["cp-1"]));
    let page = run_on(&sketch, "report").exits(0).stdout;
    let [today, after] = ["<h3>Today", "<h3>After isolation"].map(|title| between(&page, title, "</figure>"));
    let (stranded, moves) = ("Deployment shop/pinned: breaks", "Deployment shop/api: moves");
    let (removed, stays) = ("DaemonSet shop/agent: shrinks", "Pod shop/shell: stays");
    assert_eq!(pods(today, "<b>cp-1</b>"), [stranded, removed, moves, stays]);
    assert_eq!(pods(today, "<b>worker-1</b>").len(), 1);
    assert!(!today.contains("With no node"));
    assert_eq!(pods(after, "<b>cp-1</b>"), [stays]);
    assert_eq!(pods(after, "<b>worker-1</b>")[0], moves);
    assert_eq!(pods(after, "With no node"), ["Deployment shop/pinned: does not come back"]);
}

#[test]
fn the_matrix_tells_what_stays_down_from_what_comes_back() {
    let sketch = Sketch::with_nodes(3, 2)
        .with(deployment("shop/pinned").on(&["worker-1"]).selects("kubernetes.io/hostname", "worker-1"))
        .with(deployment("shop/single").on(&["worker-1"]))
        .with(deployment("shop/pair").on(&["worker-1", "worker-2"]));
    let page = run_on(&sketch, "report").exits(0).stdout;
    let row = between(&page, "<b class=\"lost\">worker-1</b>", "</summary>");
    let cell = |name: &str| between(between(row, name, "</span></span>"), "\"signed\">", "<");
    assert_eq!(["shop/pinned", "shop/single", "shop/pair"].map(cell), ["down", "gap: 6 min", "stays up"]);
}

#[test]
fn a_cluster_that_cannot_be_isolated_still_gets_a_page() {
    for (control_plane, workers, headline) in
        [(0, 2, "No control-plane node to isolate"), (1, 0, "Not safe to isolate")]
    {
        let ran = run_on(&Sketch::with_nodes(control_plane, workers), "report").exits(0);
        ran.says(headline).says("no taint is advised").says("No pod was read");
    }
}

#[test]
fn a_tainted_control_plane_is_not_offered_its_taint_again() {
    let sketch = Sketch::with_nodes(1, 1).with(deployment("shop/api").on(&["worker-1"]));
    let sketch = sketch.tainted("cp-", &["node-role.kubernetes.io/control-plane:NoSchedule"]);
    run_on(&sketch, "report").exits(0).says("Safe, and the control plane has its taint already");
}

#[test]
fn five_thousand_nodes_give_a_small_page_that_says_what_it_leaves_out() {
    let names: Vec<_> = (0..5000).map(|number| format!("node-{number}")).collect();
    let nodes = names.iter().zip(0..).map(|(name, number)| {
        let node = node(name).zone(&format!("zone-{}", number % 3));
        if number < 3 { node.control_plane() } else { node }
    });
    let application = |name: &String| deployment(&format!("shop/on-{name}")).on(&["node-0", name]);
    let applications: Vec<_> = names[4900..].iter().map(application).collect();
    let sketch = Sketch::default().with(nodes.collect::<Vec<_>>()).with(applications);
    let ran = run_on(&sketch, "report").exits(0).says("the worst 20 of 5003 outages").says("Also moves:");
    assert!(ran.stdout.len() < 300_000, "{} bytes", ran.stdout.len());

    let today = between(&ran.stdout, "<h3>Today", "</figure>");
    let left_out = today.split("Not drawn: ").skip(1).map(|rest| between(rest, "", " ").parse::<usize>().unwrap());
    assert_eq!(today.matches("class=\"node").count() + left_out.sum::<usize>(), 5000);
    assert_eq!(today.matches("class=\"node control-plane").count(), 3);
}

#[test]
fn out_never_overwrites_an_input() {
    let home = Home::new();
    let path = home.write("dump.json", sketch::demo().json());
    for command in ["report", "plan"] {
        home.run(&format!("{command} -f dump.json --out ./dump.json")).exits(2).says("would overwrite the input");
    }
    assert_eq!(std::fs::read_to_string(path).unwrap(), sketch::demo().json());
}
