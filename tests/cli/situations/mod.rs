//! What taints have done to operators, and the answer that each of them needed.

mod lasting;
mod names;
mod placement;
mod recovery;
mod stranded_add_ons;
mod traffic;

use cluster::keys;
use serde_json::{Value, json};
use sketch::{Sketch, WorkloadSketch, deployment};

use crate::check::{TAINT, each, finding};
use crate::support::{named, run_on};

const OLD_TAINT: &str = "node-role.kubernetes.io/master:NoSchedule";

fn answer(sketch: &Sketch, line: &str) -> Value {
    run_on(sketch, &format!("{line} -o json")).json()
}

/// The names of the objects of a finding, which must be of this severity and say these words.
#[track_caller]
fn found(sketch: &Sketch, code: &str, severity: &str, words: &[&str]) -> Vec<String> {
    let report = answer(sketch, "check");
    let finding = finding(&report, code);
    assert_eq!(finding["severity"], severity, "{finding:#}");
    mentions(finding, words);
    each(&finding["objects"], "name").into_iter().map(str::to_owned).collect()
}

#[track_caller]
fn not_found(sketch: &Sketch, code: &str) {
    let report = answer(sketch, "check");
    assert!(!each(&report["findings"], "code").contains(&code), "{:#}", report["findings"]);
}

/// Looks in every string of a part of an answer.
#[track_caller]
fn mentions(part: &Value, words: &[&str]) {
    let text = part.to_string().replace("\\\"", "\"");
    words.iter().for_each(|words| assert!(text.contains(words), "expected {words:?} in {part:#}"));
}

fn labelled(sketch: Sketch, prefix: &str, labels: Value) -> Sketch {
    sketch.patched("Node", prefix, json!({"metadata": {"labels": labels}}))
}

fn k3s(servers: usize, agents: usize) -> Sketch {
    let sketch = labelled(Sketch::with_nodes(servers, agents), "cp-", json!({keys::CONTROL_PLANE: "true"}));
    sketch.patched("Node", "", json!({"status": {"nodeInfo": {"kubeletVersion": "v1.34.3+k3s1"}}}))
}

/// With the tolerations that k3s gives its own add-ons.
fn packaged(add_on: WorkloadSketch) -> WorkloadSketch {
    add_on.tolerates(TAINT).toleration(json!({"key": keys::CRITICAL_ADDONS_ONLY, "operator": "Exists"}))
}

fn dns() -> WorkloadSketch {
    deployment("kube-system/coredns").pod_label("k8s-app", "kube-dns")
}
