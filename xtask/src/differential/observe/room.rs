//! Adds the workers that `capacity` names, or applies what `fit` has judged, and looks for a pod that stays Pending.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::Bench;
use super::census::{Census, app_of, is_deleted, withstands};
use super::restarts::restart;
use super::stage::{Stage, dump};
use crate::differential::Product;
use crate::differential::case::{CONTROL_PLANE, Failure, Loss, is_workload, items, name_of};
use crate::differential::generate::room as generate;
use crate::differential::record::Restart;
use crate::differential::room::{Applied, Sized};
use crate::lab::{PATIENCE, path_of, text, wait_for};

const GOALS: [&str; 3] = ["isolate", "node", "zone"];
const ZONE: &str = "topology.kubernetes.io/zone";
/// How many orders are replayed with one worker fewer.
const REPLAYS: usize = 3;
const MOST_CHANGES: usize = 5;

impl Bench {
    fn on_a_stage<T>(&mut self, version: &str, play: impl FnOnce(&mut Stage) -> Result<T>) -> Result<T> {
        let reusable =
            self.stage.take().filter(|it| it.version == version && !it.notices_losses && it.age() < super::TURN);
        let mut stage = reusable.map_or_else(|| Stage::start(version, false), Ok)?;
        let played = play(&mut stage)?;
        self.stage = Some(stage);
        Ok(played)
    }

    /// The seed also picks the goal.
    pub fn size(&mut self, seed: u64, version: &str, product: &dyn Product) -> Result<Sized> {
        let goal = seed as usize % GOALS.len();
        self.on_a_stage(version, |stage| {
            stage.build(&generate::to_isolate(seed, GOALS[goal] == "zone", version))?;
            stage.settle()?;
            let before = dump(&stage.lab)?;
            let arguments = ["capacity".to_owned(), format!("--taint={CONTROL_PLANE}:NoSchedule")];
            let answer = product.answer(&before, &arguments)?["goals"][goal].take();
            let workers = answer["workersNeeded"].as_u64().context("no number of workers is named")? as usize;
            let counts = answer["zones"].as_object().into_iter().flatten();
            let mut zones: Vec<_> =
                counts.flat_map(|(zone, it)| vec![Some(zone.as_str()); it.as_u64().unwrap_or(0) as usize]).collect();
            zones.resize(workers, None);
            let excused = items(&answer["notCured"]).iter().map(|it| text(&it["name"])).collect();
            let trial = Trial { goal: GOALS[goal], version, excused, example: &answer["example"] };

            let pending = trial.play(stage, &zones, None)?;
            let mut is_fewest = (workers > 0).then_some(false);
            for order in (0..REPLAYS).filter(|_| workers > 0) {
                stage.restore(&before)?;
                let mut fewer = zones.clone();
                let without = fewer.remove(order * (workers - 1) / (REPLAYS - 1));
                if !trial.play(stage, &fewer, Some(Replay { order, without }))?.is_empty() {
                    is_fewest = Some(true);
                    break;
                }
            }
            Ok(Sized { goal: GOALS[goal], workers, pending, is_fewest, before })
        })
    }

    /// One change after another, up to the first that stalls. Each is judged on a fresh dump.
    pub fn change(&mut self, seed: u64, version: &str, product: &dyn Product) -> Result<Vec<Applied>> {
        self.on_a_stage(version, |stage| {
            stage.build(&generate::to_change(seed, version))?;
            let (mut census, mut changes) = (stage.settle()?, Vec::new());
            while changes.len() < MOST_CHANGES && stuck(stage, &census).is_empty() {
                let manifests = generate::change(seed, changes.len(), &stage.workloads);
                let (mut file, before) = (tempfile::NamedTempFile::new()?, dump(&stage.lab)?);
                write!(file, "{}", json!({"apiVersion": "v1", "kind": "List", "items": manifests}))?;
                let fits =
                    product.answer(&before, &["fit".to_owned(), file.path().display().to_string()])?["fits"].as_bool();

                let output = stage
                    .lab
                    .command("kubectl")?
                    .args(["apply", "--validate=false", "-f"])
                    .arg(file.path())
                    .output()?;
                ensure!(output.status.success(), "kubectl apply failed: {}", String::from_utf8_lossy(&output.stderr));
                for workload in manifests.iter().filter(|it| is_workload(it)) {
                    stage.workloads.retain(|old| name_of(old) != name_of(workload));
                    stage.workloads.push(workload.clone());
                }
                census = stage.settle()?;
                changes.push(Applied { fits, stuck: stuck(stage, &census), manifests, before });
            }
            Ok(changes)
        })
    }
}

/// The workloads with a pod that has no node, or is refused.
fn stuck(stage: &Stage, census: &Census) -> Vec<String> {
    let short = stage.workloads.iter().filter(|it| census.pending(it) > 0 || census.is_refused(it));
    short.map(|it| name_of(it).to_owned()).collect()
}

struct Trial<'t> {
    goal: &'t str,
    version: &'t str,
    /// The workloads that no worker is said to cure.
    excused: BTreeSet<&'t str>,
    /// The workload that is said to suffer with one worker fewer, which steers the choice of an order.
    example: &'t Value,
}

/// A play with one worker fewer, in an order that is meant to be unkind.
#[derive(Clone, Copy)]
struct Replay<'t> {
    order: usize,
    /// The zone of the worker that is left out.
    without: Option<&'t str>,
}

impl Trial<'_> {
    /// Adds a worker in each of `zones`, does what the goal says, and gives the workloads that are left short.
    fn play(&self, stage: &mut Stage, zones: &[Option<&str>], replay: Option<Replay>) -> Result<Vec<String>> {
        let taint = generate::control_plane_taint();
        let control_plane = stage.lab.list(&format!("/api/v1/nodes?labelSelector={CONTROL_PLANE}"))?;
        for node in &control_plane {
            stage.lab.patch(&path_of(node), &json!({"spec": {"taints": [taint]}}))?;
        }
        // A new node's DaemonSet pods come before any other.
        stage.while_holding_the_scheduler(|| {
            for (index, zone) in zones.iter().enumerate() {
                stage.lab.create(&generate::machine(&format!("new-{index}"), *zone, self.version))?;
            }
            wait_for("the workers to join", PATIENCE, || {
                let nodes = stage.lab.list("/api/v1/nodes")?;
                Ok(nodes.iter().all(|node| items(&node["spec"]["taints"]).iter().all(|it| it["key"] == CONTROL_PLANE)))
            })
        })?;
        let census = stage.settle()?;
        let names: Vec<_> = control_plane.iter().map(|node| name_of(node).to_owned()).collect();
        empty(stage, &census, &names, replay.is_some_and(|it| it.order != 1))?;
        let census = stage.settle()?;
        let short = self.short(stage, &census);
        let is_a_rollout = replay.is_some() && text(&self.example["reason"]).contains("rollout");
        if !short.is_empty() {
            return Ok(short);
        } else if self.goal == "isolate" || is_a_rollout {
            return self.first_stalled_rollout(stage, replay);
        }
        let nodes = self.fullest(stage, &census, replay)?;
        if replay.is_some() {
            let cordon = json!({"spec": {"unschedulable": true}});
            nodes.iter().try_for_each(|node| stage.lab.patch(&format!("/api/v1/nodes/{node}"), &cordon).map(drop))?;
            stage.catch_up()?;
            empty(stage, &census, &nodes, true)?;
        } else {
            stage.failed.lost = nodes.iter().cloned().collect();
            stage.lose(&Loss { nodes, zone: None, failure: Failure::NoNetwork })?;
        }
        Ok(self.short(stage, &stage.settle()?))
    }

    fn short(&self, stage: &Stage, census: &Census) -> Vec<String> {
        let is_a_daemon_set =
            |name: &String| stage.workloads.iter().any(|it| name_of(it) == name && it["kind"] == "DaemonSet");
        let counts = |name: &String| {
            !self.excused.contains(name.as_str()) && (stage.failed.lost.is_empty() || !is_a_daemon_set(name))
        };
        stuck(stage, census).into_iter().filter(counts).collect()
    }

    /// A replay restarts everything twice, and the example again after each other workload.
    fn first_stalled_rollout(&self, stage: &Stage, replay: Option<Replay>) -> Result<Vec<String>> {
        let rolls = |it: &&Value| it["kind"] != "DaemonSet" && !self.excused.contains(app_of(it));
        let mut workloads: Vec<_> = stage.workloads.iter().filter(rolls).collect();
        fastrand::Rng::with_seed(replay.map_or(0, |it| it.order as u64)).shuffle(&mut workloads);
        let example = workloads.iter().find(|it| replay.is_some() && self.example["name"] == name_of(it));
        let turns = workloads.iter().cycle().take(workloads.len() * (1 + usize::from(replay.is_some())));
        for workload in turns.flat_map(|other| example.into_iter().chain([other])) {
            if restart(stage, workload)? != Restart::LeftNoPodPending {
                return Ok(vec![name_of(workload).to_owned()]);
            }
        }
        Ok(Vec::new())
    }

    /// The node or zone with the most CPU requested. A replay may take the next, and spares the zone that lacks a worker.
    fn fullest(&self, stage: &Stage, census: &Census, replay: Option<Replay>) -> Result<Vec<String>> {
        let mut groups = BTreeMap::<_, (u64, Vec<_>)>::new();
        for node in stage.lab.list("/api/v1/nodes")? {
            let key = if self.goal == "zone" { text(&node["metadata"]["labels"][ZONE]) } else { name_of(&node) };
            let (cpu, names) = groups.entry(key.to_owned()).or_default();
            *cpu += census
                .pods()
                .filter(|pod| pod["spec"]["nodeName"] == name_of(&node) && !is_deleted(pod))
                .map(cpu_of)
                .sum::<u64>();
            names.push(name_of(&node).to_owned());
        }
        groups.retain(|key, _| replay.and_then(|it| it.without) != Some(key.as_str()));
        let mut groups: Vec<_> = groups.into_values().collect();
        groups.sort_by_key(|(cpu, _)| Reverse(*cpu));
        Ok(groups.swap_remove(replay.map_or(0, |it| it.order / 2) % groups.len()).1)
    }
}

/// Deletes the pods of these nodes, but for the agent's. Small ones that go first, one by one, leave the least room.
fn empty(stage: &Stage, census: &Census, nodes: &[String], one_by_one: bool) -> Result<()> {
    let is_there = |pod: &&Value| nodes.iter().any(|node| pod["spec"]["nodeName"] == *node);
    let mut leaving: Vec<_> =
        census.pods().filter(is_there).filter(|pod| !withstands(pod, &generate::control_plane_taint())).collect();
    leaving.sort_by_key(|pod| cpu_of(pod));
    for pod in leaving {
        stage.lab.delete(&path_of(pod))?;
        if one_by_one {
            stage.catch_up()?;
        }
    }
    Ok(())
}

/// Every generated pod requests less than one CPU, which the server writes in thousandths.
fn cpu_of(pod: &Value) -> u64 {
    text(&pod["spec"]["containers"][0]["resources"]["requests"]["cpu"]).trim_end_matches('m').parse().unwrap_or(0)
}
