//! k0s: the flags of `k0s install controller`.
//!
//! No worker profile: only the leader publishes one, and a controller that does not find its profile exits.

use cluster::keys;

use crate::distribution::k0s::CONTROL_PLANE_KEY_FROM;
use crate::export::{Native, Wanted};
use crate::instructions::{Instruction, shell};

const REPLACES_THE_SERVICE: &str = "It replaces the service and all its flags. Pass the others that you have, such as \
    --config, --data-dir, --token-file and --single: without --single, a controller that had it starts an empty etcd. \
    Pass neither --no-taints nor a taint that is here already, and add your own kubelet flags to the list in the script.";

pub fn export(wanted: &mut Wanted) -> Native {
    let usual = wanted.usual_taint();
    let taint_flags = match wanted.taint.clone() {
        None => " --no-taints".to_owned(),
        // k0s sets one of the role keys itself, and a later version the other, which would then be there twice.
        Some(taint) if [keys::MASTER, keys::CONTROL_PLANE].contains(&&*taint.key) && taint.key != usual.key => {
            format!(" --no-taints --taints={}", shell::word(&taint.to_string()))
        }
        Some(taint) => {
            wanted.warn_of_usual_taint();
            let is_set = taint.takes_the_place_of(&usual);
            if is_set { String::new() } else { format!(" --taints={}", shell::word(&taint.to_string())) }
        }
    };
    let reserved = shell::word(&wanted.reservation.arguments().map(|argument| format!("--{argument}")).join(" "));
    let install =
        format!(r#"k0s install controller --force --enable-worker{taint_flags} --kubelet-extra-args={reserved} "$@""#);
    let versions = (wanted.version().is_none() && !taint_flags.contains("--no-taints")).then(|| {
        format!(
            "This is for k0s {CONTROL_PLANE_KEY_FROM} and later. Older versions set the key {} instead of {}.",
            keys::MASTER,
            keys::CONTROL_PLANE
        )
    });
    let purpose = "Run it as root on each controller that is also a node, with your other flags as its arguments.";
    let script = shell::script("install-controller.sh", purpose, [install]).warn([REPLACES_THE_SERVICE]).warn(versions);
    Native {
        files: vec![wanted.with_warnings(script)],
        configure: vec![
            Instruction::new("Note the service's flags, and install it anew, one controller at a time.")
                .run("systemctl cat k0scontroller")
                .run("sudo k0s stop")
                .run("sudo bash install-controller.sh OTHER_FLAGS")
                .run("sudo k0s start"),
        ],
        joins: "Install each new controller with the same script, and its --token-file.",
        new_cluster: "leave out --enable-worker. A plain controller is no node, and needs no taint.",
        ..Native::default()
    }
}
