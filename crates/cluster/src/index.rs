//! Finds pods by label, through an index that is built on first use.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use crate::{Cluster, LabelSelector, PodId, Text};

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
