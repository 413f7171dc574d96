//! k0s, whose controllers are no Nodes unless they run with `--enable-worker`.

use cluster::{Cluster, Workload};
use serde_json::json;

use super::reverter::label;
use super::{Profile, RunsAs, signs, unknown};
use crate::Survey;
use crate::export::{File, Instruction, Native, Wanted, shell};
use crate::quorum::{Datastore, ResizeError, Resizing};

pub const PROFILE: Profile = Profile {
    name: "k0s",
    title: "k0s",
    signs,
    runs_as: RunsAs::HostProcessesOffNodes,
    native_setting: "the flags of `k0s controller --enable-worker`: leave out --no-taints, and add others with \
                     --taints",
    undone_by: "A controller that is replaced, or that registers again, comes back with only the taints that its \
                flags give it.",
    reservations: "kubeReserved and systemReserved in a profile under spec.workerProfiles of k0s.yaml",
    add_on_namespaces: &["k0s-autopilot", "k0s-system"],
    reverter,
    export,
    datastore,
    resize,
    ..unknown::PROFILE
};

fn signs(cluster: &Cluster) -> Vec<String> {
    signs::any_of([signs::kubelet_version(cluster, "+k0s"), signs::label(cluster, "node.k0sproject.io/role")])
}

fn reverter(cluster: &Cluster, workload: &Workload) -> Option<String> {
    let stack = label(cluster, workload, "k0s.k0sproject.io/stack")?;
    Some(format!(
        "k0s applies its {stack} manifests again by itself: choose a taint that they tolerate, or use the \
         component's patches in k0s.yaml."
    ))
}

fn datastore(survey: &Survey) -> Datastore {
    let datastore = Datastore::of_etcd(survey);
    match survey.control_plane.nodes.is_empty() {
        true => datastore,
        false => datastore.assuming("every controller is a Node: `k0s etcd member-list` shows any that are not"),
    }
}

fn export(wanted: &mut Wanted) -> Native {
    let profile = json!({"name": "control-plane", "values": wanted.reservation.fields()});
    let config = json!({
        "apiVersion": "k0s.k0sproject.io/v1beta1", "kind": "ClusterConfig",
        "spec": {"workerProfiles": [profile]},
    });
    let taint_flag = match &wanted.taint {
        None => " --no-taints".to_owned(),
        Some(taint) if taint.takes_the_place_of(&wanted.distribution.usual_taint()) => String::new(),
        Some(taint) => format!(" --taints={}", shell::word(&taint.to_string())),
    };
    let flags = "--force --config /etc/k0s/k0s.yaml --enable-worker --profile control-plane";
    let install = format!(r#"k0s install controller {flags}{taint_flag} "$@""#);
    let for_script = "Run it as root on each controller that is also a node, with your other flags as its arguments.";
    Native {
        files: vec![
            File::yaml("/etc/k0s/k0s.yaml", "Add this profile on each controller.", &[config]),
            shell::script("install-controller.sh", for_script, [install]),
        ],
        configure: Instruction::new("Change k0s.yaml, and install the service anew, one controller at a time.")
            .run("sudo k0s stop")
            .run("sudo bash install-controller.sh")
            .run("sudo k0s start"),
        joins: "Install each new controller with the same flags, and never with --no-taints.",
        new_cluster: "leave out --enable-worker. A plain controller is no node, and needs no taint.",
        adds_usual_taint: true,
        ..Native::default()
    }
}

fn resize(resizing: &mut Resizing) -> Result<(), ResizeError> {
    resizing
        .step(Instruction::new("Back up a controller, and copy the file off it.").run("sudo k0s backup --save-path=."));
    if resizing.grows() {
        resizing.each_member(|_| {
            Instruction::new("Get a token on a controller, and install the new one with it and the same k0s.yaml.")
                .run("sudo k0s token create --role=controller --expiry=1h > token-file")
                .run("sudo k0s install controller --token-file token-file --config /etc/k0s/k0s.yaml")
                .run("sudo k0s start")
        });
        resizing.note("This needs etcd as the storage type, and no --single.");
    } else {
        resizing.each_member(|change| {
            Instruction::new("If it is a node, drain and delete it. Remove it from etcd, then stop and reset it.")
                .run_each([change.drain(), change.delete_node()])
                .run("sudo k0s etcd leave --peer-address ADDRESS")
                .run("sudo k0s stop && sudo k0s reset")
        });
    }
    Ok(())
}
