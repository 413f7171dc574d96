//! What a profile says, and what it is asked about.

use cluster::{Cluster, Labels, Text, Workload, WorkloadId, WorkloadType};

use crate::api::eviction::{EvictionRefusal, Hold};
use crate::cause::Cause;
use crate::state::{PodRef, World};

/// `None` leaves the eviction to the budgets.
pub(super) type Answer = Option<Result<Eviction, EvictionRefusal>>;

pub struct Profile {
    pub name: &'static str,
    /// The API groups of its custom resources.
    pub(super) groups: &'static [&'static str],
    /// For what it makes without an owner reference to one of them.
    pub(super) recognises: fn(&Subject) -> bool,
    /// Asked only of pods that a custom resource owns directly.
    pub(super) recreation: fn(&Subject) -> Result<Recreation, Cause>,
    pub(super) eviction: fn(&World, PodRef) -> Answer,
    pub(super) tolerations: fn(&Subject) -> Option<TolerationsField>,
}

impl Profile {
    /// An operator that leaves its pods to built-in controllers and budgets.
    pub(super) const PLAIN: Self = Self {
        name: "",
        groups: &[],
        recognises: |_| false,
        recreation: |_| Err(Cause::UnknownOperator),
        eviction: |_, _| None,
        tolerations: |_| None,
    };
}

/// How a deleted pod comes back. It keeps its spec and its claims.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Recreation {
    /// Even while the old one is Terminating.
    AtOnce,
    /// Only once the old one is gone, which a dead kubelet never confirms.
    OnceGone,
    /// Only on the node that it belongs to, and not while that is cordoned.
    OnItsNode,
    Never,
}

/// An eviction that goes ahead.
pub(crate) enum Eviction {
    Plain,
    After(Reaction),
}

/// What an operator does to let a pod go.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reaction {
    /// A replica becomes the primary.
    Switchover,
    /// The node's budget is deleted. Unless `has_read_replicas`, every volume is taken to have a replica elsewhere.
    BudgetRemoved { has_read_replicas: bool },
    /// The new pod runs before the old one stops.
    LiveMigration,
    /// A webhook fails the eviction, and the operator restarts the pod itself.
    RolledByOperator,
    /// The budget lets the rest of the failure domain follow.
    WholeFailureDomain,
}

/// The list of tolerations in a custom resource from which a workload's pods get theirs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TolerationsField {
    pub api_version: Text,
    pub kind: Text,
    /// Empty where the kind has none.
    pub namespace: Text,
    pub name: Text,
    /// With dots, as in `spec.affinity.tolerations`. `[]` follows a list, in which `entry` is the item's name.
    pub path: String,
    pub entry: Option<Text>,
    /// The path of the list of spread constraints, where that is known.
    pub spread_path: Option<String>,
    /// What else a change of the field does.
    pub caveat: Option<&'static str>,
}

/// A workload, as a profile meets it.
pub(super) struct Subject<'a> {
    pub cluster: &'a Cluster,
    pub workload: &'a Workload,
    /// Those of its pods.
    pub labels: &'a Labels,
    /// These four are of the custom resource that owns it, and empty if none does.
    pub api_version: &'a str,
    pub group: &'a str,
    pub kind: &'a str,
    pub name: &'a str,
}

impl<'a> Subject<'a> {
    pub fn new(cluster: &'a Cluster, id: WorkloadId) -> Option<Self> {
        let workload = &cluster[id];
        let (labels, _) = cluster.sample_of(workload)?;
        let owner = match workload.r#type {
            WorkloadType::Custom => {
                let pod = &cluster[*workload.pods.first()?].metadata;
                pod.controlling_owner().or(pod.owner_references.first())
            }
            // Zalando's and Rook's references do not always call themselves the controller.
            _ => workload.operator.as_ref().or_else(|| {
                let owners = &workload.controller.as_ref()?.metadata.owner_references;
                owners.iter().find(|owner| owner.built_in_controller().is_none())
            }),
        };
        let (api_version, kind, name) = owner.map_or(("", "", ""), |it| (&*it.api_version, &*it.kind, &*it.name));
        let group = api_version.split_once('/').map_or("", |(group, _)| group);
        Some(Self { cluster, workload, labels, api_version, group, kind, name })
    }

    pub fn label(&self, key: &str) -> Option<&'a str> {
        self.labels.get(key).map(Text::as_str)
    }

    /// The name of its built-in controller, or else its own.
    pub fn controller_name(&self) -> &'a str {
        self.workload.controller.as_ref().map_or(&self.workload.name, |own| &own.metadata.name)
    }

    /// A field of the resource that owns it.
    pub fn field(&self, path: &str) -> TolerationsField {
        self.field_of(self.api_version, self.kind, self.name, path)
    }

    /// A field of another resource of its namespace.
    pub fn field_of(&self, api_version: &str, kind: &str, name: &str, path: &str) -> TolerationsField {
        TolerationsField {
            api_version: api_version.into(),
            kind: kind.into(),
            namespace: self.workload.namespace.clone(),
            name: name.into(),
            path: path.to_owned(),
            entry: None,
            spread_path: None,
            caveat: None,
        }
    }
}

impl TolerationsField {
    pub(super) fn in_entry(self, name: &str) -> Self {
        Self { entry: Some(name.into()), ..self }
    }

    pub(super) fn spread_at(self, path: &str) -> Self {
        Self { spread_path: Some(path.to_owned()), ..self }
    }

    pub(super) fn spread_beside(self) -> Self {
        let path = self.path.replace("tolerations", "topologySpreadConstraints");
        self.spread_at(&path)
    }

    pub(super) fn with_caveat(self, caveat: &'static str) -> Self {
        Self { caveat: Some(caveat), ..self }
    }
}

pub(super) fn held(budget: Option<&Text>, hold: Hold) -> Answer {
    Some(Err(EvictionRefusal::Operator { budget: budget.cloned(), hold }))
}

pub(super) fn granted(reaction: Reaction) -> Answer {
    Some(Ok(Eviction::After(reaction)))
}

/// The budget that refuses the pod now, if one does.
pub(super) fn refusing_budget(world: &World, pod: PodRef) -> Option<Text> {
    match world.may_evict(pod) {
        Err(EvictionRefusal::Budget { name, .. }) => Some(name),
        _ => None,
    }
}

pub(super) fn is_on_a_cordoned_node(world: &World, pod: PodRef) -> bool {
    world.node_of(pod).is_some_and(|node| world.cordoned().contains(node))
}
