//! What comes before any resize once the quorum is lost: both a backup and a change of members need one.

use super::{Resizing, kube_hetzner};
use crate::distribution::Distribution;
use crate::distribution::k3s::{K3S, Program};
use crate::distribution::rke2::RKE2;
use crate::instructions::Instruction;
use crate::quorum::Group;
use crate::words::some_of;

pub fn steps(resizing: &mut Resizing, distribution: Distribution, group: &Group) {
    resizing.step(Instruction::new(format!(
        "The quorum is lost, so no member can join or leave. Bring back what is down, which loses nothing: {}.",
        some_of(group.down().map(|member| &member.name))
    )));
    let has_survivor = group.members.iter().any(|member| !member.is_down);
    let Instruction { text, commands } = match distribution {
        _ if !has_survivor => Instruction::new("Restore the last backup on a new machine."),
        Distribution::K3s => reset(&K3S),
        Distribution::Rke2 => reset(&RKE2),
        Distribution::KubeHetzner => reset(&kube_hetzner::program(resizing)),
        Distribution::Kubespray => Instruction::new("Follow Kubespray's runbook for recover-control-plane.yml."),
        Distribution::Kops => Instruction::new("Restore each etcd cluster with `etcd-manager-ctl restore-backup`."),
        Distribution::Talos => Instruction::new("Follow Talos's disaster recovery, with `bootstrap --recover-from`."),
        Distribution::K0s => Instruction::new("Restore a backup on a fresh controller with `k0s restore`."),
        Distribution::MicroK8s => Instruction::new("Follow MicroK8s's manual on recovering from a lost quorum."),
        Distribution::OpenShift => Instruction::new("Follow the disaster recovery in the manual of your release."),
        _ => Instruction::new("Follow etcd's disaster recovery, with `etcdutl snapshot restore`."),
    };
    let text = format!(
        "Only if they are gone for good and the API takes no write: copy the datastore's folder off each machine that \
         is left, and recover. The newest writes may be lost. {text}"
    );
    resizing.step(Instruction { text, commands });
    resizing.step(Instruction::new("Once the API answers, ask for the steps of the resize again."));
}

fn reset(Program { name, service, .. }: &Program) -> Instruction {
    Instruction::new(format!(
        "Stop every server, and reset one that is left to a cluster of one. Any other can join again once its \
         /var/lib/rancher/{name}/server/db is deleted."
    ))
    .run(format!("sudo systemctl stop {service}"))
    .run(format!("sudo {name} server --cluster-reset"))
    .run(format!("sudo systemctl start {service}"))
}
