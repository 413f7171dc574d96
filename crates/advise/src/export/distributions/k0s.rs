//! k0s: the flags of `k0s install controller`.

use serde_json::json;

use crate::export::{Native, Wanted};
use crate::instructions::{File, Instruction, shell};

pub fn export(wanted: &mut Wanted) -> Native {
    let profile = json!({"name": "control-plane", "values": wanted.reservation.fields()});
    let config = json!({
        "apiVersion": "k0s.k0sproject.io/v1beta1", "kind": "ClusterConfig",
        "spec": {"workerProfiles": [profile]},
    });
    let taint_flag = match &wanted.taint {
        None => " --no-taints".to_owned(),
        Some(taint) if taint.takes_the_place_of(&wanted.distribution.usual_taint()) => String::new(),
        Some(taint) => format!(" --taints={}", shell::word(&taint.to_string())),
    };
    let flags = "--force --config /etc/k0s/k0s.yaml --enable-worker --profile control-plane";
    let install = format!(r#"k0s install controller {flags}{taint_flag} "$@""#);
    let for_script = "Run it as root on each controller that is also a node, with your other flags as its arguments.";
    Native {
        files: vec![
            File::yaml("/etc/k0s/k0s.yaml", "Add this profile on each controller.", &[config]),
            shell::script("install-controller.sh", for_script, [install]),
        ],
        configure: Instruction::new("Change k0s.yaml, and install the service anew, one controller at a time.")
            .run("sudo k0s stop")
            .run("sudo bash install-controller.sh")
            .run("sudo k0s start"),
        joins: "Install each new controller with the same flags, and never with --no-taints.",
        new_cluster: "leave out --enable-worker. A plain controller is no node, and needs no taint.",
        adds_usual_taint: true,
        ..Native::default()
    }
}
