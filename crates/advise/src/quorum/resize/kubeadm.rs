//! kubeadm's joins and resets.

use super::{ResizeError, Resizing, etcd};
use crate::control_plane::static_pods;
use crate::instructions::Instruction;

pub fn resize(resizing: &mut Resizing) -> Result<(), ResizeError> {
    // kubeadm manages only an etcd that runs as its static pods.
    let runs = |component| resizing.cluster.is_some_and(|cluster| static_pods(cluster, component).next().is_some());
    if runs("kube-apiserver") && !runs("etcd") {
        return etcd::resize(resizing);
    }
    let pki = "/etc/kubernetes/pki/etcd";
    let login = format!("--cacert={pki}/ca.crt --cert={pki}/server.crt --key={pki}/server.key");
    resizing.step(
        Instruction::new("Back up etcd on a control-plane node. Copy the file and /etc/kubernetes/pki off it.")
            .run(format!("sudo etcdctl {login} snapshot save etcd-backup.db")),
    );
    if !resizing.grows() {
        resizing.each_member(|change| match change.is_down {
            true => Instruction::new("It is down, so remove its etcd member from another node.")
                .run(format!("sudo etcdctl {login} member list"))
                .run(format!("sudo etcdctl {login} member remove MEMBER_ID"))
                .run_each([change.delete_node()]),
            false => Instruction::new(
                "Take it out of the load balancer, drain it, and reset it, which removes its etcd member.",
            )
            .run_each([change.drain(), Some("sudo kubeadm reset".to_owned()), change.delete_node()]),
        });
        return Ok(());
    }
    resizing.step(
        Instruction::new("Upload the certificates, which stay for two hours, and get a join command.")
            .run("sudo kubeadm init phase upload-certs --upload-certs")
            .run("sudo kubeadm token create --print-join-command"),
    );
    resizing.each_member(|_| {
        Instruction::new("Join it, add it to the load balancer, and wait until it is Ready.").run(
            "sudo kubeadm join ENDPOINT --token TOKEN --discovery-token-ca-cert-hash HASH --control-plane \
             --certificate-key KEY",
        )
    });
    resizing.note(
        "The cluster must have been created with a controlPlaneEndpoint: kubeadm has no supported way to add one \
         later.",
    );
    Ok(())
}
