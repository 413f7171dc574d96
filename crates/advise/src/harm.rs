//! How much a workload may suffer before `--fail-on` says no.

/// Worst first. A gate at one level also closes on those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Harm {
    Down,
    Unknown,
    Pending,
    Reduced,
    Gap,
}

impl Harm {
    /// To follow a workload's name.
    pub(crate) fn in_words(self) -> &'static str {
        match self {
            Self::Down => "would stay down",
            Self::Unknown => "may not get its pods back",
            Self::Pending => "would be left with a Pending pod",
            Self::Reduced => "would be left with fewer pods",
            Self::Gap => "would have no ready pod for a while",
        }
    }
}
