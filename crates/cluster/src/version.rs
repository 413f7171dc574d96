use std::fmt;

/// A Kubernetes 1.x release, by its minor number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version(pub u32);

impl Version {
    /// The newest release that the model follows, assumed where the input names none.
    pub const NEWEST: Self = Self(34);

    /// Reads `v1.31.2+k3s1` and the like.
    pub fn parse(text: &str) -> Option<Self> {
        let rest = text.trim_start_matches('v').strip_prefix("1.")?;
        rest.split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok().map(Self)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "1.{}", self.0)
    }
}
