//! The changes that a plan asks for.

use cluster::Text;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ObjectRef;
pub use crate::fix::{Fix, FixType, Lasting};
use crate::journal::{Cause, Rollout};
use crate::traffic::Restart;
use crate::words::shell_word;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "action", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Step {
    /// Applies a fix to a workload's template.
    Patch {
        workload: ObjectRef,
        fix: Fix,
    },
    /// A change of a custom resource, which is for its owner to make. `apply` does not start while one is left.
    Commit {
        workload: ObjectRef,
        fix: Fix,
    },
    /// `replaces` is a taint with the same key and effect but another value.
    Taint {
        node: Text,
        taint: String,
        replaces: Option<String>,
    },
    Label {
        node: Text,
        key: Text,
        value: Text,
        replaces: Option<Text>,
    },
    /// Moves a Deployment by a rolling restart.
    Restart(Move),
    /// Moves pods one by one through the Eviction API.
    Evict(Move),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Move {
    pub workload: ObjectRef,
    /// The built-in controller, which is the workload itself unless an operator owns it.
    pub target: ObjectRef,
    /// The pods that must leave the control plane.
    pub pods: Vec<Text>,
    /// How many pods are ready once it has moved.
    pub ready_after: usize,
    /// Whether it falls to 0 ready on the way, which only an accepted workload may.
    pub has_gap: bool,
    pub loses_empty_dirs: Vec<Text>,
}

impl Rollout {
    pub fn of(cause: Cause, moving: &Move) -> Self {
        Self { cause, workload: moving.workload.clone(), target: moving.target.clone(), ready: moving.ready_after }
    }
}

const GAP: &str = "falls to 0 ready";

impl Step {
    pub fn as_move(&self) -> Option<&Move> {
        match self {
            Self::Restart(moving) | Self::Evict(moving) => Some(moving),
            _ => None,
        }
    }

    /// The workload whose pods it replaces.
    pub(super) fn restart(&self) -> Option<Restart<'_>> {
        match self {
            Self::Patch { workload, fix } | Self::Commit { workload, fix } => {
                fix.restarts.then_some(Restart { workload, has_gap: fix.has_gap })
            }
            _ => self.as_move().map(|it| Restart { workload: &it.workload, has_gap: it.has_gap }),
        }
    }

    /// What this step does that someone who agreed to `agreed`, for the same object, has not agreed to.
    pub fn cost_beyond(&self, agreed: &Self) -> Option<String> {
        match (agreed, self) {
            (Self::Patch { fix: old, .. }, Self::Patch { fix: new, .. }) => new.cost_beyond(old).map(str::to_owned),
            (Self::Taint { replaces: old, .. }, Self::Taint { replaces: new, .. }) if old != new => {
                new.as_ref().map(|taint| format!("replaces {taint}"))
            }
            (Self::Label { replaces: old, .. }, Self::Label { replaces: new, .. }) if old != new => {
                new.as_ref().map(|value| format!("replaces the value {value:?}"))
            }
            (Self::Restart(_), Self::Evict(_)) => Some("needs evictions".to_owned()),
            (Self::Evict(_), Self::Restart(_)) => Some("needs a restart".to_owned()),
            (Self::Restart(old), Self::Restart(new)) | (Self::Evict(old), Self::Evict(new)) => {
                let lost = new.loses_empty_dirs.iter().find(|name| !old.loses_empty_dirs.contains(name));
                let gap = (new.has_gap && !old.has_gap).then(|| GAP.to_owned());
                gap.or(lost.map(|name| format!("loses emptyDir {name}")))
            }
            _ => None,
        }
    }
}

impl Fix {
    /// What to commit, and where to get it.
    pub fn to_commit(&self, workload: &ObjectRef) -> String {
        let (place, file) = self.lasting.as_ref().map_or(("its custom resource", ""), |it| (&it.place, &it.file));
        let name = shell_word(&format!("{}/{}", workload.kind, workload.path()));
        format!(
            "commit the fix of {} to {place}, and let its operator roll the pods; `quarterdeck export --fix {name}` \
             writes {file}",
            workload.path()
        )
    }

    pub(super) fn cost_beyond(&self, agreed: &Self) -> Option<&'static str> {
        if self.restarts && !agreed.restarts {
            Some("restarts pods")
        } else if self.has_gap && !agreed.has_gap {
            Some(GAP)
        } else {
            None
        }
    }
}
