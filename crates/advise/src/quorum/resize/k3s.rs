//! k3s and RKE2, whose etcd members follow their Nodes.

use super::{Change, ResizeError, Resizing};
use crate::distribution::k3s::{K3S, Program};
use crate::instructions::Instruction;
use crate::quorum::DatastoreKind;

pub fn resize(program: &Program, resizing: &mut Resizing) -> Result<(), ResizeError> {
    let Program { name, service, port } = program;
    // With no cluster to look at, a lone k3s server has its default datastore.
    let is_default = resizing.cluster.is_none() && *name == K3S.name && resizing.from() == 1;
    let kind = if is_default { DatastoreKind::Sqlite } else { resizing.datastore.kind };
    resizing.step(backup(name, kind));
    if !resizing.grows() {
        resizing.each_member(|change| leave(program, change));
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
pub fn leave(Program { name, service, .. }: &Program, change: &Change) -> Instruction {
    // Stopping the service leaves its containers running, and on RKE2 etcd and the API server are among them.
    let stop = Some(format!("sudo systemctl disable --now {service} && sudo {name}-killall.sh"));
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
