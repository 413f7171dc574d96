//! Finds what may concern a set of labels.

use std::hash::BuildHasher;

use cluster::{LabelSelector, Labels, Text};
use rustc_hash::{FxBuildHasher, FxHashMap};

/// Items filed under labels. It narrows a search and may offer too much, so callers check each item.
#[derive(Clone)]
pub(crate) struct LabelIndex<T> {
    filed: FxHashMap<u64, Vec<T>>,
    unfiled: Vec<T>,
}

impl<T> Default for LabelIndex<T> {
    fn default() -> Self {
        Self { filed: FxHashMap::default(), unfiled: Vec::new() }
    }
}

impl<T> LabelIndex<T> {
    /// The items under one label; with `None`, those that any labels may concern.
    pub fn shelf(&mut self, label: Option<(&Text, &Text)>) -> &mut Vec<T> {
        match label {
            Some(label) => self.filed.entry(FxBuildHasher.hash_one(label)).or_default(),
            None => &mut self.unfiled,
        }
    }

    /// The shelf for an item that concerns the pods which `selector` matches.
    pub fn shelf_for(&mut self, selector: &LabelSelector) -> &mut Vec<T> {
        self.shelf(selector.required_labels().last())
    }

    pub fn under(&self, label: (&Text, &Text)) -> &[T] {
        self.filed.get(&FxBuildHasher.hash_one(label)).map_or(&[], Vec::as_slice)
    }

    /// The items whose selectors may match `labels`.
    pub fn concerning<'a>(&'a self, labels: &'a Labels) -> impl Iterator<Item = &'a T> {
        let labels = labels.iter().filter(|_| !self.filed.is_empty());
        labels.flat_map(|label| self.under(label)).chain(&self.unfiled)
    }
}
