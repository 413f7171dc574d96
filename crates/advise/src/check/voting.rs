//! What the rules about quorum share.

use itertools::Itertools;

use super::context::CheckContext;
use crate::ObjectRef;
use crate::quorum::{DatastoreKind, Group, Member};

impl CheckContext<'_> {
    /// The groups of voters. kOps runs several etcd clusters, and those on the same machines would say the same.
    pub(super) fn voting_groups(&self) -> impl Iterator<Item = &Group> {
        self.datastore.groups.iter().dedup_by(|a, b| a.members == b.members)
    }

    /// The nodes of those members that are on one.
    pub(super) fn member_refs<'m>(&self, members: impl IntoIterator<Item = &'m Member>) -> Vec<ObjectRef> {
        members.into_iter().filter_map(|member| Some(self.node_ref(member.node?))).collect()
    }

    /// `etcd`, `dqlite`, or `etcd cluster events` where the groups differ.
    pub(super) fn name_of_group(&self, group: &Group) -> String {
        match self.datastore.kind {
            DatastoreKind::Dqlite => "dqlite".to_owned(),
            DatastoreKind::Sqlite => "SQLite".to_owned(),
            _ if self.voting_groups().count() > 1 => format!("etcd cluster {}", group.name),
            _ => "etcd".to_owned(),
        }
    }

    /// A sentence to append, with the space before it; empty where nothing is assumed.
    pub(super) fn assumptions(&self) -> String {
        self.datastore.note().map(|note| format!(" {note}")).unwrap_or_default()
    }
}
