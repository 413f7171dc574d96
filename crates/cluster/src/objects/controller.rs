use std::sync::Arc;

use super::pod_spec::retain;
use crate::{Amount, ClaimSpec, Condition, Kind, Labels, Meta, Named, Pod, PodSpec, Text, keys};

const REPLICA_FAILURE: &str = "ReplicaFailure";

api_structs! {
    /// Any built-in object that creates pods from a template. Each kind fills only its own fields.
    pub struct Controller {
        #[serde(skip)]
        pub kind: Kind,
        pub metadata: Meta,
        pub spec: ControllerSpec,
        pub status: ControllerStatus,
        /// Our own field: equal for templates between which there would be no rollout, unless their resources differ.
        pub template_digest: Text,
    }

    pub struct ControllerSpec {
        pub replicas: Option<u32>,
        pub template: PodTemplate,
        pub strategy: Option<Box<Strategy>>,
        pub update_strategy: Option<Box<Strategy>>,
        pub paused: bool,
        pub min_ready_seconds: u32,
        pub pod_management_policy: Text,
        pub volume_claim_templates: Box<[ClaimTemplate]>,
        pub ordinals: Ordinals,
        pub suspend: bool,
        pub parallelism: Option<u32>,
        pub completions: Option<u32>,
        pub backoff_limit: Option<u32>,
        pub backoff_limit_per_index: Option<u32>,
        pub pod_replacement_policy: Text,
        pub pod_failure_policy: Option<FailurePolicy>,
        pub job_template: Option<Box<JobTemplate>>,
    }

    pub struct Ordinals {
        pub start: u32,
    }

    pub struct FailurePolicy {
        pub rules: Box<[FailureRule]>,
    }

    pub struct FailureRule {
        pub action: Text,
        pub on_exit_codes: Option<ExitCodes>,
        pub on_pod_conditions: Box<[Condition]>,
    }

    pub struct ExitCodes {
        pub operator: Text,
        pub values: Box<[i32]>,
    }

    pub struct JobTemplate {
        pub spec: ControllerSpec,
    }

    pub struct PodTemplate {
        pub metadata: TemplateMeta,
        pub spec: Arc<PodSpec>,
    }

    pub struct TemplateMeta {
        pub labels: Labels,
        /// Only those of AppArmor, and only while reading: they are moved into the spec.
        #[serde(deserialize_with = "super::security::app_armor_annotations")]
        pub annotations: Labels,
    }

    pub struct ClaimTemplate {
        pub metadata: Named,
        pub spec: ClaimSpec,
    }

    pub struct Strategy {
        pub r#type: Text,
        pub rolling_update: RollingUpdate,
    }

    pub struct RollingUpdate {
        pub max_surge: Option<Amount>,
        pub max_unavailable: Option<Amount>,
        pub partition: u32,
    }

    pub struct ControllerStatus {
        /// A Job's, and any other controller's `ReplicaFailure`.
        pub conditions: Box<[ControllerCondition]>,
        pub update_revision: Text,
        pub failed: u32,
        /// How many pods it has, unless it is a Job or CronJob.
        #[serde(alias = "currentNumberScheduled")]
        pub replicas: u32,
    }

    pub struct ControllerCondition {
        pub r#type: Text,
        pub status: Text,
        pub reason: Text,
        /// Kept for `ReplicaFailure` alone.
        pub message: Text,
    }
}

impl Controller {
    /// The spec that holds the pod template: a CronJob's is that of its Jobs.
    pub fn run_spec(&self) -> &ControllerSpec {
        self.spec.job_template.as_ref().map_or(&self.spec, |job| &job.spec)
    }

    pub fn template(&self) -> &PodTemplate {
        &self.run_spec().template
    }

    pub fn template_mut(&mut self) -> &mut PodTemplate {
        match &mut self.spec.job_template {
            Some(job) => &mut job.spec.template,
            None => &mut self.spec.template,
        }
    }

    pub fn replicas(&self) -> u32 {
        self.spec.replicas.unwrap_or(1)
    }

    pub fn strategy(&self) -> Option<&Strategy> {
        self.spec.strategy.as_deref().or(self.spec.update_strategy.as_deref())
    }

    /// How many of a StatefulSet's first ordinals an update leaves alone.
    pub fn partition(&self) -> u32 {
        self.strategy().map_or(0, |strategy| strategy.rolling_update.partition)
    }

    /// Whether the strategy's type is `name`, such as `Recreate` or `OnDelete`.
    pub fn updates_by(&self, name: &str) -> bool {
        self.strategy().is_some_and(|strategy| strategy.r#type == name)
    }

    /// Whether this is a DaemonSet, and made `pod` from the template that it has now.
    pub fn is_current_daemon_pod(&self, pod: &Pod) -> bool {
        let generation = self.metadata.annotations.get(keys::DAEMON_SET_GENERATION);
        generation.is_some_and(|generation| pod.metadata.labels.is("pod-template-generation", generation))
    }

    pub fn is_finished_job(&self) -> bool {
        self.kind == Kind::Job && ["Complete", "Failed"].iter().any(|name| self.true_condition(name).is_some())
    }

    /// The API server's answer to its last attempt to create a pod, if that failed. Only Deployments, ReplicaSets and
    /// ReplicationControllers record it.
    pub fn replica_failure(&self) -> Option<&Text> {
        let condition = self.true_condition(REPLICA_FAILURE)?;
        (condition.reason != "FailedDelete").then_some(&condition.message)
    }

    fn true_condition(&self, name: &str) -> Option<&ControllerCondition> {
        self.status.conditions.iter().find(|condition| condition.r#type == name && condition.status == "True")
    }

    pub(crate) fn drop_unused_conditions(&mut self) {
        if self.kind == Kind::Job {
            self.status.conditions.iter_mut().for_each(|condition| condition.message = Text::default());
        } else {
            retain(&mut self.status.conditions, |condition| condition.r#type == REPLICA_FAILURE);
        }
    }
}
