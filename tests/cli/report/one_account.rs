//! No two parts of the page disagree.

use serde_json::json;
use sketch::{Sketch, daemon_set, deployment, job, service};

use super::{between, demo};
use crate::support::{Home, run_on};

fn page(sketch: &Sketch) -> String {
    run_on(sketch, "report").exits(0).stdout
}

/// The workers have room for about two thirds of what the control plane runs.
fn too_small() -> Sketch {
    let application = |n| deployment(&format!("shop/app-{n}")).on(&["cp-1", "cp-2", "cp-3"]).requests("900m", "64Mi");
    Sketch::with_nodes(3, 2).with((0..4).map(application).collect::<Vec<_>>())
}

fn tile<'a>(page: &'a str, section: &str) -> &'a str {
    between(page, &format!("<a href=\"#{section}\""), "</a>")
}

#[test]
fn each_tile_counts_the_rows_of_its_own_matrix_and_none_that_is_in_doubt_is_green() {
    for page in [demo(), page(&too_small())] {
        for (section, when) in [("outages", "today"), ("outages-isolated", "after isolation")] {
            let matrix =
                between(between(&page, &format!(">Outages {when}: "), "class=\"on-paper\""), "class=\"matrix\"", "\0");
            let ends: Vec<_> = matrix.split("class=\"cell end ").skip(1).map(|it| between(it, ">", "<")).collect();
            let (tile, serious) = (tile(&page, section), ends.iter().filter(|&&it| it == "serious").count());
            assert!(tile.contains(&format!("{serious} of {} serious", ends.len())), "{tile}: {ends:?}");
            assert!(ends[..serious].iter().all(|&it| it == "serious"), "{ends:?}");
            assert!(!tile.contains("\"good\"") || ends.iter().all(|&it| it == "survives"), "{tile}");
        }
    }
    assert!(!tile(&page(&too_small()), "outages-isolated").contains("\"good\""));
}

#[test]
fn the_map_draws_the_counts_of_the_table() {
    let (page, plan) = (page(&too_small()), run_on(&too_small(), "plan -o json").json());
    let after = between(&page, "<h3>After isolation", "</figure>");
    let on_nodes = between(after, "class=\"zones\"", "class=\"pending\"");
    for outlook in plan["workloads"].as_array().unwrap() {
        let title = format!("title=\"Deployment shop/{}: ", outlook["name"].as_str().unwrap());
        let pods =
            |chip: &str| between(chip, ">", "<").split_once('×').map_or(1, |(_, pods)| pods.trim().parse().unwrap());
        let drawn: u64 = on_nodes.split(&title).skip(1).map(pods).sum();
        assert_eq!(json!(drawn), outlook["readyAfterPlan"], "{outlook}");
        assert!(!page.contains(&format!("{title}moves")) && outlook["outcome"] != "moves");
    }
    assert!(page.contains("at worst") && tile(&page, "changes").contains("0 would move"));
}

#[test]
fn a_finished_job_a_masked_address_and_a_judged_kind_are_not_misreported() {
    let finished =
        job("shop/install").on(&["worker-1"]).pods(json!({"status": {"phase": "Succeeded", "conditions": []}}));
    let masked = json!({"status": {"addresses": [{"type": "InternalIP", "address": "***HIDDEN***"}]}});
    let sketch = Sketch::with_nodes(1, 2)
        .with(vec![finished, daemon_set("edge/proxy").on(&["cp-1", "worker-1"]).host_ports(&[80])])
        .with(service("edge/proxy", json!({"spec": {"externalIPs": ["***HIDDEN***"]}})))
        .patched("Node", "", masked)
        .without("DaemonSet");
    let page = page(&sketch);
    assert!(!page.contains("HIDDEN") && !between(&page, "id=\"outages\"", "</section>").contains("shop/install"));
    assert!(between(&page, "<b>worker-1</b>", "</p>").contains(">1 pod<"));
    assert!(page.contains("judged by their pods alone: DaemonSet"));
}

#[test]
fn every_command_on_the_page_runs_and_an_outage_gives_what_its_row_says() {
    let (home, page) = (Home::new(), demo());
    let commands = page.split("class=\"copy\">quarterdeck ").skip(1).map(|rest| rest.split('<').next().unwrap());
    let commands: std::collections::BTreeSet<_> = commands.filter(|it| !it.starts_with("apply")).collect();
    assert!(commands.len() > 20);
    commands.iter().for_each(|command| assert!(home.run(command).status < 2, "{command}"));
    for scenario in page.split("<h4>Timeline of losing ").skip(1) {
        let (title, command) = (scenario.split('<').next().unwrap(), between(scenario, "\">quarterdeck ", "<"));
        assert_eq!(command.contains("--isolated"), title.contains(" after isolation: "), "{title}: {command}");
        assert!(title.contains(" today: ") || title.contains(" after isolation: "));
        let end = title.rsplit(' ').next().unwrap().to_uppercase();
        assert!(home.run(command).stdout.starts_with(&end), "{title}: {command}");
    }
}

#[test]
fn the_legend_explains_each_mark_and_an_unlisted_workload_gets_an_answer() {
    for page in [demo(), page(&too_small())] {
        let legend = between(&page, "class=\"key faint\"", "<h3");
        let marks = between(&page, "class=\"matrix\"", "</section>").split("<span class=\"signed\">").skip(1);
        for mark in marks.map(|it| it.split(['<', ':', '×']).next().unwrap().trim()).chain(["unknown"]) {
            assert!(legend.contains(&format!(">{mark}</span>")), "{mark} is not in {legend}");
        }
        assert!(page.contains("A workload that is not listed"));
    }
}
