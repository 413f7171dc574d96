use advise::quorum::{NamedVoter, Voters};

/// The flag that `quorum` and `outage` share.
#[derive(clap::Args)]
pub struct VoterFlags {
    /// The datastore's voters, where the cluster does not show them; NAME=ZONE for a machine that is no node
    #[arg(long, value_name = "NODE,...", value_delimiter = ',')]
    voters: Vec<NamedVoter>,
}

impl VoterFlags {
    pub fn voters(&self) -> Voters {
        Voters(self.voters.clone())
    }
}
