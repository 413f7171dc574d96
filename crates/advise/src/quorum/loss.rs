//! Whether the datastore and the API outlive a failure.

use cluster::NodeSet;
use schemars::JsonSchema;
use serde::Serialize;

use super::majority::{Survivors, Toll, majority};
use super::{Datastore, DatastoreKind, Group, Member};

/// Worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Quorum {
    Lost,
    Unknown,
    Held,
    NotApplicable,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AfterLoss {
    pub quorum: Quorum,
    /// The fewest that may be left, in the group that fares worst; null where no voter is visible.
    pub voters_left: Option<usize>,
    pub voters: Option<usize>,
    /// Null where the API servers are not visible.
    pub api_servers_left: Option<usize>,
}

/// What a failure does to one machine.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fate {
    Kept,
    Lost,
    AtRisk,
}

impl AfterLoss {
    /// API servers that are not visible are taken to be unharmed.
    pub fn has_api_server(&self) -> bool {
        self.api_servers_left != Some(0)
    }

    /// Whether the cluster can still evict and replace pods. An unknown quorum is taken as held.
    pub fn control_plane_works(&self) -> bool {
        self.quorum != Quorum::Lost && self.has_api_server()
    }
}

impl Datastore {
    /// Voters that are down already stay down. A voter on no node is lost only with a whole zone.
    pub fn after_losing(&self, lost: &NodeSet) -> AfterLoss {
        let takes_a_zone = self.zones.values().any(|nodes| nodes.is_subset_of(lost));
        let fate = |member: &Member| match (member.node, &member.zone) {
            (Some(node), _) if lost.contains(node) => Fate::Lost,
            (None, Some(zone)) if self.zones.get(zone).is_some_and(|nodes| nodes.is_subset_of(lost)) => Fate::Lost,
            (None, None) if takes_a_zone => Fate::AtRisk,
            _ => Fate::Kept,
        };
        let worst = self.worst_group(fate);
        let quorum = match (worst.map(Survivors::have_quorum), self.kind) {
            (Some(Some(true)), _) => Quorum::Held,
            (Some(Some(false)), _) => Quorum::Lost,
            (None, DatastoreKind::Managed) => Quorum::NotApplicable,
            (None, DatastoreKind::External) if !takes_a_zone => Quorum::NotApplicable,
            _ => Quorum::Unknown,
        };
        let (voters_left, voters) = worst.map(|left| (left.fewest, left.voters)).unzip();
        AfterLoss { quorum, voters_left, voters, api_servers_left: self.api_servers_left(fate) }
    }

    /// What the verdicts rest on, in one sentence; `None` where the cluster shows it all.
    pub fn note(&self) -> Option<String> {
        let unseen = match self.kind {
            _ if !self.groups.is_empty() => None,
            DatastoreKind::Managed => Some("The provider runs the control plane."),
            DatastoreKind::Unknown => Some("No control-plane node is visible; --voters names the voters."),
            _ => Some("The datastore is outside the cluster, and its members are not visible."),
        };
        let assumed = (!self.assumptions.is_empty()).then(|| format!("Assumed: {}.", self.assumptions.join("; ")));
        unseen.map(str::to_owned).or(assumed)
    }

    pub(super) fn worst_group(&self, fate: impl Fn(&Member) -> Fate + Copy) -> Option<Survivors> {
        let rank = |left: &Survivors| (left.have_quorum() != Some(false), left.spare());
        self.groups.iter().map(|group| group.survivors(fate)).min_by_key(rank)
    }

    pub(super) fn api_servers_left(&self, fate: impl Fn(&Member) -> Fate) -> Option<usize> {
        let left = self.api_servers.iter().filter(|server| !server.is_down && fate(server) != Fate::Lost);
        (!self.api_servers.is_empty()).then(|| left.count())
    }
}

impl Group {
    /// dqlite hands the vote of a node that is down to one that is up, so only those that are up are counted.
    pub(super) fn survivors(&self, fate: impl Fn(&Member) -> Fate) -> Survivors {
        let (mut toll, mut reached) = (Toll::default(), 0);
        for member in self.members.iter().filter(|member| !member.is_down) {
            reached += usize::from(fate(member) != Fate::Kept);
            match fate(member) {
                Fate::Kept if member.doubt.is_none() => toll.kept += 1,
                Fate::Lost => toll.lost += 1,
                Fate::Kept | Fate::AtRisk => toll.at_risk += 1,
            }
        }
        let left = Survivors::of(self.voters, toll);
        // However many are in doubt, a majority was up when the cluster was read.
        let at_least = self.in_doubt().next().map_or(0, |_| majority(self.voters).saturating_sub(reached));
        Survivors { fewest: left.fewest.max(at_least.min(left.most)), ..left }
    }

    /// How many more voters may fail now; `None` where the quorum is gone.
    pub fn spare(&self) -> Option<usize> {
        self.survivors(|_| Fate::Kept).spare()
    }
}
