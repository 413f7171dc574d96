//! What the operator has decided, from a policy file and from flags.

use cluster::{Cluster, LabelSelector, Labels, Taint, Text, keys};
use simulate::DeclaredOperator;

use crate::distribution::Distribution;
use crate::severity::Severity;
use crate::words::close_to;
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
    /// One for each of `operators`, from a file.
    pub operator_reasons: Vec<String>,
}

/// The policy's workloads by their exact names, with patterns spelled out.
#[derive(Clone, Debug)]
pub struct Choices {
    pub fixes: Vec<Choice>,
    pub accepts: Vec<Choice>,
    pub skips: Vec<Choice>,
}

/// A workload to fix or to skip, or one whose loss is accepted.
#[derive(Clone, Debug, PartialEq)]
pub struct Choice {
    pub workload: WorkloadName,
    /// A file gives a reason; a flag does not.
    pub reason: Option<String>,
    /// The value of `-n`, for a flag.
    pub within: Option<Text>,
    /// Whether a pattern stood for it, among others.
    pub is_from_a_pattern: bool,
}

/// A finding to leave out, for every object or for some.
#[derive(Clone, Debug, PartialEq)]
pub struct Ignored {
    pub code: String,
    /// None means all.
    pub objects: Vec<WorkloadName>,
    /// A worse finding of the same code is still reported.
    pub severity: Option<Severity>,
    pub reason: String,
}

impl From<WorkloadName> for Choice {
    fn from(workload: WorkloadName) -> Self {
        Self { workload, reason: None, within: None, is_from_a_pattern: false }
    }
}

impl Policy {
    pub fn choices_in(&self, cluster: &Cluster) -> Choices {
        let resolve = |choices: &[Choice], services| {
            let exact = |choice: &Choice| {
                let is_from_a_pattern = choice.workload.is_a_pattern();
                let names = choice.workload.resolved(cluster, choice.within.as_deref(), services).into_iter();
                names.map(|workload| Choice { workload, is_from_a_pattern, ..choice.clone() }).collect::<Vec<_>>()
            };
            choices.iter().flat_map(exact).collect()
        };
        Choices {
            fixes: resolve(&self.fixes, false),
            accepts: resolve(&self.accepts, true),
            skips: resolve(&self.skips, false),
        }
    }

    /// What looks like a slip, and changes no exit status. A flag that names nothing is an error instead.
    pub fn slips(&self, cluster: &Cluster) -> Vec<String> {
        let lists = [("accept", &self.accepts), ("skip", &self.skips)].into_iter();
        let entries = lists.flat_map(|(key, list)| list.iter().map(move |it| (key, it)));
        let unmatched =
            entries.filter(|(_, it)| it.reason.is_some() && it.workload.objects(cluster, None, true).is_empty());
        let unmatched = unmatched
            .map(|(key, it)| format!("the policy's {key} matches nothing: {}", it.workload.fault(cluster, &[])));
        unmatched.chain(self.misspelt_taint()).collect()
    }

    /// Add-ons tolerate the usual keys letter for letter.
    pub fn misspelt_taint(&self) -> Option<String> {
        const USUAL: [&str; 4] = [keys::CONTROL_PLANE, keys::MASTER, keys::ETCD, keys::CRITICAL_ADDONS_ONLY];
        let key = self.taint.as_ref()?.key.as_str();
        let lower_case = USUAL.map(str::to_lowercase);
        let by_role = || USUAL.iter().position(|it| it.rsplit('/').next() == key.rsplit('/').next());
        let by_spelling = close_to(key, &lower_case).and_then(|it| lower_case.iter().position(|each| each == it));
        let meant = USUAL[by_spelling.or_else(by_role)?];
        let is_a_role_of_its_own = ["/worker", "/infra", "/node"].iter().any(|role| key.ends_with(role));
        (!USUAL.contains(&key) && !is_a_role_of_its_own)
            .then(|| format!("add-ons do not know the taint key {key}. Did you mean {meant}?"))
    }
}

impl Choices {
    /// Those that are worth keeping in the cluster's journal: a pattern that matches nothing today is not.
    pub fn accepted(&self) -> Vec<WorkloadName> {
        let names = self.accepts.iter().map(|choice| &choice.workload);
        names.filter(|name| !name.is_a_pattern() && !name.namespace.is_empty()).cloned().collect()
    }
}

impl Ignored {
    pub fn covers(&self, cluster: &Cluster, object: &ObjectRef) -> bool {
        self.objects.is_empty() || self.objects.iter().any(|name| name.describes(cluster, object))
    }

    pub fn reaches(&self, severity: Severity) -> bool {
        self.severity.is_none_or(|highest| severity <= highest)
    }
}
