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

/// How many voters each zone holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout(pub Vec<usize>);

/// The share of the time that one machine is down by itself, and that a whole zone is. All fail independently.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FailureRates {
    pub node: f64,
    pub zone: f64,
}

impl Layout {
    /// As evenly as possible, the fuller zones first. Zones that would be empty are left out.
    pub fn spread(voters: usize, zones: usize) -> Self {
        Self((0..zones.min(voters)).map(|zone| voters / zones + usize::from(zone < voters % zones)).collect())
    }

    pub fn voters(&self) -> usize {
        self.0.iter().sum()
    }

    pub fn survives_any_zone(&self) -> bool {
        let tolerated = tolerance(self.voters());
        self.0.iter().all(|&voters| voters <= tolerated)
    }

    /// The share of the time without a quorum.
    pub fn downtime(&self, rates: FailureRates) -> f64 {
        // The chance that exactly so many voters are up, among the zones seen so far.
        let mut chances = vec![1.0];
        for &voters in &self.0 {
            let with_zone_up = (0..voters).fold(chances.clone(), |chances, _| with_one_more(&chances, rates.node));
            let with_zone_down = chances.into_iter().chain(std::iter::repeat(0.0));
            let either = |(up, down): (f64, f64)| up * (1.0 - rates.zone) + down * rates.zone;
            chances = with_zone_up.into_iter().zip(with_zone_down).map(either).collect();
        }
        chances.iter().take(majority(self.voters())).sum()
    }
}

fn with_one_more(chances: &[f64], down: f64) -> Vec<f64> {
    let (if_down, if_up) = (chances.iter().chain(&[0.0]), [0.0].iter().chain(chances));
    if_down.zip(if_up).map(|(same, one_fewer)| same * down + one_fewer * (1.0 - down)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every set of `count` things, as bits.
    fn subsets(count: usize) -> std::ops::Range<u32> {
        0..1 << count
    }

    /// By the definition: more voters answer than do not.
    fn outvote_the_rest(up: u32, voters: usize) -> bool {
        up.count_ones() > voters as u32 - up.count_ones()
    }

    fn random_layout(random: &mut fastrand::Rng) -> Layout {
        Layout((0..random.usize(1..=4)).map(|_| random.usize(1..=3)).collect())
    }

    /// The voters that are outside the given zones.
    fn outside(layout: &Layout, zones: u32) -> u32 {
        let zone_of_each = layout.0.iter().enumerate().flat_map(|(zone, &voters)| std::iter::repeat_n(zone, voters));
        zone_of_each.enumerate().filter(|(_, zone)| zones >> zone & 1 == 0).map(|(voter, _)| 1 << voter).sum()
    }

    #[test]
    fn majority_and_tolerance_agree_with_every_set_of_failures() {
        for voters in 1..=13 {
            let (held, lost): (Vec<_>, Vec<_>) = subsets(voters).partition(|&up| outvote_the_rest(up, voters));
            let fewest_up = held.iter().map(|up| up.count_ones() as usize).min();
            let fewest_fatal = lost.iter().map(|up| voters - up.count_ones() as usize).min();
            assert_eq!((fewest_up, fewest_fatal), (Some(majority(voters)), Some(tolerance(voters) + 1)), "{voters}");
        }
    }

    #[test]
    fn zone_verdicts_and_downtime_agree_with_every_state_of_random_layouts() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..200 {
            let layout = random_layout(&mut random);
            let (voters, zones) = (layout.voters(), layout.0.len());
            let survives = (0..zones).all(|zone| outvote_the_rest(outside(&layout, 1 << zone), voters));
            assert_eq!(layout.survives_any_zone(), survives, "{layout:?}");

            let rates = FailureRates { node: random.f64(), zone: random.f64() };
            let chance = |down: u32, of: usize, rate: f64| {
                rate.powi(down.count_ones() as i32) * (1.0 - rate).powi(of as i32 - down.count_ones() as i32)
            };
            let mut expected = 0.0;
            for zones_down in subsets(zones) {
                let reachable = outside(&layout, zones_down);
                let fatal = subsets(voters).filter(|down| !outvote_the_rest(reachable & !down, voters));
                let given_zones: f64 = fatal.map(|down| chance(down, voters, rates.node)).sum();
                expected += chance(zones_down, zones, rates.zone) * given_zones;
            }
            assert!((layout.downtime(rates) - expected).abs() < 1e-9, "{layout:?} {rates:?}");
        }
    }

    #[test]
    fn survivors_agree_with_every_choice_of_voters_and_of_victims() {
        for (voters, kept, lost, at_risk) in itertools::iproduct!(1..=5, 0..=4, 0..=3, 0..=2) {
            let up = kept + lost + at_risk;
            let choices = subsets(up).filter(|chosen| chosen.count_ones() as usize == voters.min(up));
            let unharmed = subsets(at_risk).map(|spared| spared << kept | ((1 << kept) - 1));
            let left: Vec<_> = itertools::iproduct!(choices, unharmed).map(|(chosen, alive)| chosen & alive).collect();
            let held = left.iter().filter(|&&left| outvote_the_rest(left, voters)).count();
            let expected = (held == 0 || held == left.len()).then_some(held > 0);

            let survivors = Survivors::of(voters, Toll { kept, lost, at_risk });
            assert_eq!(survivors.have_quorum(), expected, "{survivors:?}");
            assert_eq!(left.iter().map(|left| left.count_ones() as usize).min(), Some(survivors.fewest));
        }
    }

    #[test]
    fn voters_are_spread_evenly() {
        let spread = |voters, zones| Layout::spread(voters, zones).0;
        assert_eq!([spread(5, 3), spread(11, 5), spread(2, 3)], [vec![2, 2, 1], vec![3, 2, 2, 2, 2], vec![1, 1]]);
    }
}
