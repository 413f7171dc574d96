//! Finds pods by label, through an index that is built on first use.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::{Cluster, LabelSelector, PodId, Text};

#[derive(Default)]
pub(crate) struct PodIndex {
    by_label: FxHashMap<(Text, Text), Vec<PodId>>,
    by_namespace: FxHashMap<Text, Range<usize>>,
}

impl PodIndex {
    fn new(cluster: &Cluster) -> Self {
        let (mut index, ids) = (Self::default(), cluster.pod_ids().collect::<Vec<_>>());
        let place = |pod: &PodId| (&cluster[*pod].metadata.namespace, &cluster[*pod].metadata.labels);
        for replicas in ids.chunk_by(|a, b| place(a) == place(b)) {
            let ((namespace, labels), start) = (place(&replicas[0]), replicas[0].index());
            index.by_namespace.entry(namespace.clone()).or_insert(start..start).end += replicas.len();
            for (key, value) in labels.iter() {
                index.by_label.entry((key.clone(), value.clone())).or_default().extend(replicas);
            }
        }
        index
    }
}

impl Cluster {
    /// The pods that match, in order, finished ones included. With no namespace, those of every namespace.
    pub fn select_pods<'a>(
        &'a self,
        namespace: Option<&str>,
        selector: &'a LabelSelector,
    ) -> impl Iterator<Item = PodId> + use<'a> {
        let index = self.pod_index.get_or_init(|| PodIndex::new(self));
        let range =
            namespace.map_or(0..self.pods.len(), |name| index.by_namespace.get(name).cloned().unwrap_or_default());
        let with_label = |(key, value): (&Text, &Text)| {
            let pods = index.by_label.get(&(key.clone(), value.clone())).map_or(&[][..], Vec::as_slice);
            let place = |bound: usize| pods.partition_point(|pod| pod.index() < bound);
            &pods[place(range.start)..place(range.end)]
        };
        let narrowest = selector.required_labels().map(with_label).min_by_key(|pods| pods.len());
        let conditions = selector.match_labels.iter().count() + selector.match_expressions.len();
        let is_exact = conditions == usize::from(narrowest.is_some());
        let everything = narrowest.is_none().then_some(range).into_iter().flatten().map(PodId::new);
        let candidates = narrowest.unwrap_or_default().iter().copied().chain(everything);
        candidates.filter(move |&pod| is_exact || selector.matches(&self[pod].metadata.labels))
    }
}
