//! What the controller decides, at two speeds.
//!
//! [`assess`] reads the whole cluster and may take seconds. It approves a taint, which then goes into the journal.
//! [`repair`] reads only the nodes and the journal, and names the nodes that lack what was approved.

mod assess;
mod pace;
mod repair;
mod trust;

use std::fmt;

use cluster::{Node, Taint, Text};

pub use assess::{Approval, Assessment, Figures, assess};
pub use pace::{Pace, Turn};
pub use repair::{Repair, is_landmark, repair};

/// Something that the controller puts on a node.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Mark {
    Taint(Taint),
    Label(Text, Text),
}

/// A mark that a node lacks.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Want {
    pub node: Text,
    /// A node that registers again starts with a clean record.
    pub uid: Text,
    pub mark: Mark,
}

/// Why the controller leaves something undone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hold {
    pub reason: Reason,
    /// The nodes that go without; none where it concerns the whole cluster.
    pub nodes: Vec<Text>,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    NoControlPlane,
    NoWorker,
    UnsafePlan,
    FixNotInPlace,
    WouldEvict,
    CannotPlan,
    LabelWithheld,
    BackingOff,
    WriteFailed,
    AuditOnly,
}

impl Reason {
    pub const ALL: [Self; 10] = [
        Self::NoControlPlane,
        Self::NoWorker,
        Self::UnsafePlan,
        Self::FixNotInPlace,
        Self::WouldEvict,
        Self::CannotPlan,
        Self::LabelWithheld,
        Self::BackingOff,
        Self::WriteFailed,
        Self::AuditOnly,
    ];
}

impl Want {
    fn new(node: &Node, mark: Mark) -> Self {
        Self { node: node.name().clone(), uid: node.metadata.uid.clone(), mark }
    }

    pub fn held(&self, reason: Reason, message: String) -> Hold {
        Hold { reason, nodes: vec![self.node.clone()], message }
    }
}

impl Hold {
    fn cannot_plan(error: impl fmt::Display) -> Self {
        Self { reason: Reason::CannotPlan, nodes: Vec::new(), message: error.to_string() }
    }
}

/// As Events and metrics spell it.
impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl fmt::Display for Mark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Taint(taint) => write!(f, "taint {taint}"),
            Self::Label(key, value) => write!(f, "label {key}={value}"),
        }
    }
}

#[cfg(test)]
mod testing {
    use serde_json::{Value, json};

    use crate::Policy;
    use crate::journal::Journal;

    pub const TAINT: &str = "node-role.kubernetes.io/control-plane:NoSchedule";

    pub fn policy(yaml: &str) -> Policy {
        Policy::parse(format!("kind: Policy\n{yaml}").as_bytes()).unwrap()
    }

    pub fn journal(fill: impl FnOnce(&mut Journal)) -> Value {
        let mut journal = Journal::default();
        fill(&mut journal);
        let metadata = json!({"namespace": "kube-system", "name": "quarterdeck"});
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {Journal::KEY: journal.text()}})
    }

    pub fn journal_with(taint: &str) -> Value {
        journal(|journal| journal.decided.taint = taint.parse().ok())
    }
}
