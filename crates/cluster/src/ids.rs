use fixedbitset::FixedBitSet;

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(u32);

        impl $name {
            pub fn new(index: usize) -> Self {
                Self(index as u32)
            }

            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

ids! {
    /// A node's place in its cluster, in order of name.
    NodeId,
    /// A pod's place in its cluster, in order of namespace and name.
    PodId,
    /// A workload's place in its cluster, in order of namespace, name and kind.
    WorkloadId,
}

/// A set of one cluster's nodes.
#[derive(Clone, Debug, Default)]
pub struct NodeSet(FixedBitSet);

impl NodeSet {
    /// The first `count` nodes.
    pub fn first(count: usize) -> Self {
        let mut bits = FixedBitSet::with_capacity(count);
        bits.insert_range(..);
        Self(bits)
    }

    pub fn contains(&self, node: NodeId) -> bool {
        self.0.contains(node.index())
    }

    pub fn insert(&mut self, node: NodeId) {
        self.0.grow_and_insert(node.index());
    }

    pub fn remove(&mut self, node: NodeId) {
        if self.contains(node) {
            self.0.remove(node.index());
        }
    }

    pub fn len(&self) -> usize {
        self.0.count_ones(..)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_clear()
    }

    pub fn iter(&self) -> impl Iterator<Item = NodeId> + use<'_> {
        self.0.ones().map(NodeId::new)
    }

    /// Every node, from about `start` on and then round from the first.
    pub fn iter_from(&self, start: usize) -> impl Iterator<Item = NodeId> + use<'_> {
        const BITS: usize = usize::BITS as usize;
        let words = self.0.as_slice();
        let first = (start / BITS).min(words.len());
        (first..words.len()).chain(0..first).flat_map(move |word| {
            let without_lowest = |bits: &usize| Some(bits & bits.wrapping_sub(1));
            let remaining = std::iter::successors(Some(words[word]), without_lowest).take_while(|&bits| bits != 0);
            remaining.map(move |bits| NodeId::new(word * BITS + bits.trailing_zeros() as usize))
        })
    }

    pub fn keep_only(&mut self, other: &Self) {
        self.0.intersect_with(&other.0);
    }

    pub fn add_all(&mut self, other: &Self) {
        self.0.union_with(&other.0);
    }

    pub fn remove_all(&mut self, other: &Self) {
        self.0.difference_with(&other.0);
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        !self.0.is_disjoint(&other.0)
    }

    pub fn is_subset_of(&self, other: &Self) -> bool {
        self.0.is_subset(&other.0)
    }
}

impl PartialEq for NodeSet {
    fn eq(&self, other: &Self) -> bool {
        self.is_subset_of(other) && other.is_subset_of(self)
    }
}

impl FromIterator<NodeId> for NodeSet {
    fn from_iter<I: IntoIterator<Item = NodeId>>(nodes: I) -> Self {
        let nodes: Vec<_> = nodes.into_iter().map(NodeId::index).collect();
        let mut bits = FixedBitSet::with_capacity(nodes.iter().max().map_or(0, |last| last + 1));
        bits.extend(nodes);
        Self(bits)
    }
}
