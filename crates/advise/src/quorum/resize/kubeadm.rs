//! kubeadm's joins and resets, and Kubespray's playbooks.

use super::{ResizeError, Resizing};
use crate::distribution::kubeadm::kubespray_hint;
use crate::instructions::Instruction;

pub fn resize(resizing: &mut Resizing) -> Result<(), ResizeError> {
    if resizing.cluster.is_some_and(|cluster| kubespray_hint(cluster).is_some()) {
        return resize_with_kubespray(resizing);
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
                .run("etcdctl member remove MEMBER_ID")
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

fn resize_with_kubespray(resizing: &mut Resizing) -> Result<(), ResizeError> {
    resizing.need_odd_total("Kubespray")?;
    resizing.step(
        Instruction::new("Back up etcd, and copy the file off the machine.")
            .run("sudo etcdctl.sh snapshot save etcd-backup.db"),
    );
    let play = |playbook: &str| format!("ansible-playbook -i INVENTORY --become {playbook}");
    if resizing.grows() {
        resizing.step(
            Instruction::new(
                "Append all the new hosts to the groups kube_control_plane and etcd. Never use scale.yml for this.",
            )
            .run(play("cluster.yml -e etcd_retries=10")),
        );
        resizing.each_member(|_| Instruction::new("The playbook adds it."));
    } else {
        resizing.each_member(|change| {
            Instruction::new("Remove it, then take it out of the inventory.")
                .run(play(&format!("remove-node.yml -e node={}", change.node)))
        });
        resizing.step(Instruction::new("Update the configuration of the others.").run(play("cluster.yml")));
        resizing.note("The first host of a group cannot be removed: first move it down the list, and run cluster.yml.");
    }
    resizing.step(Instruction::new(
        "Check --etcd-servers of each API server, and restart the nginx-proxy pod of each worker.",
    ));
    Ok(())
}
