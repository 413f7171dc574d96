//! One change to one object: how to make it, and how to take it back.

use std::fmt;

use cluster::{Taint, Text, Toleration};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::edit::{Edit, in_pod_spec, list_at};
use crate::ObjectRef;
use crate::fix::{Fix, FixType};

const TAINTS: &[&str] = &["spec", "taints"];
const TOLERATIONS: &str = "tolerations";
const CONSTRAINTS: &str = "topologySpreadConstraints";
const POLICY: &str = "nodeTaintsPolicy";
const HONOR: &str = "Honor";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub object: ObjectRef,
    /// Tells the object from a later one of the same name.
    pub uid: Text,
    #[serde(flatten)]
    pub alteration: Alteration,
}

/// What was set, with what was there before.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum Alteration {
    Taint { taint: Taint, replaces: Option<Taint> },
    Label { key: Text, value: Text, replaces: Option<Text> },
    Toleration { toleration: Toleration },
    HonorTaints { constraints: Vec<PriorPolicy> },
}

/// The API allows one hard spread constraint for each topology key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PriorPolicy {
    pub topology_key: Text,
    pub policy: Option<Text>,
}

/// What an object should have.
#[derive(Clone, Copy, Debug)]
pub enum Wish<'a> {
    Taint(&'a Taint),
    Label(&'a Text, &'a Text),
    Fix(&'a Fix),
}

#[derive(Debug, thiserror::Error)]
#[error("{0} has changed since its fix was planned: plan again")]
pub struct StaleFix(ObjectRef);

type Planned = Option<(Alteration, Edit)>;

impl Wish<'_> {
    /// The change that `current` needs; `None` where it needs none, so that trying twice is harmless.
    pub fn change(self, object: &ObjectRef, current: &Value) -> Result<Option<(Change, Edit)>, StaleFix> {
        let planned = match self {
            Self::Taint(taint) => set_taint(current, taint),
            Self::Label(key, value) => set_label(current, key, value),
            Self::Fix(fix) if fix.r#type == FixType::Tolerate => tolerate(current, fix)?,
            Self::Fix(fix) => honor_taints(current, fix)?,
        };
        let uid = text(&current["metadata"]["uid"]).unwrap_or_default();
        Ok(planned.map(|(alteration, edit)| (Change { object: object.clone(), uid, alteration }, edit)))
    }
}

fn set_taint(node: &Value, taint: &Taint) -> Planned {
    let replaces = taint_in_place_of(node, taint);
    let edit = taint_edit(node, taint, Some(taint));
    (replaces.as_ref() != Some(taint)).then(|| (Alteration::Taint { taint: taint.clone(), replaces }, edit))
}

fn set_label(node: &Value, key: &Text, value: &Text) -> Planned {
    let replaces = label(node, key);
    let is_needed = replaces.as_ref() != Some(value);
    let alteration = Alteration::Label { key: key.clone(), value: value.clone(), replaces };
    is_needed.then(|| (alteration, label_edit(key, Some(value))))
}

/// The patch either appends to the list or creates it. Which of the two is right now is decided afresh.
fn tolerate(controller: &Value, fix: &Fix) -> Result<Planned, StaleFix> {
    let added = writes(fix).last().map(|write| write["value"].get(0).unwrap_or(&write["value"]));
    let added = added.ok_or_else(|| StaleFix(fix.target.clone()))?;
    let toleration: Toleration = read(added).ok_or_else(|| StaleFix(fix.target.clone()))?;
    let path = in_pod_spec(&fix.target.kind, TOLERATIONS);
    let mut list = list_at(controller, &path);
    if position_of(&list, &toleration).is_some() {
        return Ok(None);
    }
    list.push(added.clone());
    Ok(Some((Alteration::Toleration { toleration }, Edit::list(&path, list))))
}

/// The patch names constraints by position, so each must still be a hard one.
fn honor_taints(controller: &Value, fix: &Fix) -> Result<Planned, StaleFix> {
    let path = in_pod_spec(&fix.target.kind, CONSTRAINTS);
    let mut list = list_at(controller, &path);
    let mut constraints = Vec::new();
    for write in writes(fix) {
        let position = write["path"].as_str().and_then(|path| path.rsplit('/').nth(1)?.parse::<usize>().ok());
        let constraint = position.and_then(|position| list.get_mut(position)).filter(|each| is_hard(each));
        let constraint = constraint.ok_or_else(|| StaleFix(fix.target.clone()))?;
        if constraint[POLICY] != HONOR {
            let topology_key = text(&constraint["topologyKey"]).unwrap_or_default();
            constraints.push(PriorPolicy { topology_key, policy: text(&constraint[POLICY]) });
            constraint[POLICY] = HONOR.into();
        }
    }
    Ok((!constraints.is_empty()).then(|| (Alteration::HonorTaints { constraints }, Edit::list(&path, list))))
}

/// What taking a change back needs.
#[derive(Clone, Debug, PartialEq)]
pub enum Reversal {
    Edit(Edit),
    /// It was never made, or is already undone.
    AsBefore,
    /// Someone else has had their say since.
    Overtaken(String),
}

impl Change {
    pub fn is_a_fix(&self) -> bool {
        matches!(self.alteration, Alteration::Toleration { .. } | Alteration::HonorTaints { .. })
    }

    /// Whether both set the same thing, to whichever value.
    pub(super) fn has_the_place_of(&self, other: &Self) -> bool {
        self.object == other.object
            && match (&self.alteration, &other.alteration) {
                (Alteration::Taint { taint: a, .. }, Alteration::Taint { taint: b, .. }) => a.takes_the_place_of(b),
                (Alteration::Label { key: a, .. }, Alteration::Label { key: b, .. }) => a == b,
                (a, b) => a == b,
            }
    }

    /// `current` is `None` for an object that no longer exists.
    pub fn reversal(&self, current: Option<&Value>) -> Reversal {
        let Some(current) = current else { return Reversal::Overtaken("it has been deleted".into()) };
        if current["metadata"]["uid"] != *self.uid {
            return Reversal::Overtaken("it has been deleted and created again".into());
        }
        match &self.alteration {
            Alteration::Taint { taint, replaces } => {
                let edit = taint_edit(current, taint, replaces.as_ref());
                restore(taint_in_place_of(current, taint).as_ref(), taint, replaces.as_ref(), edit)
            }
            Alteration::Label { key, value, replaces } => {
                restore(label(current, key).as_ref(), value, replaces.as_ref(), label_edit(key, replaces.as_ref()))
            }
            Alteration::Toleration { toleration } => self.remove_toleration(current, toleration),
            Alteration::HonorTaints { constraints } => self.restore_policies(current, constraints),
        }
    }

    fn remove_toleration(&self, controller: &Value, toleration: &Toleration) -> Reversal {
        let path = in_pod_spec(&self.object.kind, TOLERATIONS);
        let mut list = list_at(controller, &path);
        let Some(position) = position_of(&list, toleration) else { return Reversal::AsBefore };
        list.remove(position);
        Reversal::Edit(Edit::list(&path, list))
    }

    fn restore_policies(&self, controller: &Value, priors: &[PriorPolicy]) -> Reversal {
        let path = in_pod_spec(&self.object.kind, CONSTRAINTS);
        let before = list_at(controller, &path);
        let mut list = before.clone();
        for constraint in list.iter_mut().filter(|each| is_hard(each) && each[POLICY] == HONOR) {
            let prior = priors.iter().find(|prior| constraint["topologyKey"] == *prior.topology_key);
            match (prior.map(|prior| &prior.policy), constraint.as_object_mut()) {
                (Some(Some(policy)), Some(fields)) => fields.insert(POLICY.into(), json!(policy)),
                (Some(None), Some(fields)) => fields.remove(POLICY),
                _ => None,
            };
        }
        if list == before { Reversal::AsBefore } else { Reversal::Edit(Edit::list(&path, list)) }
    }
}

impl fmt::Display for Alteration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Taint { taint, .. } => write!(f, "taint {taint}"),
            Self::Label { key, value, .. } => write!(f, "label {key}={value}"),
            Self::Toleration { toleration: Toleration { key, value, effect, .. } } => {
                write!(f, "toleration of {}", Taint::new(key, value, *effect))
            }
            Self::HonorTaints { .. } => write!(f, "{POLICY}: {HONOR}"),
        }
    }
}

fn restore<T: PartialEq + fmt::Display>(now: Option<&T>, ours: &T, before: Option<&T>, edit: Edit) -> Reversal {
    match now {
        _ if now == before => Reversal::AsBefore,
        Some(now) if now == ours => Reversal::Edit(edit),
        Some(now) => Reversal::Overtaken(format!("it has been changed to {now}")),
        None => Reversal::Overtaken("it has been removed".into()),
    }
}

fn taint_in_place_of(node: &Value, taint: &Taint) -> Option<Taint> {
    list_at(node, TAINTS).iter().filter_map(read).find(|other| taint.takes_the_place_of(other))
}

/// The other taints pass through as they came, with their `timeAdded`.
fn taint_edit(node: &Value, place: &Taint, taint: Option<&Taint>) -> Edit {
    let mut list = list_at(node, TAINTS);
    let position = list.iter().position(|each| read(each).is_some_and(|other| place.takes_the_place_of(&other)));
    let range = position.map_or(list.len()..list.len(), |position| position..position + 1);
    list.splice(range, taint.map(|taint| json!(taint)));
    Edit::list(TAINTS, list)
}

fn label(node: &Value, key: &str) -> Option<Text> {
    text(&node["metadata"]["labels"][key])
}

fn label_edit(key: &str, value: Option<&Text>) -> Edit {
    Edit::new(&["metadata", "labels", key], json!(value))
}

/// Compares meanings, since `operator: Equal` may be left out.
fn position_of(list: &[Value], toleration: &Toleration) -> Option<usize> {
    list.iter().rposition(|each| read::<Toleration>(each).as_ref() == Some(toleration))
}

fn writes(fix: &Fix) -> impl Iterator<Item = &Value> {
    fix.patch.as_array().into_iter().flatten().filter(|operation| operation["op"] != "test")
}

fn is_hard(constraint: &Value) -> bool {
    constraint["whenUnsatisfiable"] == "DoNotSchedule"
}

fn read<T: DeserializeOwned>(value: &Value) -> Option<T> {
    T::deserialize(value).ok()
}

fn text(value: &Value) -> Option<Text> {
    value.as_str().map(Text::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn object(kind: &str) -> ObjectRef {
        ObjectRef { kind: kind.into(), namespace: "ns".into(), name: "x".into() }
    }

    fn fix(kind: &str, r#type: FixType, path: &str, value: Value) -> Fix {
        let patch = json!([{"op": "add", "path": format!("/spec/template/spec/{path}"), "value": value}]);
        let (description, command) = Default::default();
        Fix {
            lasting: None,
            r#type,
            target: object(kind),
            description,
            patch,
            command,
            restarts: true,
            has_gap: false,
            warning: None,
        }
    }

    /// Makes the change, checks that it is made once only and can be taken back, and gives the changed object.
    #[track_caller]
    fn round_trip(kind: &str, wish: Wish, spec: Value) -> (Change, Value) {
        let before = json!({"metadata": {"uid": "1", "labels": {"tier": "old"}}, "spec": spec});
        let (change, edit) = wish.change(&object(kind), &before).unwrap().unwrap();
        assert_eq!(change.reversal(Some(&before)), Reversal::AsBefore);
        let mut after = before.clone();
        edit.make(&mut after);
        assert_eq!(wish.change(&object(kind), &after).unwrap(), None);
        let Reversal::Edit(back) = change.reversal(Some(&after)) else { panic!("{change:?} cannot be taken back") };
        let mut restored = after.clone();
        sketch::merge(&mut restored, back.patch_for(&after));
        assert_eq!(restored, before);
        (change, after)
    }

    #[test]
    fn a_taint_replaces_only_its_own_key_and_effect() {
        let taint = "a=new:NoSchedule".parse().unwrap();
        let other = json!({"key": "a", "effect": "NoExecute", "timeAdded": "2030-01-01T00:00:00Z"});
        let spec = json!({"taints": [{"key": "a", "value": "old", "effect": "NoSchedule"}, other]});
        let (change, mut after) = round_trip("Node", Wish::Taint(&taint), spec);
        assert_eq!(after["spec"]["taints"], json!([taint, other]));
        round_trip("Node", Wish::Taint(&taint), json!({}));

        after["spec"]["taints"][0]["value"] = "theirs".into();
        let overtaken = |why: &str| Reversal::Overtaken(why.into());
        assert_eq!(change.reversal(Some(&after)), overtaken("it has been changed to a=theirs:NoSchedule"));
        after["metadata"]["uid"] = "2".into();
        assert_eq!(change.reversal(Some(&after)), overtaken("it has been deleted and created again"));
    }

    #[test]
    fn a_label_is_overwritten_or_added() {
        for key in ["tier", "example.com/new"] {
            let (_, after) = round_trip("Node", Wish::Label(&key.into(), &"".into()), json!({}));
            assert_eq!(after["metadata"]["labels"][key], "");
        }
    }

    #[test]
    fn a_toleration_joins_those_added_since_the_plan_and_never_its_twin() {
        let ours = json!({"key": "a", "operator": "Equal", "effect": "NoSchedule"});
        let creates_the_list = fix("CronJob", FixType::Tolerate, "tolerations", json!([ours]));
        let spec = |list| json!({"jobTemplate": {"spec": {"template": {"spec": {"tolerations": list}}}}});
        let (_, after) = round_trip("CronJob", Wish::Fix(&creates_the_list), spec(json!([{"key": "b"}])));
        assert_eq!(after["spec"], spec(json!([{"key": "b"}, ours])));

        let twin = json!({"spec": spec(json!([{"key": "a", "effect": "NoSchedule"}]))});
        assert_eq!(Wish::Fix(&creates_the_list).change(&object("CronJob"), &twin).unwrap(), None);
    }

    #[test]
    fn a_spread_fix_needs_its_constraint_where_the_plan_saw_it() {
        let honor =
            fix("Deployment", FixType::HonorTaints, "topologySpreadConstraints/1/nodeTaintsPolicy", HONOR.into());
        let soft = json!({"topologyKey": "zone", "whenUnsatisfiable": "ScheduleAnyway", POLICY: HONOR});
        let hard = json!({"topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule"});
        let ignoring = json!({"topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule", POLICY: "Ignore"});
        let spec = |list| json!({"template": {"spec": {CONSTRAINTS: list}}});
        round_trip("Deployment", Wish::Fix(&honor), spec(json!([soft, hard])));
        round_trip("Deployment", Wish::Fix(&honor), spec(json!([soft, ignoring])));
        for list in [json!([hard, soft]), json!([hard])] {
            assert!(Wish::Fix(&honor).change(&object("Deployment"), &json!({"spec": spec(list)})).is_err());
        }
    }
}
