//! Which nodes are lost together.

use std::collections::BTreeMap;

use cluster::{Cluster, Kind, LabelSelector, Node, NodeSet, Text};
use itertools::Itertools;

use super::OutageError;
use crate::names::{node_name, nodes_called, spells};
use crate::words::{nearest, some_of};

/// All that is named is lost at once. With nothing named, each node and each zone is lost in turn.
#[derive(Clone, Debug, Default)]
pub struct Targets {
    pub nodes: Vec<String>,
    pub zones: Vec<String>,
    pub selector: Option<LabelSelector>,
    /// The label by which a sweep groups nodes, in place of their zone.
    pub by: Option<String>,
}

impl Targets {
    pub fn is_sweep(&self) -> bool {
        self.nodes.is_empty() && self.zones.is_empty() && self.selector.is_none()
    }

    /// Each scenario's name and nodes.
    pub(crate) fn resolve(&self, cluster: &Cluster) -> Result<Vec<(String, NodeSet)>, OutageError> {
        if self.is_sweep() {
            return self.each_in_turn(cluster);
        }
        let mut lost = NodeSet::default();
        // As in `kubectl get node w-4`.
        let is_the_kind = |word: &String| spells(word, Kind::Node.name()) && cluster.node_named(word).is_none();
        let names = &self.nodes[usize::from(self.nodes.len() > 1 && is_the_kind(&self.nodes[0]))..];
        for name in names {
            let found = Some(nodes_called(cluster, name)).filter(|it| !it.is_empty());
            let unknown = || no_such("node", node_name(name), cluster.nodes.iter().map(Node::name));
            found.ok_or_else(unknown)?.into_iter().for_each(|node| lost.insert(node));
        }
        let zones = groups(cluster, Node::zone);
        for name in &self.zones {
            lost.add_all(zones.get(name.as_str()).ok_or_else(|| no_such("zone", name, zones.keys()))?);
        }
        if let Some(selector) = &self.selector {
            let matching =
                Some(cluster.nodes_where(|node| selector.matches(&node.metadata.labels))).filter(|it| !it.is_empty());
            let labels = cluster
                .nodes
                .iter()
                .flat_map(|node| node.metadata.labels.iter())
                .map(|(key, value)| format!("{key}={value}"));
            lost.add_all(
                &matching
                    .ok_or_else(|| no_such("node with the labels", &selector.to_string(), labels.sorted().dedup()))?,
            );
        }
        let zones = self.zones.iter().map(|zone| format!("zone {zone}"));
        let name = some_of(
            names
                .iter()
                .map(|it| node_name(it).to_owned())
                .chain(zones)
                .chain(self.selector.iter().map(ToString::to_string))
                .unique(),
        );
        Ok(vec![(name, lost)])
    }

    fn each_in_turn(&self, cluster: &Cluster) -> Result<Vec<(String, NodeSet)>, OutageError> {
        let (groups, prefix) = match &self.by {
            Some(key) => (groups(cluster, |node| node.metadata.labels.get(key)), format!("{key}=")),
            None => (groups(cluster, Node::zone), "zone ".to_owned()),
        };
        if let Some(key) = self.by.as_ref().filter(|_| groups.is_empty()) {
            let keys = cluster.nodes.iter().flat_map(|node| node.metadata.labels.iter()).map(|(key, _)| key);
            return Err(no_such("node label", key, keys.sorted().dedup()));
        }
        let groups = groups.into_iter().map(|(value, nodes)| (format!("{prefix}{value}"), nodes));
        Ok(groups
            .chain(cluster.node_ids().map(|node| (cluster[node].name().to_string(), NodeSet::from_iter([node]))))
            .collect())
    }
}

fn groups<'a>(cluster: &'a Cluster, value: impl Fn(&'a Node) -> Option<&'a Text>) -> BTreeMap<Text, NodeSet> {
    let mut groups = BTreeMap::<_, NodeSet>::new();
    for (node, value) in cluster.node_ids().rev().filter_map(|node| Some((node, value(&cluster[node])?))) {
        groups.entry(value.clone()).or_default().insert(node);
    }
    groups
}

fn no_such(what: &'static str, name: &str, valid: impl Iterator<Item = impl ToString>) -> OutageError {
    const SHOWN: usize = 30;
    let valid: Vec<_> = valid.map(|choice| choice.to_string().escape_debug().to_string()).collect();
    let choices = match valid.len() {
        0 => "the cluster has none".to_owned(),
        1..=SHOWN => format!("choose from {}", valid.join(", ")),
        all => format!("choose from {} and {} more", valid[..SHOWN].join(", "), all - SHOWN),
    };
    let choices = match nearest(name, &valid) {
        Some(nearest) => format!("{choices}. The nearest is {nearest}"),
        None => choices,
    };
    OutageError::NoSuch { what, name: name.to_owned(), choices }
}
