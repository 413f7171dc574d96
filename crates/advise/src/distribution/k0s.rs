//! k0s, whose controllers are no Nodes unless they run with `--enable-worker`.

use cluster::{Cluster, Version, Workload, keys};

use super::reverter::label;
use super::{Profile, RunsAs, signs, unknown};

pub const PROFILE: Profile = Profile {
    name: "k0s",
    title: "k0s",
    signs,
    runs_as: RunsAs::HostProcessesOffNodes,
    usual_key: |version| if version < CONTROL_PLANE_KEY_FROM { keys::MASTER } else { keys::CONTROL_PLANE },
    native_setting: "the flags of `k0s controller --enable-worker`: leave out --no-taints, and add others with \
                     --taints",
    undone_by: "A controller that is replaced, or that registers again, comes back with only the taints that its \
                flags give it.",
    reservations: "--kube-reserved and --system-reserved in --kubelet-extra-args of `k0s controller`",
    add_on_namespaces: &["k0s-autopilot", "k0s-system"],
    reverter,
    ..unknown::PROFILE
};

/// Before it, k0s taints a controller with the master key.
pub const CONTROL_PLANE_KEY_FROM: Version = Version(33);

fn signs(cluster: &Cluster) -> Vec<String> {
    signs::any_of([signs::kubelet_version(cluster, "+k0s"), signs::label(cluster, "node.k0sproject.io/role")])
}

fn reverter(cluster: &Cluster, workload: &Workload) -> Option<String> {
    let stack = label(cluster, workload, "k0s.k0sproject.io/stack")?;
    Some(format!(
        "k0s applies its {stack} manifests again by itself: choose a taint that they tolerate, or use the \
         component's patches in k0s.yaml."
    ))
}
