//! Where each distribution shows its datastore.

use cluster::{Cluster, Node, NodeId, keys};

use super::{Datastore, DatastoreKind, Group, Member};
use crate::Survey;
use crate::distribution::Distribution;

impl Datastore {
    /// What the cluster shows by itself.
    pub fn detect(survey: &Survey) -> Self {
        let datastore = match survey.distribution() {
            Distribution::K3s | Distribution::Rke2 | Distribution::KubeHetzner => of_k3s(survey),
            Distribution::MicroK8s => of_microk8s(survey),
            Distribution::K0s => return of_k0s(survey),
            Distribution::Managed => Self::new(survey, DatastoreKind::Managed, Vec::new()),
            _ => Self::of_etcd(survey),
        };
        let command = match (datastore.kind, survey.distribution()) {
            _ if datastore.groups.iter().flat_map(|it| &it.members).any(|it| it.node.is_none()) => return datastore,
            (DatastoreKind::Etcd, Distribution::Talos) => "talosctl etcd members",
            (DatastoreKind::Etcd, _) => "etcdctl member list",
            (DatastoreKind::Dqlite, _) => "microk8s status",
            _ => return datastore,
        };
        datastore.assuming(format!("no member lacks a Node, which `{command}` would show"))
    }
}

impl DatastoreKind {
    /// The default datastore of a highly available cluster.
    pub(super) fn replicated(distribution: Distribution) -> Self {
        if distribution == Distribution::MicroK8s { Self::Dqlite } else { Self::Etcd }
    }
}

fn of_k3s(survey: &Survey) -> Datastore {
    let (cluster, servers) = (survey.cluster, &survey.control_plane.nodes);
    let embedded = cluster.nodes_where(runs_etcd);
    if !embedded.is_empty() {
        let members = embedded.iter().filter_map(|id| voter(cluster, id)).collect();
        let datastore = Datastore::new(survey, DatastoreKind::Etcd, vec![Group::of("etcd", members)]);
        return match embedded.iter().all(|id| cluster[id].condition("EtcdIsVoter").is_some()) {
            true => datastore,
            false => datastore.assuming("each etcd node that lacks the condition EtcdIsVoter votes"),
        };
    }
    if servers.iter().any(|id| names_an_endpoint(&cluster[id])) {
        return Datastore::new(survey, DatastoreKind::External, Vec::new());
    }
    match servers.len() {
        0 => Datastore::unseen(survey),
        1 => {
            Datastore::new(survey, DatastoreKind::Sqlite, vec![Group::of("sqlite", Member::on_each(cluster, servers))])
                .assuming("SQLite, since the only server shows neither etcd nor a datastore endpoint")
        }
        _ => Datastore::new(survey, DatastoreKind::External, Vec::new())
            .assuming("an external datastore, since there are several servers and none runs etcd"),
    }
}

fn runs_etcd(node: &Node) -> bool {
    let names = ["etcd.k3s.cattle.io/node-name", "etcd.rke2.cattle.io/node-name"];
    node.metadata.labels.has(keys::ETCD)
        || node.condition("EtcdIsVoter").is_some()
        || names.iter().any(|key| node.metadata.annotations.has(key))
}

/// An unhealthy member still counts towards the size of the quorum. A learner does not.
fn voter(cluster: &Cluster, id: NodeId) -> Option<Member> {
    let member = Member::on(cluster, id);
    match cluster[id].condition("EtcdIsVoter").filter(|condition| condition.status == "False") {
        None => Some(member),
        Some(condition) if matches!(&*condition.reason, "MemberIsLearner" | "NotAMember") => None,
        Some(_) => Some(Member { is_down: true, ..member }),
    }
}

fn names_an_endpoint(node: &Node) -> bool {
    let variables =
        ["k3s.io/node-env", "rke2.io/node-env"].into_iter().filter_map(|key| node.metadata.annotations.get(key));
    node.server_flags().is_some_and(|flags| flags.iter().any(|flag| flag == "--datastore-endpoint"))
        || variables.into_iter().any(|names| names.contains("DATASTORE_ENDPOINT"))
}

fn of_microk8s(survey: &Survey) -> Datastore {
    let group = Group::among(DatastoreKind::Dqlite, Member::on_each(survey.cluster, &survey.control_plane.nodes));
    let assumption = match (group.voters, group.members.len()) {
        (_, 0) => return Datastore::unseen(survey),
        _ if group.all_vote() => "the default datastore, dqlite, in which each control-plane node votes".to_owned(),
        (voters, nodes) => format!(
            "dqlite gives {voters} of the {nodes} nodes a vote, and the API does not show which: \
             `microk8s status` does, and --voters takes their names"
        ),
    };
    Datastore::new(survey, DatastoreKind::Dqlite, vec![group]).assuming(assumption)
}

fn of_k0s(survey: &Survey) -> Datastore {
    let datastore = Datastore::of_etcd(survey);
    match survey.control_plane.nodes.is_empty() {
        true => datastore,
        false => datastore.assuming("every controller is a Node: `k0s etcd member-list` shows any that are not"),
    }
}
