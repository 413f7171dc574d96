//! `NoExecute` evicts at once and ignores disruption budgets, so `apply` sets it only where it evicts nothing.

use cluster::{Cluster, Effect, Pod, Taint};
use itertools::Itertools;
use simulate::withstands;

use crate::ObjectRef;
use crate::plan::{FixType, Step};
use crate::words::{count, some_of};

/// Whether the taint would evict this pod from its node, now or when its toleration runs out.
pub fn evicts(taint: &Taint, pod: &Pod) -> bool {
    taint.effect == Effect::NoExecute && pod.is_active() && !pod.is_static() && !withstands(&pod.spec, taint)
}

/// Why these steps may not run. Pods that a toleration among the steps replaces first do not count.
pub fn no_execute_refusal(cluster: &Cluster, taint: &Taint, steps: &[Step]) -> Option<String> {
    let is_cured = |object: &ObjectRef| {
        steps.iter().any(|step| {
            matches!(step, Step::Patch { workload, fix } if workload == object && fix.r#type == FixType::Tolerate && fix.restarts)
        })
    };
    let nodes = steps.iter().filter_map(|step| match step {
        Step::Taint { node, .. } => cluster.node_named(node),
        _ => None,
    });
    let evicted = nodes.flat_map(|node| cluster.pods_on(node)).filter(|&&pod| evicts(taint, &cluster[pod]));
    let owners = evicted.map(|&pod| ObjectRef::from(&cluster[cluster.workload_of(pod)]));
    let owners: Vec<_> = owners.filter(|owner| !is_cured(owner)).collect();
    let gentle = Taint { effect: Effect::NoSchedule, ..taint.clone() };
    (!owners.is_empty()).then(|| {
        format!(
            "{taint} would evict {} whatever their disruption budgets ({}): apply --taint {gentle} --move first",
            count(owners.len(), "running pod"),
            some_of(owners.iter().map(ObjectRef::path).sorted().dedup()),
        )
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use sketch::{Sketch, deployment, job, pod, static_pod};

    use super::*;
    use crate::plan::Fix;

    fn refusal(sketch: Sketch, taint: &str, mut steps: Vec<Step>) -> Option<String> {
        steps.push(Step::Taint { node: "cp-1".into(), taint: taint.into(), replaces: None });
        no_execute_refusal(&sketch.cluster(), &taint.parse().unwrap(), &steps)
    }

    fn harmless() -> Sketch {
        Sketch::with_nodes(2, 1)
            .with(static_pod("etcd", "cp-1").pods(json!({"spec": {"tolerations": []}})))
            .with(job("a/done").on(&["cp-1"]).pods(json!({"status": {"phase": "Succeeded"}})))
            .with(deployment("a/tolerant").on(&["cp-1"]).tolerates("k:NoExecute"))
            .with(deployment("a/elsewhere").on(&["cp-2", "worker-1"]))
    }

    #[test]
    fn only_running_pods_that_would_be_evicted_count() {
        assert_eq!(refusal(harmless(), "k:NoExecute", vec![]), None);
        let brief = pod("a/brief").on(&["cp-1"]).toleration(json!({"key": "k", "tolerationSeconds": 60}));
        let sketch = harmless().with(brief).with(deployment("a/web").on(&["cp-1", "cp-1"]));
        assert_eq!(refusal(sketch.clone(), "k:NoSchedule", vec![]), None);
        let refusal = refusal(sketch, "k:NoExecute", vec![]).unwrap();
        assert!(refusal.contains("3 running pods") && refusal.contains("(a/brief, a/web)"), "{refusal}");
    }

    #[test]
    fn a_toleration_helps_only_if_it_replaces_the_pods() {
        let web = ObjectRef { kind: "Deployment".into(), namespace: "a".into(), name: "web".into() };
        for restarts in [true, false] {
            let (description, patch, command, warning) = Default::default();
            let fix = Fix {
                lasting: None,
                r#type: FixType::Tolerate,
                target: web.clone(),
                description,
                patch,
                command,
                restarts,
                has_gap: false,
                warning,
            };
            let sketch = harmless().with(deployment("a/web").on(&["cp-1"]));
            let refusal = refusal(sketch, "k:NoExecute", vec![Step::Patch { workload: web.clone(), fix }]);
            assert_eq!(refusal.is_none(), restarts);
        }
    }
}
