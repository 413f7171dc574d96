use std::ops::Range;
use std::sync::Arc;

use crate::record::Object;

/// The objects of one kind, sorted by namespace and name.
#[derive(Debug)]
pub struct Table<T>(Vec<Arc<T>>);

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Object> Table<T> {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &T> + ExactSizeIterator + Clone {
        self.0.iter().map(Arc::as_ref)
    }

    pub fn get(&self, namespace: &str, name: &str) -> Option<&T> {
        self.position(namespace, name).map(|index| self.at(index))
    }

    /// For kinds that have no namespace.
    pub fn named(&self, name: &str) -> Option<&T> {
        self.get("", name)
    }

    pub fn in_namespace(&self, namespace: &str) -> impl Iterator<Item = &T> + use<'_, T> {
        self.0[self.range_of(namespace)].iter().map(Arc::as_ref)
    }

    pub(crate) fn at(&self, index: usize) -> &T {
        &self.0[index]
    }

    pub(crate) fn position(&self, namespace: &str, name: &str) -> Option<usize> {
        let order = |object: &Arc<T>| {
            let metadata = object.metadata();
            metadata.namespace.as_str().cmp(namespace).then_with(|| metadata.name.as_str().cmp(name))
        };
        self.0.binary_search_by(order).ok()
    }

    fn range_of(&self, namespace: &str) -> Range<usize> {
        let start = self.0.partition_point(|object| object.metadata().namespace.as_str() < namespace);
        start..start + self.0[start..].partition_point(|object| object.metadata().namespace == namespace)
    }

    /// Objects must come in order.
    pub(crate) fn push(&mut self, object: Arc<T>) {
        self.0.push(object);
    }
}
