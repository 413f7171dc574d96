//! MicroK8s, where dqlite chooses who votes.

use super::{Change, ResizeError, Resizing};
use crate::instructions::Instruction;

pub fn resize(resizing: &mut Resizing) -> Result<(), ResizeError> {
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
        resizing.leave_names_open(|change| change.members == 1 && !change.is_down);
        resizing.each_member(|change| match change.is_down {
            true => Instruction::new("It is down, so force it out.")
                .run(format!("microk8s remove-node {} --force", change.node)),
            false => before_leaving(change)
                .run_each([change.drain()])
                .run("microk8s leave")
                .run(format!("microk8s remove-node {}", change.node)),
        });
    }
    resizing.step(
        Instruction::new("See who votes: the voters are listed as datastore master nodes.").run("microk8s status"),
    );
    if resizing.to() > 3 && !resizing.is_replacing {
        resizing.note("Nodes beyond the third are standbys and spares: they replace a failed voter, and add no vote.");
    }
    Ok(())
}

/// Of two nodes only one votes, and `microk8s leave` refuses on that one.
fn before_leaving(change: &Change) -> Instruction {
    let how = "Drain it, run leave on it, and remove it on another node.";
    match change.members {
        1 => Instruction::new(format!(
            "Take the one that status does not list under datastore master nodes: the only voter cannot leave. {how}"
        ))
        .run("microk8s status"),
        _ => Instruction::new(how),
    }
}
