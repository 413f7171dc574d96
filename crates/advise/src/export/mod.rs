//! The native, lasting configuration that keeps a control plane isolated.
//!
//! This module decides what is wanted and in which order. Each distribution's file writes it in its own syntax.

pub mod admission;
mod distributions;
mod hcl;
mod kubectl;
mod overrides;
mod owners;
mod reservation;
mod wanted;

use std::str::FromStr;

use cluster::Taint;
use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;

use self::admission::{Guard, GuardError, GuardOptions};
use self::wanted::Wanted;
use crate::distribution::{Distribution, NoSuchDistribution};
use crate::instructions::{File, Instruction, shell};
use crate::plan::PlanError;
use crate::words::some_of;
use crate::{Policy, Survey};

/// What `--for` names. Each kind of target has its arm in [`export`] and its name in `from_str`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    Distribution(Distribution),
    Admission(GuardOptions),
}

#[derive(Debug, thiserror::Error)]
#[error("{0}, or {guard}", guard = admission::TARGET)]
pub struct NoSuchTarget(NoSuchDistribution);

#[derive(Debug, thiserror::Error)]
pub enum ExportError {
    #[error(transparent)]
    Plan(#[from] PlanError),
    #[error(transparent)]
    Guard(#[from] GuardError),
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Export {
    #[serde(rename = "for")]
    pub target: String,
    pub summary: String,
    /// As kubectl spells it; null where no taint is advised.
    pub taint: Option<String>,
    pub files: Vec<File>,
    /// In order, for a cluster that is running.
    pub steps: Vec<Instruction>,
    pub notes: Vec<String>,
    /// Only for the admission guard.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub guard: Option<Guard>,
}

/// One distribution's part of an export.
#[derive(Default)]
struct Native {
    pub files: Vec<File>,
    /// The files that keep add-ons on the control plane.
    pub overrides: Vec<File>,
    /// How to put the files into effect.
    pub configure: Vec<Instruction>,
    /// What to do for a node that joins later.
    pub joins: &'static str,
    /// The order of taint, add-ons and joins on a cluster that is yet to be built.
    pub new_cluster: &'static str,
    /// Whether the setting also taints the nodes that exist.
    pub reaches_existing_nodes: bool,
    pub notes: Vec<String>,
}

/// The flags that give the commands in the steps the same cluster, nodes and policy.
#[derive(Default)]
pub struct SameCluster {
    pub plan_flags: Vec<String>,
    pub apply_flags: Vec<String>,
}

impl FromStr for Target {
    type Err = NoSuchTarget;

    fn from_str(text: &str) -> Result<Self, NoSuchTarget> {
        if text.eq_ignore_ascii_case(admission::TARGET) {
            return Ok(Self::Admission(GuardOptions::default()));
        }
        text.parse().map(Self::Distribution).map_err(NoSuchTarget)
    }
}

/// With no `survey`, the export fits a stock installation.
pub fn export(
    target: Target,
    policy: &Policy,
    survey: Option<&Survey>,
    same: &SameCluster,
) -> Result<Export, ExportError> {
    match target {
        Target::Admission(options) => Ok(admission::export(&options, survey)?),
        Target::Distribution(Distribution::Managed) => Ok(for_a_managed_service()),
        Target::Distribution(distribution) => Ok(for_a_distribution(Wanted::new(distribution, policy, survey)?, same)),
    }
}

fn for_a_managed_service() -> Export {
    let summary = "The provider runs the control plane, on machines that are no nodes: there is nothing to export.";
    let (target, summary) = (Distribution::Managed.to_string(), summary.to_owned());
    Export { target, summary, taint: None, files: Vec::new(), steps: Vec::new(), notes: Vec::new(), guard: None }
}

fn for_a_distribution(mut wanted: Wanted, same: &SameCluster) -> Export {
    let distribution = wanted.distribution;
    let mut native = distributions::native(&mut wanted);
    if let Some(cluster) = wanted.cluster {
        native.overrides.extend(owners::files(cluster, &wanted.overrides, &mut wanted.notes));
    }
    native.overrides.append(&mut wanted.plan_patches);
    let moves = wanted.overrides.iter().filter_map(|each| Some((each.workload.path(), each.move_data.as_ref()?)));
    let moves: Vec<_> = moves
        .map(|(name, how)| {
            Instruction::new(format!("For {name}, {how}. Failing that, its override keeps it on the control plane."))
        })
        .collect();
    native.overrides.extend(overrides::script(&mut wanted));
    let (title, reserved) = (distribution.title(), wanted.reservation.to_string());
    let (summary, steps) = match &wanted.taint {
        Some(taint) => {
            wanted.notes.push(format!("On a new cluster: {}", native.new_cluster));
            wanted.notes.push(format!("What undoes it: {}", distribution.undone_by()));
            let summary =
                format!("{title}: keep {taint} on the control plane, and on each node of it reserve {reserved}.");
            (summary, [moves, steps(&wanted, taint, &native, same)].concat())
        }
        None => {
            let why = "On a single node a taint would leave applications nowhere to run";
            let limits =
                Instruction::new("Give every application a memory limit: a request alone does not hold it back.");
            (format!("{title}: reserve {reserved}. {why}."), [native.configure, vec![limits]].concat())
        }
    };
    let files = [native.files, native.overrides].concat();
    let notes = [warnings(&files), native.notes, wanted.notes].concat();
    Export {
        target: distribution.to_string(),
        summary,
        taint: wanted.taint.as_ref().map(Taint::to_string),
        files,
        steps,
        notes,
        guard: None,
    }
}

/// Each once, with the files that have it.
fn warnings(files: &[File]) -> Vec<String> {
    let with_names = |warning: &String| {
        let names = some_of(files.iter().filter(|file| file.warnings.contains(warning)).map(File::name));
        format!("Warning ({names}): {warning}")
    };
    files.iter().flat_map(|file| &file.warnings).unique().map(with_names).collect()
}

/// Add-ons come before the taint, so that none is ever without a node, and reservations after the pods have moved.
fn steps(wanted: &Wanted, taint: &Taint, native: &Native, same: &SameCluster) -> Vec<Instruction> {
    let workers = (!wanted.has_worker).then(|| {
        Instruction::new("Join a worker, if there is none: applications and some add-ons need an untainted node.")
    });
    let add_ons = match native.overrides.iter().map(File::name).collect::<Vec<_>>().join(", ") {
        names if !names.is_empty() => format!(
            "Before the taint, apply the overrides: {names}. Leave out those of any workload that should leave the \
             control plane."
        ),
        _ if wanted.cluster.is_some() => "Leave the add-ons as they are: there is no override to apply.".to_owned(),
        _ => "Run export again on the cluster, to learn which add-ons need an override.".to_owned(),
    };
    let taint = shell::word(&taint.to_string());
    let words = |flags: &[String]| flags.iter().map(|flag| format!(" {}", shell::word(flag))).join("");
    let plan = format!("quarterdeck plan --taint {taint}{}", words(&same.plan_flags));
    let now = match native.reaches_existing_nodes {
        true => Instruction::new("See what the taint would do.").run(plan),
        false => Instruction::new("Taint the existing nodes, which no setting reaches, and move applications off.")
            .run(plan)
            .run(format!("quarterdeck apply --taint {taint} --move{}", words(&same.apply_flags))),
    };
    let first = workers.into_iter().chain([Instruction::new(add_ons), now]);
    first.chain(native.configure.iter().cloned()).chain([Instruction::new(native.joins)]).collect()
}
