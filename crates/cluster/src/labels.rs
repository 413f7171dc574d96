use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::Text;

/// Labels or annotations, sorted by key. Clones share their storage.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Labels(Arc<[(Text, Text)]>);

impl Labels {
    pub fn get(&self, key: &str) -> Option<&Text> {
        self.0.iter().find(|(name, _)| name == key).map(|(_, value)| value)
    }

    pub fn has(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    pub fn is(&self, key: &str, value: &str) -> bool {
        self.get(key).is_some_and(|found| found == value)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Text, &Text)> {
        self.0.iter().map(|(key, value)| (key, value))
    }

    /// Whether every one of these labels is among `others`, as a `nodeSelector` or a Service's selector asks.
    pub fn is_subset_of(&self, others: &Labels) -> bool {
        self.iter().all(|(key, value)| others.is(key, value))
    }

    /// These labels, overwritten by `others`.
    pub fn merged(&self, others: &Labels) -> Labels {
        self.0.iter().chain(others.0.iter()).cloned().collect()
    }

    pub fn with(&self, key: &str, value: &str) -> Labels {
        self.0.iter().cloned().chain([(key.into(), value.into())]).collect()
    }

    pub(crate) fn is_shared(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }
}

/// The last value given for a key wins.
impl FromIterator<(Text, Text)> for Labels {
    fn from_iter<I: IntoIterator<Item = (Text, Text)>>(pairs: I) -> Self {
        let pairs = sorted_by_key(pairs.into_iter().collect());
        if pairs.is_empty() { Self::default() } else { Self(pairs.into()) }
    }
}

impl fmt::Display for Labels {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pairs: Vec<_> = self.iter().map(|(key, value)| format!("{key}={value}")).collect();
        f.write_str(&pairs.join(","))
    }
}

impl Serialize for Labels {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

impl<'de> Deserialize<'de> for Labels {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(pairs(deserializer, |_| true)?.into_iter().collect())
    }
}

pub(crate) fn sorted_by_key<V>(mut pairs: Vec<(Text, V)>) -> Vec<(Text, V)> {
    if !pairs.is_sorted_by(|a, b| a.0 < b.0) {
        pairs.reverse();
        pairs.sort_by(|a, b| a.0.cmp(&b.0));
        pairs.dedup_by(|a, b| a.0 == b.0);
    }
    pairs
}

/// Reads a map, skipping the values of unwanted keys unread.
pub(crate) fn pairs<'de, D: Deserializer<'de>, V: Deserialize<'de>>(
    deserializer: D,
    wanted: fn(&str) -> bool,
) -> Result<Vec<(Text, V)>, D::Error> {
    struct Pairs<V>(fn(&str) -> bool, PhantomData<V>);

    impl<'de, V: Deserialize<'de>> de::Visitor<'de> for Pairs<V> {
        type Value = Vec<(Text, V)>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a map")
        }

        fn visit_map<A: de::MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
            let mut pairs = Vec::new();
            while let Some(key) = map.next_key::<Text>()? {
                if self.0(&key) {
                    pairs.push((key, map.next_value()?));
                } else {
                    map.next_value::<de::IgnoredAny>()?;
                }
            }
            Ok(pairs)
        }
    }

    deserializer.deserialize_map(Pairs(wanted, PhantomData))
}
