//! The steps from one number of members to another. Each distribution words its own.

mod etcd;
mod k0s;
mod k3s;
mod kops;
mod kube_hetzner;
mod kubeadm;
mod microk8s;
mod openshift;
mod salt;
mod talos;

use std::cmp::Reverse;

use cluster::{Cluster, Text};
use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::compare::{ZONES_NEEDED, layout_of, spelled};
use super::{Datastore, DatastoreKind, KopsError, Member, Size};

use crate::distribution::Distribution;
use crate::distribution::k3s::K3S;
use crate::distribution::rke2::RKE2;
use crate::instructions::{File, Instruction, shell};
use crate::words::{count, some_of};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Resize {
    pub from: usize,
    pub to: usize,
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
}

/// A resize that a distribution is filling in.
pub(crate) struct Resizing<'a> {
    pub cluster: Option<&'a Cluster>,
    pub datastore: &'a Datastore,
    pub changes: Vec<Change>,
    members_after: Vec<Member>,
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
        let change = |_| if from < to { Some(join(&mut members, zones)) } else { leave(&mut members) };
        let changes = (0..from.abs_diff(to)).filter_map(change).collect();
        let resize = Resize { from, to, documented: true, steps: Vec::new(), files: Vec::new(), notes: Vec::new() };
        Ok(Self { cluster, datastore, changes, members_after: members, resize })
    }

    pub(super) fn run(mut self, distribution: Distribution) -> Result<Resize, ResizeError> {
        if self.changes.is_empty() {
            self.note(format!("The control plane already has {}.", count(self.resize.to, "member")));
            return Ok(self.resize);
        }
        // Whoever installed the cluster does not run an etcd that is outside it.
        let is_external = self.datastore.kind == DatastoreKind::ExternalEtcd;
        let owner = if is_external { Distribution::Unknown } else { distribution };
        self.add_steps_of(owner)?;
        if self.resize.documented {
            self.add_warnings();
        }
        Ok(self.resize)
    }

    fn add_steps_of(&mut self, distribution: Distribution) -> Result<(), ResizeError> {
        match distribution {
            Distribution::K0s => k0s::resize(self),
            Distribution::K3s => k3s::resize(&K3S, self),
            Distribution::Kops => kops::resize(self),
            Distribution::KubeHetzner => kube_hetzner::resize(self),
            Distribution::Kubeadm => kubeadm::resize(self),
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
        if to.is_multiple_of(2) { Err(ResizeError::Even { distribution, to }) } else { Ok(()) }
    }

    pub fn step(&mut self, instruction: Instruction) {
        self.resize.steps.push(ResizeStep { instruction, after: None });
    }

    /// One step for each member that joins or leaves.
    pub fn each_member(&mut self, how: impl Fn(&Change) -> Instruction) {
        let kind = self.datastore.kind;
        for change in &self.changes {
            let Instruction { text, commands } = how(change);
            let instruction = Instruction { text: format!("{} {text}", change.title).trim_end().to_owned(), commands };
            let after = (kind != DatastoreKind::External).then(|| Size::of(kind.voters_among(change.members)));
            self.resize.steps.push(ResizeStep { instruction, after });
        }
    }

    /// For an installer that chooses by itself which members leave.
    pub fn leave_names_open(&mut self) {
        for change in &mut self.changes {
            (change.node, change.title, change.is_down) = ("NODE".to_owned(), "One of them leaves.".to_owned(), false);
        }
        self.members_after.iter_mut().for_each(|member| member.zone = None);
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

    fn add_warnings(&mut self) {
        let Resize { from, to, .. } = self.resize;
        let down: Vec<_> =
            self.members_after.iter().filter(|member| member.is_down).map(|member| &member.name).collect();
        if !down.is_empty() {
            self.note(format!(
                "First repair or remove what is down: {}. The figures assume that all are up.",
                some_of(down)
            ));
        }
        if matches!(self.datastore.kind, DatastoreKind::External | DatastoreKind::Dqlite) {
            return;
        }
        if (from.min(to)..=from.max(to)).contains(&2) {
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
    /// Evicts the pods of the node that leaves. One that is down cannot confirm that they have gone.
    pub fn drain(&self) -> Option<String> {
        (!self.is_down).then(|| format!("kubectl drain --ignore-daemonsets -- {}", self.node))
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
    Change { node: "NODE".to_owned(), zone, is_down: false, members: number, title }
}

fn leave(members: &mut Vec<Member>) -> Option<Change> {
    let held = members.iter().map(|member| &member.zone).counts();
    let index = members.iter().rev().position_min_by_key(|member| Reverse((member.is_down, held[&member.zone])))?;
    let Member { name, node, zone, is_down } = members.remove(members.len() - 1 - index);
    let title = format!("Member {name}{} leaves.", in_zone(zone.as_ref()));
    let node = node.map_or("NODE".to_owned(), |_| shell::word(&name));
    Some(Change { node, zone, is_down, members: members.len(), title })
}
