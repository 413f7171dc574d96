//! Scripts that change objects with kubectl, and leave Helm able to upgrade them.

use crate::instructions::{File, comment, shell};

/// Of its own, so that dropping it takes no field from anybody else.
const MANAGER: &str = "quarterdeck-export";

/// One kubectl command that changes one object.
pub struct Write {
    pub remark: String,
    pub verb: &'static str,
    /// `KIND/NAME`.
    pub object: String,
    pub namespace: String,
    pub arguments: Vec<String>,
}

pub fn script(path: &str, purpose: &str, writes: &[Write]) -> File {
    let mut lines = vec![String::new(), give_up_fields()];
    for Write { remark, verb, object, namespace, arguments } in writes {
        let target = format!("{} {}", shell::word(object), shell::word(&format!("--namespace={namespace}")));
        let arguments: Vec<_> = arguments.iter().map(|word| shell::word(word)).collect();
        let command = format!("kubectl {verb} {target} --field-manager={MANAGER} {}", arguments.join(" "));
        lines.extend([String::new(), comment(remark), command, format!("give_up_fields {target}")]);
    }
    shell::script(path, purpose, lines)
}

/// A JSON patch finds our entry by its position, which a controller's write may change: hence the test, and the tries.
fn give_up_fields() -> String {
    format!(
        r#"# Helm 4 refuses to change a field that another manager owns, so disown what has just been written.
give_up_fields() {{
  local managers line entry
  for _ in 1 2 3 4 5; do
    managers=$(kubectl get "$@" --output='jsonpath={{range .metadata.managedFields[*]}}{{.manager}}{{"\n"}}{{end}}')
    line=$(grep -nxm1 {MANAGER} <<<"$managers") || return 0
    entry=/metadata/managedFields/$((${{line%%:*}} - 1))
    kubectl patch "$@" --type=json --patch '[
      {{"op": "test", "path": "'"$entry"'/manager", "value": "{MANAGER}"}},
      {{"op": "remove", "path": "'"$entry"'"}}]' >/dev/null && return 0
  done
  return 1
}}"#
    )
}
