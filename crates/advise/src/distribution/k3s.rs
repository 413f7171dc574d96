//! k3s, and what RKE2 and kube-hetzner share with it.

use cluster::{Cluster, Node, NodeId, Taint, kept, keys};
use serde_json::json;

use super::{ConfiguredTaints, Profile, RunsAs, k3s_charts, signs, unknown};
use crate::Survey;
use crate::export::{File, Instruction, Native, Wanted};
use crate::quorum::{Change, Datastore, DatastoreKind, Group, Member, ResizeError, Resizing};

pub const PROFILE: Profile = Profile {
    name: "k3s",
    aliases: &["k3d"],
    title: "k3s",
    signs,
    runs_as: RunsAs::HostProcesses,
    native_setting: "node-taint in /etc/rancher/k3s/config.yaml",
    undone_by: "A server that is replaced, or that registers again, comes back without the taint unless node-taint \
                has it. Restarts and upgrades keep it.",
    reservations: "kube-reserved and system-reserved under kubelet-arg in /etc/rancher/k3s/config.yaml",
    configured_taints,
    reverter: k3s_charts::reverter,
    export: |wanted| export(&K3S, wanted),
    datastore,
    resize: |resizing| resize(&K3S, resizing),
    ..unknown::PROFILE
};

pub fn signs(cluster: &Cluster) -> Vec<String> {
    signs::any_of([
        signs::kubelet_version(cluster, "+k3s"),
        signs::annotation(cluster, "k3s.io/node-args"),
        signs::provider(cluster, "k3s://"),
    ])
}

fn configured_taints(node: &Node) -> ConfiguredTaints {
    let Some(flags) = node.server_flags() else { return ConfiguredTaints::NotVisible };
    let lists = ["--node-taint", "--register-with-taints"].into_iter().flat_map(|name| kept::values_of(&flags, name));
    ConfiguredTaints::Taints(lists.flat_map(|list| list.split(',')).filter_map(|text| text.parse().ok()).collect())
}

/// What tells k3s from RKE2 in paths and commands.
pub struct Program {
    pub name: &'static str,
    pub service: &'static str,
    /// Where a new server registers.
    pub port: u16,
}

pub const K3S: Program = Program { name: "k3s", service: "k3s", port: 6443 };

pub fn export(program: &Program, wanted: &mut Wanted) -> Native {
    // The default thresholds leave memory out, and giving one replaces them all.
    let eviction = "eviction-hard=memory.available<100Mi,nodefs.available<5%,imagefs.available<5%".to_owned();
    let arguments: Vec<_> = wanted.reservation.arguments().into_iter().chain([eviction]).collect();
    let mut configuration = json!({"kubelet-arg": arguments});
    if wanted.taint.is_some() {
        configuration["node-taint"] = wanted.all_taints().iter().map(Taint::to_string).collect();
    }
    let purpose = "Add these keys on each server, keeping the items that you have. A flag on the command line replaces \
                   the list of the same name.";
    let never_delete = "node-taint acts only when a server first registers. Never delete a server's Node to make it \
                        register again: that removes its etcd member.";
    Native {
        files: vec![File::yaml(format!("/etc/rancher/{}/config.yaml", program.name), purpose, &[configuration])],
        overrides: k3s_charts::overrides(program, wanted),
        configure: Instruction::new("Change config.yaml and restart, one server at a time.")
            .run(format!("sudo systemctl restart {}", program.service)),
        joins: "Give each new server the same config.yaml before it first starts. Agents get no node-taint.",
        new_cluster: "set node-taint before each server first starts, then join agents. Charts such as the ingress \
                      controller install only once an untainted agent is there.",
        notes: wanted.taint.iter().map(|_| never_delete.to_owned()).chain(k3s_charts::note(wanted)).collect(),
        ..Native::default()
    }
}

fn datastore(survey: &Survey) -> Datastore {
    let (cluster, servers) = (survey.cluster, &survey.control_plane.nodes);
    let embedded = cluster.nodes_where(runs_etcd);
    if !embedded.is_empty() {
        let members = embedded.iter().filter_map(|id| voter(cluster, id)).collect();
        let datastore = Datastore::new(survey, DatastoreKind::Etcd, vec![Group::of("etcd", members)]);
        return match embedded.iter().all(|id| cluster[id].condition("EtcdIsVoter").is_some()) {
            true => datastore,
            false => datastore.assuming("each etcd node that lacks the condition EtcdIsVoter votes"),
        };
    }
    if servers.iter().any(|id| names_an_endpoint(&cluster[id])) {
        return Datastore::new(survey, DatastoreKind::External, Vec::new());
    }
    match servers.len() {
        0 => Datastore::unseen(survey),
        1 => {
            Datastore::new(survey, DatastoreKind::Sqlite, vec![Group::of("sqlite", Member::on_each(cluster, servers))])
                .assuming("SQLite, since the only server shows neither etcd nor a datastore endpoint")
        }
        _ => Datastore::new(survey, DatastoreKind::External, Vec::new())
            .assuming("an external datastore, since there are several servers and none runs etcd"),
    }
}

fn runs_etcd(node: &Node) -> bool {
    let names = ["etcd.k3s.cattle.io/node-name", "etcd.rke2.cattle.io/node-name"];
    node.metadata.labels.has(keys::ETCD)
        || node.condition("EtcdIsVoter").is_some()
        || names.iter().any(|key| node.metadata.annotations.has(key))
}

/// An unhealthy member still counts towards the size of the quorum. A learner does not.
fn voter(cluster: &Cluster, id: NodeId) -> Option<Member> {
    let member = Member::on(cluster, id);
    match cluster[id].condition("EtcdIsVoter").filter(|condition| condition.status == "False") {
        None => Some(member),
        Some(condition) if matches!(&*condition.reason, "MemberIsLearner" | "NotAMember") => None,
        Some(_) => Some(Member { is_down: true, ..member }),
    }
}

fn names_an_endpoint(node: &Node) -> bool {
    let variables =
        ["k3s.io/node-env", "rke2.io/node-env"].into_iter().filter_map(|key| node.metadata.annotations.get(key));
    node.server_flags().is_some_and(|flags| flags.iter().any(|flag| flag == "--datastore-endpoint"))
        || variables.into_iter().any(|names| names.contains("DATASTORE_ENDPOINT"))
}

pub fn resize(program: &Program, resizing: &mut Resizing) -> Result<(), ResizeError> {
    let Program { name, service, port } = program;
    // With no cluster to look at, a lone k3s server has its default datastore.
    let is_default = resizing.cluster.is_none() && *name == K3S.name && resizing.from() == 1;
    let kind = if is_default { DatastoreKind::Sqlite } else { resizing.datastore.kind };
    resizing.step(backup(name, kind));
    if !resizing.grows() {
        resizing.each_member(|change| leave(service, change));
        resizing
            .note("Before a server leaves, point whatever names it at another: server: settings, DNS and kubeconfigs.");
        return Ok(());
    }
    if kind == DatastoreKind::Sqlite {
        resizing.step(
            Instruction::new("Move from SQLite to embedded etcd: add cluster-init: true to config.yaml, and restart.")
                .run(format!("sudo systemctl restart {service}")),
        );
    }
    let (target, then) = match kind {
        DatastoreKind::External => ("the same datastore-endpoint".to_owned(), "Ready"),
        _ => (format!("server: https://SERVER:{port}"), "Ready, with the condition EtcdIsVoter"),
    };
    let text = format!(
        "Install it as a server with {target}, the token, and the network, disable and node-taint settings of the \
         others. Wait until it is {then}."
    );
    resizing.each_member(|change| Instruction::new(&text).run(format!("kubectl describe node {}", change.node)));
    Ok(())
}

pub fn backup(name: &str, kind: DatastoreKind) -> Instruction {
    let data = format!("/var/lib/rancher/{name}/server");
    match kind {
        DatastoreKind::External => {
            Instruction::new(format!("Back up the datastore with its own tools, and {data}/token."))
        }
        DatastoreKind::Sqlite => {
            Instruction::new("Back up the database and the token, and copy the file off the machine.")
                .run(format!("sudo tar -czf {name}-backup.tar.gz -C {data} db token"))
        }
        _ => Instruction::new(format!("Back up etcd on a server. Copy the snapshot and {data}/token off the machine."))
            .run(format!("sudo {name} etcd-snapshot save")),
    }
}

/// Deleting the Node removes its etcd member, which takes a quorum: one of two must not be stopped first.
pub fn leave(service: &str, change: &Change) -> Instruction {
    let stop = Some(format!("sudo systemctl disable --now {service}"));
    match change.members {
        _ if change.is_down => Instruction::new("Make sure that it cannot start again, and delete its Node.")
            .run_each([change.delete_node()]),
        1 => Instruction::new("Drain it, delete its Node while both servers still run, and stop it at once.")
            .run_each([change.drain(), change.delete_node(), stop]),
        _ => Instruction::new("Drain it, stop it, and delete its Node.").run_each([
            change.drain(),
            stop,
            change.delete_node(),
        ]),
    }
}
