use cluster::{NodeSet, Service, WorkloadId, keys};
use simulate::PodToSchedule;

use crate::check::context::CheckContext;
use crate::check::notes::{Case, Notes, Words};
use crate::check::{Rule, Severity};
use crate::traffic::{Entrance, Route};
use crate::words::some_of;

pub const RULE: Rule = Rule {
    code: "load-balancer-unannounced",
    severity: Severity::Error,
    title: "No node can announce a LoadBalancer Service",
    why: "The Service may have an address, and nothing answers on it. From 0.14, MetalLB does not announce from nodes \
          labelled `node.kubernetes.io/exclude-from-external-load-balancers`, which kubeadm and Talos put on the \
          control plane. Once any node has the label `svccontroller.k3s.cattle.io/enablelb`, ServiceLB runs only \
          where it is `true`, and within the Service's `lbpool`. A taint can shut either out of the nodes that are left.",
    remedy: "For MetalLB, remove the label or start the speakers with `--ignore-exclude-lb`. For ServiceLB, label the \
             nodes that should answer `enablelb=true`. Against a taint, add the toleration.",
    run,
};

const ENABLE: &str = "svccontroller.k3s.cattle.io/enablelb";
const POOL: &str = "svccontroller.k3s.cattle.io/lbpool";

fn run(context: &CheckContext, notes: &mut Notes) {
    let cluster = context.cluster;
    if !cluster.services.iter().any(|service| service.spec.r#type == "LoadBalancer") {
        return;
    }
    let (mut of_service_lb, mut of_metal_lb) = (Vec::new(), Vec::new());
    for entrance in context.traffic().entrances.iter().filter(|entrance| entrance.nodes.is_empty()) {
        let Some(service) = cluster.services.get(&entrance.object.namespace, &entrance.object.name) else { continue };
        let case = |cause| Case::new(entrance.object.clone(), cause);
        match &entrance.route {
            Route::ServiceLb { forwarder } => {
                of_service_lb.extend(service_lb_fault(context, service, *forwarder).map(case))
            }
            Route::Floating { speakers, skips_excluded_nodes, .. } if !speakers.is_empty() => {
                of_metal_lb.extend(metal_lb_fault(context, entrance, speakers, *skips_excluded_nodes).map(case));
            }
            _ => {}
        }
    }
    notes.group(Severity::Error, of_metal_lb, |cases| {
        Words::new(
            format!("No node can announce {}.", some_of(cases)),
            "From MetalLB 0.14 that label stops announcements: remove it, or start the speakers with \
             --ignore-exclude-lb. If a taint is the cause, let the speakers tolerate it.",
        )
    });
    notes.group(Severity::Error, of_service_lb, |cases| {
        Words::new(
            format!("ServiceLB has no node for {}.", some_of(cases)),
            format!(
                "Label the nodes that should answer {ENABLE}=true, and with the Service's pool. A toleration goes in \
                 the Service's annotation svccontroller.k3s.cattle.io/tolerations."
            ),
        )
    });
}

fn service_lb_fault(context: &CheckContext, service: &Service, forwarder: WorkloadId) -> Option<String> {
    let stranded = context.stranding_of(forwarder)?;
    if stranded.is_shut_out() {
        return Some(format!("its DaemonSet {}", stranded.cause(context)));
    }
    let is_any_enabled = !context.world.model.nodes_labelled(ENABLE, "true").is_empty();
    Some(match service.metadata.labels.get(POOL).or(stranded.template.spec.node_selector.get(POOL)) {
        Some(pool) if is_any_enabled => format!("no node with enablelb=true has lbpool={pool}"),
        _ if !is_any_enabled => "no node has enablelb=true".to_owned(),
        _ => format!("no node has {}", stranded.template.spec.node_selector),
    })
}

/// Judged from templates, so that speakers that are restarting, or missing from a sample, are no fault.
fn metal_lb_fault(
    context: &CheckContext,
    entrance: &Entrance,
    speakers: &[WorkloadId],
    skips_excluded: bool,
) -> Option<String> {
    let (cluster, model, label) = (context.cluster, context.world.model, keys::EXCLUDE_FROM_LOAD_BALANCERS);
    let mut nodes = NodeSet::default();
    for &id in speakers {
        let spec = PodToSchedule::next(model, id, None)?.spec;
        let mut wanted = model.nodes_selected_by(&spec);
        wanted.remove_all(&context.closed_to(&spec));
        nodes.add_all(&wanted);
        nodes.add_all(&context.nodes_of(&cluster[id]));
    }
    if nodes.is_empty() {
        return Some("taints or selectors leave the speakers no node".to_owned());
    }
    let can_announce = |node| nodes.contains(node) && !(skips_excluded && model.labels(node).has(label));
    if !nodes.iter().any(can_announce) {
        return Some(format!("every node with a speaker has the label {label}"));
    }
    let selector = entrance.backends.as_ref().filter(|_| entrance.is_local)?;
    let backends =
        cluster.select_pods(Some(&entrance.object.namespace), selector).filter(|&pod| cluster[pod].is_ready());
    let hosts: NodeSet = backends.filter_map(|pod| cluster.node_of(pod)).collect();
    (!hosts.is_empty() && !hosts.iter().any(can_announce)).then(|| {
        format!(
            "its policy is Local, and its pods are on {}, with no speaker or with the label {label}",
            context.names(&hosts)
        )
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use sketch::{Sketch, WorkloadSketch, daemon_set, deployment, service};

    use super::*;
    use crate::check::testing::{labelled, service_lb};

    fn balanced(sketch: Sketch, policy: &str) -> Sketch {
        let spec = json!({"spec": {"type": "LoadBalancer", "externalTrafficPolicy": policy}});
        sketch.with(service("shop/web", spec)).with(deployment("shop/web").on(&["cp-1"]))
    }

    fn speaker(nodes: &[&str]) -> WorkloadSketch {
        let speaker = daemon_set("metallb-system/speaker").on(nodes);
        speaker.pod_label("app.kubernetes.io/name", "metallb").pod_label("component", "speaker")
    }

    fn excluded(workers: usize) -> Sketch {
        labelled(Sketch::with_nodes(1, workers), "cp-", keys::EXCLUDE_FROM_LOAD_BALANCERS, "")
    }

    #[test]
    fn metal_lb_skips_nodes_with_the_label() {
        RULE.finds(&balanced(excluded(0), "Cluster").with(speaker(&["cp-1"])), Severity::Error, &["web"])
            .says(keys::EXCLUDE_FROM_LOAD_BALANCERS);
        RULE.finds(&balanced(excluded(1), "Local").with(speaker(&["cp-1", "worker-1"])), Severity::Error, &["web"])
            .says("its policy is Local");
    }

    #[test]
    fn one_unlabelled_node_or_the_flag_is_enough() {
        RULE.spares(&balanced(excluded(1), "Cluster").with(speaker(&["cp-1", "worker-1"])));
        let ignoring = speaker(&["cp-1"]).container(json!({"args": ["--ignore-exclude-lb"]}));
        RULE.spares(&balanced(excluded(0), "Cluster").with(ignoring));
    }

    #[test]
    fn service_lb_needs_a_node_that_is_enabled_in_the_pool_and_open() {
        let forwarder = service_lb("web").selects(ENABLE, "true");
        let enabled = |value| labelled(balanced(Sketch::with_nodes(1, 1), "Cluster"), "cp-", ENABLE, value);
        RULE.finds(&enabled("false").with(forwarder.clone()), Severity::Error, &["web"])
            .says("no node has enablelb=true");
        RULE.finds(&enabled("true").with(forwarder.clone().selects(POOL, "edge")), Severity::Error, &["web"])
            .says("lbpool=edge");
        let closed = enabled("true").tainted("cp-", &["dedicated=cp:NoSchedule"]);
        RULE.finds(&closed.with(forwarder.clone()), Severity::Error, &["web"]).says("does not tolerate dedicated=cp");
        RULE.spares(&enabled("true").with(forwarder.on(&["cp-1"])));
    }
}
