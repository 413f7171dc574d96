use cluster::keys;
use serde_json::json;
use sketch::{NodeSketch, Part, Sketch, WorkloadSketch, daemon_set, deployment, node, static_pod};

use super::Distribution::*;
use super::*;

fn detected(part: impl Part) -> Distribution {
    let found = detect(&Sketch::default().with(part).cluster(), None);
    assert_eq!(found.evidence.is_empty(), found.distribution == Unknown, "{found:?}");
    found.distribution
}

fn running(os: &str) -> NodeSketch {
    node("a").patch(json!({"status": {"nodeInfo": {"osImage": os}}}))
}

fn on_hetzner(node: NodeSketch) -> NodeSketch {
    node.patch(json!({"spec": {"providerID": "hcloud://1"}}))
}

#[test]
fn one_node_gives_most_distributions_away() {
    let a = || node("a");
    let cases = [
        (a().label("microk8s.io/cluster", "true"), MicroK8s),
        (a().kubelet("v1.31.2+k3s1"), K3s),
        (a().annotation("k3s.io/node-args", "[]"), K3s),
        (a().kubelet("v1.31.2+rke2r1"), Rke2),
        (a().kubelet("v1.31.2+k0s"), K0s),
        (running("Talos (v1.9.0)").control_plane().label(keys::EXCLUDE_FROM_LOAD_BALANCERS, ""), Talos),
        (a().label("node.openshift.io/os_id", "rhcos"), OpenShift),
        (a().label("kops.k8s.io/instancegroup", "nodes"), Kops),
        (a().control_plane().label(keys::EXCLUDE_FROM_LOAD_BALANCERS, ""), Kubeadm),
        (a().kubelet("v1.12.8-gke.6"), Managed),
        (a().kubelet("v1.30.4-eks-a737599"), Managed),
        (a().label("kubernetes.azure.com/mode", "system"), Managed),
        (a().control_plane(), Unknown),
    ];
    for (node, expected) in cases {
        assert_eq!(detected(node), expected);
    }
}

#[test]
fn kube_hetzner_takes_more_than_k3s_on_hetzner() {
    assert_eq!(detected(on_hetzner(running("Ubuntu 24.04").kubelet("v1.31.2+k3s1"))), K3s);
    assert_eq!(detected(running("openSUSE MicroOS").kubelet("v1.31.2+k3s1").label("k3s_upgrade", "true")), K3s);
    assert_eq!(detected(on_hetzner(running("openSUSE MicroOS").kubelet("v1.31.2+k3s1"))), KubeHetzner);
    assert_eq!(detected(on_hetzner(node("a").kubelet("v1.31.2+rke2r1").label("rke2_upgrade", "true"))), KubeHetzner);
}

#[test]
fn static_pods_mean_kubeadm_only_where_nothing_builds_on_it() {
    let with_api_server = |node: NodeSketch| [node.objects(), static_pod("kube-apiserver", "a").objects()].concat();
    assert_eq!(detected(with_api_server(node("a"))), Kubeadm);
    assert_eq!(detected(with_api_server(node("a").kubelet("v1.31.2+rke2r1"))), Rke2);
    assert_eq!(detected(with_api_server(node("a").control_plane().kubelet("v1.30.4-eks-a737599"))), Kubeadm);
}

#[test]
fn salt_takes_both_of_its_labels() {
    let master = || node("a").label(keys::MASTER, "true");
    let pool = || node("b").label("node-role.kubernetes.io/node", "true");
    assert_eq!(detected(vec![master(), pool()]), Salt);
    assert_eq!(detected(vec![master(), node("b")]), Unknown);
    assert_eq!(detected(vec![master().control_plane(), pool()]), Unknown);
}

#[test]
fn a_choice_overrides_detection() {
    assert_eq!(detect(&sketch::demo().cluster(), Some(Talos)).distribution, Talos);
}

#[test]
fn flags_and_json_spell_each_name_alike() {
    for distribution in Distribution::ALL {
        assert_eq!(json!(distribution), distribution.to_string());
        assert_eq!(distribution.to_string().to_uppercase().parse::<Distribution>().unwrap(), distribution);
    }
    assert_eq!("okd".parse::<Distribution>().unwrap(), OpenShift);
    assert!("k4s".parse::<Distribution>().unwrap_err().to_string().contains("one of k0s, k3s, kops,"));
}

#[test]
fn configured_taints_show_on_k3s_and_talos_alone() {
    let arguments = json!([
        "server",
        "--node-taint",
        "a=b:NoSchedule",
        "--node-taint",
        "node.cilium.io/agent-not-ready:NoExecute",
        "--kubelet-arg",
        "register-with-taints=c:NoSchedule"
    ]);
    let sketched = node("a").annotation("k3s.io/node-args", &arguments.to_string()).taint("c:NoSchedule");
    let cluster = Sketch::default().with(sketched.annotation("talos.dev/owned-taints", r#"["c","d"]"#)).cluster();
    let node = cluster.nodes.named("a").unwrap();
    assert_eq!(K3s.configured_taints(node).absent_from(node), ["a=b:NoSchedule"]);
    assert_eq!(Talos.configured_taints(node).absent_from(node), ["d"]);
    let has_other_value =
        |distribution: Distribution| distribution.configured_taints(node).includes(&"c=x:NoSchedule".parse().unwrap());
    assert_eq!([K3s, Talos, Kubeadm].map(has_other_value), [Some(false), Some(true), None]);
}

fn ask<T>(
    distribution: Distribution,
    workload: WorkloadSketch,
    question: fn(&Cluster, Distribution, &Workload) -> T,
) -> T {
    let cluster = Sketch::with_nodes(1, 1).with(workload.on(&["cp-1"])).cluster();
    question(&cluster, distribution, &cluster.workloads[0])
}

#[test]
fn add_ons_are_told_from_applications() {
    let cases = [
        (Unknown, deployment("kube-system/coredns"), true),
        (Unknown, deployment("openshift-apiserver/apiserver"), true),
        (Unknown, daemon_set("storage/nfs-csi-node"), true),
        (Unknown, daemon_set("edge/proxy").pod_label("app.kubernetes.io/name", "ingress-nginx"), true),
        (MicroK8s, deployment("container-registry/registry"), true),
        (KubeHetzner, deployment("nginx/web"), true),
        (K3s, deployment("nginx/web"), false),
        (K3s, deployment("shop/specsite"), false),
    ];
    for (number, (distribution, workload, expected)) in cases.into_iter().enumerate() {
        assert_eq!(ask(distribution, workload, is_add_on), expected, "case {number}");
    }
}

#[test]
fn whoever_owns_a_workload_is_named_with_the_place_for_the_change() {
    let marked =
        |path, field: &str, key: &str, value: &str| deployment(path).patch(json!({"metadata": {field: {key: value}}}));
    let of_release = |path, name| marked(path, "annotations", "meta.helm.sh/release-name", name);
    let by_flux = json!({"metadata": {"labels": {"helm.toolkit.fluxcd.io/name": "store"}}});
    let cases = [
        (K3s, of_release("shop/api", "shop"), "values of release shop"),
        (K3s, of_release("shop/api", "shop").patch(by_flux), "values of HelmRelease store"),
        (
            K3s,
            marked("shop/api", "annotations", "argocd.argoproj.io/tracking-id", "store:apps/Deployment:shop/api"),
            "Application store.",
        ),
        (K3s, deployment("data/db").owned_by("Postgres", "main"), "in Postgres main"),
        (K3s, of_release("kube-system/traefik", "traefik"), "HelmChartConfig traefik"),
        (K3s, deployment("kube-system/coredns"), ".skip file"),
        (K3s, daemon_set("longhorn-system/longhorn-csi-plugin"), "setting taint-toleration"),
        (K3s, of_release("kube-system/metrics-server", "metrics"), "values of release metrics"),
        (
            K3s,
            daemon_set("kube-system/svclb-web-1").pod_label("svccontroller.k3s.cattle.io/svcname", "web"),
            "of Service web",
        ),
        (
            Rke2,
            of_release("kube-system/rke2-metrics-server", "rke2-metrics-server"),
            "HelmChartConfig rke2-metrics-server",
        ),
        (KubeHetzner, of_release("traefik/traefik", "traefik"), "traefik_merge_values"),
        (MicroK8s, deployment("kube-system/coredns"), "the dns add-on"),
        (Kops, deployment("kube-system/coredns"), "spec.kubeDNS.tolerations"),
        (Kubeadm, deployment("kube-system/dns-autoscaler"), "dns_autoscaler_extra_tolerations"),
        (Kubeadm, deployment("kube-system/coredns"), "kubeadm upgrade"),
        (OpenShift, daemon_set("openshift-dns/dns-default"), "spec.nodePlacement"),
    ];
    for (distribution, workload, expected) in cases {
        let advice = ask(distribution, workload, reverter).unwrap_or_default();
        assert!(advice.contains(expected), "expected {expected:?} in {advice:?}");
    }
    for distribution in Distribution::ALL {
        assert_eq!(ask(distribution, deployment("shop/api"), reverter), None, "{distribution}");
    }
}
