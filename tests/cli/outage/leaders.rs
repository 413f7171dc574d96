use serde_json::{Value, json};
use sketch::{Sketch, custom, deployment, static_pod};

use super::scenario;
use crate::support::{named, run_on};

fn with_web_on_each(sketch: Sketch) -> Sketch {
    sketch.with(deployment("app/web").on(&["cp-1", "cp-2", "worker-1"]))
}

fn lease(component: &str, holder: &str) -> Value {
    let spec = json!({"spec": {"holderIdentity": format!("{holder}_5f1c")}});
    custom("coordination.k8s.io/v1", "Lease", &format!("kube-system/{component}"), spec)
}

/// The single time of the replacement, and its range.
fn back_after(sketch: &Sketch, flags: &str) -> Value {
    let scenario = scenario(sketch, flags);
    let web = named(&scenario["workloads"], "web");
    json!([web["backAfterSeconds"], web["backAfterRange"]["earliestSeconds"], web["backAfterRange"]["latestSeconds"]])
}

#[test]
fn the_holder_of_the_lease_is_noticed_later_by_the_duration_in_its_flags() {
    let command = json!({"command": ["kube-controller-manager", "--leader-elect-lease-duration=1m"]});
    let managers =
        ["cp-1", "cp-2", "cp-3"].map(|node| static_pod("kube-controller-manager", node).container(command.clone()));
    let sketch = with_web_on_each(Sketch::with_nodes(3, 2).with(managers.to_vec()))
        .with(vec![lease("kube-controller-manager", "cp-1"), lease("kube-scheduler", "cp-2")]);
    assert_eq!(back_after(&sketch, "cp-1"), json!([410, 408, 434]));
    run_on(&sketch, "outage cp-1").says("108 to 134 s noticed").says("holds the controller manager's Lease of 60 s");
    assert_eq!(back_after(&sketch, "cp-2"), json!([350, null, null]));
    run_on(&sketch, "outage cp-2").says("13 to 24 s failover: a lost node holds the scheduler's Lease of 15 s");
    assert_eq!(back_after(&sketch, "cp-1 --not-ready"), json!([305, null, null]));
}

#[test]
fn without_the_lease_any_candidate_may_hold_it_for_as_long_as_its_distribution_says() {
    let sketch = with_web_on_each(Sketch::with_nodes(3, 2));
    assert_eq!(back_after(&sketch, "cp-1"), json!([350, 350, 389]));
    assert_eq!(back_after(&sketch, "cp-1 --distribution microk8s"), json!([350, 350, 434]));
    assert_eq!(back_after(&sketch, "worker-1"), json!([350, null, null]));
}
