//! Topology domains: the nodes, grouped by the value of a label.

use cluster::{Cluster, NodeId, NodeSet, Operator, Requirement, Text};
use rustc_hash::FxHashMap;

/// A domain with more nodes than this also keeps them as a set, which is quicker to add or remove whole.
const LARGE: usize = 16;

/// The nodes, grouped by the value of one label.
#[derive(Debug, Default)]
pub(crate) struct Domains {
    /// The nodes that have the label.
    pub labelled: NodeSet,
    of_node: Vec<Option<u32>>,
    by_value: FxHashMap<Text, usize>,
    domains: Vec<Domain>,
}

#[derive(Debug)]
struct Domain {
    value: Text,
    nodes: Vec<NodeId>,
    set: Option<NodeSet>,
}

impl Domains {
    pub fn new(key: &str, cluster: &Cluster) -> Self {
        let mut all = Self::default();
        for (index, node) in cluster.nodes.iter().enumerate() {
            let domain = node.metadata.labels.get(key).map(|value| {
                let domain = *all.by_value.entry(value.clone()).or_insert(all.domains.len());
                if domain == all.domains.len() {
                    all.domains.push(Domain { value: value.clone(), nodes: Vec::new(), set: None });
                }
                all.domains[domain].nodes.push(NodeId::new(index));
                domain as u32
            });
            all.of_node.push(domain);
        }
        all.labelled = all.domains.iter().flat_map(|domain| &domain.nodes).copied().collect();
        for domain in all.domains.iter_mut().filter(|domain| domain.nodes.len() > LARGE) {
            domain.set = Some(domain.nodes.iter().copied().collect());
        }
        all
    }

    /// The number of a node's domain; `None` where it lacks the label.
    pub fn of(&self, node: NodeId) -> Option<usize> {
        self.of_node[node.index()].map(|domain| domain as usize)
    }

    pub fn count(&self) -> usize {
        self.domains.len()
    }

    /// How many domains these nodes are in. Those without the label count as one.
    pub fn count_among(&self, nodes: &[NodeId]) -> usize {
        let mut is_seen = fixedbitset::FixedBitSet::with_capacity(self.count() + 1);
        nodes.iter().filter(|&&node| !is_seen.put(self.of(node).unwrap_or(self.count()))).count()
    }

    pub fn value(&self, domain: usize) -> &Text {
        &self.domains[domain].value
    }

    pub fn add_to(&self, nodes: &mut NodeSet, domain: usize) {
        match &self.domains[domain] {
            Domain { set: Some(set), .. } => nodes.add_all(set),
            small => small.nodes.iter().rev().for_each(|&node| nodes.insert(node)),
        }
    }

    pub fn remove_from(&self, nodes: &mut NodeSet, domain: usize) {
        match &self.domains[domain] {
            Domain { set: Some(set), .. } => nodes.remove_all(set),
            small => small.nodes.iter().for_each(|&node| nodes.remove(node)),
        }
    }

    /// The nodes that share a domain with any of `hosts`.
    pub fn around(&self, hosts: &NodeSet) -> NodeSet {
        let mut near = hosts.clone();
        near.keep_only(&self.labelled);
        if self.domains.len() < self.labelled.len() {
            let mut is_added = vec![false; self.domains.len()];
            let domains = hosts.iter().filter_map(|node| self.of(node));
            let new = domains.filter(|&domain| !std::mem::replace(&mut is_added[domain], true));
            new.take(self.domains.len()).for_each(|domain| self.add_to(&mut near, domain));
        }
        near
    }

    pub fn with_values<'a>(&self, values: impl IntoIterator<Item = &'a str>) -> NodeSet {
        let mut nodes = NodeSet::default();
        values.into_iter().filter_map(|value| self.by_value.get(value)).for_each(|&each| self.add_to(&mut nodes, each));
        nodes
    }

    /// The nodes that meet a requirement on this label.
    pub fn meeting(&self, requirement: &Requirement) -> NodeSet {
        let listed = || self.with_values(requirement.values.iter().map(Text::as_str));
        let all_but = |excluded: &NodeSet| {
            let mut nodes = NodeSet::first(self.of_node.len());
            nodes.remove_all(excluded);
            nodes
        };
        match (requirement.operator, requirement.values.is_empty()) {
            (Operator::In, _) => listed(),
            (Operator::NotIn, false) => all_but(&listed()),
            (Operator::Exists, true) => self.labelled.clone(),
            (Operator::DoesNotExist, true) => all_but(&self.labelled),
            _ => {
                let values = self.domains.iter().map(|domain| &domain.value);
                self.with_values(values.filter(|value| requirement.accepts(Some(value))).map(Text::as_str))
            }
        }
    }
}
