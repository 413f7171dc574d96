//! Follows `plugin/pkg/admission/limitranger/admission.go`.

use cluster::{Cluster, Limit, PodSpec, Quantity, Resources, Text};

use super::Refusal;
use crate::resources::containers_total;

/// One bound of a LimitRange that a container, or the pod as a whole, does not keep.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Breach {
    /// `None` for the pod as a whole.
    pub container: Option<Text>,
    pub resource: Text,
    pub bound: Bound,
    pub allowed: Quantity,
    pub side: Side,
    /// `None` where it is not set. Under [`Bound::Ratio`] it is the ratio.
    pub found: Option<Quantity>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Bound {
    Min,
    Max,
    /// `maxLimitRequestRatio`.
    Ratio,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Side {
    Request,
    Limit,
}

/// Where two LimitRanges have a default for one resource, the server takes either. We take the first by name.
pub(super) fn apply_defaults(cluster: &Cluster, namespace: &str, spec: &mut PodSpec) {
    let limits = cluster.limit_ranges.in_namespace(namespace).flat_map(|range| &range.spec.limits);
    for limit in limits.filter(|limit| limit.r#type == "Container") {
        let (requests, limits) = (limit.default_requests(), limit.default_limits());
        for container in spec.containers.iter_mut().chain(&mut spec.init_containers) {
            container.resources.requests = container.resources.requests.or(&requests);
            container.resources.limits = container.resources.limits.or(&limits);
        }
    }
}

/// `declared` is the spec before the defaults, and `admitted` after them.
pub(super) fn refusals(cluster: &Cluster, namespace: &str, declared: &PodSpec, admitted: &PodSpec) -> Vec<Refusal> {
    let mut refusals = Vec::new();
    if cluster.limit_ranges.in_namespace(namespace).next().is_some() {
        refusals = invalid_defaults(declared, admitted);
    }
    for range in cluster.limit_ranges.in_namespace(namespace) {
        for limit in &range.spec.limits {
            let found = match limit.r#type.as_str() {
                "Container" => {
                    admitted.all_containers().flat_map(|it| breaches(limit, Some(&it.name), &it.resources)).collect()
                }
                "Pod" => breaches(limit, None, &of_whole_pod(admitted)),
                _ => Vec::new(),
            };
            let refusal = |breach| Refusal::OutOfRange { range: range.metadata.name.clone(), breach, is_certain: true };
            refusals.extend(found.into_iter().map(Box::new).map(refusal));
        }
    }
    refusals
}

/// The pod's own resources where it sets them, and else its containers'. Overhead is not included.
pub(super) fn of_whole_pod(spec: &PodSpec) -> Resources {
    Resources {
        requests: spec.resources.requests.or(&containers_total(spec, |it| it.resources.requests.clone())),
        limits: spec.resources.limits.or(&containers_total(spec, |it| it.resources.limits.clone())),
    }
}

/// The template was valid. Its pod is validated again once it has the defaults.
fn invalid_defaults(declared: &PodSpec, admitted: &PodSpec) -> Vec<Refusal> {
    let mut refusals = Vec::new();
    let mut check = |container: Option<&Text>, resource: &Text, amount: Option<Quantity>, ceiling: Quantity| {
        if let Some(amount) = amount.filter(|&amount| amount > ceiling) {
            let (container, resource) = (container.cloned(), resource.clone());
            refusals.push(Refusal::InvalidDefault { container, resource, amount, ceiling, is_certain: true });
        }
    };
    for (before, after) in declared.all_containers().zip(admitted.all_containers()) {
        for (resource, limit) in after.resources.limits.iter() {
            if before.resources.limits.get(resource).is_none() {
                check(Some(&after.name), resource, after.resources.requests.get(resource), limit);
            }
        }
    }
    let requested = containers_total(admitted, |container| container.resources.requests.clone());
    for (resource, own) in admitted.resources.requests.iter() {
        check(None, resource, requested.get(resource), own);
    }
    for (resource, own) in admitted.resources.limits.iter() {
        let highest = admitted.containers.iter().filter_map(|container| container.resources.limits.get(resource)).max();
        check(None, resource, highest, own);
    }
    refusals
}

fn breaches(limit: &Limit, container: Option<&Text>, resources: &Resources) -> Vec<Breach> {
    let bounds = [(Bound::Min, &limit.min), (Bound::Max, &limit.max), (Bound::Ratio, &limit.max_limit_request_ratio)];
    let mut breaches = Vec::new();
    for (bound, list) in bounds {
        for (resource, allowed) in list.iter() {
            let (request, limit) = (resources.requests.get(resource), resources.limits.get(resource));
            if let Some((side, found)) = fault(bound, allowed, request, limit) {
                let (container, resource) = (container.cloned(), resource.clone());
                breaches.push(Breach { container, resource, bound, allowed, side, found });
            }
        }
    }
    breaches
}

/// Which of a request and its limit breaks a bound, and with what value.
fn fault(
    bound: Bound,
    allowed: Quantity,
    request: Option<Quantity>,
    limit: Option<Quantity>,
) -> Option<(Side, Option<Quantity>)> {
    match bound {
        Bound::Min if request.is_none_or(|request| request < allowed) => Some((Side::Request, request)),
        Bound::Min if limit.is_some_and(|limit| limit < allowed) => Some((Side::Limit, limit)),
        Bound::Max if limit.is_none_or(|limit| limit > allowed) => Some((Side::Limit, limit)),
        Bound::Max if request.is_some_and(|request| request > allowed) => Some((Side::Request, request)),
        Bound::Min | Bound::Max => None,
        Bound::Ratio => match (request.unwrap_or_default().millis(), limit.unwrap_or_default().millis()) {
            (0, _) => Some((Side::Request, None)),
            (_, 0) => Some((Side::Limit, None)),
            (request, limit) => {
                // In floating point, as upstream has it.
                let thousandths = limit as f64 / request as f64 * 1000.0;
                let ratio = Quantity::from_millis(thousandths.ceil() as i64);
                (ratio > allowed).then_some((Side::Limit, Some(ratio)))
            }
        },
    }
}
