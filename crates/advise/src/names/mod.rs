//! How users name objects, and how answers do.

mod resolve;

use std::fmt;
use std::str::FromStr;

use cluster::{Cluster, Kind, Meta, Text, Workload, WorkloadId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) use resolve::nodes_called;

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

    pub fn workload(&self, cluster: &Cluster) -> Option<WorkloadId> {
        cluster.workload_named(&self.kind, &self.namespace, &self.name)
    }

    /// Its path, with its kind where that is not a usual workload's, or where another has the same path.
    pub fn label(&self, cluster: &Cluster) -> String {
        let is_usual = matches!(&*self.kind, "Deployment" | "StatefulSet" | "DaemonSet");
        let says_its_kind = self.name.replace('-', "").contains(&self.kind.to_lowercase());
        match (is_usual || says_its_kind)
            && self.workload(cluster).is_some_and(|id| WorkloadName::of(cluster, id).kind.is_none())
        {
            true => self.path(),
            false => format!("{} ({})", self.path(), self.kind),
        }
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
// Until it is `resolved`, it may also be a pattern, or lack the namespace, or have a kind in that place.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct WorkloadName {
    pub kind: Option<Text>,
    pub namespace: Text,
    pub name: Text,
}

#[derive(Debug, thiserror::Error)]
pub enum NameError {
    #[error("{0:?} does not name a workload: write NAME, NAMESPACE/NAME, KIND/NAME or KIND/NAMESPACE/NAME")]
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

    pub fn is_a_pattern(&self) -> bool {
        self.namespace.contains('*') || self.name.contains('*')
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

/// Whether a word is one of kubectl's spellings of a built-in kind.
pub fn is_a_kind(word: &str) -> bool {
    Kind::built_in().any(|kind| spells(word, kind.name()))
}

/// Without the `node/` that kubectl prints before it.
pub fn node_name(text: &str) -> &str {
    text.split_once(['/', ' ']).filter(|(kind, _)| spells(kind, Kind::Node.name())).map_or(text, |(_, name)| name)
}

/// In a pattern, `*` stands for any text.
fn fits(pattern: &str, name: &str) -> bool {
    pattern == name || (pattern.contains('*') && glob::Pattern::new(pattern).is_ok_and(|it| it.matches(name)))
}

/// Whether `given` is one of kubectl's spellings of `kind`.
pub(crate) fn spells(given: &str, kind: &str) -> bool {
    const SHORT: [(&str, &str); 11] = [
        ("no", "node"),
        ("pdb", "poddisruptionbudget"),
        ("pvc", "persistentvolumeclaim"),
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
        let (name, namespace) = match text.split_whitespace().collect::<Vec<_>>()[..] {
            [ref name @ .., "-n" | "--namespace", namespace] => (name.to_vec(), Some(namespace)),
            ref name => (name.to_vec(), None),
        };
        let parts: Vec<_> = name.iter().flat_map(|word| word.split('/')).collect();
        let (kind, namespace, name) = match (&parts[..], name.len(), namespace) {
            _ if parts.contains(&"") || text.contains(',') => return Err(NameError::Malformed(text.to_owned())),
            (&[name], _, namespace) => (None, namespace, name),
            (&[namespace, name], 1, None) => (None, Some(namespace), name),
            (&[kind, name], _, namespace) => (Some(kind), namespace, name),
            (&[kind, namespace, name], 1 | 2, None) => (Some(kind), Some(namespace), name),
            _ => return Err(NameError::Malformed(text.to_owned())),
        };
        Ok(Self { kind: kind.map(Text::from), namespace: namespace.unwrap_or_default().into(), name: name.into() })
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
        let mut before = self.kind.iter().chain([&self.namespace]).filter(|part| !part.is_empty());
        before.try_for_each(|part| write!(f, "{part}/"))?;
        f.write_str(&self.name)
    }
}
