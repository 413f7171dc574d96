//! Members of etcd whose Node is gone. Deleting a Node removes no member.

use std::collections::BTreeSet;

use cluster::{Cluster, PodId};

use super::majority::majority;
use super::{Group, Member};

/// Adds those that the etcd pods show, and returns their names. Each may have been removed since.
pub(super) fn add_to(group: &mut Group, cluster: &Cluster, pods: &[PodId]) -> Vec<String> {
    let orphans =
        pods.iter().filter(|&&pod| cluster.node_of(pod).is_none()).map(|&pod| cluster[pod].node_name.as_str());
    let mut names = listed(cluster, pods, group);
    names.extend(orphans.filter(|name| !name.is_empty()));
    let (present, all) = (group.voters, group.voters + names.len());
    // With all of them dead there would be no quorum, and nothing to read.
    if present < majority(all) {
        return Vec::new();
    }
    let matters = majority(all) != majority(present);
    for name in &names {
        let doubt = matters.then(|| "it has no Node, and may still count as a member".to_owned());
        group.members.push(Member { is_down: !matters, doubt, ..Member::off_nodes(name, None) });
    }
    group.voters = all;
    names.into_iter().map(str::to_owned).collect()
}

/// `--initial-cluster` has the members at the time of joining, so only a list with all of today's is recent enough.
fn listed<'a>(cluster: &'a Cluster, pods: &[PodId], group: &Group) -> BTreeSet<&'a str> {
    let node_of = |name: &str, url: &str| {
        cluster.node_named(name).or_else(|| super::etcd::member_at(cluster, url).and_then(|member| member.node))
    };
    let gone = |list: &'a str| {
        let entries = list.split(',').filter_map(|entry| entry.split_once('='));
        let entries: Vec<_> = entries.map(|(name, url)| (name, node_of(name, url))).collect();
        let is_recent = group.members.iter().all(|member| entries.iter().any(|(_, node)| *node == member.node));
        is_recent.then(|| entries.iter().filter(|(_, node)| node.is_none()).map(|(name, _)| *name).collect())
    };
    let lists = pods.iter().filter_map(|&pod| cluster[pod].spec.flag("--initial-cluster")).filter_map(gone);
    lists.reduce(|a: BTreeSet<_>, b| &a & &b).unwrap_or_default()
}
