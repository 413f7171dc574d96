//! A digest of a pod template, which tells whether a manifest would start a rollout. Images and variables are not
//! kept, so nothing else can. It has 32 bits, and so gives away no more than the label `pod-template-hash` does.

use std::fmt;

use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use crate::Text;

/// `resources` are compared as quantities. The others are written by the server, a controller or `kubectl rollout`.
const SKIPPED: &[&str] = &[
    "resources",
    "serviceAccount",
    "kubectl.kubernetes.io/restartedAt",
    "controller-uid",
    "job-name",
    "batch.kubernetes.io/controller-uid",
    "batch.kubernetes.io/job-name",
];

/// What the API server fills in, or leaves out. One that is missing here only makes equal templates seem to differ.
fn is_default(key: &str, value: &str) -> bool {
    match key {
        "dnsPolicy" => value == "ClusterFirst",
        "schedulerName" => value == "default-scheduler",
        "terminationGracePeriodSeconds" => value == "30",
        "terminationMessagePath" => value == "/dev/termination-log",
        "terminationMessagePolicy" => value == "File",
        "protocol" => value == "TCP",
        "apiVersion" => value == "v1",
        "defaultMode" => value == "420",
        "scheme" => value == "HTTP",
        "timeoutSeconds" | "successThreshold" => value == "1",
        "periodSeconds" => value == "10",
        "failureThreshold" => value == "3",
        "divisor" | "initialDelaySeconds" => value == "0",
        "readOnly" | "hostNetwork" | "hostPID" | "hostIPC" => value == "false",
        _ => value.is_empty(),
    }
}

/// Empty where the controller's template cannot be read.
pub(crate) fn of_controller(json: &[u8]) -> Text {
    #[derive(Deserialize)]
    struct Controller {
        spec: Spec,
    }
    #[derive(Deserialize)]
    struct Spec {
        #[serde(deserialize_with = "of_template")]
        template: u64,
    }
    fn of_template<'de, D: Deserializer<'de>>(template: D) -> Result<u64, D::Error> {
        Field { path: 0, key: "", is_in_a_list: false }.deserialize(template)
    }
    let digest = serde_json::from_slice::<Controller>(json).map(|it| it.spec.template);
    digest.map(|sum| format!("{:08x}", sum >> 32).into()).unwrap_or_default()
}

/// FNV-1a, which is the same in every release and on every platform.
fn mix(seed: u64, bytes: &[u8]) -> u64 {
    let step = |hash: u64, &byte: &u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    bytes.iter().chain(&[0xff; 4]).fold(seed ^ 0xcbf2_9ce4_8422_2325, step)
}

/// Gives the sum of the hashes of its values, each with its path, so that the order of keys makes no difference.
#[derive(Clone, Copy)]
struct Field<'k> {
    path: u64,
    key: &'k str,
    is_in_a_list: bool,
}

impl Field<'_> {
    fn value(self, text: &str) -> u64 {
        // `Always` is a pod's default, but makes an init container a sidecar.
        let is_usual_restart = self.key == "restartPolicy" && text == "Always" && !self.is_in_a_list;
        if is_usual_restart || is_default(self.key, text) { 0 } else { mix(self.path, text.as_bytes()) }
    }
}

impl<'de> DeserializeSeed<'de> for Field<'_> {
    type Value = u64;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<u64, D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! scalars {
    ($($method:ident($type:ty))*) => {$(
        fn $method<E>(self, value: $type) -> Result<u64, E> {
            Ok(self.value(&smol_str::ToSmolStr::to_smolstr(&value)))
        }
    )*};
}

impl<'de> Visitor<'de> for Field<'_> {
    type Value = u64;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    scalars!(visit_bool(bool) visit_i64(i64) visit_u64(u64) visit_f64(f64));

    fn visit_str<E>(self, text: &str) -> Result<u64, E> {
        Ok(self.value(text))
    }

    fn visit_unit<E>(self) -> Result<u64, E> {
        Ok(0)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<u64, A::Error> {
        let (mut sum, mut item) = (0u64, Self { path: mix(self.path, b"-"), is_in_a_list: true, ..self });
        while let Some(hash) = items.next_element_seed(item)? {
            (sum, item.path) = (sum.wrapping_add(hash), mix(item.path, b"-"));
        }
        Ok(sum)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<u64, A::Error> {
        let (mut sum, mut image, mut pull_policy) = (0u64, Text::default(), Text::default());
        while let Some(key) = fields.next_key::<Text>()? {
            let field = Field { path: mix(self.path, key.as_bytes()), key: &key, is_in_a_list: self.is_in_a_list };
            match key.as_str() {
                "imagePullPolicy" => pull_policy = fields.next_value()?,
                "image" if self.key.ends_with("ontainers") => image = fields.next_value()?,
                key if SKIPPED.contains(&key) => _ = fields.next_value::<IgnoredAny>()?,
                // Here even an empty value counts.
                _ if matches!(self.key, "labels" | "annotations" | "nodeSelector" | "matchLabels") => {
                    sum = sum.wrapping_add(mix(field.path, fields.next_value::<Text>()?.as_bytes()));
                }
                _ => sum = sum.wrapping_add(fields.next_value_seed(field)?),
            }
        }
        if image.is_empty() {
            return Ok(sum);
        }
        let is_latest = image.ends_with(":latest") || !image.rsplit('/').next().is_some_and(|it| it.contains(':'));
        let usual = if is_latest { "Always" } else { "IfNotPresent" };
        let pull_policy = if pull_policy.is_empty() { usual } else { &pull_policy };
        Ok(sum.wrapping_add(mix(mix(self.path, image.as_bytes()), pull_policy.as_bytes())))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    fn digest(spec: Value) -> crate::Text {
        super::of_controller(json!({"spec": {"template": {"spec": spec}}}).to_string().as_bytes())
    }

    #[test]
    fn the_servers_defaults_make_no_difference_and_anything_else_does() {
        let written = digest(json!({"containers": [{"name": "a", "image": "app", "args": ["x", "y"]}]}));
        let stored = json!({
            "dnsPolicy": "ClusterFirst", "restartPolicy": "Always", "securityContext": {},
            "containers": [{"name": "a", "image": "app", "args": ["x", "y"], "imagePullPolicy": "Always"}],
        });
        assert_eq!(digest(stored), written);
        for container in [
            json!({"name": "a", "image": "app:2", "args": ["x", "y"]}),
            json!({"name": "a", "image": "app", "args": ["y", "x"]}),
            json!({"name": "a", "image": "app", "args": ["x", "y"], "imagePullPolicy": "Never"}),
            json!({"name": "a", "image": "app", "args": ["x", "y"], "env": [{"name": "A", "value": "1"}]}),
        ] {
            assert_ne!(digest(json!({"containers": [container]})), written);
        }
        assert_ne!(digest(json!({"nodeSelector": {"role": ""}})), digest(json!({})));
    }
}
