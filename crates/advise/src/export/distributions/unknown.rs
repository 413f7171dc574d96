//! Any other cluster: the kubelet's configuration file.

use cluster::Version;
use serde_json::json;

use crate::export::{Native, Wanted};
use crate::instructions::{File, Instruction};

pub fn export(wanted: &mut Wanted) -> Native {
    let mut configuration = wanted.reservation.fields();
    configuration["apiVersion"] = json!("kubelet.config.k8s.io/v1beta1");
    configuration["kind"] = json!("KubeletConfiguration");
    if wanted.taint.is_some() {
        configuration["registerWithTaints"] = json!(wanted.all_taints());
    }
    let purpose = "Add these fields to the file that the kubelet's --config names, on each control-plane node.";
    let versions = (wanted.taint.is_some() && wanted.version().is_none_or(|version| version < Version(23)))
        .then_some("registerWithTaints is for Kubernetes 1.23 and later. Before, use the flag --register-with-taints.");
    let file = File::yaml("/var/lib/kubelet/config.yaml", purpose, &[configuration]).warn(versions);
    Native {
        files: vec![wanted.with_warnings(file)],
        configure: vec![
            Instruction::new("Change the kubelet's configuration and restart it, one control-plane node at a time.")
                .run("sudo systemctl restart kubelet"),
        ],
        joins: "Give each new control-plane node the same configuration before its kubelet first starts. Workers \
                get none of it.",
        new_cluster: "configure the control plane before its first start, join workers, then install add-ons.",
        notes: vec!["No distribution was recognised, so this is for a plain kubelet. --for names one.".to_owned()],
        ..Native::default()
    }
}
