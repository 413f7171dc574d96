//! The cluster as the watches have shown it: compact records by UID, never whole objects.

use std::collections::{BTreeMap, HashMap};
use std::sync::Mutex;

use advise::controller::is_landmark;
use cluster::{Coverage, Kind, Listing, Pool, Record, Text};

use super::lock;

/// Of ConfigMaps, only the journal.
pub(super) fn kinds() -> impl Iterator<Item = Kind> {
    Kind::listed().chain([Kind::ConfigMap])
}

/// The kinds without which nothing can be repaired.
pub(super) fn is_essential(kind: Kind) -> bool {
    matches!(kind, Kind::Node | Kind::ConfigMap)
}

#[derive(Default)]
pub(super) struct Store {
    pub pool: Pool,
    contents: Mutex<Contents>,
}

#[derive(Default)]
struct Contents {
    shelves: BTreeMap<Kind, Shelf>,
    /// The few records that a repair needs, so that it does not walk over every pod.
    landmarks: HashMap<Text, Record>,
    /// Grows whenever a watch breaks.
    epoch: u64,
}

#[derive(Default)]
struct Shelf {
    state: State,
    /// With the number of the list that last showed each. A new list replaces them one by one, to need no more memory.
    records: HashMap<Text, (Record, u32)>,
    list: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum State {
    #[default]
    Unread,
    Current,
    Broken,
    Refused,
    /// The server does not have this kind.
    Absent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Changed {
    Nothing,
    Landmark,
    Other,
}

pub(super) struct Snapshot {
    pub records: Vec<Record>,
    pub coverage: Coverage,
    pub epoch: u64,
}

impl Store {
    pub fn start_list(&self, kind: Kind) {
        let mut contents = lock(&self.contents);
        let shelf = contents.shelf(kind);
        shelf.list = shelf.list.wrapping_add(1);
    }

    /// Drops whatever the list did not show.
    pub fn finish_list(&self, kind: Kind) {
        let Contents { shelves, landmarks, .. } = &mut *lock(&self.contents);
        let Shelf { state, records, list } = shelves.entry(kind).or_default();
        for (uid, _) in records.extract_if(|_, (_, seen)| seen != list) {
            landmarks.remove(&uid);
        }
        *state = State::Current;
    }

    /// Gives whether that is news.
    pub fn fail(&self, kind: Kind, state: State) -> bool {
        let mut contents = lock(&self.contents);
        let is_news = std::mem::replace(&mut contents.shelf(kind).state, state) != state;
        contents.epoch += u64::from(is_news);
        is_news
    }

    /// Most events, such as heartbeats, change nothing that a record holds.
    pub fn put(&self, record: Record) -> Changed {
        let record = record.without_version();
        let uid = record.metadata().uid.clone();
        let mut contents = lock(&self.contents);
        let Shelf { records, list, .. } = contents.shelf(record.kind());
        if let Some((_, seen)) = records.get_mut(&uid).filter(|(old, _)| *old == record) {
            *seen = *list;
            return Changed::Nothing;
        }
        records.insert(uid.clone(), (record.clone(), *list));
        if !is_landmark(&record) {
            return contents.forget_landmark(&uid);
        }
        contents.landmarks.insert(uid, record);
        Changed::Landmark
    }

    pub fn remove(&self, record: &Record) -> Changed {
        let mut contents = lock(&self.contents);
        contents.shelf(record.kind()).records.remove(&record.metadata().uid);
        contents.forget_landmark(&record.metadata().uid)
    }

    /// `None` while the nodes or the journal may be out of date.
    pub fn landmarks(&self) -> Option<Vec<Record>> {
        let contents = lock(&self.contents);
        let is_current = kinds().filter(|&kind| is_essential(kind)).all(|kind| contents.state(kind) == State::Current);
        is_current.then(|| contents.landmarks.values().cloned().collect())
    }

    pub fn pods_on(&self, node: &str) -> Option<Vec<Record>> {
        let contents = lock(&self.contents);
        let pods = contents.shelves.get(&Kind::Pod).filter(|shelf| shelf.state == State::Current)?.records();
        Some(pods.filter(|record| matches!(record, Record::Pod(pod) if pod.node_name == node)).cloned().collect())
    }

    /// Stays the same for as long as no watch breaks. `None` while some kind may be out of date.
    pub fn epoch(&self) -> Option<u64> {
        lock(&self.contents).whole_epoch()
    }

    pub fn snapshot(&self) -> Option<Snapshot> {
        let contents = lock(&self.contents);
        let epoch = contents.whole_epoch()?;
        let (read, refused) = (contents.kinds_in(State::Current), contents.kinds_in(State::Refused));
        let not_installed = contents.kinds_in(State::Absent).filter(|kind| kind.listing() == Listing::AddOn);
        let mut coverage = Coverage { read: read.collect(), refused: refused.collect(), ..Coverage::default() };
        let shelves = || coverage.read.iter().map(|kind| &contents.shelves[kind]);
        let mut records = Vec::with_capacity(shelves().map(|shelf| shelf.records.len()).sum());
        records.extend(shelves().flat_map(Shelf::records).cloned());
        coverage.read.extend(not_installed);
        Some(Snapshot { records, coverage, epoch })
    }

    pub fn kinds_in(&self, state: State) -> Vec<Kind> {
        lock(&self.contents).kinds_in(state).collect()
    }
}

impl Contents {
    fn shelf(&mut self, kind: Kind) -> &mut Shelf {
        self.shelves.entry(kind).or_default()
    }

    fn state(&self, kind: Kind) -> State {
        self.shelves.get(&kind).map(|shelf| shelf.state).unwrap_or_default()
    }

    fn kinds_in(&self, state: State) -> impl Iterator<Item = Kind> {
        kinds().filter(move |&kind| self.state(kind) == state)
    }

    fn whole_epoch(&self) -> Option<u64> {
        kinds().all(|kind| !matches!(self.state(kind), State::Unread | State::Broken)).then_some(self.epoch)
    }

    fn forget_landmark(&mut self, uid: &str) -> Changed {
        self.landmarks.remove(uid).map_or(Changed::Other, |_| Changed::Landmark)
    }
}

impl Shelf {
    fn records(&self) -> impl Iterator<Item = &Record> {
        self.records.values().map(|(record, _)| record)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn object(store: &Store, kind: &str, name: &str, version: &str, ready: &str) -> Record {
        let metadata = json!({"name": name, "uid": name, "resourceVersion": version});
        let status = json!({"conditions": [{"type": "Ready", "status": ready, "lastHeartbeatTime": version}]});
        let object = json!({"apiVersion": "v1", "kind": kind, "metadata": metadata, "status": status});
        Record::from_value(&object, &store.pool).unwrap().unwrap()
    }

    fn listed() -> Store {
        let store = Store::default();
        kinds().for_each(|kind| store.finish_list(kind));
        store
    }

    #[test]
    fn a_heartbeat_is_no_change() {
        let store = listed();
        for (kind, change) in [("Node", Changed::Landmark), ("Pod", Changed::Other)] {
            assert_eq!(store.put(object(&store, kind, kind, "1", "True")), change);
            assert_eq!(store.put(object(&store, kind, kind, "2", "True")), Changed::Nothing);
            assert_eq!(store.put(object(&store, kind, kind, "3", "False")), change);
            assert_eq!(store.remove(&object(&store, kind, kind, "4", "False")), change);
        }
        assert!(store.snapshot().unwrap().records.is_empty());
    }

    #[test]
    fn nothing_is_served_from_a_broken_watch_and_a_new_list_drops_what_has_gone() {
        let store = listed();
        for name in ["stays", "goes"] {
            store.put(object(&store, "Node", name, "1", "True"));
        }
        let before = store.epoch().unwrap();
        store.fail(Kind::Node, State::Broken);
        store.start_list(Kind::Node);
        store.put(object(&store, "Node", "stays", "2", "True"));
        assert!(store.landmarks().is_none() && store.snapshot().is_none());

        store.finish_list(Kind::Node);
        let (snapshot, landmarks) = (store.snapshot().unwrap(), store.landmarks().unwrap());
        assert_eq!(landmarks.iter().map(|node| node.metadata().path()).collect::<Vec<_>>(), ["stays"]);
        assert_eq!(snapshot.records, landmarks);
        assert_ne!(snapshot.epoch, before);
    }

    #[test]
    fn a_refused_kind_reaches_the_plan_as_refused() {
        let store = listed();
        store.put(object(&store, "Pod", "old", "1", "True"));
        store.fail(Kind::Pod, State::Refused);
        let Snapshot { records, coverage, .. } = store.snapshot().unwrap();
        assert!(records.is_empty() && coverage.refused.contains(&Kind::Pod) && store.pods_on("").is_none());
    }
}
