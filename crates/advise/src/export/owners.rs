//! Writes each fix as its owner keeps it: Helm values, a patch of a custom resource, or a Kustomize patch.

use std::collections::BTreeMap;

use cluster::{Cluster, Kind, LonghornSetting, Taint, Text, Toleration, WorkloadType};
use itertools::Itertools;
use serde_json::{Value, json};
use simulate::controllers::operators::TolerationsField;

use super::overrides::Override;
use crate::instructions::{File, shell};
use crate::lasting::{Form, Home, Release, set};
use crate::upgrade_agents::{Agent, ShutOut, shut_out};
use crate::words::some_of;
use crate::{ObjectRef, Survey};

const WHOLE_LIST: &str =
    "Each list replaces the one before, and has what the pods have now: export again if that changes.";
const DETACHED: &str = "Longhorn applies its setting only once every volume is detached, and it restarts the \
                        instance managers. longhorn-manager needs the same toleration.";

/// One file for each release or object. A fix whose chart has no known key also gets a note.
pub(super) fn files(cluster: &Cluster, overrides: &[Override], notes: &mut Vec<String>) -> Vec<File> {
    let mut by_file = BTreeMap::<&str, Vec<(&Override, &Home)>>::new();
    for (each, home) in overrides.iter().filter_map(|each| Some((each, each.home.as_ref()?))) {
        by_file.entry(&home.file).or_default().push((each, home));
    }
    let write = |group: Vec<(&Override, &Home)>| {
        let (first, home) = group[0];
        let names = some_of(group.iter().map(|(each, _)| each.workload.path()));
        let moves = group.iter().filter_map(|(each, _)| each.move_data.as_ref());
        let file = match &home.form {
            Form::Values { release, .. } | Form::LonghornSetting(Some(release)) => {
                values(cluster, &group, release, &names)
            }
            Form::Resource(_) => {
                let lists = group.iter().filter_map(|(each, home)| match &home.form {
                    Form::Resource(field) => Some((field, &each.list[..])),
                    _ => None,
                });
                resource(home, &lists.collect_vec(), &names)
            }
            Form::LonghornSetting(None) => {
                let (namespace, name) = (first.workload.namespace.clone(), LonghornSetting::TOLERATIONS.into());
                let (api_version, kind) = ("longhorn.io/v1beta2".into(), "Setting".into());
                let mut patch = object(&api_version, &kind, &namespace, &name);
                patch["value"] = json!(longhorn_setting(cluster, &group));
                let purpose = purpose(home, &names, &kubectl(&api_version, &kind, &namespace, &name, "merge", home));
                File::yaml(&home.file, &purpose, &[patch]).warn([DETACHED])
            }
            Form::Manifest { unknown_chart } => {
                let note = unknown_chart.as_ref().map(|chart| {
                    format!(
                        "The key for {names} in {chart} is not known, so this is a Kustomize patch, for a \
                         post-renderer. If `helm show values` has a key for its {}, put the list there instead.",
                        first.r#type.field()
                    )
                });
                notes.extend(note.iter().map(|note| format!("{}: {note}", home.file)));
                manifest(first, home, &names, note)
            }
        };
        file.preface(moves.map(|how| format!("Rather than use this, {how}. ")).join(""))
    };
    by_file.into_values().map(write).collect()
}

/// A patch for each Plan of the system-upgrade-controller that the taint would shut out.
pub(super) fn upgrade_plans(survey: &Survey, taint: &Taint) -> Vec<File> {
    let patch = |shut_out: ShutOut| {
        let (Agent::Plan(plan), ObjectRef { kind, namespace, name }) = (shut_out.agent, shut_out.object) else {
            return None;
        };
        let (api_version, path) = (Kind::UpgradePlan.api_version().into(), "spec.tolerations".to_owned());
        let field =
            TolerationsField { api_version, kind, namespace, name, path, entry: None, spread_path: None, caveat: None };
        let list = plan.spec.tolerations.iter().chain([&taint.toleration()]).map(|it| json!(it)).collect_vec();
        Some(resource(&Home::of_field(field.clone()), &[(&field, &list)], "the control plane's upgrades"))
    };
    shut_out(survey.model(), taint, &survey.control_plane.nodes).into_iter().filter_map(patch).collect()
}

fn values(cluster: &Cluster, group: &[(&Override, &Home)], release: &Release, names: &str) -> File {
    let (home, mut values, mut lists) = (group[0].1, json!({}), BTreeMap::<_, Vec<_>>::new());
    for (each, home) in group {
        if let Form::Values { section, .. } = &home.form {
            lists.entry([section, &[each.r#type.field()][..]].concat()).or_default().extend(&each.list);
        }
    }
    lists.into_iter().for_each(|(keys, list)| set(&mut values, keys, list.into_iter().unique().collect_vec()));
    let setting = Some(longhorn_setting(cluster, group)).filter(|it| !it.is_empty());
    setting.iter().for_each(|setting| set(&mut values, ["defaultSettings", "taintToleration"], setting));
    let purpose = format!(
        "For {names}. Merge it into {}, in namespace {}, and upgrade with the chart's present version. If a chart of \
         your own wraps this one, it goes under the name of that dependency.",
        home.owner, release.namespace
    );
    File::yaml(&home.file, &purpose, &[values]).warn([WHOLE_LIST]).warn(setting.map(|_| DETACHED))
}

/// What the setting has now, and the rest, as `key=value:Effect; key:Effect`.
fn longhorn_setting(cluster: &Cluster, group: &[(&Override, &Home)]) -> String {
    let mut members = group.iter().filter(|(_, home)| matches!(home.form, Form::LonghornSetting(_))).peekable();
    let Some((first, _)) = members.peek() else { return String::new() };
    let now = cluster.add_ons.longhorn_settings.get(&first.workload.namespace, LonghornSetting::TOLERATIONS);
    let now = now.iter().flat_map(|it| it.value.split(';')).map(|it| it.trim().to_owned()).filter(|it| !it.is_empty());
    let spell = |it: &Toleration| {
        let value = if it.value.is_empty() { String::new() } else { format!("={}", it.value) };
        format!("{}{value}:{}", it.key, json!(it)["effect"].as_str().unwrap_or_default())
    };
    // The setting has no time limits, so one with a limit came from the API server.
    let wanted = members.flat_map(|(each, _)| &each.tolerations).filter(|it| it.toleration_seconds.is_none());
    now.chain(wanted.map(spell)).unique().join("; ")
}

/// All the fields are of one resource, and of one item where they are in a list.
fn resource(home: &Home, lists: &[(&TolerationsField, &[Value])], names: &str) -> File {
    let TolerationsField { api_version, kind, namespace, name, entry, .. } = lists[0].0;
    let by_path = lists.iter().map(|(field, list)| (field.path.as_str(), *list)).into_grouping_map();
    let by_path = by_path.fold(Vec::new(), |all, _, list| all.iter().chain(list).unique().cloned().collect());
    let by_path = by_path.into_iter().sorted_by_key(|(path, _)| *path);
    let command = |style| kubectl(api_version, kind, namespace, name, style, home);
    let file = match entry {
        None => {
            let mut patch = object(api_version, kind, namespace, name);
            by_path.for_each(|(path, list)| set(&mut patch, path.split('.'), list));
            File::yaml(&home.file, &purpose(home, names, &command("merge")), &[patch])
        }
        // A merge patch would replace the whole list, and with it every other item.
        Some(entry) => {
            let pointer = |path: &str| format!("/{}", path.replace("[]", ".0").replace('.', "/"));
            let item = lists[0].0.path.split("[]").next().unwrap_or_default();
            let test = json!({"op": "test", "path": pointer(&format!("{item}[].name")), "value": entry});
            let adds = by_path.map(|(path, list)| json!({"op": "add", "path": pointer(path), "value": list}));
            let warning = format!(
                "This JSON patch needs a `target` in a kustomization. It fails unless {entry} is the first item of \
                 {item}: change each 0 to its position. It also fails where a parent of the field is missing."
            );
            let patch = [test].into_iter().chain(adds).collect();
            File::yaml(&home.file, &purpose(home, names, &command("json")), &[patch]).warn([warning])
        }
    };
    file.warn([WHOLE_LIST]).warn(lists.iter().filter_map(|(field, _)| field.caveat).unique())
}

fn manifest(each: &Override, home: &Home, names: &str, note: Option<String>) -> File {
    let workload = each.workload;
    let (api_version, root) = match workload.r#type {
        WorkloadType::CronJob => ("batch/v1", "spec.jobTemplate.spec.template.spec"),
        _ => ("apps/v1", "spec.template.spec"),
    };
    let mut patch = object(&api_version.into(), &workload.kind, &workload.namespace, &workload.name);
    // Without the directive, constraints that share a topology key would be merged into one.
    let replace = each.spread_patch.as_ref().map(|_| json!({"$patch": "replace"}));
    set(&mut patch, root.split('.').chain([each.r#type.field()]), each.list.iter().chain(&replace).collect_vec());
    let purpose = format!(
        "For {names}. In {}, list it under `patches` of kustomization.yaml. Leave out the namespace if the manifest \
         has none. {}",
        home.owner,
        note.unwrap_or_default()
    );
    File::yaml(&home.file, purpose.trim_end(), &[patch]).warn([WHOLE_LIST])
}

fn object(api_version: &Text, kind: &Text, namespace: &Text, name: &Text) -> Value {
    let mut object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}});
    if !namespace.is_empty() {
        object["metadata"]["namespace"] = json!(namespace);
    }
    object
}

fn purpose(home: &Home, names: &str, command: &str) -> String {
    format!("For {names}. Put it where you keep {}, as a Kustomize patch or by hand. Or run: {command}", home.owner)
}

fn kubectl(api_version: &Text, kind: &Text, namespace: &Text, name: &Text, style: &str, home: &Home) -> String {
    let group = api_version.split('/').next().unwrap_or_default();
    let object = shell::word(&format!("{}.{group}/{name}", kind.to_lowercase()));
    let namespace = if namespace.is_empty() { String::new() } else { format!(" -n {}", shell::word(namespace)) };
    format!("kubectl patch {object}{namespace} --type={style} --patch-file={}", home.file)
}
