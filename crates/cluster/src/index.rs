//! Lookups by label, built on first use.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use crate::{Cluster, LabelSelector, Labels, NodeId, PodId, Text};

/// The nodes, grouped by the value of one label.
#[derive(Debug, Default)]
pub struct Domains {
    of_node: Vec<Option<u32>>,
    members: Vec<(Text, Vec<NodeId>)>,
}

impl Domains {
    /// `labels` are those of every node, in order.
    pub fn new<'a>(key: &str, labels: impl Iterator<Item = &'a Labels>) -> Self {
        let mut domains = Self::default();
        let mut numbers = FxHashMap::default();
        for (index, labels) in labels.enumerate() {
            let domain = labels.get(key).map(|value| {
                let number = *numbers.entry(value).or_insert(domains.members.len());
                if number == domains.members.len() {
                    domains.members.push((value.clone(), Vec::new()));
                }
                domains.members[number].1.push(NodeId::new(index));
                number as u32
            });
            domains.of_node.push(domain);
        }
        domains
    }

    /// The number of a node's domain; `None` where it lacks the label.
    pub fn of(&self, node: NodeId) -> Option<usize> {
        self.of_node.get(node.index()).copied().flatten().map(|domain| domain as usize)
    }

    pub fn count(&self) -> usize {
        self.members.len()
    }

    pub fn value(&self, domain: usize) -> &Text {
        &self.members[domain].0
    }

    pub fn nodes(&self, domain: usize) -> &[NodeId] {
        &self.members[domain].1
    }
}

#[derive(Default)]
pub(crate) struct PodsByLabel(OnceLock<FxHashMap<(Text, Text), Vec<PodId>>>);

impl Cluster {
    /// The pods that match, in order, finished ones included. With no namespace, those of every namespace.
    pub fn select_pods<'a>(
        &'a self,
        namespace: Option<&str>,
        selector: &'a LabelSelector,
    ) -> impl Iterator<Item = PodId> + use<'a> {
        let range = namespace.map_or(0..self.pods.len(), |namespace| self.pods.range_of(namespace));
        let with_label = |(key, value): (&Text, &Text)| {
            let pods = self.pods_by_label().get(&(key.clone(), value.clone())).map_or(&[][..], Vec::as_slice);
            let place = |bound: usize| pods.partition_point(|pod| pod.index() < bound);
            &pods[place(range.start)..place(range.end)]
        };
        let narrowest = selector.required_labels().map(with_label).min_by_key(|pods| pods.len());
        let everything = narrowest.is_none().then_some(range).into_iter().flatten().map(PodId::new);
        let candidates = narrowest.unwrap_or_default().iter().copied().chain(everything);
        candidates.filter(|&pod| selector.matches(&self[pod].metadata.labels))
    }

    fn pods_by_label(&self) -> &FxHashMap<(Text, Text), Vec<PodId>> {
        self.pods_by_label.0.get_or_init(|| {
            let mut index = FxHashMap::<_, Vec<_>>::default();
            for id in self.pod_ids() {
                for (key, value) in self[id].metadata.labels.iter() {
                    index.entry((key.clone(), value.clone())).or_default().push(id);
                }
            }
            index
        })
    }
}
