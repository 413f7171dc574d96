//! Looks up a pod's claims once, for the four volume filters.

use cluster::{Claim, ClaimSpec, Cluster, Kind, PersistentVolume, StorageClass, Text};

use super::{Doubt, Reason};
use crate::state::{Model, PodToSchedule};

#[derive(Default)]
pub(super) struct Claims<'m> {
    pub bound: Vec<(&'m Claim, &'m PersistentVolume)>,
    pub waiting: Vec<Waiting<'m>>,
    /// Each of these keeps the pod off every node.
    pub faults: Vec<Reason>,
    pub doubts: Vec<Doubt>,
}

/// A claim that gets its volume once the pod has a node.
pub(super) struct Waiting<'m> {
    pub name: Text,
    /// `None` for an ephemeral claim that is yet to be created.
    pub claim: Option<&'m Claim>,
    pub spec: ClaimSpec,
    pub class: &'m StorageClass,
}

impl<'m> Claims<'m> {
    pub fn of(model: &Model<'m>, template: &PodToSchedule) -> Self {
        let (cluster, mut claims) = (model.cluster, Self::default());
        for volume in &template.spec.volumes {
            if let Some(source) = &volume.persistent_volume_claim {
                claims.add_named(cluster, &template.namespace, &source.claim_name);
            } else if let Some(ephemeral) = &volume.ephemeral {
                let own =
                    template.existing.map(|pod| Text::from(format!("{}-{}", cluster[pod].metadata.name, volume.name)));
                match own.filter(|name| cluster.claims.get(&template.namespace, name).is_some()) {
                    Some(name) => claims.add_named(cluster, &template.namespace, &name),
                    None => claims.add_fresh(cluster, &volume.name, &ephemeral.volume_claim_template.spec),
                }
            }
        }
        claims
    }

    pub fn is_empty(&self) -> bool {
        self.bound.is_empty() && self.waiting.is_empty()
    }

    /// The claims that exist already.
    pub fn existing(&self) -> impl Iterator<Item = &'m Claim> {
        self.bound.iter().map(|(claim, _)| *claim).chain(self.waiting.iter().filter_map(|waiting| waiting.claim))
    }

    fn add_named(&mut self, cluster: &'m Cluster, namespace: &str, name: &Text) {
        let Some(claim) = cluster.claims.get(namespace, name) else {
            return self.lacks(cluster, Kind::PersistentVolumeClaim, name, Reason::ClaimMissing(name.clone()));
        };
        // An unbound claim that is mounted twice does count twice: the scheduler looks for a volume for each mount.
        if self.bound.iter().any(|&(seen, _)| std::ptr::eq(seen, claim)) {
            return;
        }
        let (volume_name, unbound) = (&claim.spec.volume_name, Reason::ClaimUnbound(name.clone()));
        if claim.status.phase == "Lost" {
            self.faults.push(Reason::ClaimLost(name.clone()));
        } else if claim.metadata.is_deleting() {
            self.faults.push(Reason::ClaimDeleting(name.clone()));
        } else if claim.is_bound() {
            match cluster.volumes.named(volume_name) {
                Some(volume) => self.bound.push((claim, volume)),
                None => self.lacks(cluster, Kind::PersistentVolume, volume_name, Reason::ClaimLost(name.clone())),
            }
        } else {
            match claim
                .class_name()
                .filter(|_| volume_name.is_empty())
                .map(|class| (class, cluster.storage_classes.named(class)))
            {
                Some((_, Some(class))) if class.waits_for_a_pod() => {
                    self.wait(cluster, name, Some(claim), &claim.spec, class)
                }
                Some((class, None)) => self.lacks(cluster, Kind::StorageClass, class, unbound),
                _ => self.faults.push(unbound),
            }
        }
    }

    fn add_fresh(&mut self, cluster: &'m Cluster, name: &Text, spec: &ClaimSpec) {
        match class_of_new_claim(cluster, spec) {
            Some(class) => self.wait(cluster, name, None, spec, class),
            None => {
                let class = spec.storage_class_name.clone().unwrap_or("default".into());
                self.lacks(cluster, Kind::StorageClass, &class, Reason::ClaimUnbound(name.clone()));
            }
        }
    }

    fn wait(
        &mut self,
        cluster: &Cluster,
        name: &Text,
        claim: Option<&'m Claim>,
        spec: &ClaimSpec,
        class: &'m StorageClass,
    ) {
        if cluster.csi_drivers.named(&class.provisioner).is_some_and(|driver| driver.spec.storage_capacity) {
            self.doubts.push(Doubt::StorageCapacity(class.provisioner.clone()));
        }
        if !super::volume_binding::provisions(class) && !cluster.has_read(Kind::PersistentVolume) {
            return self.doubts.push(Doubt::NotRead { kind: Kind::PersistentVolume, name: name.clone() });
        }
        self.waiting.push(Waiting { name: name.clone(), claim, spec: spec.clone(), class });
    }

    /// An object is really missing only where its kind was read.
    fn lacks(&mut self, cluster: &Cluster, kind: Kind, name: &Text, fault: Reason) {
        match cluster.has_read(kind) {
            true => self.faults.push(fault),
            false => self.doubts.push(Doubt::NotRead { kind, name: name.clone() }),
        }
    }
}

/// A claim that names no class gets the newest default one.
pub fn class_of_new_claim<'m>(cluster: &'m Cluster, spec: &ClaimSpec) -> Option<&'m StorageClass> {
    let is_default =
        |class: &&StorageClass| class.metadata.annotations.is("storageclass.kubernetes.io/is-default-class", "true");
    match &spec.storage_class_name {
        Some(class) => cluster.storage_classes.named(class),
        None => cluster.storage_classes.iter().filter(is_default).max_by_key(|it| &it.metadata.creation_timestamp),
    }
}

/// The claims of a pod whose volumes only some nodes can reach, each with those nodes.
pub fn pinning_volumes<'m>(model: &Model<'m>, template: &PodToSchedule) -> Vec<(&'m Claim, cluster::NodeSet)> {
    let reach = |(claim, volume)| {
        let mut nodes = model.nodes_reaching(volume);
        super::volume_zone::zones_of(model, volume).for_each(|(_, _, allowed)| nodes.keep_only(&allowed));
        (nodes != model.all_nodes).then_some((claim, nodes))
    };
    Claims::of(model, template).bound.into_iter().filter_map(reach).collect()
}
