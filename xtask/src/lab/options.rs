//! What a lab is made of.

use std::time::Duration;

use serde_json::{Value, json};

use super::Readiness;
use crate::programs::DEFAULT_VERSION;

/// The default is a whole control plane whose pods are ready at once.
#[derive(Clone, Debug)]
pub struct LabOptions {
    /// One of [`crate::programs::VERSIONS`].
    pub version: String,
    /// Whether kube-scheduler starts with the lab. It can also be started later.
    pub scheduler: bool,
    /// Whether kube-controller-manager starts with the lab. It can also be started later.
    pub controllers: bool,
    /// Whether its garbage collector runs, which watches every object.
    pub collects_garbage: bool,
    /// How long new pods tolerate a not-ready or unreachable node by default.
    pub toleration_seconds: u32,
    /// How long a silent node stays Ready.
    pub node_monitor_grace: Duration,
    pub readiness: Readiness,
    /// Names of users who have a token and no rights.
    pub users: Vec<String>,
    /// Whether admission webhooks are called. Off, they are only stored: those of a dump point beyond loopback.
    pub call_webhooks: bool,
    /// Whether a pod needs its ServiceAccount. On, it must wait until `default` has been made.
    pub service_account_admission: bool,
    /// The only controllers to run, as `--controllers` spells them.
    pub controllers_only: Option<&'static str>,
    /// Top-level fields of the KubeSchedulerConfiguration, such as `extenders`, over the lab's own.
    pub scheduler_config: Value,
    pub api_server_flags: Vec<String>,
    pub scheduler_flags: Vec<String>,
    pub controller_flags: Vec<String>,
}

impl Default for LabOptions {
    fn default() -> Self {
        Self {
            version: DEFAULT_VERSION.into(),
            scheduler: true,
            controllers: true,
            collects_garbage: true,
            toleration_seconds: 300,
            node_monitor_grace: Duration::from_secs(50),
            readiness: Readiness::AT_ONCE,
            users: Vec::new(),
            call_webhooks: false,
            service_account_admission: false,
            controllers_only: None,
            scheduler_config: json!({}),
            api_server_flags: Vec::new(),
            scheduler_flags: Vec::new(),
            controller_flags: Vec::new(),
        }
    }
}

impl LabOptions {
    /// The cheapest lab: etcd, the API server and the simulated kubelets.
    pub fn api_only() -> Self {
        Self { scheduler: false, controllers: false, ..Self::default() }
    }
}
