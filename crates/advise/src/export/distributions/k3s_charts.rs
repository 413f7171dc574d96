//! The overrides for the charts of k3s and RKE2, and for ServiceLB.

use std::collections::BTreeMap;

use cluster::{Effect, Taint, Text, Toleration, Workload, keys};
use serde_json::{Value, json};

use crate::distribution::is_system;
use crate::distribution::k3s::Program;
use crate::distribution::k3s_charts::{SERVICE_TOLERATIONS, service_of, uses_service_lb};
use crate::export::Wanted;
use crate::instructions::{File, shell};

/// A workload of `kube-system`, its chart, and the section of the values that holds its tolerations.
const CHARTS: [(&str, &str, &str); 7] = [
    ("traefik", "traefik", ""),
    ("rke2-traefik", "rke2-traefik", ""),
    ("rke2-ingress-nginx-controller", "rke2-ingress-nginx", "controller"),
    ("rke2-coredns-rke2-coredns", "rke2-coredns", ""),
    ("rke2-coredns-rke2-coredns-autoscaler", "rke2-coredns", "autoscaler"),
    ("rke2-metrics-server", "rke2-metrics-server", ""),
    ("rke2-snapshot-controller", "rke2-snapshot-controller", "controller"),
];

/// A HelmChartConfig for each chart that needs one, and a script for the other ServiceLB Services.
pub fn overrides(program: &Program, wanted: &mut Wanted) -> Vec<File> {
    let Some(taint) = wanted.taint.clone() else { return Vec::new() };
    let mut charts = BTreeMap::<&str, Value>::new();
    let chart_of = |workload: &Workload| CHARTS.into_iter().find(|(name, ..)| is_system(workload, &[name]));
    for ((_, chart, section), each) in wanted.take_overrides(chart_of) {
        each.put_in(charts.entry(chart).or_default(), section);
    }
    if wanted.is_stock && charts.is_empty() {
        charts.extend([stock_ingress(program, &taint)]);
    }
    let cluster = wanted.cluster;
    let serves_traefik = |workload| {
        service_of(cluster?, workload).filter(|service| *service.0 == "kube-system" && *service.1 == "traefik")
    };
    if !wanted.take_overrides(serves_traefik).is_empty() {
        charts.entry("traefik").or_default()["service"] = service_values(&taint);
    }
    let files = charts.iter().map(|(chart, values)| chart_config(program, chart, values));
    files.chain(service_lb_script(wanted)).collect()
}

fn service_values(taint: &Taint) -> Value {
    json!({"annotations": {SERVICE_TOLERATIONS: json!([taint.toleration()]).to_string()}})
}

/// Keeps the ingress controller that comes with the distribution on the servers.
fn stock_ingress(program: &Program, taint: &Taint) -> (&'static str, Value) {
    if program.name == "rke2" {
        return ("rke2-ingress-nginx", json!({"controller": {"tolerations": [taint.toleration()]}}));
    }
    let own = [
        Toleration::exists(keys::CRITICAL_ADDONS_ONLY, Effect::Any),
        Toleration::exists(keys::CONTROL_PLANE, Effect::NoSchedule),
    ];
    match own.iter().any(|toleration| toleration.tolerates(taint)) {
        true => ("traefik", json!({"tolerations": own})),
        false => {
            ("traefik", json!({"tolerations": [own[0], own[1], taint.toleration()], "service": service_values(taint)}))
        }
    }
}

fn chart_config(program: &Program, chart: &str, values: &Value) -> File {
    let config = json!({
        "apiVersion": "helm.cattle.io/v1",
        "kind": "HelmChartConfig",
        "metadata": {"name": chart, "namespace": "kube-system"},
        "spec": {"valuesContent": File::yaml_text(values)},
    });
    let path = format!("/var/lib/rancher/{}/server/manifests/{chart}-config.yaml", program.name);
    let purpose = "Put it on each server; it survives upgrades. A chart has one HelmChartConfig, so if you have one \
                   already, add these values to it.";
    File::yaml(path, purpose, &[config])
}

pub fn service_lb_script(wanted: &mut Wanted) -> Option<File> {
    let (cluster, taint) = (wanted.cluster?, wanted.taint.clone()?);
    let services = wanted.take_overrides(|workload| service_of(cluster, workload));
    let command = |(namespace, name): (&Text, &Text)| {
        let value = format!("{SERVICE_TOLERATIONS}={}", json!([taint.toleration()]));
        let words =
            [format!("service/{name}"), format!("--namespace={namespace}"), value].map(|word| shell::word(&word));
        format!("kubectl annotate {}", words.join(" "))
    };
    let purpose = "Run it to keep ServiceLB on the servers, and put the same annotation in each Service's own \
                   manifest. It stops at a Service that has another value already.";
    (!services.is_empty())
        .then(|| shell::script("annotate-services.sh", purpose, services.iter().map(|(it, _)| command(*it))))
}

pub fn note(wanted: &Wanted) -> Option<String> {
    wanted.taint.as_ref().filter(|_| wanted.cluster.is_none_or(uses_service_lb))?;
    Some(format!(
        "ServiceLB (klipper) works with a tainted control plane: it tolerates {}:NoSchedule and {}. Any other \
         taint goes in an annotation of the Service, which for Traefik belongs in its HelmChartConfig.",
        keys::CONTROL_PLANE,
        keys::CRITICAL_ADDONS_ONLY
    ))
}
