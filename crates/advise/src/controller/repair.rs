//! Which nodes lack what was decided before. It makes no plan, so it is quick on any cluster.

use cluster::{Cluster, Coverage, Effect, Labels, Node, Record, Taint, Text};

use super::{Hold, Mark, Reason, Want, trust};
use crate::Policy;
use crate::apply::no_execute_refusal;
use crate::control_plane::ControlPlane;
use crate::journal::{Alteration, Journal};
use crate::plan::Step;
use crate::words::some_of;

#[derive(Debug, Default)]
pub struct Repair {
    /// Taints come before labels.
    pub wants: Vec<Want>,
    pub holds: Vec<Hold>,
}

/// Whether [`repair`] needs this object: a node, the journal, or a static pod that may show the control plane.
pub fn is_landmark(record: &Record) -> bool {
    match record {
        Record::Pod(pod) => pod.is_static(),
        other => matches!(other, Record::Node(_) | Record::ConfigMap(_)),
    }
}

/// `cluster` need hold only the landmarks. `approved` has the labels that a safe plan has allowed, beyond those in the
/// journal. `pods_on` is asked only about a `NoExecute` taint, and gives `None` where it cannot tell.
pub fn repair(
    cluster: &Cluster,
    policy: &Policy,
    approved: &Labels,
    pods_on: impl Fn(&str) -> Option<Vec<Record>>,
) -> Repair {
    let journal = match Journal::of(cluster) {
        Ok(journal) => journal,
        Err(error) => return Repair { holds: vec![Hold::cannot_plan(error)], ..Repair::default() },
    };
    let Some(taint) = &journal.decided.taint else { return Repair::default() };
    let control_plane = ControlPlane::find(cluster, policy.control_plane_selector.as_ref()).nodes;
    let nodes = || control_plane.iter().map(|id| &cluster[id]);
    let bare = || nodes().filter(|node| !node.spec.taints.contains(taint));
    let has_worker = cluster.node_ids().any(|id| !control_plane.contains(id) && cluster[id].is_open());

    let mut repair = Repair::default();
    if taint.is_hard() && !has_worker {
        repair.holds.extend(no_worker(taint, bare().map(|node| node.name().clone()).collect()));
        return repair;
    }
    for node in bare() {
        let want = Want::new(node, Mark::Taint(taint.clone()));
        match eviction(node, taint, &pods_on) {
            Some(message) => repair.holds.push(want.held(Reason::WouldEvict, message)),
            None => repair.wants.push(want),
        }
    }
    let is_decided = |key: &Text, value: &Text| approved.is(key, value) || records_label(&journal, key, value);
    nodes().for_each(|node| repair.add_labels(node, policy, is_decided));
    repair
}

impl Repair {
    fn add_labels(&mut self, node: &Node, policy: &Policy, is_decided: impl Fn(&Text, &Text) -> bool) {
        let mut withheld = Vec::new();
        for (key, value) in trust::missing(node, policy) {
            if !trust::may_have(node, key, policy) {
                withheld.push(key);
            } else if is_decided(key, value) {
                self.wants.push(Want::new(node, Mark::Label(key.clone(), value.clone())));
            }
        }
        if !withheld.is_empty() {
            let message = format!(
                "{} does not get the label {}: its own kubelet could have made up every sign that it is of the \
                 control plane. If it is, label it with kubectl or `quarterdeck apply`",
                node.name(),
                some_of(withheld)
            );
            self.holds.push(Hold { reason: Reason::LabelWithheld, nodes: vec![node.name().clone()], message });
        }
    }
}

pub(super) fn records_label(journal: &Journal, key: &Text, value: &Text) -> bool {
    let mut alterations = journal.changes.iter().map(|change| &change.alteration);
    alterations.any(|it| matches!(it, Alteration::Label { key: set, value: to, .. } if set == key && to == value))
}

fn no_worker(taint: &Taint, nodes: Vec<Text>) -> Option<Hold> {
    let message = format!(
        "{taint} is not set on {} until a worker is Ready, uncordoned and free of hard taints",
        some_of(&nodes)
    );
    (!nodes.is_empty()).then_some(Hold { reason: Reason::NoWorker, nodes, message })
}

fn eviction(node: &Node, taint: &Taint, pods_on: impl Fn(&str) -> Option<Vec<Record>>) -> Option<String> {
    if taint.effect != Effect::NoExecute {
        return None;
    }
    let Some(mut records) = pods_on(node.name()) else {
        return Some(format!("{taint} may evict pods, and those on {} have not been read", node.name()));
    };
    records.push(Record::Node(node.clone().into()));
    let step = Step::Taint { node: node.name().clone(), taint: taint.to_string(), replaces: None };
    no_execute_refusal(&Cluster::new(records, Coverage::default()), taint, &[step])
}

#[cfg(test)]
mod tests {
    use cluster::keys;
    use serde_json::json;
    use sketch::{Sketch, deployment, node, static_pod};

    use super::*;
    use crate::controller::testing::{TAINT, journal_with, policy};

    /// What is wanted, and why the rest is held. Every label of the policy is approved.
    fn decided(sketch: Sketch, yaml: &str) -> (Vec<String>, Vec<Reason>) {
        let (whole, policy) = (sketch.cluster(), policy(yaml));
        let only = |test: &dyn Fn(&Record) -> bool| whole.records().iter().filter(|it| test(it)).cloned().collect();
        let pods_on = |name: &str| Some(only(&|it| matches!(it, Record::Pod(pod) if pod.node_name == name)));
        let repair = repair(&Cluster::new(only(&is_landmark), Coverage::default()), &policy, &policy.labels, pods_on);
        let wants = repair.wants.iter().map(|want| format!("{}: {}", want.node, want.mark));
        (wants.collect(), repair.holds.iter().map(|hold| hold.reason).collect())
    }

    #[test]
    fn only_the_journals_taint_is_set_and_only_where_it_is_missing() {
        let sketch = Sketch::with_nodes(2, 1).tainted("cp-1", &[TAINT]);
        assert_eq!(decided(sketch.clone(), "taint: b:NoSchedule"), (vec![], vec![]));
        let (wants, holds) = decided(sketch.with(journal_with(TAINT)), "taint: b:NoSchedule");
        assert_eq!((wants, holds), (vec![format!("cp-2: taint {TAINT}")], vec![]));
    }

    #[test]
    fn a_hard_taint_needs_a_worker_that_takes_pods() {
        let sketch = Sketch::with_nodes(1, 0).with(vec![node("down").unreachable(), node("shut").cordoned()]);
        assert_eq!(decided(sketch.clone().with(journal_with(TAINT)), ""), (vec![], vec![Reason::NoWorker]));
        assert_eq!(decided(sketch.clone().with(journal_with("a:PreferNoSchedule")), "").0.len(), 1);
        assert_eq!(decided(sketch.tainted("cp", &[TAINT]).with(journal_with(TAINT)), ""), (vec![], vec![]));
    }

    #[test]
    fn no_execute_is_set_only_where_it_evicts_nothing() {
        let sketch = Sketch::with_nodes(2, 1).with(journal_with("a:NoExecute")).with(deployment("a/b").on(&["cp-1"]));
        let unread = repair(&sketch.cluster(), &Policy::default(), &Labels::default(), |_| None);
        assert_eq!((unread.wants.len(), unread.holds.len()), (0, 2));
        assert_eq!(decided(sketch, ""), (vec!["cp-2: taint a:NoExecute".into()], vec![Reason::WouldEvict]));
    }

    #[test]
    fn made_up_evidence_earns_a_taint_and_no_role_label() {
        let sketch = Sketch::with_nodes(1, 1)
            .with(vec![node("micro").label(keys::MICROK8S_CONTROL_PLANE, "x"), node("mirror")])
            .with(static_pod("kube-apiserver", "mirror"))
            .with(journal_with("a:NoSchedule"));
        let (wants, holds) = decided(sketch, "labels: {node-role.kubernetes.io/master: ''}");
        let tainted = ["cp-1", "micro", "mirror"].map(|name| format!("{name}: taint a:NoSchedule"));
        assert_eq!(wants, [&tainted[..], &["cp-1: label node-role.kubernetes.io/master=".into()]].concat());
        assert_eq!(holds, [Reason::LabelWithheld; 2]);
    }

    #[test]
    fn a_label_that_no_plan_has_allowed_is_not_set() {
        let cluster = Sketch::with_nodes(1, 1).tainted("cp", &[TAINT]).with(journal_with(TAINT)).cluster();
        assert_eq!(repair(&cluster, &policy("labels: {a: b}"), &Labels::default(), |_| None).wants, []);
    }

    #[test]
    fn a_damaged_journal_stops_everything() {
        let damage = json!({"data": {Journal::KEY: "{"}});
        let sketch = Sketch::with_nodes(1, 1).with(journal_with(TAINT)).patched("ConfigMap", "", damage);
        assert_eq!(decided(sketch, ""), (vec![], vec![Reason::CannotPlan]));
    }
}
