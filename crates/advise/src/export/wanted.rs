//! What an export has to set, whatever the syntax.

use cluster::{Cluster, LabelSelector, Node, Taint, Version, Workload};

use super::overrides::{self, Override};
use super::reservation::Reservation;
use crate::distribution::Distribution;
use crate::instructions::File;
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
    /// For the Plans of the system-upgrade-controller that the taint would shut out.
    pub(super) plan_patches: Vec<File>,
    /// For each file that sets the taint.
    pub(super) taint_warnings: Vec<String>,
    /// For each file that reserves resources.
    pub(super) reservation_warnings: Vec<String>,
    /// What else the distribution's usual setting would do to this cluster.
    pub(super) side_effect: Option<String>,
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
            is_stock: survey.is_none_or(|survey| survey.distribution().detected_as() != distribution.detected_as()),
            taint: None,
            reservation: Reservation::new(distribution, &control_plane),
            control_plane,
            selector: policy.control_plane_selector.clone(),
            has_worker: false,
            overrides: Vec::new(),
            plan_patches: Vec::new(),
            taint_warnings: Vec::new(),
            reservation_warnings: Vec::new(),
            side_effect: None,
            notes: Vec::new(),
        };
        wanted.taint = Some(policy.taint.clone().unwrap_or_else(|| wanted.usual_taint()));
        if let Some(survey) = survey {
            wanted.fit_to(survey)?;
            wanted.side_effect = distribution.side_effect(survey.cluster, &survey.control_plane.nodes);
            wanted.reservation_warnings.extend(wanted.reservation.overflow(survey));
        }
        wanted.reservation_warnings.extend(wanted.reservation.no_gain(&wanted.control_plane));
        wanted.reservation_warnings.extend(wanted.reservation.cautions());
        let caution = match distribution.runs_as_host_processes() {
            true => "The reserved amounts are a start: raise them to what the control plane uses at its busiest.",
            false => "The eviction threshold is what protects static pods. A larger reservation only leaves them less.",
        };
        wanted.notes.push(caution.to_owned());
        if !policy.labels.is_empty() {
            wanted
                .notes
                .push("The policy's labels are in none of these files: `apply` and the controller set them.".into());
        }
        Ok(wanted)
    }

    fn fit_to(&mut self, survey: &Survey<'a>) -> Result<(), PlanError> {
        let (nodes, found) = (survey.cluster.nodes.len(), survey.distribution());
        if self.is_stock && found != Distribution::Unknown {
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
            self.taint_warnings.push(
                "This cluster has a single node: until a worker joins, reserve resources and do not taint.".to_owned(),
            );
        } else if !plan.safe {
            let blockers = count(plan.blockers.len(), "blocker");
            self.taint_warnings.push(format!("This taint is not safe yet: `quarterdeck plan` lists {blockers}."));
        }
        if let Some(taint) = &self.taint {
            self.overrides = overrides::needed(survey, &plan, taint, &mut self.notes);
            self.plan_patches = super::owners::upgrade_plans(survey, taint);
        }
        Ok(())
    }

    /// `None` where no cluster was read, or it names no version.
    pub fn version(&self) -> Option<Version> {
        let cluster = self.cluster?;
        let kubelets = cluster.nodes.iter().map(|node| node.status.node_info.kubelet_version.as_str());
        let is_named =
            kubelets.chain(cluster.coverage.server_version.as_deref()).any(|it| Version::parse(it).is_some());
        is_named.then(|| cluster.version())
    }

    /// Whether the whole control plane has a change that came with these patch releases, given as minor and patch
    /// numbers, oldest first. `None` where its versions are not known.
    pub fn runs_at_least(&self, releases: &[(u32, u32)]) -> Option<bool> {
        let release_of = |node: &&Node| {
            let text = &node.status.node_info.kubelet_version;
            let patch = text.split('.').nth(2)?.split(['+', '-']).next()?.parse::<u32>().ok()?;
            Some((Version::parse(text)?.0, patch))
        };
        let has_it = |release: (u32, u32)| match releases.iter().find(|first| first.0 == release.0) {
            Some(first) => release >= *first,
            None => releases.last().is_some_and(|last| release > *last),
        };
        self.control_plane.iter().filter_map(release_of).map(has_it).min().filter(|_| !self.is_stock)
    }

    pub fn usual_taint(&self) -> Taint {
        self.distribution.usual_taint(self.version().unwrap_or(Version::NEWEST))
    }

    /// For a distribution that sets its usual taint whichever is asked for.
    pub fn warn_of_usual_taint(&mut self) {
        let (title, usual) = (self.distribution.title(), self.usual_taint());
        let warning = match self.taint.as_ref().filter(|&taint| *taint != usual) {
            None => return,
            Some(taint) if taint.takes_the_place_of(&usual) => format!(
                "{title} sets {usual} itself, and a node with two taints of that key and effect cannot register. So the \
                 taint that was asked for is left out: choose another key."
            ),
            Some(_) => format!("{title} sets {usual} as well. Check that too: quarterdeck plan --taint {usual}"),
        };
        self.taint_warnings.push(warning);
    }

    /// Gives a file that sets the taint and reserves resources the warnings of both.
    pub fn with_warnings(&self, file: File) -> File {
        file.warn(&self.taint_warnings).warn(&self.reservation_warnings)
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
