use cluster::{Node, Taint, Text};

/// What a node shows of the taints in its distribution's own configuration.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ConfiguredTaints {
    NotVisible,
    Taints(Vec<Taint>),
    /// Only the keys show.
    Keys(Vec<Text>),
}

impl ConfiguredTaints {
    /// Whether this taint is configured; `None` where that is not visible.
    pub fn includes(&self, taint: &Taint) -> Option<bool> {
        match self {
            Self::NotVisible => None,
            Self::Taints(taints) => Some(taints.contains(taint)),
            Self::Keys(keys) => Some(keys.contains(&taint.key)),
        }
    }

    /// The configured taints, or keys, that the node lacks. Start-up taints, which are meant to go, are left out.
    pub fn absent_from(&self, node: &Node) -> Vec<String> {
        let present = &node.spec.taints;
        match self {
            Self::NotVisible => Vec::new(),
            Self::Taints(taints) => {
                let absent = taints.iter().filter(|taint| !present.contains(taint) && !is_lifted_at_start_up(taint));
                absent.map(Taint::to_string).collect()
            }
            Self::Keys(keys) => {
                keys.iter().filter(|&key| present.iter().all(|taint| taint.key != *key)).map(Text::to_string).collect()
            }
        }
    }
}

/// Network and storage agents lift keys such as `node.cilium.io/agent-not-ready` once they run.
pub(crate) fn is_lifted_at_start_up(taint: &Taint) -> bool {
    taint.is_automatic() || ["not-ready", "uninitialized", "unregistered"].iter().any(|end| taint.key.ends_with(end))
}
