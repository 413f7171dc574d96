//! Where charts keep each workload's tolerations. Every key was found by rendering its chart.

use Sign::{Any, Component, Label, Owner};

const NAME: &str = "app.kubernetes.io/name";

/// What tells one workload of a chart from the others.
#[derive(Clone, Copy)]
pub(super) enum Sign {
    /// The chart has only one.
    Any,
    Component(&'static str),
    Label(&'static str, &'static str),
    /// The kind of the custom resource that the chart makes, and from which an operator makes the workload.
    Owner(&'static str),
}

pub(super) struct Key {
    pub chart: &'static str,
    pub sign: Sign,
    /// What holds `tolerations`, with dots. Empty for the top of the values.
    pub section: &'static str,
    /// Whether the section also takes a list of `topologySpreadConstraints`.
    pub spreads: bool,
}

const fn both(chart: &'static str, sign: Sign, section: &'static str) -> Key {
    Key { chart, sign, section, spreads: true }
}

const fn tolerations(chart: &'static str, sign: Sign, section: &'static str) -> Key {
    Key { chart, sign, section, spreads: false }
}

pub(super) const KEYS: &[Key] = &[
    both("argo-cd", Component("application-controller"), "controller"),
    both("argo-cd", Component("applicationset-controller"), "applicationSet"),
    both("argo-cd", Component("dex-server"), "dex"),
    both("argo-cd", Component("notifications-controller"), "notifications"),
    both("argo-cd", Component("redis"), "redis"),
    both("argo-cd", Component("repo-server"), "repoServer"),
    both("argo-cd", Component("server"), "server"),
    // By `app`, so that another publisher's chart of the same name does not match.
    both("cert-manager", Label("app", "cainjector"), "cainjector"),
    both("cert-manager", Label("app", "cert-manager"), ""),
    both("cert-manager", Label("app", "webhook"), "webhook"),
    both("cloudnative-pg", Label(NAME, "cloudnative-pg"), ""),
    both("coredns", Label(NAME, "coredns"), ""),
    tolerations("coredns", Label(NAME, "coredns-autoscaler"), "autoscaler"),
    both("external-secrets", Label(NAME, "external-secrets"), ""),
    both("external-secrets", Label(NAME, "external-secrets-cert-controller"), "certController"),
    both("external-secrets", Label(NAME, "external-secrets-webhook"), "webhook"),
    tolerations("fluent-bit", Label(NAME, "fluent-bit"), ""),
    both("ingress-nginx", Component("controller"), "controller"),
    both("ingress-nginx", Component("default-backend"), "defaultBackend"),
    tolerations("kube-prometheus-stack", Component("prometheus-operator"), "prometheusOperator"),
    both("kube-prometheus-stack", Owner("Alertmanager"), "alertmanager.alertmanagerSpec"),
    both("kube-prometheus-stack", Owner("Prometheus"), "prometheus.prometheusSpec"),
    both("kube-state-metrics", Any, ""),
    tolerations("kured", Any, ""),
    both("kyverno", Component("admission-controller"), "admissionController"),
    both("kyverno", Component("background-controller"), "backgroundController"),
    both("kyverno", Component("cleanup-controller"), "cleanupController"),
    both("kyverno", Component("reports-controller"), "reportsController"),
    tolerations("longhorn", Label("app", "longhorn-driver-deployer"), "longhornDriver"),
    tolerations("longhorn", Label("app", "longhorn-manager"), "longhornManager"),
    tolerations("longhorn", Label("app", "longhorn-ui"), "longhornUI"),
    both("mariadb", Component("primary"), "primary"),
    both("mariadb", Component("secondary"), "secondary"),
    tolerations("metallb", Component("controller"), "controller"),
    tolerations("metallb", Component("speaker"), "speaker"),
    both("metrics-server", Any, ""),
    tolerations("mongodb", Component("mongodb"), ""),
    both("mysql", Component("primary"), "primary"),
    both("mysql", Component("secondary"), "secondary"),
    both("podinfo", Any, ""),
    both("postgresql", Component("primary"), "primary"),
    both("postgresql", Component("read"), "readReplicas"),
    both("prometheus", Component("server"), "server"),
    tolerations("prometheus-node-exporter", Any, ""),
    both("rabbitmq", Label(NAME, "rabbitmq"), ""),
    both("redis", Component("master"), "master"),
    both("redis", Component("replica"), "replica"),
    both("traefik", Any, ""),
    tolerations("vault", Label(NAME, "vault-csi-provider"), "csi.pod"),
    both("vault", Label(NAME, "vault-agent-injector"), "injector"),
    both("vault", Component("server"), "server"),
    tolerations("velero", Label("name", "node-agent"), "nodeAgent"),
    tolerations("velero", Label("name", "velero"), ""),
];

/// Charts with their subcharts, whose values go under the subchart's name.
pub(super) const PARENTS: &[(&str, &[&str])] = &[
    ("argo-cd", &["redis-ha"]),
    ("kube-prometheus-stack", &["grafana", "kube-state-metrics", "prometheus-node-exporter"]),
    ("metallb", &["frr-k8s"]),
    ("prometheus", &["alertmanager", "kube-state-metrics", "prometheus-node-exporter", "prometheus-pushgateway"]),
];

/// `cert-manager` of `cert-manager-v1.16.0-beta.1`.
pub(super) fn without_version(label: &str) -> &str {
    let is_version = |rest: &str| {
        let major = rest.trim_start_matches('v').split_once('.').map_or("", |(major, _)| major);
        !major.is_empty() && major.bytes().all(|byte| byte.is_ascii_digit())
    };
    label.match_indices('-').find(|(at, _)| is_version(&label[at + 1..])).map_or(label, |(at, _)| &label[..at])
}
