//! What the operator has decided, from a policy file and from flags.

use cluster::{LabelSelector, Labels, Taint};
use simulate::DeclaredOperator;

use crate::distribution::Distribution;
use crate::{ObjectRef, WorkloadName};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Policy {
    pub taint: Option<Taint>,
    pub control_plane_selector: Option<LabelSelector>,
    pub distribution: Option<Distribution>,
    pub labels: Labels,
    pub fixes: Vec<Choice>,
    pub accepts: Vec<Choice>,
    /// Workloads that are neither moved nor waited for.
    pub skips: Vec<Choice>,
    pub ignored: Vec<Ignored>,
    pub operators: Vec<DeclaredOperator>,
}

/// A workload to fix or to skip, or one whose loss is accepted.
#[derive(Clone, Debug, PartialEq)]
pub struct Choice {
    pub workload: WorkloadName,
    /// A file gives a reason; a flag does not.
    pub reason: Option<String>,
}

/// A finding to leave out, for every object or for some.
#[derive(Clone, Debug, PartialEq)]
pub struct Ignored {
    pub code: String,
    /// Each is `NAME`, `NAMESPACE/NAME`, `NAMESPACE/*` or `KIND/NAMESPACE/NAME`. None means all.
    pub objects: Vec<String>,
    pub reason: String,
}

impl From<WorkloadName> for Choice {
    fn from(workload: WorkloadName) -> Self {
        Self { workload, reason: None }
    }
}

impl Ignored {
    pub fn covers(&self, object: &ObjectRef) -> bool {
        let names = |text: &String| match text.parse::<WorkloadName>() {
            Ok(name) if name.name == "*" => name.matches(&object.kind, &object.namespace, "*"),
            Ok(name) => name.matches(&object.kind, &object.namespace, &object.name),
            Err(_) => *text == object.path(),
        };
        self.objects.is_empty() || self.objects.iter().any(names)
    }
}
