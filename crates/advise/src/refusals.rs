//! Puts the API server's refusals to create a pod into words, the same for every command.

use cluster::{Quantity, Text};
use itertools::Itertools;
use simulate::api::admission::{Bound, Breach, Control, Level, Refusal, Shortfall, Side, Violation};

use crate::words::{amount, shell_word, some_of};

/// Why the pod is not created, as a clause. `namespace` is the pod's.
pub fn message(refusal: &Refusal, namespace: &str) -> String {
    let cause = match refusal {
        Refusal::NamespaceTerminating => format!("namespace {namespace} is being deleted, and takes no new pod"),
        Refusal::NoServiceAccount(name) => format!("there is no ServiceAccount {name} in namespace {namespace}"),
        Refusal::NoPriorityClass(name) => format!("there is no PriorityClass {name}"),
        Refusal::PriorityConflict { field } => format!("the pod sets a {field} other than its PriorityClass gives"),
        Refusal::NoRuntimeClass(name) => format!("there is no RuntimeClass {name}"),
        Refusal::RuntimeSelectorConflict { class, key } => {
            format!("the pod's nodeSelector and that of RuntimeClass {class} want different values of {key}")
        }
        Refusal::OverheadConflict | Refusal::OverheadWithoutAClass => {
            "the pod sets an overhead other than its RuntimeClass gives".to_owned()
        }
        Refusal::InvalidDefault { container, resource, amount, ceiling, .. } => {
            let (amount, ceiling) = (quantity(resource, *amount), quantity(resource, *ceiling));
            match container {
                Some(name) => format!(
                    "container {name} requests {amount} of {resource}, above the default limit of {ceiling} that a LimitRange gives it"
                ),
                None => format!(
                    "a LimitRange's defaults give the containers {amount} of {resource}, above the pod's own {ceiling}"
                ),
            }
        }
        Refusal::OutOfRange { range, breach, .. } => format!("LimitRange {range} {}", out_of_range(breach)),
        Refusal::PodSecurity { level, version, violations, .. } => format!(
            "namespace {namespace} enforces Pod Security level {}{}, which forbids {}",
            if *level == Level::Baseline { "baseline" } else { "restricted" },
            version.map(|version| format!(" of {version}")).unwrap_or_default(),
            violations.iter().map(forbidden).format("; ")
        ),
        Refusal::WebhookDown { name, .. } => format!("webhook {name} fails closed, and has no ready backend"),
        Refusal::QuotaUnspecified { quota, resources, containers, .. } => format!(
            "ResourceQuota {quota} demands {} of every container, unlike {}",
            resources.iter().format(" and "),
            some_of(containers)
        ),
        Refusal::QuotaExceeded { quota, shortfalls } => {
            format!("ResourceQuota {quota} would be exceeded: {}", shortfalls.iter().map(shortfall).format("; "))
        }
    };
    match refusal {
        _ if refusal.is_certain() => cause,
        Refusal::PodSecurity { .. } => {
            format!("{cause} (unless the API server exempts the pod, or a webhook changes it)")
        }
        Refusal::WebhookDown { .. } => format!("{cause} (unless its conditions or selectors leave the pod out)"),
        _ => format!("{cause} (unless a webhook, or a LimitRange that was not read, sets the pod's resources)"),
    }
}

/// What lifts the refusal, as an order.
pub fn remedy(refusal: &Refusal, namespace: &str) -> String {
    let in_namespace = format!("-n {}", shell_word(namespace));
    match refusal {
        Refusal::NamespaceTerminating => {
            "wait until the namespace has gone, and create it and the workload again".to_owned()
        }
        Refusal::NoServiceAccount(name) => {
            format!(
                "correct serviceAccountName, or create the account: kubectl create serviceaccount {} {in_namespace}",
                shell_word(name)
            )
        }
        Refusal::NoPriorityClass(name) => format!("correct priorityClassName, or create PriorityClass {name}"),
        Refusal::PriorityConflict { field } => {
            format!("drop {field} from the template, and leave it to the PriorityClass")
        }
        Refusal::NoRuntimeClass(name) => format!("correct runtimeClassName, or create RuntimeClass {name}"),
        Refusal::RuntimeSelectorConflict { key, .. } => format!("drop {key} from the pod's nodeSelector"),
        Refusal::OverheadConflict | Refusal::OverheadWithoutAClass => {
            "drop overhead from the template, and leave it to the RuntimeClass".to_owned()
        }
        Refusal::InvalidDefault { container: Some(name), resource, amount, .. } => {
            format!("give container {name} a {resource} limit of at least {}", quantity(resource, *amount))
        }
        Refusal::InvalidDefault { container: None, resource, .. } => {
            format!("give each container a {resource} request and limit within the pod's own")
        }
        Refusal::OutOfRange { range, breach, .. } => format!("{}, or widen LimitRange {range}", back_in_range(breach)),
        Refusal::PodSecurity { violations, .. } => {
            let meets_baseline = !violations.iter().any(|it| it.control.is_of_baseline());
            format!(
                "change the template to meet the level, or, if every pod of the namespace may have these rights, lower it: \
                 kubectl label namespace {} pod-security.kubernetes.io/enforce={} --overwrite",
                shell_word(namespace),
                if meets_baseline { "baseline" } else { "privileged" }
            )
        }
        Refusal::WebhookDown { name, .. } => {
            format!(
                "bring back the backend of webhook {name}, and keep the backend's own namespace out of the webhook's namespaceSelector"
            )
        }
        Refusal::QuotaUnspecified { resources, containers, .. } => format!(
            "set {} on {}, or give the namespace a LimitRange with defaults",
            resources.iter().format(" and "),
            some_of(containers)
        ),
        Refusal::QuotaExceeded { quota, shortfalls } => {
            let enough = |it: &Shortfall| {
                format!("{} to {}", it.resource, of_quota(&it.resource, it.used.saturating_add(it.requested)))
            };
            format!(
                "raise {} in ResourceQuota {quota}, or free as much in the namespace",
                shortfalls.iter().map(enough).format(" and ")
            )
        }
    }
}

fn quantity(resource: &str, value: Quantity) -> String {
    amount(resource, if resource == "cpu" { value.millis() } else { value.units() })
}

fn of_quota(resource: &str, value: i64) -> String {
    amount(resource.trim_start_matches("requests.").trim_start_matches("limits."), value)
}

fn shortfall(Shortfall { resource, requested, used, hard }: &Shortfall) -> String {
    let [requested, used, hard] = [requested, used, hard].map(|value| of_quota(resource, *value));
    format!("{resource} has {used} of {hard} in use, and the pod needs {requested}")
}

fn holder(container: &Option<Text>) -> String {
    container.as_ref().map_or("the pod".to_owned(), |name| format!("container {name}"))
}

fn side_name(side: Side) -> &'static str {
    if side == Side::Request { "request" } else { "limit" }
}

fn ratio(value: Quantity) -> f64 {
    value.millis() as f64 / 1000.0
}

fn out_of_range(Breach { container, resource, bound, allowed, side, found }: &Breach) -> String {
    let rule = match bound {
        Bound::Min => format!("demands at least {} of {resource}", quantity(resource, *allowed)),
        Bound::Max => format!("allows at most {} of {resource}", quantity(resource, *allowed)),
        Bound::Ratio => format!("allows a {resource} limit of at most {} times the request", ratio(*allowed)),
    };
    let has = match (bound, found) {
        (_, None) => format!("no {}", side_name(*side)),
        (Bound::Ratio, Some(found)) => format!("{} times", ratio(*found)),
        (_, Some(found)) => format!("a {} of {}", side_name(*side), quantity(resource, *found)),
    };
    format!("{rule}, and {} has {has}", holder(container))
}

fn back_in_range(Breach { container, resource, bound, allowed, side, .. }: &Breach) -> String {
    let (holder, side) = (holder(container), side_name(*side));
    match bound {
        Bound::Min => format!("give {holder} a {resource} {side} of at least {}", quantity(resource, *allowed)),
        Bound::Max => format!("give {holder} a {resource} {side} of at most {}", quantity(resource, *allowed)),
        Bound::Ratio => {
            format!("give {holder} a {resource} request, and a limit of at most {} times that", ratio(*allowed))
        }
    }
}

fn forbidden(Violation { control, values }: &Violation) -> String {
    let what = match control {
        Control::HostNamespaces => "host namespaces",
        Control::HostProcess => "hostProcess containers",
        Control::Privileged => "privileged containers",
        Control::AddedCapabilities => "added capabilities",
        Control::HostPathVolumes => "hostPath volumes",
        Control::HostPorts => "host ports",
        Control::HostProbes => "a host in a probe or lifecycle hook",
        Control::AppArmor => "an unconfined AppArmor profile",
        Control::SeLinux => "a custom SELinux user, role or type",
        Control::ProcMount => "an unmasked procMount",
        Control::Unconfined => "an unconfined seccompProfile",
        Control::Sysctls => "unsafe sysctls",
        Control::StrictCapabilities => "added capabilities other than NET_BIND_SERVICE",
        Control::VolumeTypes => "these types of volume",
        Control::RootUser => "runAsUser: 0",
        Control::PrivilegeEscalation => "containers without allowPrivilegeEscalation: false",
        Control::RunAsNonRoot => "containers without runAsNonRoot: true",
        Control::SeccompUnset => "containers without a seccompProfile",
        Control::KeptCapabilities => "containers that do not drop ALL capabilities",
    };
    if values.is_empty() { what.to_owned() } else { format!("{what} ({})", some_of(values)) }
}
