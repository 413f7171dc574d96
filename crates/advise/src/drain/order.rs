//! Which workloads leave a node first: what others depend on goes after them.

use cluster::{Text, WorkloadId};
use rustc_hash::FxHashMap;

use crate::Survey;
use crate::roles::{self, Agent};

const STORAGE_WORDS: &[&str] = &["csi", "ceph", "longhorn", "linstor", "openebs", "provisioner", "nfs"];
const NETWORK_WORDS: &[&str] = &["calico", "cilium", "cni", "ingress", "metallb", "ovn", "tigera", "traefik"];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Layer {
    Application,
    AddOn,
    Dns,
    Storage,
    /// Storage needs it too.
    Network,
}

/// A storage or network system keeps its other parts in the namespace of its node agent, unless that is kube-system.
pub(super) fn layers<'a>(survey: &'a Survey) -> impl Fn(WorkloadId) -> Layer + 'a {
    let cluster = survey.cluster;
    let own_namespaces = cluster.workloads.iter().filter(|it| it.namespace != "kube-system");
    let agents: FxHashMap<&Text, Agent> =
        own_namespaces.filter_map(|it| Some((&it.namespace, roles::node_agent(cluster, it)?))).collect();
    move |id| {
        let workload = &cluster[id];
        let has = |words: &[&str]| {
            workload.name.split('-').chain(workload.namespace.split('-')).any(|word| words.contains(&word))
        };
        match agents.get(&workload.namespace) {
            Some(Agent::Storage) => Layer::Storage,
            Some(Agent::Network) => Layer::Network,
            None if has(STORAGE_WORDS) => Layer::Storage,
            None if has(NETWORK_WORDS) => Layer::Network,
            None if roles::is_dns(cluster, workload) => Layer::Dns,
            None if survey.is_add_on(workload) => Layer::AddOn,
            None => Layer::Application,
        }
    }
}
