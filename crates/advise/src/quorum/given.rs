//! A layout that the user describes, in place of a cluster.

use std::collections::BTreeMap;
use std::str::FromStr;

use cluster::Text;

use super::majority::Layout;
use super::{Datastore, DatastoreKind, Group, Member};

/// Far beyond any real datastore, and still few enough to draw.
const MOST_MEMBERS: usize = 99;

/// The zone of each member, and the zones that there are, empty ones included.
#[derive(Clone, Debug)]
pub struct GivenLayout {
    members: Vec<Option<Text>>,
    pub(super) zones: Vec<Text>,
}

#[derive(Debug, thiserror::Error)]
pub enum LayoutError {
    #[error("write a whole number from 1 to {MOST_MEMBERS}")]
    Count,
    #[error(
        "write how many members each zone has, such as 1,1,1 or 2,2,1: 1 or more each, {MOST_MEMBERS} at most in all"
    )]
    Layout,
}

/// Reads a number of members or of zones.
pub fn member_count(text: &str) -> Result<usize, LayoutError> {
    text.trim().parse().ok().filter(|count| (1..=MOST_MEMBERS).contains(count)).ok_or(LayoutError::Count)
}

impl GivenLayout {
    /// With no `zones`, nothing is known of where the members are.
    pub fn spread(members: usize, zones: Option<usize>) -> Self {
        match zones {
            Some(zones) => Self::new(&Layout::spread(members, zones), zones),
            None => Self { members: vec![None; members], zones: Vec::new() },
        }
    }

    fn new(layout: &Layout, zones: usize) -> Self {
        let zones: Vec<Text> = (1..=zones).map(|number| format!("zone-{number}").into()).collect();
        let members = layout.0.iter().zip(&zones).flat_map(|(&count, zone)| vec![Some(zone.clone()); count]);
        Self { members: members.collect(), zones }
    }

    pub(super) fn datastore(&self, kind: DatastoreKind) -> Datastore {
        let member =
            |(zone, number): (&Option<Text>, usize)| Member::off_nodes(&format!("member-{number}"), zone.clone());
        let groups = vec![Group::among(kind, self.members.iter().zip(1..).map(member).collect())];
        Datastore { kind, groups, api_servers: Vec::new(), assumptions: Vec::new(), zones: BTreeMap::new() }
    }
}

/// `2,2,1`, or `2+2+1` as answers write it.
impl FromStr for GivenLayout {
    type Err = LayoutError;

    fn from_str(text: &str) -> Result<Self, LayoutError> {
        let counts: Result<Vec<_>, _> = text.split([',', '+']).map(member_count).collect();
        let layout =
            counts.ok().map(Layout).filter(|layout| layout.voters() <= MOST_MEMBERS).ok_or(LayoutError::Layout)?;
        Ok(Self::new(&layout, layout.0.len()))
    }
}
