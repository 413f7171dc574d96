use std::collections::BTreeMap;

use cluster::{Claim, Kind, NodeSet, WorkloadId};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::ObjectRef;
use crate::check::context::CheckContext;
use crate::check::notes::{Case, Notes, Words};
use crate::check::{Rule, Severity};
use crate::roles::data_on_the_node;
use crate::words::some_of;

pub const RULE: Rule = Rule {
    code: "data-on-control-plane",
    severity: Severity::Warning,
    title: "An application keeps its data on a control-plane disk",
    why: "A local volume ties its pods to one node, whatever room the workers have: once that node is tainted, the \
          next pod has nowhere to go. A hostPath folder ties nothing, so a pod that moves finds it empty. Either \
          shares a disk with the datastore. A claim that nothing uses now is only information. An application \
          that a taint has already stranded is reported as that, and not here.",
    remedy: "Copy the data to a volume on a worker, or let the application tolerate the taint and stay. Never delete \
             the claim to free the pod: the volume may hold the only copy.",
    run,
};

type Pinned<'a> = FxHashMap<(&'a str, &'a str), NodeSet>;

fn run(context: &CheckContext, notes: &mut Notes) {
    let cluster = context.cluster;
    if !context.can_isolate() {
        return;
    }
    let pinned = pinned_claims(context);
    let (mut places, used) = users_of(context, &pinned);
    let mut unseen = Vec::new();
    for (node, pod) in context.active_pods_on(context.control_plane) {
        let id = cluster.workload_of(pod);
        if data_on_the_node(cluster, &cluster[pod], false).is_some() {
            places.entry(id).or_default().insert(node);
        }
        let are_volumes_read =
            cluster.has_read(Kind::PersistentVolume) && cluster.has_read(Kind::PersistentVolumeClaim);
        if !are_volumes_read && cluster[pod].spec.claim_names().next().is_some() && context.is_application(&cluster[id])
        {
            unseen.push(cluster[pod].metadata.path());
        }
    }
    if !unseen.is_empty() {
        notes.unknown(format!(
            "Where the data of {} lies is unknown: claims or volumes were not read.",
            some_of(unseen)
        ));
    }
    let cases = places
        .iter()
        .filter(|(id, _)| context.is_application(&cluster[**id]) && !context.is_reported_as_stranded(**id));
    notes.group(Severity::Warning, cases.map(|(&id, nodes)| Case::new(&cluster[id], context.names(nodes))), |cases| {
        Words::new(
            format!("Data lies on control-plane disks, and will not follow a pod to a worker: {}.", some_of(cases)),
            "Migrate the data to a worker, or tolerate the taint and stay. Do not delete the claim.",
        )
    });
    let idle = cluster.claims.iter().filter(|claim| !used.contains(&key_of(claim))).filter_map(|claim| {
        let nodes = pinned.get(&key_of(claim))?;
        Some(Case::new(ObjectRef::new(Kind::PersistentVolumeClaim, &claim.metadata), context.names(nodes)))
    });
    notes.group(Severity::Info, idle, |cases| {
        Words::new(
            format!("Claims with no user in the input are bound to control-plane disks: {}.", some_of(cases)),
            "A pod that mounts one can run only there. Migrate the data before it is needed again.",
        )
    });
}

fn key_of(claim: &Claim) -> (&str, &str) {
    (&claim.metadata.namespace, &claim.metadata.name)
}

/// The claims whose volume is a disk that only control-plane nodes reach.
fn pinned_claims<'a>(context: &CheckContext<'a>) -> Pinned<'a> {
    let pinned = |claim: &'a Claim| {
        let volume = context.cluster.volumes.named(&claim.spec.volume_name)?;
        let terms = volume.spec.node_affinity.required.as_ref()?.node_selector_terms.iter();
        let mut keys = terms.flat_map(|term| &term.match_expressions).map(|requirement| &requirement.key);
        let is_local = volume.is_on_a_node()
            || keys.any(|key| key.contains("host") || key.ends_with("node") || key.ends_with("nodename"));
        let nodes = is_local.then(|| context.world.model.nodes_reaching(volume))?;
        (!nodes.is_empty() && nodes.is_subset_of(context.control_plane)).then(|| (key_of(claim), nodes))
    };
    context.cluster.claims.iter().filter_map(pinned).collect()
}

/// The nodes that hold each workload's pinned claims, and the claims that have a user.
fn users_of<'a>(
    context: &CheckContext<'a>,
    pinned: &Pinned<'a>,
) -> (BTreeMap<WorkloadId, NodeSet>, FxHashSet<(&'a str, &'a str)>) {
    let (cluster, mut places, mut used) = (context.cluster, BTreeMap::<_, NodeSet>::new(), FxHashSet::default());
    for id in cluster.workload_ids().filter(|&id| !pinned.is_empty() && context.is_in_use(&cluster[id])) {
        let workload = &cluster[id];
        let specs = workload.pods.iter().map(|&pod| &*cluster[pod].spec).chain(cluster.spec_of(workload));
        for claim in specs.flat_map(|spec| spec.claim_names()) {
            if let Some((key, nodes)) = pinned.get_key_value(&(workload.namespace.as_str(), claim.as_str())) {
                places.entry(id).or_default().add_all(nodes);
                used.insert(*key);
            }
        }
    }
    (places, used)
}

#[cfg(test)]
mod tests {
    use sketch::{Sketch, cron_job, deployment, local_volume, stateful_set};

    use super::*;

    fn database(workers: usize, node: &str) -> Sketch {
        Sketch::with_nodes(1, workers)
            .with(stateful_set("data/db").on(&[node]).claim_template("data"))
            .with(local_volume("data/data-db-0", node))
    }

    #[test]
    fn volumes_and_folders_count_even_where_no_pod_runs_now() {
        let sketch = database(1, "cp-1")
            .with(cron_job("data/dump").claim("dumps"))
            .with(local_volume("data/dumps", "cp-1"))
            .with(deployment("data/wiki").on(&["cp-1"]).host_path("pages", "/srv/wiki"));
        RULE.finds(&sketch, Severity::Warning, &["db", "dump", "wiki"]).says("data/db (cp-1)");
        RULE.finds(&Sketch::with_nodes(1, 1).with(local_volume("data/old", "cp-1")), Severity::Info, &["old"]);
    }

    #[test]
    fn data_on_a_worker_or_on_the_only_node_and_system_folders_are_spared() {
        RULE.spares(&database(1, "worker-1").with(deployment("a/b").on(&["cp-1"]).host_path("time", "/etc/localtime")));
        RULE.spares(&database(0, "cp-1"));
    }

    #[test]
    fn without_volumes_it_is_unknown() {
        assert_eq!(RULE.spares(&database(1, "cp-1").without("PersistentVolume")).unknown.len(), 1);
    }
}
