use std::sync::OnceLock;

use cluster::{Cluster, Kind, Labels, Listing, Taint, Text, Version, Workload, WorkloadId, keys};
use schemars::JsonSchema;
use serde::Serialize;
use simulate::Model;

use crate::Policy;
use crate::control_plane::{ControlPlane, Evidence};
use crate::distribution::{self, Detection, Distribution};
use crate::fix::FixType;
use crate::lasting::{Home, Releases};
use crate::policy::Choices;

/// One cluster under one policy: what every answer needs to know first.
pub struct Survey<'a> {
    pub cluster: &'a Cluster,
    pub policy: &'a Policy,
    pub choices: Choices,
    pub control_plane: ControlPlane,
    pub detection: Detection,
    model: Model<'a>,
    releases: OnceLock<Releases>,
}

/// The `cluster` field of every answer.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClusterSummary {
    pub distribution: Distribution,
    pub distribution_evidence: Vec<String>,
    pub nodes: usize,
    pub pods: usize,
    pub control_plane_nodes: Vec<Text>,
    pub control_plane_evidence: Vec<Evidence>,
    /// Present where the cluster is newer than the model, so that an answer may miss a newer rule.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version_warning: Option<String>,
    /// What `--add-node` and `--with` have laid over the real cluster.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub what_if: Vec<Text>,
}

impl<'a> Survey<'a> {
    pub fn new(cluster: &'a Cluster, policy: &'a Policy) -> Self {
        let control_plane = ControlPlane::find(cluster, policy.control_plane_selector.as_ref());
        let detection = distribution::detect(cluster, policy.distribution);
        Self {
            cluster,
            policy,
            choices: policy.choices_in(cluster),
            control_plane,
            detection,
            releases: OnceLock::new(),
            model: Model::new(cluster).with_operators(&policy.operators),
        }
    }

    pub fn model(&self) -> &Model<'a> {
        &self.model
    }

    pub fn distribution(&self) -> Distribution {
        self.detection.distribution
    }

    /// The labels that leave the control plane with the taint. A key of the operator's own needs no native setting.
    fn removed_labels(&self) -> &'static [&'static str] {
        let has_role_key = |taint: &Taint| [keys::MASTER, keys::CONTROL_PLANE].contains(&&*taint.key);
        if self.policy.taint.as_ref().is_none_or(has_role_key) { self.distribution().removed_labels() } else { &[] }
    }

    /// The labels of a control-plane node once it is isolated.
    pub fn labels_when_isolated(&self, own: &Labels) -> Labels {
        let kept = own.iter().filter(|(key, _)| !self.removed_labels().contains(&key.as_str()));
        kept.map(|(key, value)| (key.clone(), value.clone())).collect::<Labels>().merged(&self.policy.labels)
    }

    /// Whether a workload is part of the cluster itself, as opposed to an application.
    pub fn is_add_on(&self, workload: &Workload) -> bool {
        distribution::is_add_on(self.cluster, self.distribution(), workload)
    }

    /// Who may revert a patch of this workload, and where the change belongs instead.
    pub fn reverter(&self, workload: &Workload) -> Option<String> {
        distribution::reverter(self.cluster, self.distribution(), workload)
    }

    /// Where such a fix must go to last.
    pub(crate) fn home(&self, id: WorkloadId, fix: FixType) -> Option<Home> {
        Home::of(self.cluster, self.distribution(), self.releases.get_or_init(|| Releases::of(self.cluster)), id, fix)
    }

    pub fn summary(&self) -> ClusterSummary {
        ClusterSummary {
            distribution: self.distribution(),
            distribution_evidence: self.detection.evidence.clone(),
            nodes: self.cluster.nodes.len(),
            pods: self.cluster.pods.len(),
            control_plane_nodes: self.cluster.node_names(&self.control_plane.nodes),
            control_plane_evidence: self.control_plane.evidence.clone(),
            version_warning: self.version_warning(),
            what_if: self.cluster.coverage.supposed.clone(),
        }
    }

    pub fn version_warning(&self) -> Option<String> {
        let (own, newest) = (self.model.version, Version::NEWEST);
        (own > newest).then(|| {
            format!("Kubernetes {own} is newer than the model, which follows {newest}. What has changed since may be missed.")
        })
    }

    /// `None` if the pods were read. Without them no answer may be an all-clear.
    pub fn why_no_pods(&self) -> Option<&'static str> {
        if self.cluster.has_read(Kind::Pod) {
            None
        } else if self.cluster.coverage.refused.contains(&Kind::Pod) {
            Some("the server refused to list pods")
        } else {
            Some("the input has no pod")
        }
    }

    /// The kinds that the source lacked or refused. All but the optional ones are taken as empty.
    pub fn not_checked(&self) -> Vec<Kind> {
        Kind::listed().filter(|&kind| !self.cluster.has_read(kind) && self.could_have(kind)).collect()
    }

    /// An add-on's kinds are missed only where a workload bears its name.
    fn could_have(&self, kind: Kind) -> bool {
        let word = match kind.group() {
            _ if kind.listing() != Listing::AddOn => return true,
            "kubevirt.io" => "virt-controller",
            "upgrade.cattle.io" => "system-upgrade",
            group => group.trim_end_matches(".io"),
        };
        self.cluster.workloads.iter().any(|it| it.name.contains(word) || it.namespace.contains(word))
    }
}
