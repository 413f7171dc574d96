//! Finds the fewest workers with which a question gets as good an answer as with any number, by asking it of one grown
//! cluster after another.

use std::collections::BTreeMap;

use cluster::{Cluster, Node, NodeSet, Text, WorkloadId, WorkloadType, keys};
use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;
use simulate::{PodToSchedule, Resources, filters};

use super::{
    Batch, MOST_NODES, NewWorkers, Pool, Pools, Size, WorkerError, describe, grown, new_names, node_named, worker,
};
use crate::{ObjectRef, Survey};

/// With no more ways than this to place one worker fewer, each is tried.
const MOST_PLACEMENTS: usize = 10;
/// In a larger cluster each trial is dear, and advice spreads its workers evenly without trying other zones.
const MOST_PODS_TO_TRY_ZONES: usize = 200;
const MOST_RETRIES: usize = 4;
/// Pods of different workloads that keep apart are taken to need no more nodes than this.
const MOST_NODES_FOR_RULES: usize = 32;

/// What is wrong with one workload.
#[derive(Clone, Debug, Default)]
pub(crate) struct Trouble {
    /// How many of its pods have no place. At least 1.
    pub pods: usize,
    pub reason: String,
    /// What they run out of, as `capacity` names it.
    pub limits: Vec<Text>,
    /// Only a spread over zones keeps them out. How many they are then depends on where the pods stood, not on room.
    pub is_zone_skew: bool,
}

pub(crate) type Troubles = BTreeMap<WorkloadId, Trouble>;

/// How many workers are added, by pool and zone.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Addition(pub BTreeMap<(usize, Option<Text>), usize>);

#[derive(Clone)]
pub(crate) struct Need {
    pub addition: Addition,
    /// What is left with those workers, and with any number.
    pub lasting: Troubles,
    /// What else there is with one worker fewer.
    pub just_short: Troubles,
}

/// The advice of `plan`, `outage` and `drain`, where room is the cause.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MoreWorkers {
    /// The fewest that cure all that workers can.
    pub count: usize,
    /// What they are like, and in which zones.
    pub description: String,
    /// The workloads that they help.
    pub cures: Vec<ObjectRef>,
    /// Added to those given, these flags show it.
    pub flags: Vec<String>,
}

pub(crate) struct Search<'s> {
    survey: &'s Survey<'s>,
    pub pools: Vec<Pool>,
    /// The only pool that may grow.
    chosen: Option<usize>,
    size: Size,
    tries_zones: bool,
}

/// Whether more workers would leave as much.
pub(crate) fn is_excused(lasting: &Troubles, id: WorkloadId, trouble: &Trouble) -> bool {
    lasting.get(&id).is_some_and(|it| trouble.pods <= it.pods || (trouble.is_zone_skew && it.is_zone_skew))
}

impl Addition {
    pub fn total(&self) -> usize {
        self.0.values().sum()
    }

    pub fn of_pool(&self, pool: usize) -> Vec<(Option<Text>, usize)> {
        self.0.iter().filter(|((own, _), _)| *own == pool).map(|((_, zone), count)| (zone.clone(), *count)).collect()
    }

    pub fn total_of(&self, pool: usize) -> usize {
        self.of_pool(pool).iter().map(|(_, count)| count).sum()
    }

    fn with_pool(&self, pool: usize, zones: impl IntoIterator<Item = (Option<Text>, usize)>) -> Self {
        let mut counts = self.0.clone();
        counts.retain(|(own, _), _| *own != pool);
        counts.extend(zones.into_iter().map(|(zone, count)| ((pool, zone), count)));
        counts.retain(|_, count| *count > 0);
        Self(counts)
    }
}

impl<'s> Search<'s> {
    pub fn new(survey: &'s Survey<'s>) -> Self {
        let tries_zones = survey.cluster.pods.len() <= MOST_PODS_TO_TRY_ZONES;
        Self { survey, pools: Pools::find(survey).0, chosen: None, size: Size::default(), tries_zones }
    }

    /// A search among workers like one node, or of one size.
    pub fn among(survey: &'s Survey<'s>, like: Option<&Text>, size: Size) -> Result<Self, WorkerError> {
        let mut search = Self { size, tries_zones: true, ..Self::new(survey) };
        if let Some(node) = like.map(|name| node_named(survey.cluster, name)).transpose()? {
            let pool = search.pools.iter().position(|pool| pool.nodes.contains(node)).unwrap_or(0);
            (search.pools[pool].like, search.chosen) = (node, Some(pool));
        }
        Ok(search)
    }

    fn batches(&self, addition: &Addition) -> Vec<Batch> {
        let batch = |((pool, zone), &count): (&(usize, Option<Text>), &usize)| Batch {
            like: self.pools[*pool].like,
            zone: zone.clone(),
            size: self.size,
            count,
        };
        addition.0.iter().map(batch).collect()
    }

    /// Asks a question of the cluster with these workers.
    pub fn with<T>(&self, addition: &Addition, ask: impl FnOnce(&Survey) -> T) -> T {
        if addition.total() == 0 {
            return ask(self.survey);
        }
        ask(&Survey::new(&grown(self.survey, &self.batches(addition)), self.survey.policy))
    }

    /// The nodes of each pool in `grown`, the cluster with these workers.
    pub fn members(&self, grown: &Cluster, addition: &Addition) -> Vec<NodeSet> {
        let (cluster, mut names) = (self.survey.cluster, new_names(self.survey.cluster));
        let of_pool = |(index, pool): (usize, &Pool)| {
            let names =
                cluster.node_names(&pool.nodes).into_iter().chain(names.by_ref().take(addition.total_of(index)));
            names.filter_map(|name| grown.node_named(&name)).collect()
        };
        self.pools.iter().enumerate().map(of_pool).collect()
    }

    /// False where it is plain, with no trial, that no worker would.
    pub fn could_help(&self, troubles: &Troubles) -> bool {
        !self.pods_by_pool(troubles).is_empty()
    }

    fn machine(&self, pool: usize, zone: Option<Text>) -> Node {
        worker(
            self.survey,
            &Batch { like: self.pools[pool].like, zone, size: self.size, count: 1 },
            &"new-worker".into(),
        )
    }

    pub fn describe(&self, addition: &Addition) -> String {
        let batches = self.batches(addition);
        batches.chunk_by(|a, b| a.like == b.like).map(|alike| describe(self.survey.cluster, alike)).join("; and ")
    }

    /// The `--add-node` flags that give the same cluster, with no more said than they need.
    pub fn flags(&self, addition: &Addition) -> Vec<String> {
        let (cluster, usual) = (self.survey.cluster, &self.pools[0]);
        let spread = usual.spread(cluster, &usual.own_zones(cluster), addition.total());
        let values = match self.chosen.is_none() && *addition == Addition::default().with_pool(0, spread) {
            true if addition.total() == 0 => Vec::new(),
            true => vec![NewWorkers { like: None, count: addition.total(), size: self.size, zone: None }],
            false => {
                let value = |Batch { like, zone, size, count }| NewWorkers {
                    like: Some(cluster[like].name().clone()),
                    count,
                    size,
                    zone,
                };
                self.batches(addition).into_iter().map(value).collect()
            }
        };
        values.iter().flat_map(|value| ["--add-node".to_owned(), value.to_string()]).collect()
    }

    /// `None` where no worker helps. `troubles` are those of the cluster as it is.
    pub fn advice(
        &self,
        troubles: Troubles,
        trial: impl Fn(&Survey, Option<&Troubles>) -> Troubles,
    ) -> Option<(MoreWorkers, Addition)> {
        let Need { addition, lasting, .. } = self.fewest(&Addition::default(), troubles.clone(), trial);
        let cured = troubles.iter().filter(|&(&id, it)| !is_excused(&lasting, id, it));
        let cures = cured.map(|(&id, _)| (&self.survey.cluster[id]).into()).collect_vec();
        let advice = || MoreWorkers {
            count: addition.total(),
            description: self.describe(&addition),
            cures,
            flags: self.flags(&addition),
        };
        (addition.total() > 0).then(advice).map(|advice| (advice, addition))
    }

    /// No pool gets fewer than in `start`, which leaves `troubles`. A trial that is given the lasting troubles may stop
    /// at the first one beyond them.
    pub fn fewest(
        &self,
        start: &Addition,
        troubles: Troubles,
        trial: impl Fn(&Survey, Option<&Troubles>) -> Troubles,
    ) -> Need {
        // What plenty of workers leave, no number cures. That trial can bring to light that another pool is short.
        let (mut seen, mut best, mut lasting) = (troubles.clone(), start.clone(), troubles.clone());
        for _ in 0..=self.pools.len() {
            let plenty = self.plenty(start, &seen);
            if plenty.0.keys().all(|key| best.0.contains_key(key)) && (best != *start || plenty == best) {
                break;
            }
            lasting = self.with(&plenty, |survey| trial(survey, None));
            lasting.iter().for_each(|(&id, trouble)| _ = seen.entry(id).or_insert_with(|| trouble.clone()));
            best = plenty;
        }

        // Chance can hide a lasting trouble from one trial, and then hardly a worker can be spared.
        let mut need = self.pare_down((start, &troubles), (&best, &lasting), &trial);
        for _ in 0..MOST_RETRIES {
            if best == *start || need.addition.total() + 1 < best.total() {
                break;
            }
            lasting.extend(need.just_short);
            need = self.pare_down((start, &troubles), (&best, &lasting), &trial);
        }
        need
    }

    /// The fewest between `start` and `plenty`, each of which comes with the troubles that it leaves.
    fn pare_down(
        &self,
        (start, troubles): (&Addition, &Troubles),
        (plenty, lasting): (&Addition, &Troubles),
        trial: &impl Fn(&Survey, Option<&Troubles>) -> Troubles,
    ) -> Need {
        let mut best = plenty.clone();
        let mut tried = BTreeMap::from([(best.clone(), lasting.clone()), (start.clone(), troubles.clone())]);
        let mut is_enough = |addition: &Addition| {
            let play = || self.with(addition, |survey| trial(survey, Some(lasting)));
            tried.entry(addition.clone()).or_insert_with(play).iter().all(|(&id, it)| is_excused(lasting, id, it))
        };
        if is_enough(start) {
            best = start.clone();
        }
        // The usual pool comes last, so that it takes the pods which could go to several.
        for pool in (0..self.pools.len()).rev() {
            let least = start.total_of(pool);
            if best.total_of(pool) > least {
                best = self.shrink(best, pool, least, &mut is_enough);
            }
        }
        let is_beyond = |(id, it): &(WorkloadId, Trouble)| !is_excused(lasting, *id, it);
        let one_fewer = tried.iter().filter(|(addition, _)| addition.total() + 1 == best.total());
        let just_short = one_fewer.flat_map(|(_, troubles)| troubles.clone()).filter(is_beyond).collect();
        Need { lasting: tried.remove(&best).unwrap_or_default(), addition: best, just_short }
    }

    /// Takes from one pool what it can spare.
    fn shrink(
        &self,
        mut best: Addition,
        pool: usize,
        least: usize,
        is_enough: &mut impl FnMut(&Addition) -> bool,
    ) -> Addition {
        let (cluster, own) = (self.survey.cluster, &self.pools[pool]);
        let zones = own.possible_zones(cluster);
        let even = |count| best.with_pool(pool, own.spread(cluster, &zones, count));
        // From below, since a trial with too few workers stops early, and one with enough is played to its end.
        let count = lowest(least, best.total_of(pool), least + 1, |count| is_enough(&even(count)));
        if count < best.total_of(pool) {
            best = even(count);
            if !self.tries_zones {
                return best;
            }
        }
        // A volume or a rule may want the workers in one zone.
        for (zone, count) in best.of_pool(pool).into_iter().filter(|_| zones.len() > 1) {
            let with = |count| best.with_pool(pool, best.of_pool(pool).into_iter().chain([(zone.clone(), count)]));
            let least = count.saturating_sub(best.total_of(pool) - least);
            best = with(lowest(least, count, count - 1, |count| is_enough(&with(count))));
        }
        while best.total_of(pool) > least {
            let ways = zones
                .iter()
                .combinations_with_replacement(best.total_of(pool) - 1)
                .take(MOST_PLACEMENTS + 1)
                .collect_vec();
            let is_few = ways.len() <= MOST_PLACEMENTS;
            let placed = |way: Vec<&Option<Text>>| best.with_pool(pool, way.into_iter().cloned().counts());
            match ways.into_iter().filter(|_| is_few).map(placed).find(|it| is_enough(it)) {
                Some(fewer) => best = fewer,
                None => break,
            }
        }
        // A zone that the pool is not in yet is the last choice.
        let usual = own.own_zones(cluster);
        let at_home = best.with_pool(pool, own.spread(cluster, &usual, best.total_of(pool)));
        if best.of_pool(pool).iter().any(|(zone, _)| !usual.contains(zone)) && is_enough(&at_home) {
            at_home
        } else {
            best
        }
    }

    /// More than enough, in each zone of each pool that could help.
    fn plenty(&self, start: &Addition, troubles: &Troubles) -> Addition {
        let mut plenty = start.clone();
        for (pool, pods) in self.pods_by_pool(troubles) {
            let (by_room, by_rules) = (self.nodes_for(pool, &pods), nodes_for_rules(&pods));
            let zones = self.pools[pool].possible_zones(self.survey.cluster);
            // One may be lost, and one is for the rollouts.
            let each = (start.total_of(pool) + 2 * by_room + by_rules + 2).min(MOST_NODES / zones.len());
            plenty = plenty.with_pool(pool, zones.into_iter().map(|zone| (zone, each)));
        }
        plenty
    }

    /// How many workers of a pool these pods would fill.
    fn nodes_for(&self, pool: usize, pods: &[(PodToSchedule, usize)]) -> usize {
        let (cluster, like) = (self.survey.cluster, self.pools[pool].like);
        let mut room = Resources::of(self.machine(pool, None).allocatable());
        let is_daemon = |&&pod: &&_| cluster[cluster.workload_of(pod)].r#type == WorkloadType::DaemonSet;
        cluster
            .pods_on(like)
            .iter()
            .filter(is_daemon)
            .for_each(|&pod| room.subtract(self.survey.model().requests(pod)));
        let drivers = cluster.csi_nodes.named(cluster[like].name()).into_iter().flat_map(|it| &it.spec.drivers);
        let attach_limit = drivers.filter_map(|it| it.allocatable.count).min();
        let share = |(pod, count): &(PodToSchedule, usize)| {
            let by_size = pod.requests.iter().filter(|(_, it)| *it > 0).map(|(name, it)| room.get(name) / it);
            let by_claims =
                attach_limit.and_then(|limit| i64::from(limit).checked_div(pod.spec.claim_names().count() as i64));
            *count as f64 / by_size.chain(by_claims).min().unwrap_or(1).max(1) as f64
        };
        pods.iter().map(share).sum::<f64>().ceil() as usize
    }

    /// The pods in trouble, each under the pool whose growth could help it.
    fn pods_by_pool(&self, troubles: &Troubles) -> BTreeMap<usize, Vec<(PodToSchedule, usize)>> {
        let (cluster, model) = (self.survey.cluster, self.survey.model());
        let growing = (0..self.pools.len()).filter(|&pool| self.chosen.is_none_or(|chosen| chosen == pool));
        let in_each_zone = |pool: usize| {
            self.pools[pool].possible_zones(cluster).into_iter().map(move |zone| (pool, self.machine(pool, zone)))
        };
        let machines = growing.flat_map(in_each_zone).collect_vec();
        let mut by_pool = BTreeMap::<_, Vec<_>>::new();
        for (&id, trouble) in troubles {
            let Some(pod) = PodToSchedule::next(model, id, None) else { continue };
            // New workers can also draw other pods away from the only ones that this may use.
            let is_crowded_out = || {
                let mut nodes = model.nodes_selected_by(&pod.spec);
                filters::pinning_volumes(model, &pod).iter().for_each(|(_, reaching)| nodes.keep_only(reaching));
                self.pools.iter().any(|pool| pool.nodes.overlaps(&nodes))
            };
            // The ordinals of a StatefulSet each have their own volumes, and one stands for them here.
            let has_other_volumes = cluster[id].r#type == WorkloadType::StatefulSet && cluster[id].pods.len() > 1;
            let usable = machines
                .iter()
                .find(|(_, node)| takes(node, &pod) && (has_other_volumes || reaches(cluster, node, &pod)));
            if let Some((pool, _)) = usable.or(machines.first().filter(|_| is_crowded_out())) {
                by_pool.entry(*pool).or_default().push((pod, trouble.pods));
            }
        }
        by_pool
    }

    /// The first pool that is open to the pod.
    pub fn pool_for(&self, pod: &PodToSchedule) -> Option<usize> {
        let cluster = self.survey.cluster;
        let is_open = |node: &Node| is_open_to(node, pod) && reaches(cluster, node, pod);
        let has_one = |(index, pool): &(usize, &Pool)| {
            is_open(&self.machine(*index, None)) || pool.nodes.iter().any(|node| is_open(&cluster[node]))
        };
        self.pools.iter().enumerate().find(has_one).map(|(index, _)| index)
    }
}

fn is_open_to(node: &Node, pod: &PodToSchedule) -> bool {
    pod.spec.selects(node) && node.spec.taints.iter().all(|taint| !taint.is_hard() || pod.spec.tolerates(taint))
}

fn takes(node: &Node, pod: &PodToSchedule) -> bool {
    is_open_to(node, pod) && pod.requests.fits_in(&Resources::of(node.allocatable()))
}

fn reaches(cluster: &Cluster, node: &Node, pod: &PodToSchedule) -> bool {
    let volumes = pod.spec.claim_names().filter_map(|claim| cluster.volume_of(&pod.namespace, claim));
    volumes
        .filter_map(|it| it.spec.node_affinity.required.as_ref())
        .all(|it| it.matches(node.name(), &node.metadata.labels))
}

/// How many workers it may take to keep apart the pods that must be.
fn nodes_for_rules(pods: &[(PodToSchedule, usize)]) -> usize {
    let keeps_apart = |(pod, _): &&(PodToSchedule, usize)| {
        let spreads = pod.spec.topology_spread_constraints.iter().filter(|it| it.is_hard()).map(|it| &it.topology_key);
        let mut keys = spreads.chain(pod.spec.required_anti_affinity().iter().map(|it| &it.topology_key));
        keys.any(|key| key != keys::ZONE) || pod.spec.host_ports().next().is_some()
    };
    let counts = || pods.iter().filter(keeps_apart).map(|(_, count)| *count);
    counts().sum::<usize>().min(MOST_NODES_FOR_RULES).max(counts().max().unwrap_or(0))
}

/// The lowest number from `least` that is enough, given that `most` is. It starts at `guess`, in steps that double.
fn lowest(mut least: usize, mut most: usize, guess: usize, mut is_enough: impl FnMut(usize) -> bool) -> usize {
    let (mut next, mut step, mut directions) = (guess, 1, [false; 2]);
    while least < most {
        let count = if directions == [true; 2] { least.midpoint(most) } else { next.clamp(least, most - 1) };
        if is_enough(count) {
            (most, next, directions[0]) = (count, count.saturating_sub(step), true);
        } else {
            (least, next, directions[1]) = (count + 1, count + step, true);
        }
        step *= 2;
    }
    most
}

#[cfg(test)]
mod tests {
    use super::{Trouble, Troubles, is_excused};

    #[test]
    fn a_zone_skew_that_workers_do_not_cure_asks_for_none_however_many_pods_it_holds() {
        let cluster = sketch::Sketch::with_nodes(1, 1).with(sketch::deployment("a/web")).cluster();
        let id = cluster.workload_ids().next().unwrap();
        let trouble = |pods, is_zone_skew| Trouble { pods, is_zone_skew, ..Trouble::default() };
        let lasting = Troubles::from([(id, trouble(20, true))]);
        assert!(is_excused(&lasting, id, &trouble(21, true)));
        assert!(!is_excused(&lasting, id, &trouble(21, false)));
        assert!(!is_excused(&Troubles::new(), id, &trouble(1, true)));
    }

    #[test]
    fn the_lowest_number_is_found_from_any_guess_and_the_one_below_it_is_tried() {
        for (answer, guess) in itertools::iproduct!(0..=20, 0..25) {
            let mut tried = Vec::new();
            let found = super::lowest(0, 20, guess, |count| {
                tried.push(count);
                count >= answer
            });
            assert_eq!(found, answer);
            assert!(answer == 0 || tried.contains(&(answer - 1)));
        }
    }
}
