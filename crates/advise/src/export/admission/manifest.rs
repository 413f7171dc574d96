//! The guard as API objects.

use cluster::{Taint, Text, keys};
use itertools::Itertools;
use serde_json::{Value, json};

use super::{Guard, Mode};

const API_VERSION: &str = "admissionregistration.k8s.io/v1";
const NAME: &str = "quarterdeck-guard";

/// The policy and its binding.
pub(super) fn objects(guard: &Guard, taint: &Taint, nodes: &[Text]) -> [Value; 2] {
    let metadata = json!({"name": NAME, "labels": {"app.kubernetes.io/managed-by": "quarterdeck"}});
    let pods =
        json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE", "UPDATE"], "resources": ["pods"]});
    // The annotation cannot be added later, and no kubelet runs a pod that has it, so forging it gains nothing.
    let is_no_mirror = format!("!object.metadata.?annotations[?{}].hasValue()", string(keys::MIRROR_POD));
    // An update is denied only if it is what first lets the pod tolerate the taint.
    let tolerates = |pod| tolerates(pod, taint);
    let no_new_toleration = format!("!{} || (oldObject != null && {})", tolerates("object"), tolerates("oldObject"));
    let names = nodes.iter().map(|name| string(name)).join(", ");
    let no_node_name = format!("oldObject != null || !(object.spec.?nodeName.orValue('') in [{names}])");
    let tolerant = format!(
        "the control plane is closed to this namespace: remove or narrow each toleration that matches {taint}, \
         those with no key included"
    );
    let named = "the control plane is closed to this namespace: spec.nodeName names one of its nodes";
    let policy = json!({
        "failurePolicy": "Fail",
        "matchConstraints": {"resourceRules": [pods]},
        "matchConditions": [{"name": "not-a-mirror-pod", "expression": is_no_mirror}],
        "validations": [
            {"expression": no_new_toleration, "message": tolerant, "reason": "Forbidden"},
            {"expression": no_node_name, "message": named, "reason": "Forbidden"},
        ],
    });
    let exempt: Vec<_> = guard.exceptions.keys().collect();
    let others = json!({"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": exempt});
    // A warning goes to whatever creates the pod, which is seldom a person, so the audit log gets it too.
    let actions: &[_] = if guard.mode == Mode::Deny { &["Deny"] } else { &["Warn", "Audit"] };
    let binding = json!({
        "policyName": NAME,
        "validationActions": actions,
        "matchResources": {"namespaceSelector": {"matchExpressions": [others]}},
    });
    [("ValidatingAdmissionPolicy", policy), ("ValidatingAdmissionPolicyBinding", binding)]
        .map(|(kind, spec)| json!({"apiVersion": API_VERSION, "kind": kind, "metadata": metadata, "spec": spec}))
}

/// The scheduler's own test, so the default not-ready and unreachable tolerations, which name their keys, pass.
fn tolerates(pod: &str, taint: &Taint) -> String {
    let [key, value, effect] = [&*taint.key, &*taint.value, &taint.effect.to_string()].map(string);
    format!(
        "{pod}.spec.?tolerations.orValue([]).exists(t, t.?key.orValue('') in ['', {key}] \
         && t.?effect.orValue('') in ['', {effect}] \
         && (t.?operator.orValue('') == 'Exists' || t.?value.orValue('') == {value}))"
    )
}

/// A CEL string that no text can break out of.
fn string(text: &str) -> String {
    let spell = |letter: char| match letter.is_ascii_alphanumeric() || "-_./".contains(letter) {
        true => letter.to_string(),
        false => format!("\\U{:08x}", u32::from(letter)),
    };
    format!("'{}'", text.chars().map(spell).collect::<String>())
}
