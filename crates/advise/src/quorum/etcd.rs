//! Finds etcd where no distribution reports its members: by its pods, else by what the API servers connect to.

use std::collections::{BTreeMap, BTreeSet};

use cluster::{Cluster, Node, NodeSet, Pod, PodId, keys};
use itertools::Itertools;

use super::{Datastore, DatastoreKind, Group, Member};
use crate::Survey;
use crate::control_plane::static_pods;

impl Datastore {
    pub(crate) fn of_etcd(survey: &Survey) -> Self {
        by_pods(survey).or_else(|| by_endpoints(survey)).unwrap_or_else(|| by_roles(survey))
    }
}

fn by_pods(survey: &Survey) -> Option<Datastore> {
    let cluster = survey.cluster;
    let mut pods = BTreeMap::<&str, Vec<PodId>>::new();
    for pod in static_pods(cluster, "etcd").filter(|&pod| cluster.node_of(pod).is_some()) {
        pods.entry(group_name(&cluster[pod])).or_default().push(pod);
    }
    let mut groups: Vec<_> = pods.iter().map(|(name, pods)| Group::of(name, members_of(cluster, pods))).collect();
    groups.sort_by_key(|group| group.name != "main");
    let assumption = "each etcd pod is a voter, and every voter has a pod";
    (!groups.is_empty()).then(|| Datastore::new(survey, DatastoreKind::Etcd, groups).assuming(assumption))
}

/// kOps runs a pod `etcd-manager-NAME` for each of its etcd clusters.
fn group_name(pod: &Pod) -> &str {
    let own_name = pod.metadata.name.strip_suffix(&*pod.node_name).and_then(|name| name.strip_suffix('-'));
    let names = pod.metadata.labels.get("k8s-app").map(|name| name.as_str()).into_iter().chain(own_name);
    names.filter_map(|name| name.strip_prefix("etcd-manager-")).next().unwrap_or("etcd")
}

fn members_of(cluster: &Cluster, pods: &[PodId]) -> Vec<Member> {
    let nodes_of = |test: fn(&Pod) -> bool| -> NodeSet {
        pods.iter().filter(|&&pod| test(&cluster[pod])).filter_map(|&pod| cluster.node_of(pod)).collect()
    };
    let ready = nodes_of(Pod::is_ready);
    // A cluster with no etcd at all could not have been read: such an input just lacks the pods' status.
    let is_unready = |member: &Member| !ready.is_empty() && member.node.is_some_and(|node| !ready.contains(node));
    let members = Member::on_each(cluster, &nodes_of(|_| true)).into_iter();
    members.map(|member| Member { is_down: member.is_down || is_unready(&member), ..member }).collect()
}

fn by_endpoints(survey: &Survey) -> Option<Datastore> {
    let cluster = survey.cluster;
    let lists = static_pods(cluster, "kube-apiserver").filter_map(|pod| cluster[pod].spec.flag("--etcd-servers"));
    let endpoints: BTreeSet<_> = lists.flat_map(|list| list.split(',')).filter(|each| !each.is_empty()).collect();
    let members: Vec<_> = endpoints.iter().map(|endpoint| member_at(cluster, endpoint)).collect::<Option<_>>()?;
    let members: Vec<_> = members.into_iter().unique_by(|member| member.name.clone()).collect();
    let is_external = members.iter().all(|member| member.node.is_none());
    let kind = if is_external { DatastoreKind::ExternalEtcd } else { DatastoreKind::Etcd };
    match members.len() {
        0 => None,
        // One address may be that of a load balancer, with any number of members behind it.
        1 if is_external => Some(Datastore::new(survey, kind, Vec::new())),
        _ => Some(
            Datastore::new(survey, kind, vec![Group::of("etcd", members)])
                .assuming("the API servers' --etcd-servers lists every voter, and nothing else"),
        ),
    }
}

/// `None` where the address says nothing: loopback, or one that several nodes have, as in a masked dump.
fn member_at(cluster: &Cluster, endpoint: &str) -> Option<Member> {
    let address = endpoint.split_once("://").map_or(endpoint, |(_, rest)| rest).trim_end_matches('/');
    let host = address.rsplit_once(':').map_or(address, |(host, _)| host).trim_matches(['[', ']']);
    if host == "localhost" || host.parse::<std::net::IpAddr>().is_ok_and(|ip| ip.is_loopback()) {
        return None;
    }
    let is_there = |node: &Node| node.name() == host || node.status.addresses.iter().any(|each| each.address == host);
    let node = cluster.nodes_where(is_there).iter().at_most_one().ok()?;
    Some(node.map_or_else(|| Member::off_nodes(address, None), |id| Member::on(cluster, id)))
}

fn by_roles(survey: &Survey) -> Datastore {
    let labelled = survey.cluster.nodes_where(|node| node.metadata.labels.has(keys::ETCD));
    let (nodes, role) =
        if labelled.is_empty() { (&survey.control_plane.nodes, "control-plane") } else { (&labelled, "etcd") };
    if nodes.is_empty() {
        return Datastore::unseen(survey);
    }
    Datastore::new(survey, DatastoreKind::Etcd, vec![Group::of("etcd", Member::on_each(survey.cluster, nodes))])
        .assuming(format!("each {role} node runs one voting etcd member, though no etcd pod is visible"))
}
