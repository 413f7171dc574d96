//! Whether a member is up, on the best evidence: its own pod, its node's API server, and only then the Node.

use cluster::{Cluster, NodeId, PodId};

use super::{Group, Member};
use crate::control_plane::static_pods;

/// Whether the node's pod among these is ready. `None` where it has none, or its kubelet no longer reports. Also
/// where no pod at all is ready: such a cluster could not have been read, so the input just lacks their status.
fn is_ready(cluster: &Cluster, pods: &[PodId], node: NodeId) -> Option<bool> {
    let is_silent = cluster[node].condition("Ready").is_some_and(|it| it.status == "Unknown");
    let has_status = pods.iter().any(|&pod| cluster[pod].is_ready());
    let own = pods.iter().filter(|&&pod| has_status && !is_silent && cluster.node_of(pod) == Some(node));
    own.map(|&pod| cluster[pod].is_ready()).max()
}

impl Member {
    pub fn may_be_down(&self) -> bool {
        self.is_down || self.doubt.is_some()
    }

    /// `pods` are those of its kind on all nodes. False if they say nothing of it.
    pub(super) fn judge_by_its_pod(&mut self, cluster: &Cluster, pods: &[PodId]) -> bool {
        let is_ready = self.node.and_then(|node| is_ready(cluster, pods, node));
        is_ready.inspect(|is_ready| self.is_down = !is_ready).is_some()
    }
}

impl Group {
    pub(super) fn weigh_evidence(&mut self, cluster: &Cluster) {
        let is_own = |&pod: &PodId| super::etcd::group_name(&cluster[pod]) == self.name.as_str();
        let etcd: Vec<_> = static_pods(cluster, "etcd").filter(is_own).collect();
        let api_servers: Vec<_> = static_pods(cluster, "kube-apiserver").collect();
        for member in &mut self.members {
            // k3s and RKE2 ask etcd itself, and say so in this condition.
            let is_unhealthy =
                |node: NodeId| cluster[node].condition("EtcdIsVoter").is_some_and(|it| it.status == "False");
            if member.node.is_some_and(is_unhealthy) || member.judge_by_its_pod(cluster, &etcd) {
                continue;
            }
            match member.node.and_then(|node| is_ready(cluster, &api_servers, node)) {
                Some(true) => member.is_down = false,
                Some(false) if !member.is_down => member.doubt = Some("its API server is not ready".to_owned()),
                _ => {}
            }
        }
        // A list is read through the quorum, so some that seem down are not.
        if cluster.was_read_from_a_server() && self.spare().is_none() {
            for member in self.members.iter_mut().filter(|member| member.is_down) {
                member.is_down = false;
                member.doubt = Some("it seems down, but the API answered, which takes a quorum".to_owned());
            }
        }
    }

    pub fn in_doubt(&self) -> impl Iterator<Item = &Member> {
        self.members.iter().filter(|member| member.doubt.is_some())
    }

    /// Such as "cp-3 may be down (its API server is not ready)".
    pub fn doubts(&self) -> Option<String> {
        let why = self.in_doubt().find_map(|member| member.doubt.as_ref())?;
        Some(format!("{} may be down ({why})", crate::words::some_of(self.in_doubt().map(|member| &member.name))))
    }
}
