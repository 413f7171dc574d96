use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Value, json};

use crate::Meta;

/// A kOps Cluster or InstanceGroup.
///
/// The spec is held whole, because resizing prints it back. It may hold keys and passwords, in `fileAssets`, hooks or
/// user data, so only the fields that say where the control plane runs are ever saved.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object")]
pub struct KopsSpec {
    pub metadata: Meta,
    pub spec: Value,
    /// It comes from a snapshot, and must never replace the real one.
    pub is_partial: bool,
}

impl Serialize for KopsSpec {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let spec = only(&self.spec, &saved_fields());
        json!({"metadata": self.metadata, "spec": spec, "isPartial": true}).serialize(serializer)
    }
}

/// Each `true` stands for a word, a number, or a list of them.
fn saved_fields() -> Value {
    json!({
        "etcdClusters": {"name": true, "etcdMembers": {"name": true, "instanceGroup": true}},
        "subnets": {"name": true, "zone": true, "type": true},
        "role": true,
        "minSize": true,
        "zones": true,
    })
}

fn only(value: &Value, wanted: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(|item| only(item, wanted)).collect(),
        Value::Object(fields) => {
            fields.iter().filter_map(|(key, field)| Some((key.clone(), only(field, wanted.get(key)?)))).collect()
        }
        scalar => scalar.clone(),
    }
}
