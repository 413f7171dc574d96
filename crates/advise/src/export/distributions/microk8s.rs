//! MicroK8s: scripts, since it has no setting for a taint.

use cluster::{Taint, keys};

use crate::export::{Native, Wanted};
use crate::instructions::{File, Instruction, shell};

const JOIN_WARNING: &str = "`microk8s join` copies the kubelet flags of the node that it contacts to the new node, \
                            workers included. So never put --register-with-taints in args/kubelet: workers would \
                            inherit the taint.";

pub fn export(wanted: &mut Wanted) -> Native {
    Native {
        files: wanted.taint.iter().map(|taint| taint_script(wanted, taint)).chain([reserve_script(wanted)]).collect(),
        configure: vec![
            Instruction::new("Reserve resources, one control-plane node at a time: its API server restarts.")
                .run("sudo bash reserve-resources.sh"),
        ],
        joins: "Join workers with `microk8s join --worker`, and lower the reservations that they inherit. Taint \
                each new control-plane node after it has joined: run taint-control-plane.sh, or leave it to \
                `quarterdeck controller`.",
        new_cluster: "form the cluster and join the workers first, and taint afterwards. Add-ons can be enabled \
                      before or after, once there is a worker.",
        ..Native::default()
    }
}

fn taint_script(wanted: &Wanted, taint: &Taint) -> File {
    let selector = wanted.selector.as_ref().map_or(keys::MICROK8S_CONTROL_PLANE.to_owned(), ToString::to_string);
    let (selector, taint) = (shell::word(&selector), shell::word(&taint.to_string()));
    let command = format!("microk8s kubectl taint nodes --selector={selector} --overwrite {taint}");
    let purpose =
        "Run it on any control-plane node, each time one has joined. It checks nothing; `quarterdeck apply` does.";
    shell::script("taint-control-plane.sh", purpose, [command]).warn([JOIN_WARNING]).warn(&wanted.taint_warnings)
}

fn reserve_script(wanted: &Wanted) -> File {
    // MicroK8s has a shell read the file, so a value with < needs quotes there too.
    let line = |(name, value): (&str, String)| match value.contains('<') {
        true => shell::word(&format!(r#"--{name}="{value}""#)),
        false => format!("--{name}={value}"),
    };
    let flags = wanted.reservation.flags().map(line).join(" ");
    let lines = [
        "flags=/var/snap/microk8s/current/args/kubelet".to_owned(),
        r#"others=$(grep -Ev '^--(kube-reserved|system-reserved|eviction-hard)=' "$flags")"#.to_owned(),
        format!(r#"printf '%s\n' "$others" {flags} > "$flags""#),
        "snap restart microk8s.daemon-kubelite".to_owned(),
    ];
    let warning = "It restarts the node's API server along with its kubelet. Each node that joins through this one \
                   inherits the amounts, workers included.";
    shell::script("reserve-resources.sh", "Run it as root on each control-plane node, one at a time.", lines)
        .warn([warning])
        .warn(&wanted.reservation_warnings)
}
