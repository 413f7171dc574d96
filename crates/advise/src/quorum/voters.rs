//! The voters as the user names them, where the API does not show them.

use std::str::FromStr;

use cluster::{Cluster, Node, Text};
use itertools::Itertools;

use super::Member;
use crate::words::some_of;

/// With none, the cluster speaks for itself.
#[derive(Clone, Debug, Default)]
pub struct Voters(pub Vec<NamedVoter>);

/// `NODE`, or `NAME=ZONE` for a machine that is no Node or whose Node has no zone label.
#[derive(Clone, Debug)]
pub struct NamedVoter {
    name: Text,
    zone: Option<Text>,
}

#[derive(Debug, thiserror::Error)]
pub enum VotersError {
    #[error("write each voter as NODE or NAME=ZONE")]
    Malformed,
    #[error("the voter {0} is named twice")]
    Repeated(Text),
    #[error(
        "there is no node called {name}: choose among {choices}, or write {name}=ZONE for a machine that is no node"
    )]
    NoSuchNode { name: Text, choices: String },
}

impl std::fmt::Display for NamedVoter {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}", [&self.name].into_iter().chain(&self.zone).format("="))
    }
}

impl FromStr for NamedVoter {
    type Err = VotersError;

    fn from_str(text: &str) -> Result<Self, VotersError> {
        let (name, zone) = text.split_once('=').map_or((text, None), |(name, zone)| (name, Some(zone.trim())));
        if name.trim().is_empty() || zone == Some("") {
            return Err(VotersError::Malformed);
        }
        Ok(Self { name: crate::node_name(name.trim()).into(), zone: zone.map(Text::from) })
    }
}

impl Voters {
    pub(super) fn members(&self, cluster: &Cluster) -> Result<Vec<Member>, VotersError> {
        if let Some(name) = self.0.iter().map(|voter| &voter.name).duplicates().next() {
            return Err(VotersError::Repeated(name.clone()));
        }
        let member = |NamedVoter { name, zone }: &NamedVoter| match cluster.node_named(name) {
            Some(id) => {
                let member = Member::on(cluster, id);
                Ok(Member { zone: zone.clone().or(member.zone.clone()), ..member })
            }
            None if zone.is_some() => Ok(Member::off_nodes(name, zone.clone())),
            None => Err(VotersError::NoSuchNode {
                name: name.clone(),
                choices: some_of(cluster.nodes.iter().map(Node::name)),
            }),
        };
        self.0.iter().map(member).collect()
    }
}
