//! Quotas on objects and storage. Those on pods are the simulation's. Follows upstream's
//! `pkg/quota/v1/evaluator/core/persistent_volume_claims.go`.

use cluster::{ClaimSpec, Cluster, Controller, Kind, Meta, Record, ServiceSpec, Text};
use rustc_hash::FxHashMap;
use simulate::filters::class_of_new_claim;

use crate::words::amount;

/// More claims than this of one StatefulSet are over any quota that fewer are not.
const MOST_CLAIMS: u32 = 100_000;

type Costs = FxHashMap<String, i64>;

pub(super) struct Usage<'c> {
    today: &'c Cluster,
    /// With the quotas and classes of the manifests.
    settings: &'c Cluster,
    /// By namespace, what the manifests so far have added.
    added: FxHashMap<Text, Costs>,
}

impl<'c> Usage<'c> {
    pub fn new(today: &'c Cluster, settings: &'c Cluster) -> Self {
        Self { today, settings, added: FxHashMap::default() }
    }

    /// Counts the object and its claims, or says which quota refuses them.
    pub fn charge(&mut self, record: &Record, is_new: bool) -> Option<String> {
        let namespace = &record.metadata().namespace;
        self.settings.quotas.in_namespace(namespace).next()?;
        let mut costs = Costs::default();
        self.add_object(record, is_new, &mut costs);
        let added = self.added.get(namespace).cloned().unwrap_or_default();
        let unscoped = self.settings.quotas.in_namespace(namespace).filter(|it| it.spec.scopes.is_empty());
        for quota in unscoped.filter(|it| it.spec.scope_selector.match_expressions.is_empty()) {
            for (resource, hard) in quota.spec.hard.iter() {
                let Some(&cost) = costs.get(resource.as_str()) else { continue };
                let used =
                    quota.status.used.get(resource).map_or_else(|| self.counted(namespace, resource), |it| it.units());
                let used = used.saturating_add(added.get(resource.as_str()).copied().unwrap_or(0));
                if used.saturating_add(cost) > hard.units() {
                    let unit = if resource.ends_with("requests.storage") { "storage" } else { "" };
                    let [used, hard, cost] = [used, hard.units(), cost].map(|it| amount(unit, it));
                    let name = &quota.metadata.name;
                    return Some(format!(
                        "ResourceQuota {name} would be exceeded: {resource} has {used} of {hard} in use, and this needs {cost}"
                    ));
                }
            }
        }
        costs
            .into_iter()
            .for_each(|(resource, cost)| add(self.added.entry(namespace.clone()).or_default(), resource, cost));
        None
    }

    /// For a quota that has no status yet.
    fn counted(&self, namespace: &Text, resource: &str) -> i64 {
        let mut costs = Costs::default();
        let own = self.today.records().iter().filter(|it| it.metadata().namespace == *namespace);
        own.for_each(|record| self.add_new_object(record, &mut costs));
        costs.get(resource).copied().unwrap_or(0)
    }

    fn add_object(&self, record: &Record, is_new: bool, costs: &mut Costs) {
        if is_new {
            self.add_new_object(record, costs);
        }
        let Meta { namespace, name, .. } = record.metadata();
        match record {
            Record::Controller(own) => {
                self.add_claims_of_ordinals(own, costs);
                if is_new && own.kind == Kind::Deployment {
                    add(costs, "count/replicasets.apps".to_owned(), 1);
                }
            }
            Record::PersistentVolumeClaim(new) if let Some(old) = self.today.claims.get(namespace, name) => {
                let growth = size_of(&new.spec).saturating_sub(size_of(&old.spec));
                for prefix in self.prefixes(&old.spec).filter(|_| growth > 0) {
                    add(costs, format!("{prefix}requests.storage"), growth);
                }
            }
            Record::Service(new)
                if self.today.services.get(namespace, name).is_some_and(|old| old.spec.r#type == "ClusterIP") =>
            {
                add_ports(&new.spec, costs);
            }
            _ => {}
        }
    }

    fn add_new_object(&self, record: &Record, costs: &mut Costs) {
        let kind = record.kind();
        if let Record::Service(service) = record {
            add_ports(&service.spec, costs);
        }
        match (record, kind.group()) {
            (Record::Pod(_), _) => {}
            (Record::PersistentVolumeClaim(claim), _) => self.add_claim(&claim.spec, costs),
            (_, "") => ["", "count/"].iter().for_each(|prefix| add(costs, format!("{prefix}{}", kind.plural()), 1)),
            (_, group) => add(costs, format!("count/{}.{group}", kind.plural()), 1),
        }
    }

    fn add_claims_of_ordinals(&self, own: &Controller, costs: &mut Costs) {
        let (start, metadata) = (own.spec.ordinals.start, &own.metadata);
        for template in own.spec.volume_claim_templates.iter().filter(|_| own.kind == Kind::StatefulSet) {
            for ordinal in (start..=u32::MAX).take(own.replicas().min(MOST_CLAIMS) as usize) {
                let name = format!("{}-{}-{ordinal}", template.metadata.name, metadata.name);
                if self.settings.claims.get(&metadata.namespace, &name).is_none() {
                    self.add_claim(&template.spec, costs);
                }
            }
        }
    }

    /// A quota counts claims in all, and by class.
    fn prefixes(&self, spec: &ClaimSpec) -> impl Iterator<Item = String> {
        let class =
            class_of_new_claim(self.settings, spec).map(|it| &it.metadata.name).or(spec.storage_class_name.as_ref());
        class.map(|name| format!("{name}.storageclass.storage.k8s.io/")).into_iter().chain([String::new()])
    }

    fn add_claim(&self, spec: &ClaimSpec, costs: &mut Costs) {
        let size = size_of(spec);
        for prefix in self.prefixes(spec) {
            add(costs, format!("{prefix}persistentvolumeclaims"), 1);
            add(costs, format!("{prefix}requests.storage"), size);
        }
        add(costs, "count/persistentvolumeclaims".to_owned(), 1);
    }
}

fn size_of(claim: &ClaimSpec) -> i64 {
    claim.resources.requests.get("storage").map_or(0, |it| it.units())
}

/// A balancer is taken to have node ports, as it does by default.
fn add_ports(service: &ServiceSpec, costs: &mut Costs) {
    if service.r#type == "LoadBalancer" {
        add(costs, "services.loadbalancers".to_owned(), 1);
    }
    if matches!(service.r#type.as_str(), "LoadBalancer" | "NodePort") {
        add(costs, "services.nodeports".to_owned(), service.ports.len() as i64);
    }
}

fn add(costs: &mut Costs, resource: String, cost: i64) {
    let total = costs.entry(resource).or_default();
    *total = total.saturating_add(cost);
}
