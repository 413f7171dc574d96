use std::cmp::Reverse;
use std::collections::BTreeMap;

use cluster::{Kind, NodeId, PodId, PodSpec, Taint, Toleration, WorkloadId};
use simulate::Resources;

use crate::check::context::{CheckContext, closing_taints};
use crate::check::notes::{Case, Notes, Words, agreeing, names};
use crate::check::{Rule, Severity};
use crate::words::{amount, count};

pub const RULE: Rule = Rule {
    code: "applications-on-control-plane",
    severity: Severity::Warning,
    title: "Applications run on the control plane",
    why: "An application with no memory limit can get the datastore killed, and one that writes to an emptyDir \
          shares its disk, so requests understate the risk. Those without a limit come first. Add-ons and DaemonSets \
          are not counted. It is only information for an application that has a limit and either has no worker to \
          go to or tolerates the taint by name.",
    remedy: "Move them with `quarterdeck apply --move`, once `quarterdeck plan --move` finds that safe. Give those \
             that stay a memory limit.",
    run,
};

/// What one application has on the control plane.
#[derive(Default)]
struct Load {
    pods: usize,
    requests: Resources,
    is_unlimited: bool,
    writes_to_disk: bool,
    should_move: bool,
}

fn run(context: &CheckContext, notes: &mut Notes) {
    let cluster = context.cluster;
    if context.control_plane.is_empty() {
        return;
    }
    if !cluster.has_read(Kind::Pod) {
        return notes.unknown("What runs on the control plane is unknown: no pod was read.");
    }
    let mut loads = BTreeMap::<WorkloadId, Load>::new();
    for (node, pod) in context.active_pods_on(context.control_plane) {
        loads.entry(cluster.workload_of(pod)).or_default().add(context, node, pod);
    }
    loads.retain(|&id, _| context.is_application(&cluster[id]));
    if loads.is_empty() {
        let pods = count(cluster.pods.len(), "pod");
        return notes.passed(format!("No application runs on the control plane, among the {pods} read."));
    }
    let mut cases: Vec<_> = loads.into_iter().map(|(id, load)| Case::new(&cluster[id], load)).collect();
    cases.sort_by_key(|Case { detail: load, .. }| {
        Reverse((load.is_unlimited, load.writes_to_disk, load.requests.memory))
    });
    let (risky, settled): (Vec<_>, Vec<_>) =
        cases.into_iter().partition(|case| case.detail.is_unlimited || case.detail.should_move);
    notes.group(Severity::Warning, risky, |cases| word(cases, ""));
    let because = if context.workers.is_empty() { "" } else { " with a toleration of the taint" };
    notes.group(Severity::Info, settled, |cases| word(cases, because));
}

impl Load {
    fn add(&mut self, context: &CheckContext, node: NodeId, pod: PodId) {
        let spec = &context.cluster[pod].spec;
        let by_name = |taint: &Taint| {
            spec.tolerations.iter().any(|each: &Toleration| !each.is_blanket() && each.tolerates(taint))
        };
        let is_invited = context.closed.contains(node) && closing_taints(&context.cluster[node]).all(by_name);
        self.pods += 1;
        self.requests.add(context.world.model.requests(pod));
        self.is_unlimited |= !has_memory_limit(spec);
        self.writes_to_disk |=
            spec.volumes.iter().flat_map(|volume| &volume.empty_dir).any(|dir| dir.medium.is_empty());
        self.should_move |= context.can_isolate() && !is_invited;
    }
}

pub(super) fn has_memory_limit(spec: &PodSpec) -> bool {
    let is_limited = |resources: &cluster::Resources| resources.limits.get("memory").is_some_and(|it| it.units() > 0);
    is_limited(&spec.resources) || spec.lasting_containers().all(|container| is_limited(&container.resources))
}

fn word(cases: &[Case<Load>], qualifier: &str) -> Words {
    let pods: usize = cases.iter().map(|case| case.detail.pods).sum();
    let mut total = Resources::default();
    cases.iter().for_each(|case| total.add(&case.detail.requests));
    let requests = match (total.cpu, total.memory) {
        (0, 0) => "no CPU or memory".to_owned(),
        (cpu, memory) => format!("{} CPU and {} memory", amount("cpu", cpu), amount("memory", memory)),
    };
    let (subject, verb) = (count(pods, "application pod"), agreeing(pods, "runs", "run"));
    let mut message = format!("{subject}{qualifier} {verb} on the control plane, requesting {requests}.");
    let mut list = |heading: &str, test: fn(&Load) -> bool| {
        let listed = names(cases.iter().filter(|case| test(&case.detail)));
        if !listed.is_empty() {
            message += &format!(" {heading}: {listed}.");
        }
    };
    list("No memory limit", |load| load.is_unlimited);
    list("An emptyDir on the node's disk", |load| load.writes_to_disk);
    list("With a memory limit", |load| !load.is_unlimited && !load.writes_to_disk);
    let fix = match cases.iter().map(|case| (case.detail.should_move, case.detail.is_unlimited)).max() {
        Some((true, _)) => {
            "See how they would move with `quarterdeck plan --move`. Give those that stay a memory limit."
        }
        Some((_, true)) => "Give each a memory limit, and reserve resources for the control plane.",
        _ => "Keep the sum of their limits well below the memory of a node.",
    };
    Words::new(message, fix)
}

#[cfg(test)]
mod tests {
    use sketch::{Sketch, daemon_set, deployment};

    use super::*;
    use crate::check::testing::{TAINT, isolated};

    #[test]
    fn those_without_a_memory_limit_come_first() {
        let sketch = Sketch::with_nodes(1, 1)
            .with(deployment("shop/api").on(&["cp-1", "cp-1", "worker-1"]).requests("1", "1Gi").memory_limit("1Gi"))
            .with(deployment("shop/runner").on(&["cp-1"]).memory_limit("1Gi").requests("0", "1Gi").empty_dir("work"))
            .with(deployment("shop/web").on(&["cp-1"]));
        RULE.finds(&sketch, Severity::Warning, &["web", "runner", "api"])
            .says("4 application pods run on the control plane, requesting 2 CPU and 3Gi")
            .says("No memory limit: shop/web. An emptyDir on the node's disk: shop/runner. With a memory limit: shop/api.");
    }

    #[test]
    fn one_that_was_let_in_by_name_and_has_a_limit_is_only_information() {
        let invited = deployment("shop/api").on(&["cp-1"]).memory_limit("1Gi");
        RULE.finds(&isolated().with(invited.clone().tolerates(TAINT)), Severity::Info, &["api"]);
        RULE.finds(&isolated().with(invited.tolerates_everything()), Severity::Warning, &["api"]);
    }

    #[test]
    fn add_ons_and_daemon_sets_are_not_applications() {
        let sketch = Sketch::with_nodes(1, 1)
            .with(deployment("kube-system/calico-kube-controllers").on(&["cp-1"]))
            .with(daemon_set("monitoring/node-exporter").on(&["cp-1", "worker-1"]))
            .with(deployment("shop/api").on(&["worker-1"]));
        assert_eq!(RULE.spares(&sketch).passed.len(), 1);
    }

    #[test]
    fn without_pods_it_is_unknown() {
        let report = RULE.spares(&isolated());
        assert_eq!((report.passed.len(), report.unknown.len()), (0, 1));
    }
}
