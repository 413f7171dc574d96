//! The policy as a YAML or JSON file. Whatever is not understood is an error, never a default.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::str::FromStr;

use cluster::{LabelSelector, Taint, Text, keys};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer};
use serde_saphyr::UserMessageFormatter;
use simulate::DeclaredOperator;

use crate::WorkloadName;
use crate::check::{NoSuchCode, Rule, Severity};
use crate::distribution::Distribution;
use crate::policy::{Choice, Ignored, Policy};

pub(crate) const API_VERSION: &str = "quarterdeck/v1";
/// As much as a ConfigMap holds.
pub const LARGEST_FILE: usize = 1 << 20;

/// What the operator has decided about isolating the control plane.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(title = "quarterdeck policy")]
pub struct PolicyFile {
    #[serde(rename = "apiVersion")]
    _api_version: Option<ApiVersion>,
    #[serde(rename = "kind")]
    _kind: Option<FileKind>,
    /// The taint for the control plane: KEY[=VALUE]:EFFECT.
    taint: Option<Spelled<Taint>>,
    /// The nodes with these labels are the control plane, and no others. The syntax is that of `kubectl -l`.
    control_plane_selector: Option<Spelled<LabelSelector>>,
    /// Take the cluster for this distribution, whatever it looks like.
    #[schemars(with = "Option<Distribution>")]
    distribution: Option<Spelled<Distribution>>,
    /// Labels to put on the control-plane nodes.
    labels: Option<BTreeMap<Spelled<LabelKey>, Spelled<LabelValue>>>,
    /// Workloads that get the patch that the plan offers.
    fix: Option<Vec<ChoiceEntry>>,
    /// Workloads and Services whose loss is accepted.
    accept: Option<Vec<ChoiceEntry>>,
    /// Workloads that `apply` neither moves nor waits for.
    skip: Option<Vec<ChoiceEntry>>,
    /// Findings that `check` leaves out.
    ignore: Option<Vec<IgnoreEntry>>,
    /// What operators that quarterdeck does not know do about the pods that they own.
    operators: Option<Vec<OperatorEntry>>,
}

#[derive(Deserialize, JsonSchema)]
enum ApiVersion {
    #[serde(rename = "quarterdeck/v1")]
    V1,
}

#[derive(Deserialize, JsonSchema)]
enum FileKind {
    Policy,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ChoiceEntry {
    /// NAME, NAMESPACE/NAME, KIND/NAME or KIND/NAMESPACE/NAME. `*` stands for any text, and a pod for its owner.
    workload: Spelled<WorkloadName>,
    /// Why, for whoever reads this next.
    reason: Spelled<Words>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct IgnoreEntry {
    /// The finding's code.
    code: Spelled<Code>,
    /// Each is written as a `workload` is, or is a node. Without this key, every object.
    #[serde(default, deserialize_with = "some_objects")]
    #[schemars(length(min = 1))]
    objects: Vec<Spelled<WorkloadName>>,
    /// The highest severity to leave out. Without this key, every one.
    severity: Option<Severity>,
    /// Why, for whoever reads this next.
    reason: Spelled<Words>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct OperatorEntry {
    /// The pods' owner, as KIND.GROUP.
    owner: Spelled<OwnerKind>,
    pods: OperatorPods,
    /// How you know, for whoever reads this next.
    reason: Spelled<Words>,
}

#[derive(Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "camelCase")]
enum OperatorPods {
    /// A deleted pod comes back with the same spec and claims, wherever the scheduler puts it.
    Recreated,
    /// Each pod belongs to one node, and is replaced on no other.
    PerNode,
}

#[derive(Debug, thiserror::Error)]
#[error("{}{cause}", line.map(|line| format!("line {line}: ")).unwrap_or_default())]
pub struct PolicyError {
    pub line: Option<usize>,
    pub cause: String,
}

impl Policy {
    /// Reads the bytes of a policy file.
    pub fn parse(bytes: &[u8]) -> Result<Self, PolicyError> {
        let refuse = |line, cause: &str| PolicyError { line, cause: cause.to_owned() };
        if bytes.len() > LARGEST_FILE {
            return Err(refuse(None, "it is larger than the limit of 1 MiB"));
        }
        let text = cluster::read::text(bytes).map_err(|line| refuse(Some(line), "it is not UTF-8 or UTF-16 text"))?;
        // Most often a write that failed. Taking it for "no policy" would quietly change the taint.
        if text.trim().is_empty() {
            return Err(refuse(None, "it is empty; a policy with no settings is `kind: Policy`"));
        }
        refuse_other_versions(&text)?;
        Ok(from_yaml::<Option<PolicyFile>>(&text)?.unwrap_or_default().into())
    }
}

/// Asked first, because a newer file would otherwise be refused for its first new key.
fn refuse_other_versions(text: &str) -> Result<(), PolicyError> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Versioned {
        api_version: serde_saphyr::Spanned<String>,
    }
    match from_yaml::<Versioned>(text).map(|versioned| versioned.api_version) {
        Ok(version) if version.value != API_VERSION => {
            let cure =
                if version.value.starts_with("quarterdeck/") { "upgrade quarterdeck" } else { "is it a policy?" };
            let cause = format!("its apiVersion is {:?}, and this release reads {API_VERSION}: {cure}", version.value);
            Err(PolicyError { line: Some(version.referenced.line() as usize), cause })
        }
        _ => Ok(()),
    }
}

fn from_yaml<T: DeserializeOwned>(text: &str) -> Result<T, PolicyError> {
    let mut options = serde_saphyr::Options::default();
    // An unquoted `false` or `1.10` is not text, and an unquoted `!role` is a tag, not a selector.
    (options.no_schema, options.reject_unsupported_tags) = (true, true);
    serde_saphyr::from_str_with_options(text, options).map_err(|error| {
        let error = error.without_snippet();
        let message = serde_saphyr::MessageFormatter::format_message(&UserMessageFormatter, error);
        let line = error.location().map(|place| place.line() as usize);
        let source = line.and_then(|line| text.lines().nth(line.checked_sub(1)?)).unwrap_or_default();
        PolicyError { line, cause: in_plain_words(&message, source.trim()) }
    })
}

/// The parser's words for a value of the wrong type name neither the key nor the cure.
fn in_plain_words(message: &str, source: &str) -> String {
    const WORDINGS: [(&str, &str); 6] = [
        ("value requires quoting", "YAML reads a value as a number or a boolean; if it is text, put it in quotes"),
        ("null is not allowed", "a value is missing; empty text is \"\""),
        ("unsupported tag", "a value that starts with ! needs quotes"),
        ("expected mapping start", "expected keys with values, as in `workload: shop/api`"),
        ("expected sequence start", "expected a list, with a dash before each entry"),
        ("expected string scalar", "expected one piece of text"),
    ];
    match WORDINGS.iter().find(|(theirs, _)| message.starts_with(theirs)) {
        Some((_, ours)) => format!("in `{}`: {ours}", source.chars().take(80).collect::<String>()),
        None => message.to_owned(),
    }
}

impl From<PolicyFile> for Policy {
    fn from(file: PolicyFile) -> Self {
        let choice = |entry: ChoiceEntry| Choice { reason: Some(entry.reason.0.0), ..entry.workload.0.into() };
        let ignored = |entry: IgnoreEntry| Ignored {
            code: entry.code.0.0.to_owned(),
            objects: entry.objects.into_iter().map(|name| name.0).collect(),
            severity: entry.severity,
            reason: entry.reason.0.0,
        };
        let operator = |entry: OperatorEntry| {
            let (kind, group) = entry.owner.0.0.split_once('.').unwrap_or_default();
            DeclaredOperator {
                group: group.into(),
                kind: kind.into(),
                is_per_node: entry.pods == OperatorPods::PerNode,
            }
        };
        Self {
            operator_reasons: file.operators.iter().flatten().map(|it| it.reason.0.0.clone()).collect(),
            operators: file.operators.into_iter().flatten().map(operator).collect(),
            taint: file.taint.map(|taint| taint.0),
            control_plane_selector: file.control_plane_selector.map(|selector| selector.0),
            distribution: file.distribution.map(|distribution| distribution.0),
            labels: file.labels.into_iter().flatten().map(|(key, value)| (key.0.0, value.0.0)).collect(),
            fixes: file.fix.into_iter().flatten().map(choice).collect(),
            accepts: file.accept.into_iter().flatten().map(choice).collect(),
            skips: file.skip.into_iter().flatten().map(choice).collect(),
            ignored: file.ignore.into_iter().flatten().map(ignored).collect(),
        }
    }
}

/// An empty list would mean "every object", which is the opposite of what it says.
fn some_objects<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Spelled<WorkloadName>>, D::Error> {
    let objects = Option::<Vec<_>>::deserialize(deserializer)?.filter(|objects| !objects.is_empty());
    objects.ok_or_else(|| D::Error::custom("`objects` is empty: name some, or leave the key out to mean all"))
}

/// A value that is written as on the command line.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Spelled<T>(T);

impl<'de, T: FromStr<Err: Display>> Deserialize<'de> for Spelled<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map(Self).map_err(D::Error::custom)
    }
}

impl<T> JsonSchema for Spelled<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        String::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        String::json_schema(generator)
    }
}

struct Code(&'static str);

impl FromStr for Code {
    type Err = NoSuchCode;

    fn from_str(text: &str) -> Result<Self, NoSuchCode> {
        Rule::named(text).map(|rule| Self(rule.code))
    }
}

/// Declares text that must pass a test.
macro_rules! checked_text {
    ($($name:ident($text:ty): $is_valid:expr, $complaint:literal;)*) => {$(
        #[derive(PartialEq, Eq, PartialOrd, Ord)]
        struct $name($text);

        impl FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                if $is_valid(text) { Ok(Self(text.into())) } else { Err(format!("{text:?} {}", $complaint)) }
            }
        }
    )*};
}

checked_text! {
    Words(String): |text: &str| !text.trim().is_empty(), "says nothing, and this value is required";
    LabelKey(Text): keys::is_valid_key,
        "is not a label's key: up to 63 letters, digits, '-', '_' and '.', after an optional DNS name and '/'";
    LabelValue(Text): keys::is_valid_value, "is not a label's value: up to 63 letters, digits, '-', '_' and '.'";
    OwnerKind(String): is_kind_with_group, "is no kind with its API group: write KIND.GROUP, as in Database.example.com";
}

fn is_kind_with_group(text: &str) -> bool {
    text.split_once('.').is_some_and(|(kind, group)| {
        kind.chars().all(|letter| letter.is_ascii_alphanumeric()) && keys::is_valid_key(&format!("{group}/{kind}"))
    })
}
