//! How users name objects, and how answers do.

use std::fmt;
use std::str::FromStr;

use cluster::{Cluster, Kind, Meta, Text, Workload, WorkloadId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::words::some_of;

/// An object in an answer. The namespace is empty where the kind has none.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub struct ObjectRef {
    pub kind: Text,
    pub namespace: Text,
    pub name: Text,
}

impl ObjectRef {
    pub fn new(kind: Kind, metadata: &Meta) -> Self {
        Self { kind: kind.name().into(), namespace: metadata.namespace.clone(), name: metadata.name.clone() }
    }

    pub fn node(name: &str) -> Self {
        Self { kind: Kind::Node.name().into(), namespace: Text::default(), name: name.into() }
    }

    /// `namespace/name`, or the name alone.
    pub fn path(&self) -> String {
        if self.namespace.is_empty() { self.name.to_string() } else { format!("{}/{}", self.namespace, self.name) }
    }
}

impl From<&Workload> for ObjectRef {
    fn from(workload: &Workload) -> Self {
        Self { kind: workload.kind.clone(), namespace: workload.namespace.clone(), name: workload.name.clone() }
    }
}

impl fmt::Display for ObjectRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.path())
    }
}

/// `NAMESPACE/NAME`, or `KIND/NAMESPACE/NAME`, as a user writes it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct WorkloadName {
    pub kind: Option<Text>,
    pub namespace: Text,
    pub name: Text,
}

#[derive(Debug, thiserror::Error)]
pub enum NameError {
    #[error("{0:?} does not name a workload: write NAMESPACE/NAME or KIND/NAMESPACE/NAME")]
    Malformed(String),
    #[error("no workload is called {name}{hint}")]
    NotFound { name: WorkloadName, hint: String },
    #[error("{name} is ambiguous: write one of {choices}")]
    Ambiguous { name: WorkloadName, choices: String },
}

impl WorkloadName {
    pub fn matches(&self, kind: &str, namespace: &str, name: &str) -> bool {
        self.namespace == namespace && self.name == name && self.kind.as_ref().is_none_or(|given| spells(given, kind))
    }

    /// A workload named after its operator also answers to the name of its controller.
    pub fn matches_workload(&self, workload: &Workload) -> bool {
        let controller = workload.controller.as_deref();
        self.matches(&workload.kind, &workload.namespace, &workload.name)
            || controller.is_some_and(|own| self.matches(own.kind.name(), &workload.namespace, &own.metadata.name))
    }

    pub fn find(&self, cluster: &Cluster) -> Result<WorkloadId, NameError> {
        let matches: Vec<_> = cluster.workload_ids().filter(|&id| self.matches_workload(&cluster[id])).collect();
        let in_full = |workload: &Workload| Self::from(&ObjectRef::from(workload));
        match matches[..] {
            [only] => Ok(only),
            [] => {
                let similar: Vec<_> = cluster.workloads.iter().filter(|each| each.name.contains(&*self.name)).collect();
                let hint = match similar[..] {
                    [] => String::new(),
                    _ => format!("; similar: {}", some_of(similar.into_iter().map(in_full))),
                };
                Err(NameError::NotFound { name: self.clone(), hint })
            }
            _ => {
                let choices = some_of(matches.iter().map(|&id| in_full(&cluster[id])));
                Err(NameError::Ambiguous { name: self.clone(), choices })
            }
        }
    }

    /// The shortest name that means this workload alone.
    pub fn of(cluster: &Cluster, id: WorkloadId) -> Self {
        let workload = &cluster[id];
        let neighbours = [id.index().wrapping_sub(1), id.index() + 1].map(|index| cluster.workloads.get(index));
        let is_shared = neighbours
            .iter()
            .flatten()
            .any(|each| (&each.namespace, &each.name) == (&workload.namespace, &workload.name));
        Self { kind: is_shared.then(|| workload.kind.clone()), ..Self::from(&ObjectRef::from(workload)) }
    }
}

/// Whether `given` is one of kubectl's spellings of `kind`.
pub(crate) fn spells(given: &str, kind: &str) -> bool {
    const SHORT: [(&str, &str); 8] = [
        ("po", "pod"),
        ("deploy", "deployment"),
        ("rs", "replicaset"),
        ("rc", "replicationcontroller"),
        ("sts", "statefulset"),
        ("ds", "daemonset"),
        ("cj", "cronjob"),
        ("svc", "service"),
    ];
    let (given, kind) = (given.split('.').next().unwrap_or(given).to_lowercase(), kind.to_lowercase());
    given == kind || given.strip_suffix('s') == Some(&kind) || SHORT.contains(&(&given, &kind))
}

impl From<&ObjectRef> for WorkloadName {
    fn from(object: &ObjectRef) -> Self {
        Self { kind: Some(object.kind.clone()), namespace: object.namespace.clone(), name: object.name.clone() }
    }
}

impl FromStr for WorkloadName {
    type Err = NameError;

    fn from_str(text: &str) -> Result<Self, NameError> {
        let parts: Vec<Text> = text.split('/').map(Text::from).collect();
        match &parts[..] {
            [kind @ .., namespace, name] if kind.len() <= 1 && parts.iter().all(|part| !part.is_empty()) => {
                Ok(Self { kind: kind.first().cloned(), namespace: namespace.clone(), name: name.clone() })
            }
            _ => Err(NameError::Malformed(text.to_owned())),
        }
    }
}

impl TryFrom<String> for WorkloadName {
    type Error = NameError;

    fn try_from(text: String) -> Result<Self, NameError> {
        text.parse()
    }
}

impl From<WorkloadName> for String {
    fn from(name: WorkloadName) -> Self {
        name.to_string()
    }
}

impl fmt::Display for WorkloadName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = self.kind.as_ref().map(|kind| format!("{kind}/")).unwrap_or_default();
        write!(f, "{kind}{}/{}", self.namespace, self.name)
    }
}
