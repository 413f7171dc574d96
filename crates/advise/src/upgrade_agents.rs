//! The agents that upgrade and reboot nodes. One that a taint shuts out skips the node, and nothing fails.

use cluster::{Cluster, Kind, NodeSet, Taint, UpgradePlan, Workload, WorkloadId, WorkloadType};
use simulate::{Model, PodToSchedule};

use crate::ObjectRef;

pub(crate) struct ShutOut<'a> {
    pub object: ObjectRef,
    pub agent: Agent<'a>,
    /// Those of the tainted nodes that it is meant for.
    pub nodes: NodeSet,
}

pub(crate) enum Agent<'a> {
    Kured(WorkloadId),
    /// Of the system-upgrade-controller, whose Jobs have only the Plan's own tolerations.
    Plan(&'a UpgradePlan),
}

/// The agents that this taint keeps off any of these nodes.
pub(crate) fn shut_out<'a>(model: &Model<'a>, taint: &Taint, tainted: &NodeSet) -> Vec<ShutOut<'a>> {
    let cluster = model.cluster;
    let kured = cluster.workload_ids().filter(|&id| is_kured(cluster, &cluster[id])).filter_map(|id| {
        let spec = PodToSchedule::next(model, id, None)?.spec;
        let mut nodes = model.nodes_selected_by(&spec);
        nodes.keep_only(tainted);
        (!spec.tolerates(taint)).then(|| ShutOut { object: (&cluster[id]).into(), agent: Agent::Kured(id), nodes })
    });
    let plans = cluster.add_ons.upgrade_plans.iter();
    let plans = plans.filter(|plan| !plan.spec.tolerations.iter().any(|it| it.tolerates(taint))).filter_map(|plan| {
        // A Plan with no selector selects no node.
        let selector = plan.spec.node_selector.as_ref()?;
        let nodes = tainted.iter().filter(|&node| selector.matches(model.labels(node))).collect();
        Some(ShutOut { object: ObjectRef::new(Kind::UpgradePlan, &plan.metadata), agent: Agent::Plan(plan), nodes })
    });
    kured.chain(plans).filter(|it| taint.is_hard() && !it.nodes.is_empty()).collect()
}

fn is_kured(cluster: &Cluster, workload: &Workload) -> bool {
    let is_labelled = |key: &&str| cluster.sample_of(workload).is_some_and(|(labels, _)| labels.is(key, "kured"));
    workload.r#type == WorkloadType::DaemonSet
        && (workload.name == "kured" || ["app.kubernetes.io/name", "app", "name"].iter().any(is_labelled))
}

/// Says so where the system-upgrade-controller runs, and its Plans were not read.
pub(crate) fn unread_plans(cluster: &Cluster) -> Option<String> {
    let runs = cluster.workloads.iter().any(|it| it.name.contains("system-upgrade-controller"));
    (runs && !cluster.has_read(Kind::UpgradePlan)).then(|| {
        "No Plan of the system-upgrade-controller was read: one that does not tolerate the control plane's taint never \
         upgrades it. See `kubectl get plans.upgrade.cattle.io -A -o yaml`."
            .to_owned()
    })
}

impl Agent<'_> {
    pub fn consequence(&self) -> &'static str {
        match self {
            Self::Kured(_) => "no reboots for updates",
            Self::Plan(_) => "no upgrades, as its Jobs stay Pending",
        }
    }
}
