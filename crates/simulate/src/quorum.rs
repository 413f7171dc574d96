//! The arithmetic of a majority vote, as etcd and dqlite hold it.

/// How many of `voters` must agree. Voters that are down still count.
pub fn majority(voters: usize) -> usize {
    voters / 2 + 1
}

/// How many of `voters` may fail.
pub fn tolerance(voters: usize) -> usize {
    voters.saturating_sub(majority(voters))
}

/// What a failure does to the machines that may hold a vote and were up before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Toll {
    pub kept: usize,
    pub lost: usize,
    /// Those that the failure may or may not reach.
    pub at_risk: usize,
}

/// The voters that are left, at worst and at best.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Survivors {
    pub voters: usize,
    pub fewest: usize,
    pub most: usize,
}

impl Survivors {
    /// Where more machines are up than there are `voters`, any of them may be the ones that vote.
    pub fn of(voters: usize, toll: Toll) -> Self {
        let voting = voters.min(toll.kept + toll.lost + toll.at_risk);
        let fewest = voting.saturating_sub(toll.lost + toll.at_risk);
        Self { voters, fewest, most: voting.min(toll.kept + toll.at_risk) }
    }

    /// `None` where it depends on who votes, or on whom the failure reaches.
    pub fn have_quorum(self) -> Option<bool> {
        let [at_worst, at_best] = [self.fewest, self.most].map(|left| left >= majority(self.voters));
        (at_worst == at_best).then_some(at_worst)
    }

    /// How many more may fail, at worst; `None` where the quorum may be gone already.
    pub fn spare(self) -> Option<usize> {
        self.fewest.checked_sub(majority(self.voters))
    }
}
