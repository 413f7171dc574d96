//! Tigera's operator for Calico. Follows its `api/v1/installation_types.go` and `apiserver_types.go`.

use super::profile::*;

pub(super) static PROFILE: Profile =
    Profile { name: "the Tigera operator", groups: &["operator.tigera.io"], tolerations, ..Profile::PLAIN };

/// Not `controlPlaneTolerations`, which would also replace the tolerations of Typha.
fn tolerations(subject: &Subject) -> Option<TolerationsField> {
    let section = match (subject.kind, subject.controller_name()) {
        ("Installation", "calico-typha") => "typhaDeployment",
        ("Installation", "calico-kube-controllers") => "calicoKubeControllersDeployment",
        ("Installation", "calico-node") => "calicoNodeDaemonSet",
        ("Installation", "csi-node-driver") => "csiNodeDriverDaemonSet",
        ("APIServer", _) => "apiServerDeployment",
        _ => return None,
    };
    let field = subject.field(&format!("spec.{section}.spec.template.spec.tolerations"));
    Some(TolerationsField { namespace: Default::default(), ..field })
}
