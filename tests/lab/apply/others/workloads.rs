//! Workloads that change while they wait for their turn, and while they move.

use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};
use sketch::{Sketch, daemon_set, deployment, stateful_set};
use xtask::lab::{Api, PATIENCE, READY_AFTER, Readiness, Seen, path_of, wait_for};

use super::witness::{self, is_eviction, is_restart};
use super::{Stage, apply, new_image, on, on_delete, one_unavailable, outcome, recreate, rollback, spec};
use crate::apply::bench::{Bench, JOURNAL, TAINT, live_pods, workload_path};

pub const STAGES: [Stage; 6] = [
    ("queued", queued, those_that_change_before_their_turn_are_left),
    ("shrunk", |sketch| sketch.with(on("shrunk", 2, stateful_set("shrunk/db"))), a_set_scaled_to_one_keeps_that_one),
    ("grown", |sketch| sketch.with(on("grown", 2, stateful_set("grown/db"))), a_set_scaled_up_is_waited_for),
    ("surge", surge, only_a_move_that_its_pods_show_is_called_one),
    ("patch", pinned, a_fix_that_would_bring_a_gap_or_is_reverted_stops_the_run_before_the_taint),
    ("agent", agent, a_pending_pod_that_uses_up_max_unavailable_does_not_hold_up_a_fix),
];

fn patch(api: &Api, path: &str, patch: Value) -> Result<()> {
    api.patch(&workload_path(path), &patch).map(drop)
}

fn queued(sketch: Sketch) -> Sketch {
    let two = |workload| on("queued", 2, workload);
    sketch.with(vec![
        on("queued", 1, deployment("queued/a")),
        two(deployment("queued/held-scaled").patch(one_unavailable())),
        two(deployment("queued/held-recreate").patch(one_unavailable())),
        two(deployment("queued/held-unready")),
        two(stateful_set("queued/held-image")),
        two(stateful_set("queued/z")),
    ])
}

fn those_that_change_before_their_turn_are_left(bench: &Bench) -> Result<()> {
    let mut is_due = true;
    let change_them = move |api: &Api, seen: &Seen| {
        if !is_restart(seen) || !std::mem::take(&mut is_due) {
            return Ok(());
        }
        patch(api, "deployments/queued/held-scaled", spec(json!({"replicas": 1})))?;
        patch(api, "deployments/queued/held-recreate", recreate())?;
        patch(api, "statefulsets/queued/held-image", on_delete())?;
        patch(api, "statefulsets/queued/held-image", new_image())?;
        let pod = path_of(&live_pods(api, "queued/held-unready")?[0]);
        api.patch(&pod, &json!({"metadata": {"annotations": {READY_AFTER: "never"}}}))?;
        api.patch(
            &format!("{pod}/status"),
            &json!({"status": {"conditions": [{"type": "Ready", "status": "False"}]}}),
        )?;
        wait_for("one pod to go", PATIENCE, || Ok(live_pods(api, "queued/held-scaled")?.len() == 1))
    };
    let report = witness::run(bench, &apply("queued", "-o json"), &[], change_them)?.exits(0).json();
    for (name, reason, ready) in [
        ("held-scaled", "its maxUnavailable covers every replica", 1),
        ("held-recreate", "its strategy is Recreate", 2),
        ("held-unready", "not all its pods are ready", 1),
        ("held-image", "would come back from a newer template", 2),
    ] {
        assert!(outcome(&report, name).contains(reason), "{name}: {}", report["done"]);
        assert_eq!(bench.ready_on(&format!("queued/{name}"))?, vec!["queued"; ready], "{name}");
    }
    assert_eq!(["a", "z"].map(|name| outcome(&report, name)), ["moved"; 2]);
    Ok(())
}

fn scale_after_the_first_eviction(bench: &Bench, stage: &'static str, replicas: u32) -> Result<Value> {
    let (mut has_evicted, mut is_due) = (false, true);
    let scale = move |api: &Api, seen: &Seen| {
        if has_evicted && std::mem::take(&mut is_due) {
            patch(api, &format!("statefulsets/{stage}/db"), spec(json!({"replicas": replicas})))?;
        }
        has_evicted |= is_eviction(seen);
        Ok(())
    };
    bench.kubelets().set_readiness(Readiness::After(Duration::from_secs(1)));
    let ran = witness::run(bench, &apply(stage, "-o json"), &[], scale)?;
    Ok(ran.exits(0).json())
}

fn a_set_scaled_to_one_keeps_that_one(bench: &Bench) -> Result<()> {
    let report = scale_after_the_first_eviction(bench, "shrunk", 1)?;
    assert!(outcome(&report, "db").contains("it has one replica"), "{}", report["done"]);
    assert_eq!(bench.ready_on("shrunk/db")?, ["shrunk"]);
    Ok(())
}

fn a_set_scaled_up_is_waited_for(bench: &Bench) -> Result<()> {
    assert_eq!(outcome(&scale_after_the_first_eviction(bench, "grown", 3)?, "db"), "moved");
    let nodes = bench.ready_on("grown/db")?;
    assert!(nodes.len() == 3 && !nodes.contains(&"grown".into()), "{nodes:?}");
    Ok(())
}

const SURGING: [(&str, &str); 3] = [("deleted", "deleted"), ("paused", "paused"), ("undone", "taken back")];

fn surge(sketch: Sketch) -> Sketch {
    sketch.with(SURGING.map(|(name, _)| on("surge", 1, deployment(&format!("surge/{name}")))).to_vec())
}

fn only_a_move_that_its_pods_show_is_called_one(bench: &Bench) -> Result<()> {
    let mut waiting = SURGING.map(|(name, _)| name).to_vec();
    let interfere = move |api: &Api, _: &Seen| {
        let Some(&name) = waiting.first() else { return Ok(()) };
        let path = format!("deployments/surge/{name}");
        if !api.get(&workload_path(&path))?["spec"].to_string().contains("restartedAt") {
            return Ok(());
        }
        wait_for("the surge pod", PATIENCE, || Ok(live_pods(api, &format!("surge/{name}"))?.len() == 2))?;
        match waiting.remove(0) {
            "deleted" => api.delete(&workload_path(&path)).map(drop),
            "paused" => patch(api, &path, spec(json!({"paused": true}))),
            _ => patch(api, &path, rollback()),
        }
    };
    bench.kubelets().set_readiness(Readiness::Never);
    // The plan that ends the run must not miss the accepted workload.
    let report =
        witness::run(bench, &apply("surge", "--accept surge/deleted -o json"), &[], interfere)?.exits(0).json();
    for (name, reason) in SURGING {
        assert!(outcome(&report, name).contains(reason), "{name}: {}", report["done"]);
    }
    Ok(())
}

fn pinned(sketch: Sketch) -> Sketch {
    sketch.with(on("patch", 2, deployment("patch/web").selects("stage", "patch")))
}

fn a_fix_that_would_bring_a_gap_or_is_reverted_stops_the_run_before_the_taint(bench: &Bench) -> Result<()> {
    const WEB: &str = "deployments/patch/web";
    let (line, before) = (apply("patch", "--fix patch/web"), bench.workload(WEB)?["spec"].take());
    let stopped = bench.run_meddling(&line, "/deployments/", |api| patch(api, WEB, recreate()))?.exits(1);
    stopped.says("Deployment patch/web was not patched").says("now falls to 0 ready");
    assert_eq!(bench.workload(WEB)?["spec"]["template"], before["template"]);
    assert!(!bench.exists(JOURNAL)?);

    let mut has_patched = false;
    let revert = move |api: &Api, seen: &Seen| {
        if has_patched && api.get(&workload_path(WEB))?["spec"]["template"]["spec"]["tolerations"].is_array() {
            patch(api, WEB, spec(json!({"template": {"spec": {"tolerations": null}}})))?;
        }
        has_patched |= seen.method == "PATCH";
        Ok(())
    };
    witness::run(bench, &line, &[], revert)?.exits(1).says("none is ready for a while").says("has reverted the patch");
    assert!(!bench.taints("patch")?.contains(&TAINT.into()));
    Ok(())
}

fn agent(sketch: Sketch) -> Sketch {
    let big = json!({"status": {"allocatable": {"cpu": "16"}, "capacity": {"cpu": "16"}}});
    sketch.with(on("agent", 1, daemon_set("agent/big").requests("8", "1Gi"))).patched("Node", "agent", big)
}

fn a_pending_pod_that_uses_up_max_unavailable_does_not_hold_up_a_fix(bench: &Bench) -> Result<()> {
    wait_for("pods that are too big for the workers", PATIENCE, || Ok(bench.pods("agent/big")?.len() == 3))?;
    bench
        .run(&apply("agent", "--fix agent/big"))
        .exits(0)
        .says("1/3 ready; its unavailable pods use up maxUnavailable");
    assert!(bench.taints("agent")?.contains(&TAINT.into()));
    Ok(())
}
