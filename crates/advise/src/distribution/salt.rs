//! The Salt formula, salt-formula-kubernetes.

use cluster::{Cluster, Workload, keys};

use super::reverter::label;
use super::{Profile, RunsAs, signs, unknown};

pub const PROFILE: Profile = Profile {
    name: "salt",
    title: "Salt formula",
    signs,
    runs_as: RunsAs::HostProcesses,
    usual_key: |_| keys::MASTER,
    native_setting: "kubernetes:master:unschedulable: true in the pillar",
    undone_by: "A master that is replaced, or that registers again, comes back without the taint unless the pillar \
                has it.",
    reservations: "kube-reserved and system-reserved under kubernetes:master:kubelet:daemon_opts in the pillar",
    reverter,
    ..unknown::PROFILE
};

/// The formula leaves no mark of its own but this pair of labels, from before the control-plane label existed.
fn signs(cluster: &Cluster) -> Vec<String> {
    let labelled = |key: &str| {
        signs::any_of([signs::on_nodes(cluster, &format!("label {key}=true"), |node| {
            node.metadata.labels.is(key, "true") && !node.metadata.labels.has(keys::CONTROL_PLANE)
        })])
    };
    signs::all_of([labelled(keys::MASTER), labelled("node-role.kubernetes.io/node")])
}

fn reverter(cluster: &Cluster, workload: &Workload) -> Option<String> {
    label(cluster, workload, "addonmanager.kubernetes.io/mode").filter(|&mode| mode == "Reconcile")?;
    Some("The add-on manager reverts a patch: change the formula's template of this add-on.".to_owned())
}
