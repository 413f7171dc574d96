//! The workloads whose next pod has no node, because of labels, volumes and taints alone.

use cluster::{NodeSelectorTerm, NodeSet, Operator, PodSpec, Requirement, Text, Workload, WorkloadId, WorkloadType};
use itertools::Itertools;
use rayon::prelude::*;
use simulate::PodToSchedule;
use simulate::filters::{Doubt, doubts, pinning_volumes};

use super::context::CheckContext;
use crate::explain::near_miss;

pub(super) struct Stranded {
    pub workload: WorkloadId,
    pub template: PodToSchedule,
    /// The nodes that its selectors and volumes allow. Taints close them all, if there are any.
    pub wanted: NodeSet,
    /// The claims that tie it to those nodes.
    pub claims: Vec<Text>,
    /// Whether a pod waits for a node now.
    pub is_waiting: bool,
    /// How it nearly matches the role of the control plane, if that is the cause.
    pub role_mismatch: Option<String>,
}

pub(super) fn find(context: &CheckContext) -> Vec<Stranded> {
    let ids: Vec<_> = context.cluster.workload_ids().collect();
    ids.into_par_iter().filter_map(|id| judge(context, id)).collect()
}

fn judge(context: &CheckContext, id: WorkloadId) -> Option<Stranded> {
    let (model, cluster, workload) = (context.world.model, context.cluster, &context.cluster[id]);
    let waiting = workload.pods.iter().copied().find(|&pod| cluster[pod].is_waiting_for_a_node());
    let waiting = waiting.filter(|_| workload.r#type != WorkloadType::DaemonSet);
    let spec = waiting.map(|pod| &*cluster[pod].spec).or(cluster.spec_of(workload))?;
    if !(waiting.is_some() || makes_pods(context, workload)) || plainly_has_a_node(context, spec) {
        return None;
    }
    let template =
        waiting.map(|pod| PodToSchedule::of_pod(model, pod)).or_else(|| PodToSchedule::next(model, id, None))?;
    let is_beyond_us =
        template.skips_the_scheduler() || doubts(&context.world, &template).iter().any(Doubt::voids_refusals);
    let (mut wanted, pins) = (model.nodes_selected_by(&template.spec), pinning_volumes(model, &template));
    let is_selective = wanted.is_empty();
    pins.iter().for_each(|(_, nodes)| wanted.keep_only(nodes));
    // A volume on a node that its own pod does not select has nothing to do with roles or taints.
    if is_beyond_us || (wanted.is_empty() && !is_selective) || !wanted.is_subset_of(&context.closed_to(&template.spec))
    {
        return None;
    }
    let claims = pins.iter().map(|(claim, _)| claim.metadata.name.clone()).collect();
    let role_mismatch = match wanted.is_empty() {
        true => missed_label(context, &template.spec),
        false => missed_taint(context, &template.spec, &wanted),
    };
    let role_mismatch = role_mismatch.filter(|_| context.is_in_use(workload));
    Some(Stranded { workload: id, template, wanted, claims, is_waiting: waiting.is_some(), role_mismatch })
}

fn missed_taint(context: &CheckContext, spec: &PodSpec, nodes: &NodeSet) -> Option<String> {
    let mut taints =
        context.taints_against(spec, nodes).into_iter().filter(|it| near_miss::other_role_key(&it.key).is_some());
    taints.find_map(|taint| Some(format!("the taint is {taint}, and {}", near_miss::of_toleration(spec, taint)?)))
}

/// A role label that the pod asks for, and that no control-plane node has in that form.
fn missed_label(context: &CheckContext, spec: &PodSpec) -> Option<String> {
    let selected = spec.node_selector.iter().map(|(key, value)| Requirement::new(key, Operator::In, &[value]));
    let terms = spec.required_nodes().into_iter().flat_map(|selector| &selector.node_selector_terms);
    let labels = || context.control_plane.iter().map(|node| context.world.model.labels(node));
    let is_missed = |wanted: &Requirement| {
        near_miss::other_role_key(&wanted.key).is_some()
            && matches!(wanted.operator, Operator::In | Operator::Exists)
            && !labels().any(|labels| wanted.matches(labels))
    };
    let has_a_role = |term: &&NodeSelectorTerm| !term.match_expressions.iter().any(is_missed);
    // Terms are alternatives: one for each key is the right way, and then the cause lies elsewhere.
    let terms = terms.clone().filter(|_| terms.clone().find(has_a_role).is_none());
    let wanted = selected.chain(terms.flat_map(|term| term.match_expressions.iter().cloned())).find(is_missed)?;
    let value = wanted.values.first().map(|value| format!("={value:?}")).unwrap_or_default();
    let actual = labels().find_map(|labels| near_miss::of_label(&wanted.key, labels))?;
    Some(format!("it selects {}{value}, and {actual}", wanted.key))
}

/// A finished Job counts, because an installer makes the same one again for the next upgrade.
fn makes_pods(context: &CheckContext, workload: &Workload) -> bool {
    match workload.r#type {
        WorkloadType::Static | WorkloadType::Bare => false,
        WorkloadType::Job => true,
        _ => context.is_in_use(workload),
    }
}

/// Spares nearly every workload the cost of building its template.
fn plainly_has_a_node(context: &CheckContext, spec: &PodSpec) -> bool {
    spec.claim_names().next().is_none()
        && spec.runtime_class_name.is_empty()
        && !context.world.model.nodes_selected_by(spec).is_subset_of(&context.closed_to(spec))
}

impl Stranded {
    pub fn is_shut_out(&self) -> bool {
        !self.wanted.is_empty()
    }

    /// What holds it to which nodes, and the taints that close those.
    pub fn cause(&self, context: &CheckContext) -> String {
        let taints = context.taints_against(&self.template.spec, &self.wanted).iter().join(", ");
        let nodes = || context.names(&self.wanted);
        match &self.claims[..] {
            [] if self.wanted == context.world.model.all_nodes => format!("does not tolerate {taints}"),
            [] => format!("selects only {}, and does not tolerate {taints}", nodes()),
            claims => {
                format!("claim {} ties it to {}, and it does not tolerate {taints}", claims.iter().join(", "), nodes())
            }
        }
    }
}
