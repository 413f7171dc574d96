use std::fmt;
use std::str::FromStr;

use crate::{Text, keys};

api_enums! {
    pub enum Effect {
        NoSchedule,
        PreferNoSchedule,
        NoExecute,
        /// In a toleration: every effect.
        #[default]
        #[serde(rename = "")]
        Any,
        #[serde(other)]
        Unknown,
    }

    pub enum TolerationOperator {
        #[default]
        #[serde(alias = "")]
        Equal,
        Exists,
        /// These two compare numbers, behind a feature gate. They are kept as written, and not evaluated.
        Gt,
        Lt,
        #[serde(other)]
        Unknown,
    }
}

api_structs! {
    pub struct Taint {
        pub key: Text,
        pub value: Text,
        pub effect: Effect,
    }
}

/// Unlike other defaults, the operator is written out: people read tolerations in patches.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Toleration {
    #[serde(skip_serializing_if = "crate::is_default")]
    pub key: Text,
    pub operator: TolerationOperator,
    #[serde(skip_serializing_if = "crate::is_default")]
    pub value: Text,
    #[serde(skip_serializing_if = "crate::is_default")]
    pub effect: Effect,
    #[serde(skip_serializing_if = "crate::is_default")]
    pub toleration_seconds: Option<i64>,
}

impl Taint {
    pub fn new(key: &str, value: &str, effect: Effect) -> Self {
        Self { key: key.into(), value: value.into(), effect }
    }

    /// Whether it keeps new pods off a node.
    pub fn is_hard(&self) -> bool {
        matches!(self.effect, Effect::NoSchedule | Effect::NoExecute)
    }

    /// A node holds one taint for each key and effect.
    pub fn takes_the_place_of(&self, other: &Taint) -> bool {
        self.key == other.key && self.effect == other.effect
    }

    /// Whether Kubernetes sets and lifts it by itself, to reflect the node's state.
    pub fn is_automatic(&self) -> bool {
        self.key.starts_with("node.kubernetes.io/") || self.key.starts_with("node.cloudprovider.kubernetes.io/")
    }

    /// A toleration of this taint and no other.
    pub fn toleration(&self) -> Toleration {
        Toleration { key: self.key.clone(), value: self.value.clone(), effect: self.effect, ..Toleration::default() }
    }
}

impl Toleration {
    pub fn exists(key: &str, effect: Effect) -> Self {
        Self { key: key.into(), operator: TolerationOperator::Exists, effect, ..Self::default() }
    }

    pub fn tolerates(&self, taint: &Taint) -> bool {
        (self.effect == Effect::Any || self.effect == taint.effect)
            && (self.key.is_empty() || self.key == taint.key)
            && match self.operator {
                TolerationOperator::Equal => self.value == taint.value,
                TolerationOperator::Exists => true,
                TolerationOperator::Gt | TolerationOperator::Lt | TolerationOperator::Unknown => false,
            }
    }

    /// Whether it names no key, and so matches any.
    pub fn is_blanket(&self) -> bool {
        self.key.is_empty() && self.operator == TolerationOperator::Exists
    }
}

impl fmt::Display for Effect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// As kubectl spells it.
impl fmt::Display for Taint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = if self.value.is_empty() { "" } else { "=" };
        write!(f, "{}{sign}{}:{}", self.key, self.value, self.effect)
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{text:?} is not a taint: {cause}")]
pub struct TaintError {
    text: String,
    cause: &'static str,
}

impl FromStr for Taint {
    type Err = TaintError;

    fn from_str(text: &str) -> Result<Self, TaintError> {
        let refuse = |cause| Err(TaintError { text: text.to_owned(), cause });
        let Some((name, effect)) = text.rsplit_once(':') else {
            return refuse("write KEY[=VALUE]:EFFECT, such as dedicated=control-plane:NoSchedule");
        };
        let effect = match effect {
            "NoSchedule" => Effect::NoSchedule,
            "PreferNoSchedule" => Effect::PreferNoSchedule,
            "NoExecute" => Effect::NoExecute,
            _ => return refuse("the effect must be NoSchedule, PreferNoSchedule or NoExecute"),
        };
        let (key, value) = name.split_once('=').unwrap_or((name, ""));
        if !keys::is_valid_key(key) {
            return refuse("a key is up to 63 letters, digits, '-', '_' and '.', after an optional DNS name and '/'");
        }
        if !keys::is_valid_value(value) {
            return refuse("a value is up to 63 letters, digits, '-', '_' and '.', with a letter or digit at each end");
        }
        Ok(Self::new(key, value, effect))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn taints_are_spelled_as_kubectl_does() {
        for text in ["a.io/b:NoSchedule", "dedicated=cp:NoExecute"] {
            assert_eq!(text.parse::<Taint>().unwrap().to_string(), text);
        }
        assert_eq!("a=:NoSchedule".parse::<Taint>().unwrap().to_string(), "a:NoSchedule");
        for text in ["a", "a:noschedule", ":NoSchedule", "a b:NoSchedule", "a=b=c:NoSchedule", "a:NoSchedule-"] {
            assert!(text.parse::<Taint>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_toleration_with_no_operator_needs_an_equal_value() {
        let toleration = Toleration { key: "a".into(), ..Toleration::default() };
        assert!(toleration.tolerates(&Taint::new("a", "", Effect::NoExecute)));
        assert!(!toleration.tolerates(&Taint::new("a", "true", Effect::NoExecute)));
    }
}
