//! k0s: `k0s install` and `k0s etcd leave`.

use super::{ResizeError, Resizing};
use crate::instructions::Instruction;

pub fn resize(resizing: &mut Resizing) -> Result<(), ResizeError> {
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
            let text = match change.is_down {
                true => "It is down, so remove it on another controller, and make sure that it cannot start again.",
                false => "If it is a node, drain and delete it. Remove it from etcd, then stop and reset it.",
            };
            let autopilot = "kubectl delete controlnode.autopilot.k0sproject.io --ignore-not-found";
            Instruction::new(text)
                .run_each([change.drain(), change.delete_node(), Some(format!("{autopilot} -- {}", change.node))])
                .run("sudo k0s etcd leave --peer-address ADDRESS")
                .run_each([(!change.is_down).then(|| "sudo k0s stop && sudo k0s reset".to_owned())])
        });
    }
    Ok(())
}
