//! Asks the server what this user may do, before anything is written.

use std::collections::BTreeSet;

use futures::{StreamExt, TryStreamExt, stream};
use serde_json::json;

use super::{Address, JournalStore, Lease, Objects, WriteError};
use crate::Connection;

#[derive(Default)]
pub(crate) struct Needs(BTreeSet<Need>);

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Need {
    address: Address,
    subresource: &'static str,
    verb: &'static str,
}

impl Needs {
    /// What `apply` and `undo` always need: the Lease and the journal.
    pub fn of_a_turn() -> Self {
        Self::of_the_lease().keeping(&JournalStore::address())
    }

    pub fn of_the_lease() -> Self {
        Self::default().keeping(&Lease::address(Lease::TURN))
    }

    fn keeping(mut self, address: &Address) -> Self {
        // A request to create has no name, so no role can limit it to one.
        self.add(&["create"], &address.collection());
        self.add(&["get", "update", "delete"], address);
        self
    }

    pub fn add(&mut self, verbs: &[&'static str], address: &Address) {
        self.0.extend(verbs.iter().map(|&verb| Need { address: address.clone(), subresource: "", verb }));
    }

    pub fn add_eviction(&mut self, pods: Address) {
        self.0.insert(Need { address: pods, subresource: "eviction", verb: "create" });
    }

    /// Fails with all that is missing.
    pub async fn check(&self, connection: &Connection) -> Result<(), WriteError> {
        let objects = Objects::new(connection);
        let reviews = stream::iter(&self.0).map(|need| need.denial(&objects)).buffered(8);
        let denials: Vec<_> = reviews.try_collect::<Vec<_>>().await?.into_iter().flatten().collect();
        if denials.is_empty() { Ok(()) } else { Err(WriteError::Forbidden(denials)) }
    }
}

impl Need {
    async fn denial(&self, objects: &Objects) -> Result<Option<String>, WriteError> {
        let Self { address: Address { api_version, plural, namespace, name }, subresource, verb } = self;
        let group = api_version.split_once('/').map_or("", |(group, _)| group);
        let attributes = json!({
            "verb": verb, "group": group, "resource": plural, "subresource": subresource,
            "namespace": namespace, "name": name,
        });
        let reviews = Address {
            api_version: "authorization.k8s.io/v1",
            plural: "selfsubjectaccessreviews",
            namespace: String::new(),
            name: String::new(),
        };
        let spec = json!({"resourceAttributes": attributes});
        let review = json!({"apiVersion": reviews.api_version, "kind": "SelfSubjectAccessReview", "spec": spec});
        let is_allowed = objects.create(&reviews, &review).await?["status"]["allowed"] == true;
        let part = |lead: &str, text: &str| if text.is_empty() { String::new() } else { format!("{lead}{text}") };
        let parts = [part("/", subresource), part(" ", name), part(" in namespace ", namespace)];
        Ok((!is_allowed).then(|| format!("{verb} {plural}{}", parts.concat())))
    }
}
