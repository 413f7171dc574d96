use std::fmt;
use std::str::FromStr;

use crate::{Labels, Text};

api_enums! {
    pub enum Operator {
        In,
        NotIn,
        Exists,
        DoesNotExist,
        Gt,
        Lt,
        #[default]
        #[serde(other)]
        Unknown,
    }
}

api_structs! {
    /// One condition on a label, in a label selector or a node selector term.
    pub struct Requirement {
        pub key: Text,
        pub operator: Operator,
        pub values: Box<[Text]>,
    }

    /// With no condition it matches everything.
    pub struct LabelSelector {
        pub match_labels: Labels,
        pub match_expressions: Box<[Requirement]>,
    }
}

impl Requirement {
    pub fn new(key: &str, operator: Operator, values: &[&str]) -> Self {
        Self { key: key.into(), operator, values: values.iter().map(|&value| value.into()).collect() }
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        self.accepts(labels.get(&self.key))
    }

    /// Judges the label's value; `None` is an absent label. A malformed requirement accepts nothing.
    pub fn accepts(&self, value: Option<&Text>) -> bool {
        let listed = || value.is_some_and(|value| self.values.contains(value));
        let numbers = || match &*self.values {
            [bound] => Some((value?.parse::<i64>().ok()?, bound.parse::<i64>().ok()?)),
            _ => None,
        };
        match self.operator {
            Operator::In => listed(),
            Operator::NotIn => !self.values.is_empty() && !listed(),
            Operator::Exists => self.values.is_empty() && value.is_some(),
            Operator::DoesNotExist => self.values.is_empty() && value.is_none(),
            Operator::Gt => numbers().is_some_and(|(value, bound)| value > bound),
            Operator::Lt => numbers().is_some_and(|(value, bound)| value < bound),
            Operator::Unknown => false,
        }
    }
}

impl LabelSelector {
    pub fn matches(&self, labels: &Labels) -> bool {
        self.match_labels.is_subset_of(labels) && self.match_expressions.iter().all(|each| each.matches(labels))
    }

    pub fn is_empty(&self) -> bool {
        self.match_labels.is_empty() && self.match_expressions.is_empty()
    }

    /// For a selector of namespaces: whether it asks about more than their names.
    pub fn needs_namespace_labels(&self) -> bool {
        let keys = self.match_labels.iter().map(|(key, _)| key).chain(self.match_expressions.iter().map(|it| &it.key));
        keys.into_iter().any(|key| key != crate::keys::NAMESPACE_NAME)
    }

    /// Labels that every match must carry, which an index can look up.
    pub fn required_labels(&self) -> impl Iterator<Item = (&Text, &Text)> {
        let single = self.match_expressions.iter().filter_map(|each| match (each.operator, &*each.values) {
            (Operator::In, [value]) => Some((&each.key, value)),
            _ => None,
        });
        self.match_labels.iter().chain(single)
    }
}

impl From<Labels> for LabelSelector {
    fn from(match_labels: Labels) -> Self {
        Self { match_labels, match_expressions: Box::default() }
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (key, values) = (&self.key, self.values.join(","));
        match (self.operator, self.values.len()) {
            (Operator::In, 1) => write!(f, "{key}={values}"),
            (Operator::NotIn, 1) => write!(f, "{key}!={values}"),
            (Operator::In, _) => write!(f, "{key} in ({values})"),
            (Operator::NotIn, _) => write!(f, "{key} notin ({values})"),
            (Operator::Exists, _) => write!(f, "{key}"),
            (Operator::DoesNotExist, _) => write!(f, "!{key}"),
            (Operator::Gt, _) => write!(f, "{key}>{values}"),
            (Operator::Lt, _) => write!(f, "{key}<{values}"),
            (Operator::Unknown, _) => write!(f, "{key} with an unknown operator"),
        }
    }
}

impl fmt::Display for LabelSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let labels = self.match_labels.iter().map(|(key, value)| format!("{key}={value}"));
        let parts: Vec<_> = labels.chain(self.match_expressions.iter().map(Requirement::to_string)).collect();
        f.write_str(&parts.join(","))
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a label selector: write KEY, !KEY, KEY=VALUE, KEY!=VALUE or KEY in (A,B), joined by commas")]
pub struct SelectorError(String);

/// Reads the syntax of `kubectl -l`.
impl FromStr for LabelSelector {
    type Err = SelectorError;

    fn from_str(text: &str) -> Result<Self, SelectorError> {
        let mut in_list = false;
        let outer_comma = |letter| {
            in_list = letter == '(' || (in_list && letter != ')');
            letter == ',' && !in_list
        };
        let parsed: Option<_> = text.split(outer_comma).map(|part| requirement(part.trim())).collect();
        let match_expressions = parsed.ok_or_else(|| SelectorError(text.to_owned()))?;
        Ok(Self { match_labels: Labels::default(), match_expressions })
    }
}

fn requirement(text: &str) -> Option<Requirement> {
    const SIGNS: [(&str, Operator); 5] =
        [("!=", Operator::NotIn), ("==", Operator::In), ("=", Operator::In), (">", Operator::Gt), ("<", Operator::Lt)];
    let signed = SIGNS.iter().find_map(|(sign, operator)| Some((text.split_once(sign)?, *operator)));
    let (key, operator, values) = if let Some((head, list)) = text.split_once('(') {
        let (key, operator) = match head.trim().rsplit_once(' ')? {
            (key, "in") => (key, Operator::In),
            (key, "notin") => (key, Operator::NotIn),
            _ => return None,
        };
        (key, operator, list.strip_suffix(')')?.split(',').map(str::trim).collect())
    } else if let Some(((key, value), operator)) = signed {
        (key, operator, vec![value.trim()])
    } else if let Some(key) = text.strip_prefix('!') {
        (key, Operator::DoesNotExist, Vec::new())
    } else {
        (text, Operator::Exists, Vec::new())
    };
    let valid = crate::keys::is_valid_key(key.trim()) && values.iter().all(|value| crate::keys::is_valid_value(value));
    valid.then(|| Requirement::new(key.trim(), operator, &values))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kubectl_selectors_are_read_and_matched() {
        let labels = Labels::default().with("role", "").with("rack", "7");
        for (text, expected) in [
            ("role", true),
            ("role=", true),
            ("role=true", false),
            ("!role", false),
            ("rack in (6, 7),role", true),
            ("rack notin (7)", false),
            ("zone!=a", true),
            ("rack>6,rack<8", true),
            ("role>0", false),
        ] {
            assert_eq!(text.parse::<LabelSelector>().unwrap().matches(&labels), expected, "{text}");
        }
    }

    #[test]
    fn malformed_selectors_are_refused() {
        for text in ["", "a,,b", "a in (b", "a among (b)", "=b", "a=b c"] {
            assert!(text.parse::<LabelSelector>().is_err(), "{text}");
        }
    }
}
