use serde_json::json;
use sketch::{Sketch, daemon_set, demo, deployment, local_volume, pod, stateful_set};

use super::{busy_worker, crowded};
use crate::plan::TAINT;
use crate::support::{Home, Ran, named, run_on};

fn text(sketch: &Sketch, line: &str) -> String {
    run_on(sketch, line).stdout
}

#[test]
fn the_verdict_leads_each_cause_comes_once_and_nothing_that_suffers_is_left_out() {
    for (sketch, line, verdict, cause, lists) in [
        (crowded(), "plan", "NOT SAFE to taint", "the other nodes lack CPU", &["breaks", "unknown"][..]),
        (
            busy_worker(),
            "outage worker-1",
            "SERIOUS: losing worker-1",
            "only the lost nodes reach",
            &["down", "recovers"],
        ),
        (
            busy_worker(),
            "drain worker-1",
            "STUCK: the drain of worker-1",
            "a volume on the drained",
            &["blocks", "down", "gap"],
        ),
    ] {
        let (page, answer) = (text(&sketch, line), run_on(&sketch, &format!("{line} -o json")).json());
        assert!(page.starts_with(verdict) && page.lines().count() <= 40, "{page}");
        assert_eq!(page.matches(cause).count(), 1, "{page}");
        let workloads = answer.get("workloads").unwrap_or(&answer["scenarios"][0]["workloads"]).as_array().unwrap();
        let suffering: Vec<_> =
            workloads.iter().filter(|it| lists.contains(&it["outcome"].as_str().unwrap())).collect();
        assert!(suffering.len() >= 20);
        let words: Vec<_> = page.split([' ', ',', '\n']).collect();
        for it in suffering {
            let path = format!("{}/{}", it["namespace"].as_str().unwrap(), it["name"].as_str().unwrap());
            assert!(words.contains(&path.as_str()), "{path} is not in:\n{page}");
        }
    }
}

#[test]
fn what_is_fine_is_counted_and_only_verbose_lists_it_all() {
    let many = (0..45).map(|n| deployment(&format!("shop/app-{n}")).on(&["cp-1"])).collect::<Vec<_>>();
    let sketch = Sketch::with_nodes(1, 1).with(many);
    let brief = run_on(&sketch, "plan").says("45 workloads move. Nothing was changed.").stdout;
    assert!(!brief.contains("shop/app"), "{brief}");
    assert_eq!(text(&sketch, "plan -v").matches("shop/app-").count(), 45);
}

#[test]
fn only_a_command_is_wider_than_the_terminal() {
    let home = Home::new();
    let long = stateful_set(&format!("a-long-namespace/{}", "name-".repeat(9))).on(&["cp-1"]).selects("rack", "a");
    home.write("cluster.json", demo().with(long).json());
    let verbs = [
        "plan",
        "plan --move",
        "check",
        "outage",
        "outage cp-1",
        "drain",
        "drain cp-3",
        "drain --rolling",
        "capacity",
        "explain search",
        "quorum",
    ];
    for (verb, flag, width) in itertools::iproduct!(verbs, ["", "-v"], [60, 110]) {
        let mut command = home.command(&format!("{verb} {flag} -f cluster.json"));
        let page = Ran::from(command.env("COLUMNS", width.to_string()).output().unwrap()).stdout;
        let is_a_command =
            |line: &str| line.starts_with("Next: quarterdeck") || line.trim_start().starts_with("kubectl ");
        let too_wide: Vec<_> = page.lines().filter(|it| it.chars().count() > width && !is_a_command(it)).collect();
        assert!(!page.is_empty() && too_wide.is_empty(), "{verb} {flag} at {width}: {too_wide:#?}");
    }
}

#[test]
fn every_next_step_on_a_dump_runs() {
    let home = Home::new();
    for sketch in [demo(), crowded()] {
        home.write("cluster.json", sketch.json());
        for verb in ["plan", "check", "outage", "drain", "capacity"] {
            let page = home.run(&format!("{verb} -f cluster.json")).stdout;
            let next =
                page.lines().last().unwrap().strip_prefix("Next: quarterdeck ").unwrap_or_else(|| panic!("{page}"));
            assert!(home.run(next).status < 2, "{next}");
        }
    }
}

#[test]
fn a_loss_is_never_advised_and_a_verdict_that_rests_on_one_names_it() {
    let sketch = Sketch::with_nodes(1, 1).with(pod("lab/shell").on(&["cp-1"]));
    for line in
        ["plan --taint a:NoExecute", "plan --taint a:NoExecute -v", "report --taint a:NoExecute", "drain cp-1 -v"]
    {
        let page = text(&sketch, line);
        assert!(page.contains("lab/shell") && !page.contains("--accept"), "{line}: {page}");
    }
    let safe_with = run_on(&sketch, "plan --taint a:NoExecute -o json").json()["safeWith"].take();
    assert_eq!(safe_with, json!(["--accept", "lab/shell"]));
    run_on(&sketch, "plan --taint a:NoExecute --accept shell").says("safe only as you accept that lab/shell breaks");
}

#[test]
fn a_sweep_has_one_row_each_and_its_gain_goes_to_what_stays_down() {
    let page = run_on(&busy_worker(), "outage").says("the cheapest is a replica of data/db0 away from worker-1").stdout;
    let rows: Vec<Vec<_>> = page.lines().map(|line| line.split_whitespace().collect()).collect();
    let of = |node: &str| rows.iter().filter(|row| row.first() == Some(&node)).cloned().collect::<Vec<_>>();
    assert_eq!(of("worker-1"), [["worker-1", "serious", "holds:", "3", "of", "3", "5", "-", "-", "20", "-"]]);
    assert_eq!(of("cp-2").len(), 1);
    assert!(text(&busy_worker(), "drain").lines().count() <= 25);
}

#[test]
fn a_reason_leads_with_the_real_cause_and_has_its_units() {
    let big = deployment("shop/big").on(&["worker-1", "worker-2"]).requests("3", "1Gi");
    let sketch = Sketch::with_nodes(1, 2).tainted("cp-", &[TAINT]).with(big);
    run_on(&sketch, "outage worker-1").says("no node for 1 pod: not enough cpu for a request of 3 CPU; taint");
}

#[test]
fn a_name_that_is_not_clear_alone_has_its_kind() {
    let of_an_operator =
        stateful_set("monitoring/alertmanager-main").made_by("monitoring.coreos.com/v1", "Alertmanager", "main");
    let twins = vec![deployment("shop/db"), stateful_set("shop/db"), of_an_operator, deployment("shop/web")];
    let sketch = Sketch::with_nodes(1, 2).with(twins.into_iter().map(|it| it.on(&["worker-1"])).collect::<Vec<_>>());
    let ran = run_on(&sketch, "outage worker-1").says("monitoring/main (Alertmanager)").says("shop/db (StatefulSet)");
    assert!(!ran.says("shop/db (Deployment), shop/web").stdout.contains("shop/web ("));
}

#[test]
fn notes_appear_only_where_they_matter() {
    let sketch = Sketch::with_nodes(1, 1).with(deployment("shop/web").on(&["cp-1"]));
    assert!(!text(&sketch, "plan").contains("RuntimeClass"));
    let full = run_on(&sketch, "plan -v").says("RuntimeClass").says("WHY THIS TAINT").stdout;
    assert!(!full.contains("CriticalAddonsOnly"), "a table of ties: {full}");
    run_on(&sketch.clone().without("Deployment").without("ReplicaSet"), "plan").says("judged by their pods alone");
    let tainted = text(&sketch.tainted("cp-", &[TAINT]), "plan");
    assert!(tainted.starts_with(&format!("SAFE: {TAINT} is on cp-1 already")), "{tainted}");
}

#[test]
fn a_plan_says_when_the_workers_could_not_spare_one() {
    let with = |cpu| {
        Sketch::with_nodes(1, 2).with(deployment("shop/web").on(&["cp-1", "worker-1", "worker-2"]).requests(cpu, "1Gi"))
    };
    run_on(&with("1500m"), "plan --exit-code").exits(0).says("ROOM afterwards, losing worker-");
    assert!(!text(&with("500m"), "plan").contains("ROOM"));
}

/// The template tolerates the taint, and the pod is older, as after a fix of a StatefulSet that updates on deletion.
#[test]
fn commands_agree_on_a_pod_that_may_come_back() {
    let vault = stateful_set("vault/vault").on(&["cp-1"]).claim_template("data").tolerates(TAINT);
    let vault = vault
        .patch(json!({"spec": {"updateStrategy": {"type": "OnDelete"}}}))
        .pods(json!({"spec": {"tolerations": []}}));
    let sketch =
        Sketch::with_nodes(1, 1).tainted("cp-", &[TAINT]).with(vault).with(local_volume("vault/data-vault-0", "cp-1"));
    let plan = run_on(&sketch, "plan --move -o json").json();
    assert_eq!((&named(&plan["workloads"], "vault")["outcome"], &plan["left"]), (&json!("stays"), &json!([])));
    run_on(&sketch, "explain vault --exit-code").exits(0).says("FITS 1 of 2");
}

#[test]
fn with_move_a_workload_is_moved_now_or_later_and_not_both() {
    let sketch = Sketch::with_nodes(1, 1)
        .with(vec![deployment("shop/web").on(&["cp-1"]), stateful_set("shop/queue").on(&["cp-1"])])
        .with(daemon_set("shop/agent").on(&["cp-1", "worker-1"]));
    let ran =
        run_on(&sketch, "plan --move").says("2 workloads: 1 now, one at a time, and the others at their next restart");
    assert_eq!(ran.says("LATER not moved now").stdout.matches("shop/agent").count(), 1);
}
