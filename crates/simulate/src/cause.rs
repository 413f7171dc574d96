//! Why a pod is not, or may not be, running in the end.

use cluster::{NodeId, PodId, Text};

use crate::api::admission::Refusal;
use crate::api::eviction::EvictionRefusal;
use crate::scheduler::filters::{Doubt, Reason};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Cause {
    /// No node takes it. Each reason comes with one node that gives it. The nodes that the script closed are left out.
    Unschedulable(Vec<(Reason, NodeId)>),
    /// Admission refuses to create it.
    Refused(Refusal),
    /// The quota is used up by pods that are stuck Terminating, which it stops counting at some later time.
    QuotaHeldByTerminatingPod(Refusal),
    /// An OrderedReady StatefulSet first waits for this pod of a lower ordinal.
    WaitsForOrdinal(PodId),
    /// It tolerates a node that is down, and lands there. Scores decide that, and a slight difference sends it elsewhere.
    OnNodeThatIsDown,
    EvictionRefused(EvictionRefusal),
    /// This budget counts by the `/scale` of a custom resource, which may have none.
    BudgetScaleUnknown(Text),
    /// Its node never gets the `NoExecute` taint.
    EvictionStalls,
    ToleratesForGood,
    TiedToItsNode,
    NoController,
    /// Its controller waits until the old pod is gone, which a dead kubelet never confirms.
    StaysTerminating,
    JobFails,
    /// Only lost nodes reach this claim's volume, so releasing the old pod would not help.
    VolumePinned(Text),
    /// The replacement waits for this claim's volume, which stays attached to the dead node.
    VolumeAttached(Text),
    /// Another pod mounts this claim, whose volume attaches to one node at a time.
    VolumeShared(Text),
    /// An operator that we do not know replaces it.
    UnknownOperator,
    Unmodelled(Doubt),
    /// Too many pods compete to try enough orders, and there is no room to spare for this one.
    SearchCutShort,
}

impl Cause {
    /// Whether the API server does not create the pod.
    pub fn is_a_refusal(&self) -> bool {
        matches!(self, Self::Refused(_) | Self::QuotaHeldByTerminatingPod(_))
    }

    pub fn is_certain(&self) -> bool {
        match self {
            Self::Refused(refusal) | Self::EvictionRefused(EvictionRefusal::Webhook(refusal)) => refusal.is_certain(),
            Self::EvictionRefused(EvictionRefusal::Budget { status, .. }) => status.is_certain,
            Self::EvictionRefused(EvictionRefusal::Operator { hold, .. }) => hold.is_certain(),
            Self::QuotaHeldByTerminatingPod(_)
            | Self::BudgetScaleUnknown(_)
            | Self::OnNodeThatIsDown
            | Self::VolumeShared(_)
            | Self::UnknownOperator
            | Self::Unmodelled(_)
            | Self::SearchCutShort => false,
            _ => true,
        }
    }
}
