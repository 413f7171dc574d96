//! Autoscalers and metrics.

use serde_json::{Value, json};
use sketch::{Sketch, deployment};

use super::{app, manifest, nodes, run_with};
use crate::plan::{each, plan};
use crate::support::run_on;

fn autoscaled(most: u32) -> Sketch {
    let spec = json!({"scaleTargetRef": {"kind": "Deployment", "name": "web"}, "maxReplicas": most});
    let metadata = json!({"namespace": "app", "name": "web"});
    let autoscaler =
        json!({"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": metadata, "spec": spec});
    nodes(1).with(app("web", "2", &["cp-1"])).with(autoscaler)
}

fn metrics(pod: &str, memory: &str) -> Value {
    let containers = json!([{"name": "main", "usage": {"cpu": "250000000n", "memory": memory}}]);
    let metadata = json!({"namespace": "app", "name": format!("{pod}-5d8f7c9b4-0")});
    json!({"apiVersion": "metrics.k8s.io/v1beta1", "kind": "PodMetrics", "metadata": metadata, "containers": containers})
}

#[test]
fn a_maximum_that_stops_fitting_is_a_warning() {
    let answer = plan(&autoscaled(4), "");
    assert_eq!((&answer["safe"], each(&answer["warnings"], "code")), (&json!(true), vec!["autoscaler-ceiling".into()]));
    run_on(&autoscaled(4), "plan").says("4 replicas, which fit today, but only 2 would fit afterwards");
    for most in [2, 5] {
        assert_eq!(plan(&autoscaled(most), "")["warnings"], json!([]), "{most} fit in both cases, or in neither");
    }
}

#[test]
fn capacity_can_size_for_the_maximums() {
    let needed = |flags| {
        run_on(&autoscaled(7), &format!("capacity -o json {flags}")).json()["goals"][0]["workersNeeded"].clone()
    };
    assert_eq!([needed(""), needed("--max-replicas")], [0, 3]);
}

#[test]
fn a_change_is_judged_at_no_less_than_the_minimum() {
    let sketch = autoscaled(9).patched("HorizontalPodAutoscaler", "", json!({"spec": {"minReplicas": 5}}));
    let answer = run_with(&sketch, &[manifest(app("web", "2", &[""]))], "fit change.yaml -o json").json();
    assert_eq!((&answer["fits"], &answer["workloads"][0]["wanted"]), (&json!(false), &json!(5)));
}

#[test]
fn use_gives_a_warning_and_moves_no_pod() {
    let bare = nodes(1).with(app("web", "1", &["cp-1"])).with(app("api", "1", &["worker-1"]));
    let using = |memory| bare.clone().with(metrics("web", memory)).with(metrics("api", "3Gi"));
    let answer = plan(&using("6Gi"), "");
    assert_eq!(each(&answer["warnings"], "code"), ["workers-overloaded"]);
    assert_eq!(
        (&answer["load"][0]["memoryUsedPercent"], &answer["workloads"]),
        (&json!(113), &plan(&bare, "")["workloads"])
    );
    assert_eq!(plan(&using("4Gi"), "")["warnings"], json!([]));
    let pool = &run_on(&using("6Gi"), "capacity -o json").json()["pools"][0];
    assert_eq!([&pool["today"]["used"]["cpuMillis"], &pool["isolated"]["used"]["cpuMillis"]], [250, 500]);
}

#[test]
fn without_metrics_the_pods_that_request_nothing_are_counted() {
    let sketch = nodes(1).with(deployment("app/web").on(&["cp-1", "cp-1", "worker-1"]));
    run_on(&sketch, "plan").says("nothing is counted for 2 moving pods");
    run_on(&sketch, "capacity").says("nothing is counted for 3 pods");
}
