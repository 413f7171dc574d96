//! What an export has to set, whatever the syntax.

use cluster::{Cluster, LabelSelector, Node, Taint, Version, Workload};

use super::overrides::{self, Override};
use super::reservation::Reservation;
use crate::distribution::Distribution;
use crate::plan::{self, BlockerCode, PlanError, Request};
use crate::words::count;
use crate::{Policy, Survey};

pub struct Wanted<'a> {
    pub distribution: Distribution,
    pub cluster: Option<&'a Cluster>,
    /// Whether no cluster of this distribution was read, so that its add-ons are taken to be those that it ships.
    pub is_stock: bool,
    pub control_plane: Vec<&'a Node>,
    /// Where the operator has said which nodes those are.
    pub selector: Option<LabelSelector>,
    /// `None` on a single node.
    pub taint: Option<Taint>,
    pub reservation: Reservation,
    pub(super) has_worker: bool,
    /// Those that no native setting has taken yet.
    pub(super) overrides: Vec<Override<'a>>,
    pub(super) notes: Vec<String>,
}

impl<'a> Wanted<'a> {
    pub(super) fn new(
        distribution: Distribution,
        policy: &Policy,
        survey: Option<&Survey<'a>>,
    ) -> Result<Self, PlanError> {
        let nodes = |survey: &Survey<'a>| survey.control_plane.nodes.iter().map(|id| &survey.cluster[id]).collect();
        let control_plane: Vec<_> = survey.map(nodes).unwrap_or_default();
        let mut wanted = Self {
            distribution,
            cluster: survey.map(|survey| survey.cluster),
            is_stock: survey.is_none_or(|survey| survey.distribution() != distribution),
            taint: Some(policy.taint.clone().unwrap_or_else(|| distribution.usual_taint())),
            reservation: Reservation::new(distribution, &control_plane),
            control_plane,
            selector: policy.control_plane_selector.clone(),
            has_worker: false,
            overrides: Vec::new(),
            notes: Vec::new(),
        };
        if let Some(survey) = survey {
            wanted.fit_to(survey)?;
            wanted.notes.extend(wanted.reservation.overflow(survey));
        }
        wanted.notes.extend(wanted.reservation.notes(&wanted.control_plane));
        if !policy.labels.is_empty() {
            wanted
                .notes
                .push("The policy's labels are in none of these files: `apply` and the controller set them.".into());
        }
        Ok(wanted)
    }

    fn fit_to(&mut self, survey: &Survey<'a>) -> Result<(), PlanError> {
        let (nodes, found) = (survey.cluster.nodes.len(), survey.distribution());
        if found != self.distribution && found != Distribution::Unknown {
            self.notes.push(format!("This cluster looks like {}, not {}.", found.title(), self.distribution.title()));
        }
        if survey.control_plane.nodes.is_empty() {
            self.has_worker = true;
            self.notes.push(match found.has_no_control_plane_nodes_by_design() {
                true => {
                    "The control plane has no nodes, so it is isolated already. This is for one that has.".to_owned()
                }
                false => "No control-plane node was found: --control-plane-selector names them.".to_owned(),
            });
            return Ok(());
        }
        if nodes == 1 && survey.policy.taint.is_none() {
            self.taint = None;
            return Ok(());
        }
        let plan = plan::plan(survey, &Request::default())?;
        self.taint = plan.taint.as_ref().and_then(|text| text.parse().ok()).or(self.taint.take());
        self.has_worker = plan.blockers.iter().all(|blocker| blocker.code != BlockerCode::NoWorker);
        if nodes == 1 {
            self.notes.push(
                "This cluster has a single node: until a worker joins, reserve resources and do not taint.".to_owned(),
            );
        } else if !plan.safe {
            let blockers = count(plan.blockers.len(), "blocker");
            self.notes.push(format!("This taint is not safe yet: `quarterdeck plan` lists {blockers}."));
        }
        if let Some(taint) = &self.taint {
            self.overrides = overrides::needed(survey, &plan, taint, &mut self.notes);
        }
        Ok(())
    }

    pub fn version(&self) -> Version {
        self.cluster.map_or(Version::NEWEST, Cluster::version)
    }

    /// The taint, and those that the whole control plane has, for settings whose list replaces the one before.
    pub fn all_taints(&self) -> Vec<Taint> {
        let Some(taint) = &self.taint else { return Vec::new() };
        let is_kept = |other: &&Taint| {
            // One that the API server would refuse comes from an edited file, and has no place in a template.
            let is_valid = other.to_string().parse::<Taint>().is_ok_and(|parsed| parsed == **other);
            let is_shared = self.control_plane.iter().all(|node| node.spec.taints.contains(other));
            is_valid && is_shared && !other.is_automatic() && !taint.takes_the_place_of(other)
        };
        let present = self.control_plane.iter().take(1).flat_map(|node| &node.spec.taints);
        [taint].into_iter().chain(present.filter(is_kept)).cloned().collect()
    }

    /// Takes the overrides that add a toleration and for which `place` knows a native setting.
    pub fn take_overrides<T>(&mut self, place: impl Fn(&'a Workload) -> Option<T>) -> Vec<(T, Override<'a>)> {
        let mut taken = Vec::new();
        for each in std::mem::take(&mut self.overrides) {
            match place(each.workload).filter(|_| each.spread_patch.is_none()) {
                Some(place) => taken.push((place, each)),
                None => self.overrides.push(each),
            }
        }
        taken
    }
}
