//! Resources as the scheduler counts them: thousandths of a CPU, and whole units of everything else.

use cluster::{Container, Pod, PodSpec, Quantity, ResourceList, Text};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Resources {
    pub cpu: i64,
    pub memory: i64,
    pub storage: i64,
    pub pods: i64,
    /// Huge pages and extended resources.
    pub other: Vec<(Text, i64)>,
    /// For scoring, a container that requests nothing counts as a small one.
    pub(crate) scored_cpu: i64,
    pub(crate) scored_memory: i64,
}

const SCORED_DEFAULTS: [(&str, i64); 2] = [("cpu", 100), ("memory", (200 << 20) * 1000)];

impl Resources {
    pub fn of(list: &ResourceList) -> Self {
        let mut amounts = Self::default();
        for (name, quantity) in list.iter() {
            match name.as_str() {
                "cpu" => amounts.cpu = quantity.millis(),
                "memory" => amounts.memory = quantity.units(),
                "ephemeral-storage" => amounts.storage = quantity.units(),
                "pods" => amounts.pods = quantity.units(),
                _ => amounts.other.push((name.clone(), quantity.units())),
            }
        }
        Self { scored_cpu: amounts.cpu, scored_memory: amounts.memory, ..amounts }
    }

    /// What one pod takes of a node.
    pub fn requested_by(spec: &PodSpec) -> Self {
        Self::taken(spec, &spec.resources.requests, |container| container.resources.requests.clone())
    }

    /// What is being resized holds the larger of its old and new requests, or the old if the kubelet refused.
    pub(crate) fn held_by(pod: &Pod) -> Self {
        let held = |old: Option<ResourceList>, new: &ResourceList| match old {
            Some(old) if pod.is_resize_refused => old,
            Some(old) => old.max(new),
            None => new.clone(),
        };
        let own = held(pod.pod_level_resize.as_ref().map(|old| old.requests.clone()), &pod.spec.resources.requests);
        Self::taken(&pod.spec, &own, |container| {
            let status = pod.resizing.iter().find(|status| status.name == container.name);
            held(status.map(|it| it.allocated_resources.max(&it.resources.requests)), &container.resources.requests)
        })
    }

    /// `own` are the pod-level requests.
    fn taken(spec: &PodSpec, own: &ResourceList, held: impl Fn(&Container) -> ResourceList + Copy) -> Self {
        let actual = Self::of(&pod_total(spec, own, held));
        let names_both =
            |each: &Container| SCORED_DEFAULTS.iter().all(|(name, _)| each.resources.requests.get(name).is_some());
        if spec.containers.iter().chain(&spec.init_containers).all(names_both) {
            return Self { pods: 1, ..actual };
        }
        let defaults =
            SCORED_DEFAULTS.iter().map(|&(name, millis)| (name.into(), Quantity::from_millis(millis))).collect();
        let scored = Self::of(&pod_total(spec, own, |container| held(container).or(&defaults)));
        Self { pods: 1, scored_cpu: scored.cpu, scored_memory: scored.memory, ..actual }
    }

    /// Each resource with its amount, those at 0 included.
    pub fn iter(&self) -> impl Iterator<Item = (&str, i64)> {
        let usual =
            [("cpu", self.cpu), ("memory", self.memory), ("ephemeral-storage", self.storage), ("pods", self.pods)];
        usual.into_iter().chain(self.other.iter().map(|(name, amount)| (name.as_str(), *amount)))
    }

    pub fn get(&self, resource: &str) -> i64 {
        self.iter().find(|(name, _)| *name == resource).map_or(0, |(_, amount)| amount)
    }

    /// A resource that is not requested is not checked, even where the node is overcommitted.
    pub fn fits_in(&self, free: &Self) -> bool {
        let fits = |wanted: i64, free: i64| wanted <= free || wanted == 0;
        fits(self.cpu, free.cpu)
            && fits(self.memory, free.memory)
            && fits(self.pods, free.pods)
            && fits(self.storage, free.storage)
            && self.other.iter().all(|(name, wanted)| fits(*wanted, free.get(name)))
    }

    pub fn add(&mut self, other: &Self) {
        self.combine(other, i64::saturating_add);
    }

    pub fn subtract(&mut self, other: &Self) {
        self.combine(other, i64::saturating_sub);
    }

    pub(crate) fn raise_to(&mut self, other: &Self) {
        self.combine(other, i64::max);
    }

    fn combine(&mut self, other: &Self, both: impl Fn(i64, i64) -> i64) {
        self.cpu = both(self.cpu, other.cpu);
        self.memory = both(self.memory, other.memory);
        self.storage = both(self.storage, other.storage);
        self.pods = both(self.pods, other.pods);
        self.scored_cpu = both(self.scored_cpu, other.scored_cpu);
        self.scored_memory = both(self.scored_memory, other.scored_memory);
        for (name, amount) in &other.other {
            match self.other.iter_mut().find(|(own, _)| own == name) {
                Some((_, own)) => *own = both(*own, *amount),
                None => self.other.push((name.clone(), both(0, *amount))),
            }
        }
    }
}

fn pod_total(spec: &PodSpec, own: &ResourceList, requests: impl Fn(&Container) -> ResourceList) -> ResourceList {
    let total = own.or(&containers_total(spec, requests));
    if spec.overhead.is_empty() { total } else { total.plus(&spec.overhead) }
}

/// The larger of what runs for good, and of each init container with the sidecars that start before it.
pub(crate) fn containers_total(spec: &PodSpec, requests: impl Fn(&Container) -> ResourceList) -> ResourceList {
    let (mut lasting, mut start_up_peak) = (ResourceList::default(), ResourceList::default());
    for container in &spec.init_containers {
        let running = lasting.plus(&requests(container));
        start_up_peak = start_up_peak.max(&running);
        if container.is_sidecar() {
            lasting = running;
        }
    }
    let total = spec.containers.iter().fold(lasting, |total, container| total.plus(&requests(container)));
    if start_up_peak.is_empty() { total } else { total.max(&start_up_peak) }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn cpu(spec: serde_json::Value) -> i64 {
        Resources::requested_by(&serde_json::from_value(spec).unwrap()).cpu
    }

    #[test]
    fn an_init_container_counts_only_the_sidecars_before_it() {
        let asks = |cpu| json!({"resources": {"requests": {"cpu": cpu}}});
        let sidecar = json!({"restartPolicy": "Always", "resources": {"requests": {"cpu": "200m"}}});
        assert_eq!(cpu(json!({"initContainers": [sidecar, asks("1")], "containers": [asks("100m")]})), 1200);
        assert_eq!(cpu(json!({"initContainers": [asks("1"), sidecar], "containers": [asks("100m")]})), 1000);
        assert_eq!(cpu(json!({"initContainers": [asks("1"), sidecar], "containers": [asks("900m")]})), 1100);
    }

    #[test]
    fn pod_level_requests_replace_what_they_name_and_overhead_comes_last() {
        let container = json!({"resources": {"requests": {"cpu": "100m"}}});
        let spec = |own| json!({"containers": [container], "resources": {"requests": own}, "overhead": {"cpu": "10m"}});
        assert_eq!(cpu(spec(json!({"cpu": "2"}))), 2010);
        assert_eq!(cpu(spec(json!({"memory": "1Gi"}))), 110);
    }
}
