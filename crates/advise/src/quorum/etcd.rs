//! Finds etcd where no distribution reports its members: by its pods, else by what the API servers connect to.

use std::collections::{BTreeMap, BTreeSet};

use cluster::{Cluster, Node, NodeSet, Pod, PodId, keys};
use itertools::Itertools;

use super::{Datastore, DatastoreKind, Group, Member, without_a_node};
use crate::Survey;
use crate::control_plane::{API_SERVER_ROLE, static_pods};
use crate::words::some_of;

impl Datastore {
    pub(crate) fn of_etcd(survey: &Survey) -> Self {
        by_pods(survey).or_else(|| by_endpoints(survey)).unwrap_or_else(|| by_roles(survey))
    }
}

fn by_pods(survey: &Survey) -> Option<Datastore> {
    let cluster = survey.cluster;
    let mut pods = BTreeMap::<&str, Vec<PodId>>::new();
    for pod in static_pods(cluster, "etcd") {
        pods.entry(group_name(&cluster[pod])).or_default().push(pod);
    }
    let (mut groups, mut gone) = (Vec::new(), BTreeSet::new());
    for (name, pods) in pods {
        let nodes: NodeSet = pods.iter().filter_map(|&pod| cluster.node_of(pod)).collect();
        let mut group = Group::of(name, Member::on_each(cluster, &nodes));
        gone.extend(without_a_node::add_to(&mut group, cluster, &pods));
        groups.extend((!nodes.is_empty()).then_some(group));
    }
    groups.sort_by_key(|group| group.name != "main");
    groups.first()?;
    let assumption = match some_of(&gone) {
        _ if gone.is_empty() => "each etcd pod is a voter, and every voter has a pod".to_owned(),
        names => format!(
            "the member on {names} was not removed: the etcd pods name it, and it has no Node. `etcdctl member list` \
             shows the members, and --voters takes their names"
        ),
    };
    Some(Datastore::new(survey, DatastoreKind::Etcd, groups).assuming(assumption))
}

/// kOps runs a pod `etcd-manager-NAME` for each of its etcd clusters.
pub(super) fn group_name(pod: &Pod) -> &str {
    let own_name = pod.metadata.name.strip_suffix(&*pod.node_name).and_then(|name| name.strip_suffix('-'));
    let names = pod.metadata.labels.get("k8s-app").map(|name| name.as_str()).into_iter().chain(own_name);
    names.filter_map(|name| name.strip_prefix("etcd-manager-")).next().unwrap_or("etcd")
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
pub(super) fn member_at(cluster: &Cluster, endpoint: &str) -> Option<Member> {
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
    let runs_only_the_api = |node: &Node| {
        let labels = &node.metadata.labels;
        labels.has(API_SERVER_ROLE) && !labels.has(keys::CONTROL_PLANE) && !labels.has(keys::MASTER)
    };
    let mut others = survey.control_plane.nodes.clone();
    others.remove_all(&survey.cluster.nodes_where(runs_only_the_api));
    let (nodes, role) = if labelled.is_empty() { (&others, "control-plane") } else { (&labelled, "etcd") };
    if nodes.is_empty() {
        return Datastore::unseen(survey);
    }
    Datastore::new(survey, DatastoreKind::Etcd, vec![Group::of("etcd", Member::on_each(survey.cluster, nodes))])
        .assuming(format!("each {role} node runs one voting etcd member, though no etcd pod is visible"))
}
