//! Recognises the workloads on which others depend.

use cluster::{Cluster, Pod, Workload, WorkloadType};

/// A DaemonSet without which pods on its node cannot work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Agent {
    Network,
    Storage,
}

const NETWORK_AGENTS: &[&str] = &[
    "antrea-agent",
    "aws-node",
    "calico-node",
    "canal",
    "cilium",
    "flannel",
    "istio-cni-node",
    "kube-flannel",
    "kube-flannel-ds",
    "kube-proxy",
    "kube-router",
    "multus",
    "ovnkube-node",
    "rke2-canal",
    "weave-net",
    "ztunnel",
];

pub fn is_dns(cluster: &Cluster, workload: &Workload) -> bool {
    let is_named = workload.namespace == "kube-system" && matches!(workload.name.as_str(), "coredns" | "kube-dns");
    is_named
        || (workload.namespace == "openshift-dns" && workload.name == "dns-default")
        || cluster.sample_of(workload).is_some_and(|(labels, _)| labels.is("k8s-app", "kube-dns"))
}

pub fn node_agent(cluster: &Cluster, workload: &Workload) -> Option<Agent> {
    let (_, spec) = cluster.sample_of(workload).filter(|_| workload.r#type == WorkloadType::DaemonSet)?;
    let name = workload.name.as_str();
    let has_word = |word| name.split('-').any(|part| part == word);
    let mounts = |part| spec.host_paths().any(|path| path.contains(part));
    // Device plugins and secret stores register with the kubelet too, but serve no claim.
    if has_word("csi") || mounts("plugins_registry") || name == "longhorn-manager" || name.starts_with("engine-image-")
    {
        return Some(Agent::Storage);
    }
    (NETWORK_AGENTS.contains(&name) || has_word("cni") || mounts("/cni/") || mounts("net.d")).then_some(Agent::Network)
}

impl Agent {
    /// Whether `pod` needs the DaemonSet `agent`, which is of this sort, on its node.
    pub fn is_needed_by(self, cluster: &Cluster, agent: &Workload, pod: &Pod) -> bool {
        match self {
            Self::Network => !pod.spec.host_network || (agent.name == "kube-proxy" && !pod.is_static()),
            Self::Storage => {
                let is_served = |claim: &cluster::Text| match cluster.volume_of(&pod.metadata.namespace, claim) {
                    Some(volume) => volume.spec.csi.as_ref().is_some_and(|csi| may_serve(cluster, agent, &csi.driver)),
                    None => !cluster.has_read(cluster::Kind::PersistentVolume),
                };
                let mut inline = pod.spec.volumes.iter().filter_map(|volume| volume.csi.as_ref());
                pod.spec.claim_names().any(is_served) || inline.any(|csi| may_serve(cluster, agent, &csi.driver))
            }
        }
    }
}

/// A CSI plugin keeps its socket in a folder named after its driver. One that names no driver may serve any.
fn may_serve(cluster: &Cluster, agent: &Workload, driver: &str) -> bool {
    let paths = cluster.sample_of(agent).into_iter().flat_map(|(_, spec)| spec.host_paths());
    let folders = paths.filter_map(|path| path.split_once("/plugins/")?.1.split('/').next());
    let named: Vec<_> = folders.filter(|folder| folder.contains('.') && *folder != "kubernetes.io").collect();
    named.is_empty() || named.contains(&driver)
}

impl std::fmt::Display for Agent {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(if *self == Self::Network { "network" } else { "storage" })
    }
}

/// What of a pod's data is on its node's own disk, and would not follow it to another node.
pub fn data_on_the_node(cluster: &Cluster, pod: &Pod, is_add_on: bool) -> Option<String> {
    const SYSTEM: &[&str] = &[
        "/dev",
        "/etc",
        "/lib",
        "/proc",
        "/run",
        "/sys",
        "/tmp",
        "/usr",
        "/var/lib/containerd",
        "/var/lib/docker",
        "/var/lib/kubelet",
        "/var/log",
        "/var/run",
    ];
    let is_local = |claim: &&cluster::Text| {
        cluster.volume_of(&pod.metadata.namespace, claim).is_some_and(cluster::PersistentVolume::is_on_a_node)
    };
    let is_data = |path: &&cluster::Text| {
        !is_add_on
            && *path != "/"
            && !path.ends_with(".sock")
            && !SYSTEM.iter().any(|system| std::path::Path::new(path.as_str()).starts_with(system))
    };
    let claim = pod.spec.claim_names().find(is_local).map(|claim| format!("claim {claim}"));
    claim.or_else(|| pod.spec.host_paths().find(is_data).map(|path| format!("hostPath {path}")))
}

/// A node autoscaler, which may add the room that the model finds missing.
pub fn autoscaler(cluster: &Cluster) -> Option<&Workload> {
    let is_one =
        |workload: &&Workload| ["cluster-autoscaler", "karpenter"].iter().any(|name| workload.name.contains(name));
    cluster.workloads.iter().find(is_one)
}
