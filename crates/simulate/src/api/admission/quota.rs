//! Follows `pkg/quota/v1/evaluator/core/pods.go`, and k8s.io/apiserver's
//! `pkg/admission/plugin/resourcequota/controller.go`.

use std::ops::Range;

use cluster::{Cluster, Pod, PodSpec, Quantity, QuotaSpec, ResourceList, ResourceQuota, Resources, Text};
use rustc_hash::FxHashMap;

use super::Refusal;
use super::limit_ranger::of_whole_pod;

/// Counts every pod object, where `pods` counts only those that have not finished.
const OBJECT_COUNT: &str = "count/pods";

/// The quotas that pods are charged to. Each resource of each quota is a counter; the caller keeps their values.
#[derive(Debug, Default)]
pub struct Quotas {
    by_namespace: FxHashMap<Text, Vec<(QuotaSpec, Range<usize>)>>,
    counters: Vec<Counter>,
    used: Vec<i64>,
    terminating: Vec<i64>,
}

#[derive(Debug)]
struct Counter {
    quota: Text,
    resource: Text,
    hard: i64,
}

/// What one pod costs: pairs of a counter's index and an amount above 0. CPU is in thousandths.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Charge(pub Vec<(usize, i64)>);

/// One resource of which a quota has too little left. CPU is in thousandths.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Shortfall {
    /// As the quota spells it, such as `limits.cpu`.
    pub resource: Text,
    pub requested: i64,
    pub used: i64,
    pub hard: i64,
}

impl Charge {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn add_to(&self, used: &mut [i64]) {
        for &(counter, amount) in &self.0 {
            used[counter] = used[counter].saturating_add(amount);
        }
    }

    pub fn subtract_from(&self, used: &mut [i64]) {
        for &(counter, amount) in &self.0 {
            used[counter] = used[counter].saturating_sub(amount);
        }
    }
}

impl Quotas {
    pub fn new(cluster: &Cluster) -> Self {
        let mut quotas = Self::default();
        let mut reported = Vec::new();
        for quota in cluster.quotas.iter().filter(|quota| can_be_judged(cluster, quota)) {
            let first = quotas.counters.len();
            for (resource, hard) in quota.spec.hard.iter() {
                let (name, hard) = (quota.metadata.name.clone(), amount(resource, hard));
                quotas.counters.push(Counter { quota: name, resource: resource.clone(), hard });
                reported.push(quota.status.used.get(resource).map(|used| amount(resource, used)));
            }
            let of_namespace = quotas.by_namespace.entry(quota.metadata.namespace.clone()).or_default();
            of_namespace.push((quota.spec.clone(), first..quotas.counters.len()));
        }

        let (mut lasting, mut terminating) = (vec![0; reported.len()], vec![0; reported.len()]);
        for pod in quotas.by_namespace.keys().flat_map(|namespace| cluster.pods.in_namespace(namespace)) {
            quotas.held_by(pod).add_to(if pod.metadata.is_deleting() { &mut terminating } else { &mut lasting });
        }
        // The status knows two things that we do not: pods that the input lacks, and which terminating pods have
        // outstayed their grace period, and count no more.
        for (counter, reported) in reported.into_iter().enumerate() {
            let all = lasting[counter].saturating_add(terminating[counter]);
            let used = reported.map_or(all, |reported| reported.max(lasting[counter]));
            quotas.used.push(used);
            quotas.terminating.push(used.min(all).saturating_sub(lasting[counter]));
        }
        quotas
    }

    /// Whether the cluster has no quota.
    pub fn is_empty(&self) -> bool {
        self.counters.is_empty()
    }

    /// Today's value of each counter.
    pub fn used(&self) -> Vec<i64> {
        self.used.clone()
    }

    /// The part of that which Terminating pods hold.
    pub fn held_by_terminating_pods(&self) -> Vec<i64> {
        self.terminating.clone()
    }

    /// What a pod costs from its creation until it has finished or gone. `spec` must have its defaults.
    pub fn charge(&self, namespace: &str, spec: &PodSpec) -> Charge {
        let Some(quotas) = self.by_namespace.get(namespace) else { return Charge::default() };
        let (resources, mut charge) = (with_overhead(spec), Charge::default());
        for (_, counters) in quotas.iter().filter(|(quota, _)| is_in_scope(quota, spec)) {
            for counter in counters.clone() {
                let cost = cost(&self.counters[counter].resource, &resources).unwrap_or(0);
                if cost > 0 {
                    charge.0.push((counter, cost));
                }
            }
        }
        charge
    }

    /// What an existing pod gives back when it has gone.
    pub fn held_by(&self, pod: &Pod) -> Charge {
        let mut charge = self.charge(&pod.metadata.namespace, &pod.spec);
        if pod.is_finished() {
            charge.0.retain(|&(counter, _)| self.counters[counter].resource == OBJECT_COUNT);
        }
        charge
    }

    /// Fails with the first quota that the pod would exceed. A resource that it does not use may be over its limit.
    pub fn check(&self, used: &[i64], charge: &Charge) -> Result<(), Refusal> {
        let mut exceeded = None;
        let mut shortfalls = Vec::new();
        for &(index, requested) in &charge.0 {
            let (Counter { quota, resource, hard }, used) = (&self.counters[index], used[index]);
            if used.saturating_add(requested) > *hard && *exceeded.get_or_insert(quota) == quota {
                shortfalls.push(Shortfall { resource: resource.clone(), requested, used, hard: *hard });
            }
        }
        match exceeded {
            Some(quota) => Err(Refusal::QuotaExceeded { quota: quota.clone(), shortfalls }),
            None => Ok(()),
        }
    }
}

/// The quotas on CPU or memory that some container gives nothing to count. `spec` must have its defaults.
pub(super) fn unspecified(cluster: &Cluster, namespace: &str, spec: &PodSpec) -> Vec<Refusal> {
    let mut refusals = Vec::new();
    if has_pod_level_resources(spec) {
        return refusals;
    }
    let quotas = cluster.quotas.in_namespace(namespace);
    for quota in quotas.filter(|quota| can_be_judged(cluster, quota) && is_in_scope(&quota.spec, spec)) {
        let (mut resources, mut containers) = (Vec::new(), Vec::new());
        for (resource, _) in quota.spec.hard.iter().filter(|(name, _)| matches!(plain_name(name), "cpu" | "memory")) {
            for container in spec.all_containers().filter(|container| cost(resource, &container.resources).is_none()) {
                resources.push(resource.clone());
                containers.push(container.name.clone());
            }
        }
        resources.dedup();
        containers.sort();
        containers.dedup();
        if !resources.is_empty() {
            let quota = quota.metadata.name.clone();
            refusals.push(Refusal::QuotaUnspecified { quota, resources, containers, is_certain: true });
        }
    }
    refusals
}

/// A snapshot that kept no deadlines does not say which pods are in the scope `Terminating`.
fn can_be_judged(cluster: &Cluster, quota: &ResourceQuota) -> bool {
    let selected = quota.spec.scope_selector.match_expressions.iter().map(|it| &it.scope_name);
    let mut scopes = quota.spec.scopes.iter().chain(selected);
    !cluster.coverage.lacks_admission_fields || !scopes.any(|scope| scope.ends_with("Terminating"))
}

fn plain_name(resource: &str) -> &str {
    resource.strip_prefix("requests.").or(resource.strip_prefix("limits.")).unwrap_or(resource)
}

fn amount(resource: &str, quantity: Quantity) -> i64 {
    if plain_name(resource) == "cpu" { quantity.millis() } else { quantity.units() }
}

/// `None` where the pod does not set it, or where it is no resource of pods, as `requests.storage` is not.
fn cost(resource: &str, resources: &Resources) -> Option<i64> {
    let name = plain_name(resource);
    let is_compute = matches!(name, "cpu" | "memory" | "ephemeral-storage");
    let list = if resource == "pods" || resource == OBJECT_COUNT {
        return Some(1);
    } else if resource.starts_with("limits.") {
        is_compute.then_some(&resources.limits)?
    } else if is_compute || name.starts_with("hugepages-") || resource.starts_with("requests.") {
        &resources.requests
    } else {
        return None;
    };
    Some(amount(resource, list.get(name)?))
}

/// Overhead is added to a limit only where there is one.
fn with_overhead(spec: &PodSpec) -> Resources {
    let Resources { requests, limits } = of_whole_pod(spec);
    let limited = spec.overhead.iter().filter(|(name, _)| limits.get(name).is_some_and(|limit| limit.millis() > 0));
    let on_limits: ResourceList = limited.map(|(name, amount)| (name.clone(), amount)).collect();
    Resources { requests: requests.plus(&spec.overhead), limits: limits.plus(&on_limits) }
}

fn is_in_scope(quota: &QuotaSpec, spec: &PodSpec) -> bool {
    let mut selected = quota.scope_selector.match_expressions.iter();
    quota.scopes.iter().all(|scope| matches_scope(scope, "Exists", &[], spec))
        && selected.all(|it| matches_scope(&it.scope_name, &it.operator, &it.values, spec))
}

fn matches_scope(scope: &str, operator: &str, values: &[Text], spec: &PodSpec) -> bool {
    let class = &spec.priority_class_name;
    match (scope, operator) {
        ("Terminating", _) => spec.active_deadline_seconds.is_some(),
        ("NotTerminating", _) => spec.active_deadline_seconds.is_none(),
        ("BestEffort", _) => is_best_effort(spec),
        ("NotBestEffort", _) => !is_best_effort(spec),
        ("CrossNamespacePodAffinity", _) => has_cross_namespace_affinity(spec),
        ("PriorityClass", "Exists") => !class.is_empty(),
        ("PriorityClass", "DoesNotExist") => class.is_empty(),
        ("PriorityClass", "In") => values.contains(class),
        ("PriorityClass", "NotIn") => !values.contains(class),
        _ => false,
    }
}

fn has_pod_level_resources(spec: &PodSpec) -> bool {
    spec.resources != Resources::default()
}

fn is_best_effort(spec: &PodSpec) -> bool {
    let asks = |resources: &Resources| {
        let mut amounts = resources.requests.iter().chain(resources.limits.iter());
        amounts.any(|(name, amount)| matches!(name.as_str(), "cpu" | "memory") && amount.millis() > 0)
    };
    !asks(&spec.resources) && !spec.all_containers().any(|container| asks(&container.resources))
}

fn has_cross_namespace_affinity(spec: &PodSpec) -> bool {
    let Some(affinity) = &spec.affinity else { return false };
    [&affinity.pod_affinity, &affinity.pod_anti_affinity].iter().any(|rules| {
        let mut terms = rules.required.iter().chain(rules.preferred.iter().map(|it| &it.pod_affinity_term));
        terms.any(|term| !term.namespaces.is_empty() || term.namespace_selector.is_some())
    })
}
