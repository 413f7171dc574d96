//! The admission guard: a ValidatingAdmissionPolicy that stops pods from getting round the taint.

mod manifest;

use std::collections::BTreeMap;
use std::str::FromStr;

use cluster::{Cluster, Kind, PodSpec, Taint, Text, Version, Workload, WorkloadType};
use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::Export;
use crate::instructions::{File, Instruction};
use crate::plan::{self, PlanError, Request};
use crate::words::{count, some_of};
use crate::{ObjectRef, Survey};

pub(super) const TARGET: &str = "admission";
/// The first release that serves ValidatingAdmissionPolicy by default.
const OLDEST: Version = Version(30);
const FILE: &str = "quarterdeck-guard.yaml";
/// The chart's `app.kubernetes.io/name`, and the namespace of the plain manifests.
const CONTROLLER: &str = "quarterdeck";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct GuardOptions {
    pub mode: Mode,
    /// Exempt, beyond those that the cluster calls for.
    pub namespaces: Vec<NamespaceName>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    #[default]
    Warn,
    Deny,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NamespaceName(Text);

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Guard {
    pub mode: Mode,
    /// The exempt namespaces, each with the reason.
    pub exceptions: BTreeMap<Text, String>,
    /// The workloads whose next pod the guard would deny.
    pub would_deny: Vec<Denial>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Denial {
    #[serde(flatten)]
    pub workload: ObjectRef,
    pub reason: String,
}

#[derive(Debug, thiserror::Error)]
pub enum GuardError {
    #[error("the guard is made from a cluster's nodes and DaemonSets: connect to one, or read a dump with -f")]
    NoCluster,
    #[error("the guard needs Kubernetes {OLDEST} or later, and this cluster runs {0}")]
    TooOld(Version),
    #[error("no control-plane node was found, so there is nothing to guard: --control-plane-selector names them")]
    NoControlPlane,
    #[error("Kubernetes itself gives pods tolerations of keys like that of {0}, so a guard would deny ordinary pods")]
    AutomaticTaint(Taint),
    #[error("the server refused to list daemonsets, so the namespaces that need an exception are not known")]
    DaemonSetsRefused,
    #[error(transparent)]
    Plan(#[from] PlanError),
}

impl FromStr for Mode {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "warn" => Ok(Self::Warn),
            "deny" => Ok(Self::Deny),
            _ => Err("write warn or deny"),
        }
    }
}

impl FromStr for NamespaceName {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_plain = text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
        let is_valid = is_plain && !text.is_empty() && cluster::keys::is_valid_value(text);
        is_valid.then(|| Self(text.into())).ok_or("a namespace's name is up to 63 small letters, digits and '-'")
    }
}

pub(super) fn export(options: &GuardOptions, survey: Option<&Survey>) -> Result<Export, GuardError> {
    let survey = survey.ok_or(GuardError::NoCluster)?;
    let cluster = survey.cluster;
    let taint = taint_to_guard(survey)?;
    let nodes = cluster.node_names(&survey.control_plane.nodes);
    let exceptions = exceptions(cluster, &taint, options);
    let guarded = cluster.workloads.iter().filter(|workload| !exceptions.contains_key(&workload.namespace));
    let would_deny = guarded.filter_map(|workload| denial(cluster, workload, &taint, &nodes)).collect();
    let guard = Guard { mode: options.mode, exceptions, would_deny };

    let verb = if guard.mode == Mode::Deny { "denies" } else { "warns of" };
    let purpose = "Apply it with kubectl. Deleting it turns the guard off.";
    let denied = (guard.mode == Mode::Deny && !guard.would_deny.is_empty()).then(|| {
        format!("It denies the next pods of {}.", some_of(guard.would_deny.iter().map(|each| &each.workload)))
    });
    let file = File::yaml(FILE, purpose, &manifest::objects(&guard, &taint, &nodes)).warn(denied).warn(unread(cluster));
    Ok(Export {
        target: TARGET.to_owned(),
        summary: format!("An admission guard that {verb} pods that tolerate {taint} or name {}.", some_of(&nodes)),
        taint: Some(taint.to_string()),
        files: vec![file],
        steps: steps(&guard),
        notes: notes(cluster, &taint),
        guard: Some(guard),
    })
}

fn taint_to_guard(survey: &Survey) -> Result<Taint, GuardError> {
    let cluster = survey.cluster;
    if cluster.version() < OLDEST {
        return Err(GuardError::TooOld(cluster.version()));
    }
    if cluster.coverage.refused.contains(&Kind::DaemonSet) {
        return Err(GuardError::DaemonSetsRefused);
    }
    let taint = match &survey.policy.taint {
        _ if survey.control_plane.nodes.is_empty() => None,
        Some(taint) => Some(taint.clone()),
        None => plan::plan(survey, &Request::default())?.chosen_taint(),
    };
    let taint = taint.ok_or(GuardError::NoControlPlane)?;
    if taint.is_automatic() { Err(GuardError::AutomaticTaint(taint)) } else { Ok(taint) }
}

fn exceptions(cluster: &Cluster, taint: &Taint, options: &GuardOptions) -> BTreeMap<Text, String> {
    let is_controller = |workload: &&Workload| {
        cluster.sample_of(workload).is_some_and(|(labels, _)| labels.is("app.kubernetes.io/name", CONTROLLER))
    };
    let mut own: Vec<_> = cluster.workloads.iter().filter(is_controller).map(|it| it.namespace.clone()).collect();
    if own.is_empty() {
        own.push(CONTROLLER.into());
    }
    let agents = cluster.workloads.iter().filter(|workload| {
        workload.r#type == WorkloadType::DaemonSet && how_it_tolerates(cluster, workload, taint).is_some()
    });
    let reasons = [("kube-system".into(), "the cluster's own components".to_owned())]
        .into_iter()
        .chain(own.into_iter().map(|namespace| (namespace, "quarterdeck's controller".to_owned())))
        .chain(agents.map(|it| (it.namespace.clone(), format!("DaemonSet {} tolerates the taint", it.name))))
        .chain(options.namespaces.iter().map(|name| (name.0.clone(), "asked for".to_owned())));
    reasons.unique_by(|(namespace, _)| namespace.clone()).collect()
}

fn denial(cluster: &Cluster, workload: &Workload, taint: &Taint, nodes: &[Text]) -> Option<Denial> {
    let controller = workload.controller.as_deref();
    if workload.r#type == WorkloadType::Static || controller.is_some_and(|it| it.is_finished_job()) {
        return None;
    }
    // A pod does not show whether it was created with its node's name, so only templates can tell.
    let named = controller.map(|it| &it.template().spec.node_name).filter(|name| nodes.contains(name));
    let reason = how_it_tolerates(cluster, workload, taint).or(named.map(|name| format!("its nodeName is {name}")))?;
    Some(Denial { workload: workload.into(), reason })
}

/// Pods count too: the guard sees them after other admission plugins have added tolerations.
fn how_it_tolerates(cluster: &Cluster, workload: &Workload, taint: &Taint) -> Option<String> {
    let template = workload.controller.as_deref().map(|it| &*it.template().spec);
    let pods = workload.pods.iter().map(|&pod| &cluster[pod]).filter(|pod| pod.is_active()).map(|pod| &*pod.spec);
    let matching = |spec: &PodSpec| {
        let class = cluster.runtime_classes.named(&spec.runtime_class_name);
        let mut all = spec.tolerations.iter().chain(class.into_iter().flat_map(|it| &it.scheduling.tolerations));
        all.find(|toleration| toleration.tolerates(taint)).map(|toleration| match toleration.is_blanket() {
            true => "a toleration with no key",
            false => "a toleration of the taint",
        })
    };
    let of_pods = || pods.filter_map(matching).next().map(|what| format!("its pods have {what}"));
    template.and_then(matching).map(|what| format!("it has {what}")).or_else(of_pods)
}

fn steps(guard: &Guard) -> Vec<Instruction> {
    let settle = (!guard.would_deny.is_empty()).then(|| {
        Instruction::new(format!(
            "Settle the {} that it would deny: remove the toleration or the nodeName, or export again with \
             --except NAMESPACE. Running pods stay, but could not be replaced.",
            count(guard.would_deny.len(), "workload")
        ))
    });
    let apply = Instruction::new("Turn the guard on.").run(format!("kubectl apply -f {FILE}"));
    match guard.mode {
        Mode::Deny => settle.into_iter().chain([apply]).collect(),
        Mode::Warn => {
            let enforce = Instruction::new("When no warning is left, export again with --mode deny, and apply that.");
            [apply].into_iter().chain(settle).chain([enforce]).collect()
        }
    }
}

fn unread(cluster: &Cluster) -> Option<String> {
    (!cluster.has_read(Kind::DaemonSet))
        .then(|| "The input has no DaemonSet. If the cluster has any, exceptions may be missing.".to_owned())
}

fn notes(cluster: &Cluster, taint: &Taint) -> Vec<String> {
    let soft = (!taint.is_hard()).then(|| format!("{taint} keeps no pod off, with or without the guard."));
    let always = [
        "It knows the control-plane nodes by name: export it again when they change.",
        "It judges pods. A Deployment is still accepted, and its ReplicaSet then reports FailedCreate.",
    ];
    unread(cluster).into_iter().chain(soft).chain(always.map(str::to_owned)).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use sketch::{Sketch, cron_job, daemon_set, deployment, pod, static_pod};

    use super::*;
    use crate::Policy;

    const TAINT: &str = "dedicated=cp:NoSchedule";

    fn guard(sketch: Sketch, taint: &str) -> Result<Guard, GuardError> {
        let policy = Policy { taint: taint.parse().ok(), ..Policy::default() };
        let options = GuardOptions { namespaces: vec!["asked".parse().unwrap()], ..GuardOptions::default() };
        Ok(export(&options, Some(&Survey::new(&sketch.cluster(), &policy)))?.guard.unwrap())
    }

    #[test]
    fn exceptions_are_the_system_the_controller_and_tolerating_daemon_sets() {
        let namespaces = |sketch| guard(sketch, TAINT).unwrap().exceptions.into_keys().collect::<Vec<_>>();
        let sketch = Sketch::with_nodes(1, 1)
            .with(daemon_set("logs/agent").tolerates_everything())
            .with(daemon_set("ingress/nginx").tolerates("other:NoSchedule"));
        assert_eq!(namespaces(sketch.clone()), ["asked", "kube-system", "logs", "quarterdeck"]);
        let installed = sketch.with(deployment("ops/keeper").pod_label("app.kubernetes.io/name", "quarterdeck"));
        assert_eq!(namespaces(installed), ["asked", "kube-system", "logs", "ops"]);
    }

    #[test]
    fn it_lists_the_workloads_whose_next_pod_it_would_deny() {
        let class = json!({
            "apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "special"},
            "scheduling": {"tolerations": [{"key": "dedicated", "operator": "Exists"}]},
        });
        let sketch = Sketch::with_nodes(1, 1).with(class).with(vec![
            pod("a/bare").on(&["worker-1"]).tolerates_everything(),
            cron_job("a/class").pod_spec(json!({"runtimeClassName": "special"})),
            deployment("a/named").pod_spec(json!({"nodeName": "cp-1"})),
            deployment("a/tolerant").tolerates(TAINT),
            deployment("asked/exempt").tolerates(TAINT),
            deployment("b/merely-there").on(&["cp-1"]),
            deployment("b/on-a-worker").pod_spec(json!({"nodeName": "worker-1"})),
            deployment("b/other-effect").toleration(json!({"operator": "Exists", "effect": "NoExecute"})),
            deployment("b/other-value").tolerates("dedicated=gpu:NoSchedule"),
            static_pod("vip", "cp-1").tolerates_everything().pods(json!({"metadata": {"namespace": "b"}})),
        ]);
        let denied: Vec<_> = guard(sketch, TAINT).unwrap().would_deny.iter().map(|it| it.workload.path()).collect();
        assert_eq!(denied, ["a/bare", "a/class", "a/named", "a/tolerant"]);
    }

    #[test]
    fn it_is_refused_where_it_cannot_work() {
        let on = |version| json!({"status": {"nodeInfo": {"kubeletVersion": version}}});
        let running = |version| Sketch::with_nodes(1, 1).patched("Node", "", on(version));
        assert!(matches!(guard(running("v1.29.9"), TAINT), Err(GuardError::TooOld(Version(29)))));
        assert!(guard(running("v1.30.0"), "").is_ok());
        assert!(matches!(guard(Sketch::with_nodes(0, 1), TAINT), Err(GuardError::NoControlPlane)));
        let automatic = guard(running("v1.30.0"), "node.kubernetes.io/not-ready:NoExecute");
        assert!(matches!(automatic, Err(GuardError::AutomaticTaint(_))));
    }
}
