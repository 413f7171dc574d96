//! The steps from one number of members to another. Each distribution words its own.

mod etcd;
mod k0s;
mod k3s;
mod kops;
mod kube_hetzner;
mod kubeadm;
mod kubespray;
mod microk8s;
mod openshift;
mod recovery;
pub(super) mod replace;
mod salt;
mod talos;

use std::cmp::Reverse;

use cluster::{Cluster, NodeId, Text, WorkloadType};
use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use self::replace::Replacement;
use super::compare::{ZONES_NEEDED, layout_of, spelled};
use super::{Datastore, DatastoreKind, KopsError, Member, Size};

use crate::distribution::Distribution;
use crate::distribution::k3s::K3S;
use crate::distribution::kubeadm::kubespray_hint;
use crate::distribution::rke2::RKE2;
use crate::instructions::{File, Instruction, shell};
use crate::words::{count, drain_command, some_of};
use crate::{WorkloadName, roles};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Resize {
    pub from: usize,
    pub to: usize,
    /// Under `--replace`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replaces: Option<Replacement>,
    /// False where the distribution documents no way; then there are no steps.
    pub documented: bool,
    pub steps: Vec<ResizeStep>,
    pub files: Vec<File>,
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ResizeStep {
    #[serde(flatten)]
    pub instruction: Instruction,
    /// The quorum once a member has joined or left in this step.
    pub after: Option<Size>,
    /// How many more members may then fail, where some are down.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spare: Option<usize>,
}

#[derive(Debug, thiserror::Error)]
pub enum ResizeError {
    #[error("{distribution} accepts only an odd number of members: write --to {} or --to {}", to - 1, to + 1)]
    Even { distribution: &'static str, to: usize },
    #[error("the provider sizes a managed control plane: there is nothing to resize")]
    Managed,
    #[error(
        "the cluster shows no members to start from: name them with --voters, or give --members N and --distribution"
    )]
    NoMembers,
    #[error("{name:?} is no member of the control plane: choose from {choices}")]
    NoSuchMember { name: String, choices: String },
    #[error(transparent)]
    Kops(#[from] KopsError),
}

/// A member that joins or leaves.
#[derive(Clone)]
pub(crate) struct Change {
    /// The name of the node that leaves, as a shell word, or a placeholder.
    pub node: String,
    pub zone: Option<Text>,
    pub is_down: bool,
    /// How many members there are once it has happened.
    pub members: usize,
    title: String,
    id: Option<NodeId>,
    /// Those that make a plain drain refuse, since nothing would recreate them.
    bare_pods: Vec<WorkloadName>,
}

/// A resize that a distribution is filling in.
pub(crate) struct Resizing<'a> {
    pub cluster: Option<&'a Cluster>,
    pub datastore: &'a Datastore,
    pub changes: Vec<Change>,
    members_after: Vec<Member>,
    /// Whether the change is one half of a replacement.
    pub is_replacing: bool,
    resize: Resize,
}

impl<'a> Resizing<'a> {
    /// New members go to the emptiest of `zones`. Those that are down leave first, then those of the fullest zone.
    pub(super) fn new(
        cluster: Option<&'a Cluster>,
        datastore: &'a Datastore,
        zones: &[Text],
        to: usize,
    ) -> Result<Self, ResizeError> {
        let mut members = datastore.machines().to_vec();
        let from = members.len();
        match datastore.kind {
            DatastoreKind::Managed => return Err(ResizeError::Managed),
            DatastoreKind::External if from > 0 => {}
            _ if datastore.groups.is_empty() => return Err(ResizeError::NoMembers),
            _ => {}
        }
        let change = |_| if from < to { Some(join(&mut members, zones)) } else { leave(&mut members, cluster) };
        let changes = (0..from.abs_diff(to)).filter_map(change).collect();
        let unchanged = Self::of(cluster, datastore, members);
        Ok(Self { changes, resize: Resize { from, ..unchanged.resize }, ..unchanged })
    }

    fn of(cluster: Option<&'a Cluster>, datastore: &'a Datastore, members_after: Vec<Member>) -> Self {
        let (size, steps, files, notes) = (members_after.len(), Vec::new(), Vec::new(), Vec::new());
        let resize = Resize { from: size, to: size, replaces: None, documented: true, steps, files, notes };
        Self { cluster, datastore, changes: Vec::new(), members_after, is_replacing: false, resize }
    }

    pub(super) fn run(mut self, distribution: Distribution) -> Result<Resize, ResizeError> {
        let owner = self.owner(distribution);
        if let Some(group) = self.datastore.groups.iter().find(|group| group.spare().is_none()) {
            recovery::steps(&mut self, owner, group);
            return Ok(self.resize);
        }
        if self.changes.is_empty() {
            self.note(format!("The control plane already has {}.", count(self.resize.to, "member")));
            return Ok(self.resize);
        }
        self.add_steps_of(owner)?;
        if self.resize.documented {
            self.warn_of_pods();
            self.add_warnings();
        }
        Ok(self.resize)
    }

    /// Whose steps apply. Whoever installed the cluster does not run an etcd that is outside it.
    fn owner(&self, distribution: Distribution) -> Distribution {
        if self.datastore.kind == DatastoreKind::ExternalEtcd {
            return Distribution::Unknown;
        }
        let has_hint = self.cluster.is_some_and(|cluster| kubespray_hint(cluster).is_some());
        if distribution == Distribution::Kubeadm && has_hint { Distribution::Kubespray } else { distribution }
    }

    fn add_steps_of(&mut self, distribution: Distribution) -> Result<(), ResizeError> {
        match distribution {
            Distribution::K0s => k0s::resize(self),
            Distribution::K3s => k3s::resize(&K3S, self),
            Distribution::Kops => kops::resize(self),
            Distribution::KubeHetzner => kube_hetzner::resize(self),
            Distribution::Kubeadm => kubeadm::resize(self),
            Distribution::Kubespray => kubespray::resize(self),
            Distribution::MicroK8s => microk8s::resize(self),
            Distribution::OpenShift => openshift::resize(self),
            Distribution::Rke2 => k3s::resize(&RKE2, self),
            Distribution::Salt => salt::resize(self),
            Distribution::Talos => talos::resize(self),
            Distribution::Managed | Distribution::Unknown => etcd::resize(self),
        }
    }

    pub fn grows(&self) -> bool {
        self.resize.to > self.resize.from
    }

    pub fn from(&self) -> usize {
        self.resize.from
    }

    pub fn to(&self) -> usize {
        self.resize.to
    }

    pub fn need_odd_total(&self, distribution: &'static str) -> Result<(), ResizeError> {
        let to = self.resize.to;
        if to.is_multiple_of(2) && !self.is_replacing { Err(ResizeError::Even { distribution, to }) } else { Ok(()) }
    }

    pub fn step(&mut self, instruction: Instruction) {
        self.resize.steps.push(ResizeStep { instruction, after: None, spare: None });
    }

    /// A step after which there are so many members.
    pub fn step_to(&mut self, instruction: Instruction, members: usize) {
        let kind = self.datastore.kind;
        let after = (kind != DatastoreKind::External).then(|| Size::of(kind.voters_among(members)));
        self.resize.steps.push(ResizeStep { instruction, after, spare: None });
    }

    /// One step for each member that joins or leaves.
    pub fn each_member(&mut self, how: impl Fn(&Change) -> Instruction) {
        for change in self.changes.clone() {
            self.step_for(&change, how(&change));
        }
    }

    pub fn step_for(&mut self, change: &Change, Instruction { text, commands }: Instruction) {
        let text = format!("{} {text}", change.title).trim_end().to_owned();
        self.step_to(Instruction { text, commands }, change.members);
    }

    /// For the members that we cannot name: the installer or the operator chooses which of them leave.
    pub fn leave_names_open(&mut self, is_open: impl Fn(&Change) -> bool) {
        for change in self.changes.iter_mut().filter(|change| is_open(change)) {
            *change = Change::unnamed("One of them leaves.".to_owned(), None, change.members);
            self.members_after.iter_mut().for_each(|member| member.zone = None);
        }
    }

    pub fn file(&mut self, file: File) {
        self.resize.files.push(file);
    }

    pub fn note(&mut self, note: impl Into<String>) {
        self.resize.notes.push(note.into());
    }

    pub fn undocumented(&mut self, why: &str) {
        self.resize.documented = false;
        self.note(why);
    }

    /// What goes for good with the nodes that leave.
    fn warn_of_pods(&mut self) {
        let Some(cluster) = self.cluster.filter(|_| !self.grows()) else { return };
        let bare: Vec<_> = self.changes.iter().flat_map(|change| change.bare_pods.clone()).collect();
        if !bare.is_empty() {
            self.note(format!("These pods have no controller, and are deleted for good: {}.", some_of(bare)));
        }
        let pods = self.changes.iter().filter_map(|change| change.id).flat_map(|node| cluster.pods_on(node));
        let with_data: Vec<_> = pods
            .map(|&pod| &cluster[pod])
            // As for an add-on, only claims count: the control plane's own pods all have host paths.
            .filter_map(|pod| {
                Some(format!("{} ({})", pod.metadata.path(), roles::data_on_the_node(cluster, pod, true)?))
            })
            .collect();
        if !with_data.is_empty() {
            self.note(format!(
                "First move the data that is on the disk of a node that leaves: {}.",
                some_of(with_data)
            ));
        }
        let is_given = |drain: &String| self.resize.steps.iter().any(|step| step.instruction.commands.contains(drain));
        let drained = self.changes.iter().filter(|change| change.drain().as_ref().is_some_and(is_given));
        let with_kubectl = drained.map(|change| format!("`{}`", change.kubectl_drain())).unique().join(", ");
        if !with_kubectl.is_empty() {
            self.note("Go on from a drain only once it has finished. It deletes what is in emptyDir volumes.");
            self.note(format!("kubectl can drain too, but does not look first: {with_kubectl}."));
        }
    }

    fn add_warnings(&mut self) {
        let Resize { from, to, .. } = self.resize;
        let down: Vec<_> =
            self.members_after.iter().filter(|member| member.may_be_down()).map(|member| &member.name).collect();
        if !down.is_empty() {
            self.note(format!(
                "First repair or remove what is down: {}. The figures assume that all are up.",
                some_of(down)
            ));
        }
        if matches!(self.datastore.kind, DatastoreKind::External | DatastoreKind::Dqlite) {
            return;
        }
        if from == 2 || self.resize.steps.iter().any(|step| step.after.is_some_and(|after| after.voters == 2)) {
            self.note("With 2 members both are needed, so either one failing stops the API: do not pause there.");
        }
        if to.is_multiple_of(2) {
            self.note(format!("{to} members tolerate no more failures than {}.", to - 1));
        }
        if let Some(layout) = layout_of(&self.members_after) {
            let verdict = match layout.survives_any_zone() {
                true => "survives any zone".to_owned(),
                false => format!("does not survive every zone: that takes an even spread over {ZONES_NEEDED} or more"),
            };
            self.note(format!("The result, {} in {}, {verdict}.", spelled(&layout), count(layout.0.len(), "zone")));
        }
    }
}

impl Change {
    fn unnamed(title: String, zone: Option<Text>, members: usize) -> Self {
        Self { node: "NODE".to_owned(), zone, is_down: false, members, title, id: None, bare_pods: Vec::new() }
    }

    /// Evicts the pods of the node that leaves. One that is down cannot confirm that they have gone.
    pub fn drain(&self) -> Option<String> {
        let accepted = self.bare_pods.iter().map(|pod| shell::word(&format!("--accept={pod}")));
        (!self.is_down).then(|| drain_command(std::slice::from_ref(&self.node), accepted))
    }

    fn kubectl_drain(&self) -> String {
        let force = if self.bare_pods.is_empty() { "" } else { " --force" };
        format!("kubectl drain --ignore-daemonsets --delete-emptydir-data{force} -- {}", self.node)
    }

    pub fn delete_node(&self) -> Option<String> {
        Some(format!("kubectl delete node -- {}", self.node))
    }
}

fn in_zone(zone: Option<&Text>) -> String {
    zone.map(|zone| format!(" in {zone}")).unwrap_or_default()
}

fn join(members: &mut Vec<Member>, zones: &[Text]) -> Change {
    let held = members.iter().filter_map(|member| member.zone.as_ref()).counts();
    let zone = zones.iter().min_by_key(|zone| held.get(zone)).cloned();
    let number = members.len() + 1;
    members.push(Member::off_nodes(&format!("member-{number}"), zone.clone()));
    let title = format!("Member {number} joins{}.", in_zone(zone.as_ref()));
    Change::unnamed(title, zone, number)
}

fn leave(members: &mut Vec<Member>, cluster: Option<&Cluster>) -> Option<Change> {
    let held = members.iter().map(|member| &member.zone).counts();
    let index = members
        .iter()
        .rev()
        .position_min_by_key(|member| Reverse((member.is_down, member.doubt.is_some(), held[&member.zone])))?;
    Some(remove(members, members.len() - 1 - index, cluster))
}

fn remove(members: &mut Vec<Member>, index: usize, cluster: Option<&Cluster>) -> Change {
    let Member { name, node: id, zone, is_down, doubt } = members.remove(index);
    // One whose Node is gone cannot be drained or reset.
    let is_down = is_down || (id.is_none() && doubt.is_some());
    let title = format!("Member {name}{} leaves.", in_zone(zone.as_ref()));
    let node = id.map_or("NODE".to_owned(), |_| shell::word(&name));
    let bare_pods = cluster.zip(id).map(|(cluster, id)| bare_pods(cluster, id)).unwrap_or_default();
    Change { node, zone, is_down, members: members.len(), title, id, bare_pods }
}

fn bare_pods(cluster: &Cluster, node: NodeId) -> Vec<WorkloadName> {
    let is_bare = |pod| cluster[cluster.workload_of(pod)].r#type == WorkloadType::Bare && !cluster[pod].is_finished();
    cluster
        .pods_on(node)
        .iter()
        .filter(|&&pod| is_bare(pod))
        .map(|&pod| WorkloadName::of(cluster, cluster.workload_of(pod)))
        .collect()
}
