//! Reads etcd's layout from a kOps Cluster and its InstanceGroups, and writes the edit that adds members.

use std::collections::BTreeMap;

use cluster::{Cluster, KopsSpec, Text};
use itertools::Itertools;
use serde_json::{Value, json};

use super::{Datastore, DatastoreKind, Group, Member};
use crate::distribution::kops::{GROUP_LABEL, object};
use crate::words::some_of;

#[derive(Debug, thiserror::Error)]
pub enum KopsError {
    #[error("the input has several kOps Clusters ({0}): give one")]
    SeveralClusters(String),
    #[error("the input has kOps InstanceGroups but no Cluster: `kops get all -o yaml` prints both")]
    NoCluster,
    #[error("kOps Cluster {0} has an empty spec.etcdClusters, or an etcd cluster with no etcdMembers")]
    NoMembers(Text),
    #[error(
        "etcd member {member} is in InstanceGroup {group:?}, which the input lacks: `kops get all -o yaml` prints it"
    )]
    NoSuchGroup { member: Text, group: Text },
}

/// A Cluster in which every etcd member has its InstanceGroup.
pub struct Spec<'a> {
    cluster: &'a KopsSpec,
    groups: Vec<&'a KopsSpec>,
    etcd_clusters: Vec<(&'a str, Vec<&'a KopsSpec>)>,
}

/// A control-plane node to add: an InstanceGroup of its own, and a member of every etcd cluster.
pub struct Addition<'a> {
    pub group: String,
    pub member: String,
    pub zone: Option<&'a str>,
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

impl<'a> Spec<'a> {
    /// `None` where the input has no kOps object.
    pub fn find(input: &'a Cluster) -> Result<Option<Self>, KopsError> {
        let names = || some_of(input.kops_clusters.iter().map(|each| &each.metadata.name));
        let only = input.kops_clusters.iter().at_most_one().map_err(|_| KopsError::SeveralClusters(names()))?;
        let Some(cluster) = only else {
            let is_all_there_is = input.nodes.is_empty() && !input.kops_instance_groups.is_empty();
            return if is_all_there_is { Err(KopsError::NoCluster) } else { Ok(None) };
        };
        let groups: Vec<_> = input.kops_instance_groups.iter().collect();
        let group_of = |member: &Value| {
            let (member, group) = (text(&member["name"]), text(&member["instanceGroup"]));
            let missing = || KopsError::NoSuchGroup { member: member.into(), group: group.into() };
            input.kops_instance_groups.iter().find(|each| each.metadata.name == group).ok_or_else(missing)
        };
        let read =
            |etcd: &'a Value| Ok((text(&etcd["name"]), list(&etcd["etcdMembers"]).iter().map(group_of).try_collect()?));
        let etcd_clusters: Vec<(_, Vec<_>)> = list(&cluster.spec["etcdClusters"]).iter().map(read).try_collect()?;
        if etcd_clusters.is_empty() || etcd_clusters.iter().any(|(_, members)| members.is_empty()) {
            return Err(KopsError::NoMembers(cluster.metadata.name.clone()));
        }
        Ok(Some(Self { cluster, groups, etcd_clusters }))
    }

    pub fn name(&self) -> &Text {
        &self.cluster.metadata.name
    }

    /// A snapshot has too little of it to print back.
    pub fn is_whole(&self) -> bool {
        !self.cluster.is_partial && !self.first_group().is_partial
    }

    pub fn datastore(&self) -> Datastore {
        let member = |group: &&KopsSpec| {
            let zone = self.zones_of(group).into_iter().exactly_one().ok();
            Member::off_nodes(&group.metadata.name, zone.map(Text::from))
        };
        let etcd = |(name, groups): &(&str, Vec<_>)| Group::of(name, groups.iter().map(member).collect());
        let serves = |group: &&&KopsSpec| matches!(text(&group.spec["role"]), "Master" | "ControlPlane" | "APIServer");
        // The cap keeps a mistyped size from filling the memory.
        let instances =
            |group: &&KopsSpec| vec![member(group); group.spec["minSize"].as_u64().unwrap_or(1).min(1000) as usize];
        Datastore {
            kind: DatastoreKind::Etcd,
            groups: self.etcd_clusters.iter().map(etcd).collect(),
            api_servers: self.groups.iter().filter(serves).flat_map(instances).collect(),
            assumptions: vec!["the cluster runs as its spec says, with each InstanceGroup at its minSize".to_owned()],
            zones: BTreeMap::new(),
        }
    }

    /// The zones in which the spec has room for a control-plane node.
    pub fn zones(&self) -> Vec<Text> {
        let named = self.groups.iter().flat_map(|group| list(&group.spec["zones"]));
        let of_subnets = self.subnets_like_the_first().map(|subnet| &subnet["zone"]);
        named.chain(of_subnets).filter_map(Value::as_str).sorted().dedup().map(Text::from).collect()
    }

    /// The names that InstanceGroups and etcd members already have.
    pub fn names_in_use(&self) -> Vec<String> {
        let members = list(&self.cluster.spec["etcdClusters"]).iter().flat_map(|etcd| list(&etcd["etcdMembers"]));
        let groups = self.groups.iter().map(|group| group.metadata.name.as_str());
        members.map(|member| text(&member["name"])).chain(groups).map(str::to_owned).collect()
    }

    /// The whole Cluster with the new members, and then the new InstanceGroups.
    pub fn with(&self, additions: &[Addition]) -> Vec<Value> {
        let mut spec = self.cluster.spec.clone();
        let etcd_clusters = spec["etcdClusters"].as_array_mut().into_iter().flatten();
        for members in etcd_clusters.filter_map(|etcd| etcd["etcdMembers"].as_array_mut()) {
            for addition in additions {
                // A copy keeps the volume's type, size and encryption.
                let mut member = members[0].clone();
                (member["name"], member["instanceGroup"]) = (json!(addition.member), json!(addition.group));
                members.push(member);
            }
        }
        let mut cluster = object("Cluster", self.name(), None, spec);
        if !self.cluster.metadata.labels.is_empty() {
            cluster["metadata"]["labels"] = json!(self.cluster.metadata.labels);
        }
        [cluster].into_iter().chain(additions.iter().map(|addition| self.new_group(addition))).collect()
    }

    fn new_group(&self, addition: &Addition) -> Value {
        let mut spec = self.first_group().spec.as_object().cloned().unwrap_or_default();
        if let Some(labels) = spec.get_mut("nodeLabels").and_then(Value::as_object_mut) {
            labels.entry(GROUP_LABEL).and_modify(|name| *name = json!(addition.group));
        }
        if let Some(zone) = addition.zone {
            spec.entry("zones").and_modify(|zones| *zones = json!([zone]));
            let subnet = self.subnets_like_the_first().find(|subnet| subnet["zone"] == zone);
            spec.extend(subnet.map(|subnet| ("subnets".to_owned(), json!([subnet["name"]]))));
        }
        object("InstanceGroup", &addition.group, Some(self.name()), spec.into())
    }

    fn first_group(&self) -> &KopsSpec {
        self.etcd_clusters[0].1[0]
    }

    fn subnets_of(&self, group: &'a KopsSpec) -> impl Iterator<Item = &'a Value> {
        list(&self.cluster.spec["subnets"])
            .iter()
            .filter(|subnet| list(&group.spec["subnets"]).contains(&subnet["name"]))
    }

    /// The subnets of the type, such as `Private`, that the control plane uses.
    fn subnets_like_the_first(&self) -> impl Iterator<Item = &Value> {
        let own = self.subnets_of(self.etcd_clusters[0].1[0]).next().map(|subnet| &subnet["type"]);
        list(&self.cluster.spec["subnets"]).iter().filter(move |subnet| own == Some(&subnet["type"]))
    }

    /// Names prove nothing: a group's zones are its own, or else those of its subnets.
    fn zones_of(&self, group: &'a KopsSpec) -> Vec<&'a str> {
        let zones: Vec<_> = match list(&group.spec["zones"]) {
            [] => self.subnets_of(group).map(|subnet| &subnet["zone"]).collect(),
            own => own.iter().collect(),
        };
        zones.into_iter().filter_map(Value::as_str).unique().collect()
    }
}

impl<'a> Addition<'a> {
    /// Names it after its zone as kOps does, and adds those names to `in_use`.
    pub fn new(zone: Option<&'a str>, in_use: &mut Vec<String>) -> Self {
        let place = zone.unwrap_or("new");
        let letter = place.rsplit(|letter: char| !letter.is_ascii_lowercase()).next().filter(|end| !end.is_empty());
        let (mut group, mut member) = (format!("control-plane-{place}"), letter.unwrap_or(place).to_owned());
        let is_taken = |name: &str| in_use.iter().any(|each| each == name);
        if [&group, &member].iter().any(|name| is_taken(name) || is_taken(&format!("{name}-1"))) {
            let is_free = |number: &usize| [&group, &member].iter().all(|name| !is_taken(&format!("{name}-{number}")));
            let number = (2..).find(is_free).unwrap_or_default();
            (group, member) = (format!("{group}-{number}"), format!("{member}-{number}"));
        }
        in_use.extend([group.clone(), member.clone()]);
        Self { group, member, zone }
    }
}
