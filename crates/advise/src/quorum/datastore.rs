//! A cluster's voters and API servers, as far as its objects show them.

use std::collections::BTreeMap;

use cluster::{Cluster, Node, NodeId, NodeSet, Text, keys};
use schemars::JsonSchema;
use serde::Serialize;

use super::{Voters, VotersError};
use crate::Survey;
use crate::control_plane::{API_SERVER_ROLE, ARBITER_ROLE, RKE1_ROLE, static_pods};

#[derive(Clone, Debug)]
pub struct Datastore {
    pub kind: DatastoreKind,
    /// Each needs its own quorum. None where no voter is visible.
    pub groups: Vec<Group>,
    /// None where they are not visible.
    pub api_servers: Vec<Member>,
    /// Each is a clause that can follow "Assumed:".
    pub assumptions: Vec<String>,
    /// The nodes of each zone, kept only where a voter is on no node and so can be lost only with its zone.
    pub(super) zones: BTreeMap<Text, NodeSet>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum DatastoreKind {
    /// On the cluster's own nodes.
    Etcd,
    ExternalEtcd,
    Dqlite,
    Sqlite,
    /// An SQL database or an etcd that k3s or RKE2 is pointed at.
    External,
    Managed,
    Unknown,
}

/// One etcd or dqlite cluster.
#[derive(Clone, Debug)]
pub struct Group {
    pub name: Text,
    /// Fewer than the members where only some of them vote, and we cannot see which.
    pub voters: usize,
    pub members: Vec<Member>,
}

/// A machine that runs a part of the control plane.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Member {
    pub name: Text,
    /// `None` for a machine that is no Node.
    #[serde(skip)]
    pub node: Option<NodeId>,
    pub zone: Option<Text>,
    #[serde(rename = "down")]
    pub is_down: bool,
    /// Why it may be down, where that cannot be told. No margin counts on it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub doubt: Option<String>,
}

impl Datastore {
    /// `voters`, if the user named any, replace those that the cluster shows.
    pub fn find(survey: &Survey, voters: &Voters) -> Result<Self, VotersError> {
        let found = Self::detect(survey);
        let members = voters.members(survey.cluster)?;
        if members.is_empty() {
            return Ok(found);
        }
        let kind = match found.kind {
            DatastoreKind::Dqlite => DatastoreKind::Dqlite,
            _ if members.iter().all(|member| member.node.is_none()) => DatastoreKind::ExternalEtcd,
            _ => DatastoreKind::Etcd,
        };
        let named = Self::new(survey, kind, vec![Group::of(kind.title(), members)]);
        Ok(Self { api_servers: found.api_servers, ..named.assuming("the voters are those that --voters names") })
    }

    pub(crate) fn new(survey: &Survey, kind: DatastoreKind, mut groups: Vec<Group>) -> Self {
        let cluster = survey.cluster;
        groups.iter_mut().for_each(|group| group.weigh_evidence(cluster));
        let mut zones = BTreeMap::<Text, NodeSet>::new();
        if groups.is_empty() || groups.iter().flat_map(|group| &group.members).any(|member| member.node.is_none()) {
            let zoned = cluster.node_ids().filter_map(|id| Some((cluster[id].zone()?, id)));
            zoned.for_each(|(zone, id)| zones.entry(zone.clone()).or_default().insert(id));
        }
        let mut api_servers = Member::on_each(cluster, &api_servers(survey));
        let pods: Vec<_> = static_pods(cluster, "kube-apiserver").collect();
        api_servers.iter_mut().for_each(|server| _ = server.judge_by_its_pod(cluster, &pods));
        if cluster.was_read_from_a_server() && api_servers.iter().all(|server| server.is_down) {
            api_servers.iter_mut().for_each(|server| server.is_down = false);
        }
        Self { kind, groups, api_servers, assumptions: Vec::new(), zones }
    }

    /// For a cluster whose control plane runs where we cannot see it.
    pub(crate) fn unseen(survey: &Survey) -> Self {
        Self::new(survey, DatastoreKind::Unknown, Vec::new())
    }

    pub(crate) fn assuming(mut self, assumption: impl Into<String>) -> Self {
        self.assumptions.push(assumption.into());
        self
    }
}

fn api_servers(survey: &Survey) -> NodeSet {
    let cluster = survey.cluster;
    let with_pod: NodeSet = static_pods(cluster, "kube-apiserver").filter_map(|pod| cluster.node_of(pod)).collect();
    if !with_pod.is_empty() {
        return with_pod;
    }
    let mut nodes = cluster.nodes_where(|node| node.metadata.labels.has(API_SERVER_ROLE));
    nodes.add_all(&survey.control_plane.nodes);
    nodes.remove_all(&cluster.nodes_where(runs_only_etcd));
    nodes
}

fn runs_only_etcd(node: &Node) -> bool {
    let labels = &node.metadata.labels;
    let api_roles = [keys::CONTROL_PLANE, keys::MASTER, RKE1_ROLE, API_SERVER_ROLE];
    let is_disabled = |flag: &Text| flag == "--disable-apiserver" || flag == "--disable-apiserver=true";
    ((labels.has(keys::ETCD) || labels.has(ARBITER_ROLE)) && !api_roles.iter().any(|key| labels.has(key)))
        || node.server_flags().is_some_and(|flags| flags.iter().any(is_disabled))
}

impl DatastoreKind {
    /// How many of so many members vote. dqlite promotes 3 once it has 3, and never more.
    pub fn voters_among(self, members: usize) -> usize {
        match self {
            Self::Dqlite if members < 3 => members.min(1),
            Self::Dqlite => 3,
            _ => members,
        }
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Etcd => "etcd",
            Self::ExternalEtcd => "external etcd",
            Self::Dqlite => "dqlite",
            Self::Sqlite => "SQLite",
            Self::External => "external",
            Self::Managed => "managed by the provider",
            Self::Unknown => "unknown",
        }
    }
}

impl Group {
    /// A group in which the datastore chooses who votes.
    pub(crate) fn among(kind: DatastoreKind, members: Vec<Member>) -> Self {
        Self { name: kind.title().into(), voters: kind.voters_among(members.len()), members }
    }

    /// A group in which every member votes.
    pub fn of(name: &str, members: Vec<Member>) -> Self {
        Self { name: name.into(), voters: members.len(), members }
    }

    /// Whether every member is a voter, so that we know where the voters are.
    pub fn all_vote(&self) -> bool {
        self.voters == self.members.len()
    }

    pub fn down(&self) -> impl Iterator<Item = &Member> {
        self.members.iter().filter(|member| member.is_down)
    }
}

impl Member {
    pub(crate) fn on(cluster: &Cluster, id: NodeId) -> Self {
        let node = &cluster[id];
        let is_down = node.condition("Ready").is_some() && !node.is_ready();
        Self { name: node.name().clone(), node: Some(id), zone: node.zone().cloned(), is_down, doubt: None }
    }

    pub(crate) fn on_each(cluster: &Cluster, nodes: &NodeSet) -> Vec<Self> {
        nodes.iter().map(|id| Self::on(cluster, id)).collect()
    }

    pub(crate) fn off_nodes(name: &str, zone: Option<Text>) -> Self {
        Self { name: name.into(), node: None, zone, is_down: false, doubt: None }
    }
}
