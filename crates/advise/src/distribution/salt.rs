//! The Salt formula, salt-formula-kubernetes.

use cluster::{Cluster, Workload, keys};
use itertools::Itertools;
use serde_json::{Value, json};

use super::reverter::label;
use super::{Profile, RunsAs, signs, unknown};
use crate::export::{File, Instruction, Native, Wanted};
use crate::quorum::{ResizeError, Resizing};

pub const PROFILE: Profile = Profile {
    name: "salt",
    title: "Salt formula",
    signs,
    runs_as: RunsAs::HostProcesses,
    usual_key: keys::MASTER,
    native_setting: "kubernetes:master:unschedulable: true in the pillar",
    undone_by: "A master that is replaced, or that registers again, comes back without the taint unless the pillar \
                has it.",
    reservations: "kube-reserved and system-reserved under kubernetes:master:kubelet:daemon_opts in the pillar",
    reverter,
    export,
    resize,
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

fn export(wanted: &mut Wanted) -> Native {
    let mut options = Value::from_iter(wanted.reservation.flags());
    let (taints, usual) = (wanted.all_taints(), wanted.distribution.usual_taint());
    let mut notes = vec![
        "unschedulable must be a real boolean. The template takes any text for true, even 'false', and so is a \
         missing key."
            .to_owned(),
    ];
    if taints.iter().any(|taint| *taint != usual) {
        // These options come last on the kubelet's command line, so this flag replaces the formula's own.
        options["register-with-taints"] = json!(taints.iter().map(super::with_equals_sign).join(","));
        notes.push(format!(
            "The formula's add-ons tolerate {usual}, which is all that unschedulable sets: prefer --taint {usual}."
        ));
    }
    let master = json!({"unschedulable": wanted.taint.is_some(), "kubelet": {"daemon_opts": options}});
    Native {
        files: vec![File::yaml(
            "/srv/pillar/kubernetes/master.sls",
            "Add these keys to the masters' pillar.",
            &[json!({"kubernetes": {"master": master}})],
        )],
        configure: Instruction::new("Change the pillar and apply it, one master at a time. The kubelet restarts.")
            .run("salt -C I@kubernetes:master saltutil.refresh_pillar")
            .run("salt -C I@kubernetes:master --batch-size 1 state.apply kubernetes"),
        joins: "Give each new master the same pillar before its first run: the taint acts only when a node registers.",
        new_cluster: "set the pillar before the first run, and bring up a pool node with the masters, for the add-ons.",
        notes,
        ..Native::default()
    }
}

/// The formula only connects to etcd, so growing is etcd's own procedure.
fn resize(resizing: &mut Resizing) -> Result<(), ResizeError> {
    if !resizing.grows() {
        resizing.undocumented(
            "The Salt formula documents no way to remove masters, and does not manage etcd, so there are no steps to \
             give.",
        );
        return Ok(());
    }
    (unknown::PROFILE.resize)(resizing)?;
    resizing.note(
        "The formula does not manage etcd. It builds --etcd-servers from kubernetes:master:etcd:members in the pillar.",
    );
    Ok(())
}
