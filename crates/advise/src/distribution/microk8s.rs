//! MicroK8s: one host process, dqlite, and no setting of its own for taints.

use cluster::{Cluster, Taint, Workload, keys};

use super::reverter::is_system;
use super::{Profile, RunsAs, signs, unknown};
use crate::Survey;
use crate::export::{File, Instruction, Native, Wanted, shell};
use crate::quorum::{Datastore, DatastoreKind, Group, Member, ResizeError, Resizing};

pub const PROFILE: Profile = Profile {
    name: "microk8s",
    title: "MicroK8s",
    signs,
    runs_as: RunsAs::HostProcesses,
    native_setting: "the taint again after each join, or run `quarterdeck controller`: MicroK8s has no setting for it",
    undone_by: "A node that leaves and joins again, or a new one, comes without the taint. Restarts and snap \
                refreshes keep it.",
    reservations: "--kube-reserved and --system-reserved in /var/snap/microk8s/current/args/kubelet",
    add_on_namespaces: &["ingress", "container-registry"],
    reverter,
    export,
    replicated_by: DatastoreKind::Dqlite,
    datastore,
    resize,
    ..unknown::PROFILE
};

const JOIN_WARNING: &str = "`microk8s join` copies the kubelet flags of the node that it contacts to the new node, \
                            workers included. So never put --register-with-taints in args/kubelet: workers would \
                            inherit the taint.";

fn signs(cluster: &Cluster) -> Vec<String> {
    let keys = ["microk8s.io/cluster", keys::MICROK8S_CONTROL_PLANE, "node.kubernetes.io/microk8s-worker"];
    signs::any_of(keys.map(|key| signs::label(cluster, key)))
}

/// The name that `microk8s enable` knows the workload by.
fn add_on(workload: &Workload) -> Option<&'static str> {
    match (workload.namespace.as_str(), workload.name.as_str()) {
        ("kube-system", "coredns") => Some("dns"),
        ("kube-system", "metrics-server") => Some("metrics-server"),
        ("kube-system", "hostpath-provisioner") => Some("hostpath-storage"),
        ("ingress", "nginx-ingress-microk8s-controller" | "traefik") => Some("ingress"),
        ("metallb-system", "controller" | "speaker") => Some("metallb"),
        ("container-registry", "registry") => Some("registry"),
        _ => None,
    }
}

fn reverter(_: &Cluster, workload: &Workload) -> Option<String> {
    if is_system(workload, &["calico-node", "calico-kube-controllers"]) {
        let advice = "A snap refresh may revert a patch: put the change in \
                      /var/snap/microk8s/current/args/cni-network/cni.yaml, and create \
                      /var/snap/microk8s/current/var/lock/no-manage-calico.";
        return Some(advice.to_owned());
    }
    let name = add_on(workload)?;
    Some(format!("A patch lasts until the {name} add-on is disabled and enabled again: repeat it then."))
}

fn export(wanted: &mut Wanted) -> Native {
    Native {
        files: wanted.taint.iter().map(|taint| taint_script(wanted, taint)).chain([reserve_script(wanted)]).collect(),
        configure: Instruction::new("Reserve resources, one control-plane node at a time: its API server restarts.")
            .run("sudo bash reserve-resources.sh"),
        joins: "Join workers with `microk8s join --worker`, and lower the reservations that they inherit. Taint \
                each new control-plane node after it has joined: run taint-control-plane.sh, or leave it to \
                `quarterdeck controller`.",
        new_cluster: "form the cluster and join the workers first, and taint afterwards. Add-ons can be enabled \
                      before or after, once there is a worker.",
        notes: vec![format!("Warning: {JOIN_WARNING}")],
        ..Native::default()
    }
}

fn taint_script(wanted: &Wanted, taint: &Taint) -> File {
    let selector = wanted.selector.as_ref().map_or(keys::MICROK8S_CONTROL_PLANE.to_owned(), ToString::to_string);
    let (selector, taint) = (shell::word(&selector), shell::word(&taint.to_string()));
    let command = format!("microk8s kubectl taint nodes --selector={selector} --overwrite {taint}");
    let purpose =
        "Run it on any control-plane node, each time one has joined. It checks nothing; `quarterdeck apply` does.";
    shell::script("taint-control-plane.sh", purpose, [shell::comment(JOIN_WARNING), command])
}

fn reserve_script(wanted: &Wanted) -> File {
    let flags = wanted.reservation.arguments().map(|argument| format!("--{argument}")).join(" ");
    let lines = [
        "flags=/var/snap/microk8s/current/args/kubelet".to_owned(),
        r#"others=$(grep -Ev '^--(kube|system)-reserved=' "$flags")"#.to_owned(),
        format!(r#"printf '%s\n' "$others" {flags} > "$flags""#),
        "snap restart microk8s.daemon-kubelite".to_owned(),
    ];
    shell::script("reserve-resources.sh", "Run it as root on each control-plane node.", lines)
}

fn datastore(survey: &Survey) -> Datastore {
    let group = Group::among(DatastoreKind::Dqlite, Member::on_each(survey.cluster, &survey.control_plane.nodes));
    let assumption = match (group.voters, group.members.len()) {
        (_, 0) => return Datastore::unseen(survey),
        _ if group.all_vote() => "the default datastore, dqlite, in which each control-plane node votes".to_owned(),
        (voters, nodes) => format!(
            "dqlite gives {voters} of the {nodes} nodes a vote, and the API does not show which: \
             `microk8s status` does, and --voters takes their names"
        ),
    };
    Datastore::new(survey, DatastoreKind::Dqlite, vec![group]).assuming(assumption)
}

fn resize(resizing: &mut Resizing) -> Result<(), ResizeError> {
    resizing.step(
        Instruction::new("Back up dqlite, and copy the file off the machine.")
            .run("microk8s dbctl backup -o dqlite-backup"),
    );
    if resizing.grows() {
        resizing.each_member(|_| {
            Instruction::new("Get a fresh token on a control-plane node, and join the new machine with it.")
                .run("microk8s add-node")
                .run("microk8s join ADDRESS:25000/TOKEN")
        });
        resizing.note("A node that joins is not tainted: run `quarterdeck apply` again.");
    } else {
        resizing.each_member(|change| match change.is_down {
            true => Instruction::new("It is down, so force it out.")
                .run(format!("microk8s remove-node {} --force", change.node)),
            false => Instruction::new("Drain it, run leave on it, and remove it on another node.")
                .run_each([change.drain()])
                .run("microk8s leave")
                .run(format!("microk8s remove-node {}", change.node)),
        });
    }
    resizing.step(
        Instruction::new("See who votes: the voters are listed as datastore master nodes.").run("microk8s status"),
    );
    if resizing.to() > 3 {
        resizing.note("Nodes beyond the third are standbys and spares: they replace a failed voter, and add no vote.");
    }
    Ok(())
}
