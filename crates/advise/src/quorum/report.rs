//! The answer of `quorum`.

use cluster::{Node, Text};
use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use super::kops_spec::Spec;
use super::loss::Fate;
use super::majority::{Survivors, majority, tolerance};
use super::resize::{Resizing, replace};
use super::*;
use crate::Survey;
use crate::distribution::Distribution;

#[derive(Clone, Debug, Default)]
pub struct Request {
    pub voters: Voters,
    pub rates: Rates,
    /// The number of members to resize to.
    pub to: Option<usize>,
    /// The member to replace.
    pub replace: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum QuorumError {
    #[error(transparent)]
    Voters(#[from] VotersError),
    #[error(transparent)]
    Kops(#[from] KopsError),
    #[error(transparent)]
    Resize(#[from] ResizeError),
}

/// With several etcd clusters, the figures are those of the weakest. Each is null where it cannot be known.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub datastore: Option<DatastoreKind>,
    pub voters: Option<usize>,
    pub quorum: Option<usize>,
    /// How many voters may be down at once, those that are down now included.
    pub tolerates: Option<usize>,
    /// Whether the quorum outlives one more failure now.
    pub survives_any_member: Option<bool>,
    pub survives_any_zone: Option<bool>,
    /// The zones that hold a member.
    pub zones: Vec<ZoneVerdict>,
    pub groups: Vec<GroupVerdict>,
    pub api_servers: Option<usize>,
    pub assumptions: Vec<String>,
    pub explanations: Vec<String>,
    pub comparison: Option<Comparison>,
    pub resize: Option<Resize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Size {
    pub voters: usize,
    pub quorum: usize,
    pub tolerates: usize,
}

/// One etcd or dqlite cluster.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct GroupVerdict {
    pub name: Text,
    #[serde(flatten)]
    pub size: Size,
    /// How many more voters may fail now; null where the quorum is gone.
    pub spare: Option<usize>,
    /// More than the voters where only some of them vote.
    pub members: Vec<Member>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ZoneVerdict {
    pub name: Text,
    pub voters: Option<usize>,
    /// Voters that are down now stay down.
    pub survives_loss: Option<bool>,
    /// The fewest that may be left.
    pub voters_left: Option<usize>,
    /// How many more may fail after the loss; null where the quorum may be gone.
    pub spare: Option<usize>,
    pub api_servers_left: Option<usize>,
    pub members: Vec<Member>,
}

/// For a cluster, or for a kOps spec.
pub fn report(survey: &Survey, request: &Request) -> Result<Report, QuorumError> {
    let cluster = survey.cluster;
    let spec = Spec::find(cluster)?;
    let datastore = match &spec {
        Some(spec) if cluster.nodes.is_empty() && request.voters.0.is_empty() => spec.datastore(),
        _ => Datastore::find(survey, &request.voters)?,
    };
    let zones = match &spec {
        Some(spec) => spec.zones(),
        None => cluster.nodes.iter().filter_map(Node::zone).sorted().dedup().cloned().collect(),
    };
    let resize = |to| Resizing::new(Some(cluster), &datastore, &zones, to)?.run(survey.distribution());
    let replace = |name| replace::steps(cluster, &datastore, survey.distribution(), name);
    let resize = request.to.map(resize).or(request.replace.as_deref().map(replace)).transpose()?;
    Ok(Report { resize, ..Report::of(&datastore, zones.len(), request.rates) })
}

/// For a layout alone. The distribution decides the datastore, and the steps of a resize.
pub fn calculate(layout: &GivenLayout, distribution: Distribution, request: &Request) -> Result<Report, QuorumError> {
    let datastore = layout.datastore(DatastoreKind::replicated(distribution));
    let resize = |to| Resizing::new(None, &datastore, &layout.zones, to)?.run(distribution);
    let resize = request.to.map(resize).transpose()?;
    Ok(Report { resize, ..Report::of(&datastore, layout.zones.len(), request.rates) })
}

impl Report {
    /// Whether the loss of one member or one zone is known to lose the quorum.
    pub fn is_fragile(&self) -> bool {
        self.survives_any_member == Some(false) || self.survives_any_zone == Some(false)
    }

    fn of(datastore: &Datastore, zones_at_hand: usize, rates: Rates) -> Self {
        let weakest = datastore.weakest_group();
        let size = weakest.map(|group| Size::of(group.voters));
        let zones = datastore.zone_verdicts();
        Self {
            datastore: Some(datastore.kind).filter(|&kind| kind != DatastoreKind::Unknown),
            voters: size.map(|size| size.voters),
            quorum: size.map(|size| size.quorum),
            tolerates: size.map(|size| size.tolerates),
            survives_any_member: weakest.and_then(survives_one_more),
            survives_any_zone: survives_any(&zones, weakest),
            groups: datastore.groups.iter().map(GroupVerdict::of).collect(),
            api_servers: Some(datastore.api_servers.len()).filter(|&count| count > 0),
            assumptions: datastore.assumptions.clone(),
            explanations: explain::datastore(datastore, &zones),
            comparison: weakest.map(|group| Comparison::new(datastore.kind, group, zones_at_hand, rates)),
            resize: None,
            zones,
        }
    }
}

/// `None` where it depends on a member that is in doubt.
fn survives_one_more(group: &Group) -> Option<bool> {
    let left = group.survivors(|_| Fate::Kept);
    let [at_worst, at_best] = [left.fewest, left.most].map(|up| up > majority(group.voters));
    (at_worst == at_best).then_some(at_worst)
}

fn survives_any(zones: &[ZoneVerdict], group: Option<&Group>) -> Option<bool> {
    if zones.iter().any(|zone| zone.survives_loss == Some(false)) {
        return Some(false);
    }
    let is_placed = group?.members.iter().all(|member| member.zone.is_some());
    (is_placed && !zones.is_empty() && zones.iter().all(|zone| zone.survives_loss.is_some())).then_some(true)
}

impl Size {
    pub fn of(voters: usize) -> Self {
        Self { voters, quorum: majority(voters), tolerates: tolerance(voters) }
    }
}

impl GroupVerdict {
    fn of(group: &Group) -> Self {
        let (name, members) = (group.name.clone(), group.members.clone());
        Self { name, size: Size::of(group.voters), spare: group.spare(), members }
    }
}

impl Datastore {
    pub(super) fn weakest_group(&self) -> Option<&Group> {
        self.groups.iter().min_by_key(|group| group.spare())
    }

    /// The machines whose number is the control plane's size: the members, or else the API servers.
    pub(super) fn machines(&self) -> &[Member] {
        self.weakest_group().map_or(&self.api_servers, |group| &group.members)
    }

    /// A verdict for each zone that holds a member. A member with no zone may be in any.
    pub fn zone_verdicts(&self) -> Vec<ZoneVerdict> {
        let members = self.groups.iter().flat_map(|group| &group.members).chain(self.machines());
        // By length first, so that zone-10 comes after zone-9.
        let zones = members.filter_map(|member| member.zone.as_ref()).sorted_by_key(|zone| (zone.len(), *zone)).dedup();
        zones.map(|zone| self.zone_verdict(zone)).collect()
    }

    fn zone_verdict(&self, name: &Text) -> ZoneVerdict {
        let fate = |member: &Member| match &member.zone {
            Some(zone) if zone == name => Fate::Lost,
            Some(_) => Fate::Kept,
            None => Fate::AtRisk,
        };
        let left = self.worst_group(fate);
        let members: Vec<_> = self.machines().iter().filter(|member| fate(member) == Fate::Lost).cloned().collect();
        let voters = self.weakest_group().and_then(|group| match group.all_vote() {
            true => Some(members.len()),
            false => (members.len() == group.members.len()).then_some(group.voters),
        });
        ZoneVerdict {
            name: name.clone(),
            voters,
            survives_loss: left.and_then(Survivors::have_quorum),
            voters_left: left.map(|left| left.fewest),
            spare: left.and_then(Survivors::spare),
            api_servers_left: self.api_servers_left(fate),
            members,
        }
    }
}
