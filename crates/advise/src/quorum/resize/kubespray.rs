//! Kubespray's playbooks. It runs etcd as a host service by default, which `kubeadm reset` leaves alone.

use super::{ResizeError, Resizing};
use crate::instructions::Instruction;

pub fn resize(resizing: &mut Resizing) -> Result<(), ResizeError> {
    resizing.need_odd_total("Kubespray")?;
    resizing.step(
        Instruction::new("Back up etcd, and copy the file off the machine.")
            .run("sudo etcdctl.sh snapshot save etcd-backup.db"),
    );
    let play = |playbook: &str| format!("ansible-playbook -i INVENTORY --become {playbook}");
    // Half-way through a replacement the inventory has an even number of etcd hosts.
    let lenient = if resizing.to().is_multiple_of(2) { " -e ignore_assert_errors=yes" } else { "" };
    if resizing.grows() {
        resizing.step(
            Instruction::new(
                "Append all the new hosts to the groups kube_control_plane and etcd. Never use scale.yml for this.",
            )
            .run(play(&format!("cluster.yml -e etcd_retries=10{lenient}"))),
        );
        resizing.each_member(|_| Instruction::new("The playbook adds it."));
    } else {
        resizing.each_member(|change| {
            let mut playbook = format!("remove-node.yml -e node={}", change.node);
            if change.is_down {
                playbook += " -e reset_nodes=false -e allow_ungraceful_removal=true";
            }
            // Every playbook refuses an inventory with an even number of etcd hosts, as it has half-way.
            if !change.members.is_multiple_of(2) {
                playbook += " -e ignore_assert_errors=yes";
            }
            Instruction::new("Remove it, then take it out of the inventory.").run(play(&playbook))
        });
        resizing.step(
            Instruction::new("Update the configuration of the others.").run(play(&format!("cluster.yml{lenient}"))),
        );
        resizing.note("The first host of a group cannot be removed: first move it down the list, and run cluster.yml.");
    }
    resizing.step(Instruction::new(
        "Check --etcd-servers of each API server, and restart the nginx-proxy pod of each worker.",
    ));
    Ok(())
}
