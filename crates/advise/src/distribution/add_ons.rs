//! Tells the cluster's own machinery from the applications that it runs.

use cluster::{Cluster, Labels, Workload, WorkloadType};

use super::Distribution;

/// Where network, storage, load-balancer, ingress and node-management add-ons install themselves by default.
const NAMESPACES: &[&str] = &[
    "kube-system",
    "calico-apiserver",
    "calico-system",
    "cert-manager",
    "cilium",
    "cilium-system",
    "envoy-gateway-system",
    "gpu-operator",
    "haproxy-controller",
    "ingress-nginx",
    "istio-system",
    "kube-flannel",
    "kube-ovn",
    "kube-vip",
    "kured",
    "linkerd",
    "linkerd-cni",
    "local-path-storage",
    "longhorn-system",
    "metallb",
    "metallb-system",
    "nginx-ingress",
    "node-feature-discovery",
    "openebs",
    "piraeus-datastore",
    "projectcontour",
    "quarterdeck",
    "rook-ceph",
    "system-upgrade",
    "tigera-operator",
    "traefik",
];

/// Those of OpenShift, Rancher and GKE.
const NAMESPACE_PREFIXES: &[&str] = &["openshift-", "cattle-", "gke-", "gmp-"];

/// Labels that only an add-on's installer sets.
const LABELS: &[&str] = &[
    "addonmanager.kubernetes.io/mode",
    "kubernetes.io/cluster-service",
    "addon.kops.k8s.io/name",
    "k0s.k0sproject.io/stack",
    "microk8s-application",
    "svccontroller.k3s.cattle.io/svcname",
    "helmcharts.helm.cattle.io/chart",
];

/// Values of `app.kubernetes.io/name`, for add-ons that are installed in a namespace of the operator's choice.
const PROGRAMS: &[&str] = &[
    "cilium-agent",
    "cilium-operator",
    "contour",
    "coredns",
    "haproxy-ingress",
    "ingress-nginx",
    "kube-vip",
    "kube-vip-ds",
    "kured",
    "metallb",
    "metrics-server",
    "quarterdeck",
    "traefik",
];

/// Whether a workload is part of the cluster itself, as opposed to an application.
pub fn is_add_on(cluster: &Cluster, distribution: Distribution, workload: &Workload) -> bool {
    let namespace = workload.namespace.as_str();
    let is_marked = |labels: &Labels| {
        LABELS.iter().any(|key| labels.has(key))
            || labels.get("app.kubernetes.io/name").is_some_and(|name| PROGRAMS.contains(&name.as_str()))
    };
    workload.r#type == WorkloadType::Static
        || NAMESPACES.contains(&namespace)
        || NAMESPACE_PREFIXES.iter().any(|prefix| namespace.starts_with(prefix))
        || distribution.profile().add_on_namespaces.contains(&namespace)
        || workload.name.split('-').any(|word| matches!(word, "csi" | "cni"))
        || labels_of(cluster, workload).any(is_marked)
        || cluster.spec_of(workload).is_some_and(|spec| spec.priority_class_name.starts_with("system-"))
}

/// The labels of its controller, then those of a pod, which are all there is where the input lacks the controller.
pub(super) fn labels_of<'a>(cluster: &'a Cluster, workload: &'a Workload) -> impl Iterator<Item = &'a Labels> {
    let own = workload.controller.iter().map(|controller| &controller.metadata.labels);
    own.chain(workload.pods.first().map(|&pod| &cluster[pod].metadata.labels))
}
