use cluster::{NodeSet, Service, WorkloadId, WorkloadType, keys};
use simulate::PodToSchedule;

use crate::check::context::CheckContext;
use crate::check::notes::{Case, Notes, Words};
use crate::check::{Rule, Severity};
use crate::traffic::{Balancer, Entrance, Product, Route};
use crate::words::some_of;

pub const RULE: Rule = Rule {
    code: "load-balancer-unannounced",
    severity: Severity::Error,
    title: "No node can announce a LoadBalancer Service",
    why: "The Service may have an address, and nothing answers on it. From 0.14, MetalLB does not announce from nodes \
          labelled `node.kubernetes.io/exclude-from-external-load-balancers`, which kubeadm and Talos put on the \
          control plane. Once any node has the label `svccontroller.k3s.cattle.io/enablelb`, ServiceLB runs only \
          where it is `true`, and within the Service's `lbpool`. A taint can shut either out of the nodes that are left. \
          kube-vip announces only from its own pods' nodes, and MetalLB and Cilium only from those that their \
          advertisements and policies select. With `externalTrafficPolicy: Local` such a node also needs a ready \
          backend, and Cilium's L2 announcements elect one with no regard to that. It is a warning where the answer \
          depends on an election, or on a balancer outside the cluster.",
    remedy: "For MetalLB, remove the label or start the speakers with `--ignore-exclude-lb`. For ServiceLB, label the \
             nodes that should answer `enablelb=true`. Against a taint, add the toleration. Otherwise widen the \
             selector, or use the policy `Cluster`.",
    run,
};

const ENABLE: &str = "svccontroller.k3s.cattle.io/enablelb";
const POOL: &str = "svccontroller.k3s.cattle.io/lbpool";

/// Words of a cause, and what to do about it.
const REMEDIES: [(&str, &str); 4] = [
    (
        keys::EXCLUDE_FROM_LOAD_BALANCERS,
        "Remove that label. MetalLB heeds it from 0.14, and from 0.14.4 its speakers take --ignore-exclude-lb.",
    ),
    ("taints", "Let the speakers tolerate the taint."),
    ("advertisement", "Add an advertisement or policy that selects the Service, and a node with a speaker."),
    ("Local", "Run its pods on the nodes that announce it, or use externalTrafficPolicy Cluster."),
];

fn run(context: &CheckContext, notes: &mut Notes) {
    let cluster = context.cluster;
    if !cluster.services.iter().any(|service| service.spec.r#type == "LoadBalancer") {
        return;
    }
    let (mut of_service_lb, mut silent, mut doubtful) = (Vec::new(), Vec::new(), Vec::new());
    let entrances = context.traffic().entrances.iter();
    for entrance in entrances.filter(|entrance| entrance.nodes.is_empty() || entrance.is_left_to_chance) {
        let Some(service) = cluster.services.get(&entrance.object.namespace, &entrance.object.name) else { continue };
        let case = |cause| Case::new(entrance.object.clone(), cause);
        match &entrance.route {
            Route::ServiceLb { forwarder } => {
                of_service_lb.extend(service_lb_fault(context, service, *forwarder).map(case))
            }
            Route::Floating { .. } if !entrance.nodes.is_empty() => {
                doubtful.push(case("its policy is Local, and a node without its pods may be elected".to_owned()));
            }
            Route::Floating { balancer, addresses } if balancer.product == Product::Outside => {
                doubtful.extend(fault(context, entrance, balancer).filter(|_| !addresses.is_empty()).map(case));
            }
            Route::Floating { balancer, .. } => silent.extend(fault(context, entrance, balancer).map(case)),
            _ => {}
        }
    }
    let words = |start: &str, cases: &[Case]| {
        let has = |words| cases.iter().any(|case| case.detail.contains(words));
        let fixes = REMEDIES.iter().filter(|(sign, _)| has(sign)).map(|(_, remedy)| *remedy);
        Words::new(format!("{start} {}.", some_of(cases)), fixes.collect::<Vec<_>>().join(" "))
    };
    notes.group(Severity::Error, silent, |cases| words("No node can announce", cases));
    notes.group(Severity::Warning, doubtful, |cases| words("Nothing may answer for", cases));
    for assumption in context.traffic().assumptions(&context.world.model.all_nodes) {
        notes.passed(assumption);
    }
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
fn fault(context: &CheckContext, entrance: &Entrance, balancer: &Balancer) -> Option<String> {
    let (cluster, model, label) = (context.cluster, context.world.model, keys::EXCLUDE_FROM_LOAD_BALANCERS);
    let mut nodes = if balancer.speakers.is_empty() { model.all_nodes.clone() } else { NodeSet::default() };
    for &id in &balancer.speakers {
        nodes.add_all(&context.nodes_of(&cluster[id]));
        if cluster[id].r#type != WorkloadType::DaemonSet {
            continue;
        }
        let spec = PodToSchedule::next(model, id, None)?.spec;
        let mut wanted = model.nodes_selected_by(&spec);
        wanted.remove_all(&context.closed_to(&spec));
        nodes.add_all(&wanted);
    }
    if nodes.is_empty() {
        return Some("taints or selectors leave the speakers no node".to_owned());
    }
    let selected: NodeSet = nodes.iter().filter(|&node| balancer.selects(model.labels(node))).collect();
    if selected.is_empty() {
        return Some("no advertisement or policy of it selects a node with a speaker".to_owned());
    }
    let announcing: NodeSet = selected.iter().filter(|&node| !balancer.skips(model.labels(node))).collect();
    if announcing.is_empty() {
        return Some(format!("every node that could has the label {label}"));
    }
    let selector = entrance.backends.as_ref().filter(|_| entrance.is_local)?;
    let backends =
        cluster.select_pods(Some(&entrance.object.namespace), selector).filter(|&pod| cluster[pod].is_ready());
    let hosts: NodeSet = backends.filter_map(|pod| cluster.node_of(pod)).collect();
    let why = match entrance.holder(&context.world) {
        _ if hosts.is_empty() => return None,
        Some(holder) => format!("while {} announces it", cluster[holder].name()),
        None if hosts.overlaps(&announcing) => return None,
        None if hosts.overlaps(&selected) => format!("with the label {label}"),
        None => format!("while only {} can announce it", context.names(&announcing)),
    };
    Some(format!("its policy is Local, and its pods are on {}, {why}", context.names(&hosts)))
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
