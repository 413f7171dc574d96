//! The overrides for the charts of k3s and RKE2, and for ServiceLB.

use std::collections::BTreeMap;

use cluster::{Effect, Taint, Text, Toleration, Workload, keys};
use serde_json::{Value, json};

use crate::distribution::is_system;
use crate::distribution::k3s::Program;
use crate::distribution::k3s_charts::{SERVICE_TOLERATIONS, SERVICE_TOLERATIONS_RELEASES, service_of, uses_service_lb};
use crate::export::Wanted;
use crate::export::kubectl::{self, Write};
use crate::instructions::File;
use crate::words::some_of;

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

/// The first releases of k3s whose ServiceLB reads tolerations from a Service.
const ANNOTATION_FROM: [(u32, u32); 3] = [(28, 13), (29, 8), (30, 4)];
/// The first releases of RKE2 whose snapshot controller has its values under `controller`, not at the top.
const SNAPSHOT_SECTION_FROM: [(u32, u32); 4] = [(28, 15), (29, 10), (30, 6), (31, 2)];

/// A HelmChartConfig for each chart that needs one, and a script for the other ServiceLB Services.
pub fn overrides(program: &Program, wanted: &mut Wanted) -> Vec<File> {
    let Some(taint) = wanted.taint.clone() else { return Vec::new() };
    let mut charts = BTreeMap::<&str, Value>::new();
    let chart_of = |workload: &Workload| CHARTS.into_iter().find(|(name, ..)| is_system(workload, &[name]));
    for ((_, chart, section), each) in wanted.take_overrides(chart_of) {
        each.put_in(charts.entry(chart).or_default(), section);
        // In both places, so that it lasts through the upgrade to the newer chart.
        if chart == "rke2-snapshot-controller" && wanted.runs_at_least(&SNAPSHOT_SECTION_FROM) != Some(true) {
            each.put_in(charts.entry(chart).or_default(), "");
        }
    }
    let is_stock = wanted.is_stock && charts.is_empty();
    if is_stock {
        charts.extend(stock_ingress(program, &taint));
    }
    let cluster = wanted.cluster;
    let serves_traefik = |workload| {
        service_of(cluster?, workload).filter(|service| *service.0 == "kube-system" && *service.1 == "traefik")
    };
    if wanted.runs_at_least(&ANNOTATION_FROM) != Some(false) && !wanted.take_overrides(serves_traefik).is_empty() {
        charts.entry("traefik").or_default()["service"] = service_values(&taint);
    }
    let which_ingress = (is_stock && program.name == "rke2").then_some(
        "RKE2 installs Traefik on clusters created with 1.36 or later, and ingress-nginx on older ones. Use the file \
         of the chart that `kubectl get helmcharts --namespace=kube-system` lists.",
    );
    let file = |(chart, values): (&&str, &Value)| {
        let versions = annotation_versions(wanted).filter(|_| values.get("service").is_some());
        chart_config(program, chart, values).warn(which_ingress).warn(versions)
    };
    let files: Vec<_> = charts.iter().map(file).collect();
    files.into_iter().chain(service_lb_script(wanted)).collect()
}

/// `None` where the cluster's version settles it.
fn annotation_versions(wanted: &Wanted) -> Option<String> {
    wanted.runs_at_least(&ANNOTATION_FROM).is_none().then(|| {
        format!("ServiceLB reads the annotation only in {SERVICE_TOLERATIONS_RELEASES}. Before, it leaves the servers.")
    })
}

fn service_values(taint: &Taint) -> Value {
    json!({"annotations": {SERVICE_TOLERATIONS: json!([taint.toleration()]).to_string()}})
}

/// Keeps the ingress controller that comes with the distribution on the servers.
fn stock_ingress(program: &Program, taint: &Taint) -> Vec<(&'static str, Value)> {
    if program.name == "rke2" {
        let values = json!({"tolerations": [taint.toleration()]});
        return vec![("rke2-ingress-nginx", json!({"controller": values})), ("rke2-traefik", values)];
    }
    // The list replaces the one that k3s gives the chart.
    let mut tolerations = vec![
        Toleration::exists(keys::CRITICAL_ADDONS_ONLY, Effect::Any),
        Toleration::exists(keys::CONTROL_PLANE, Effect::NoSchedule),
        Toleration::exists(keys::MASTER, Effect::NoSchedule),
    ];
    if tolerations[..2].iter().any(|toleration| toleration.tolerates(taint)) {
        return vec![("traefik", json!({"tolerations": tolerations}))];
    }
    if !tolerations[2].tolerates(taint) {
        tolerations.push(taint.toleration());
    }
    vec![("traefik", json!({"tolerations": tolerations, "service": service_values(taint)}))]
}

fn chart_config(program: &Program, chart: &str, values: &Value) -> File {
    let config = json!({
        "apiVersion": "helm.cattle.io/v1",
        "kind": "HelmChartConfig",
        "metadata": {"name": chart, "namespace": "kube-system"},
        "spec": {"valuesContent": File::yaml_text(values)},
    });
    let path = format!("/var/lib/rancher/{}/server/manifests/{chart}-config.yaml", program.name);
    let warning = "A chart has one HelmChartConfig: if you have one already, add these values to it. Each change \
                   upgrades the chart, which restarts its pods.";
    File::yaml(path, "Put it on each server; it survives upgrades.", &[config]).warn([warning])
}

/// Where ServiceLB is too old to keep on the servers, the files that set the taint get a warning instead.
pub fn service_lb_script(wanted: &mut Wanted) -> Option<File> {
    let (cluster, taint) = (wanted.cluster?, wanted.taint.clone()?);
    let services = wanted.take_overrides(|workload| service_of(cluster, workload));
    if services.is_empty() {
        return None;
    }
    if wanted.runs_at_least(&ANNOTATION_FROM) == Some(false) {
        wanted.taint_warnings.push(format!(
            "With this taint, the servers stop answering for {}: ServiceLB takes more tolerations only in \
             {SERVICE_TOLERATIONS_RELEASES}. Upgrade first, or use the key {}.",
            some_of(services.iter().map(|((namespace, name), _)| format!("Service {namespace}/{name}"))),
            keys::CONTROL_PLANE
        ));
        return None;
    }
    let write = |(namespace, name): (&Text, &Text)| Write {
        remark: format!("Service {namespace}/{name}."),
        verb: "annotate",
        object: format!("service/{name}"),
        namespace: namespace.to_string(),
        arguments: vec![format!("{SERVICE_TOLERATIONS}={}", json!([taint.toleration()]))],
    };
    let writes: Vec<_> = services.iter().map(|(service, _)| write(*service)).collect();
    let purpose = "Run it to keep ServiceLB on the servers, and put the same annotation in each Service's own \
                   manifest. It stops at a Service that has another value already.";
    Some(kubectl::script("annotate-services.sh", purpose, &writes).warn(annotation_versions(wanted)))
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
