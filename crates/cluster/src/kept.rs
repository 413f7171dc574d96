//! The few annotations, command-line flags, images and environment variables that we keep.
//!
//! Any of them may hold a secret, so all others are dropped while reading and can reach no output or snapshot.

use std::fmt;

use serde::de::{IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::{Labels, Text, Variable, keys, labels};

const ANNOTATIONS: &[&str] = &[
    keys::MIRROR_POD,
    keys::DEPLOYMENT_REVISION,
    keys::DAEMON_SET_GENERATION,
    keys::SELECTED_NODE,
    "pv.kubernetes.io/bind-completed",
    "volume.beta.kubernetes.io/storage-class",
    "storageclass.kubernetes.io/is-default-class",
    "meta.helm.sh/release-name",
    "meta.helm.sh/release-namespace",
    "argocd.argoproj.io/tracking-id",
    "objectset.rio.cattle.io/owner-name",
    "k3s.io/node-args",
    "rke2.io/node-args",
    "k3s.io/node-env",
    "rke2.io/node-env",
    "etcd.k3s.cattle.io/node-name",
    "etcd.rke2.cattle.io/node-name",
    "kubeadm.alpha.kubernetes.io/cri-socket",
    "kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint",
    "kubeadm.kubernetes.io/etcd.advertise-client-urls",
    "talos.dev/owned-labels",
    "talos.dev/owned-taints",
    "machineconfiguration.openshift.io/currentConfig",
    "kube-vip.io/ignore",
    "kube-vip.io/vipHost",
    "metallb.io/ip-allocated-from-pool",
    "metallb.universe.tf/ip-allocated-from-pool",
];

/// Flags kept with their value.
const FLAGS: &[&str] = &[
    "--etcd-servers",
    "--initial-cluster",
    "--initial-advertise-peer-urls",
    "--lb-class",
    "--default-not-ready-toleration-seconds",
    "--default-unreachable-toleration-seconds",
    "--node-monitor-grace-period",
    "--node-eviction-rate",
    "--secondary-node-eviction-rate",
    "--large-cluster-size-threshold",
    "--unhealthy-zone-threshold",
    "--disable-force-detach-on-timeout",
    "--leader-elect-lease-duration",
    "--leader-elect-retry-period",
    "--eviction-hard",
    "--ignore-exclude-lb",
    "--node-taint",
    "--register-with-taints",
    "--disable",
    "--disable-etcd",
    "--disable-apiserver",
    "--cluster-init",
    "--enable-servicelb",
];

/// Flags of which we keep only that they are there.
const BARE_FLAGS: &[&str] = &["--datastore-endpoint", "--server"];

/// k3s and RKE2 flags that carry a component's flag, as in `--kube-apiserver-arg name=value`.
const PASSING_FLAGS: &[&str] = &["--kube-apiserver-arg", "--kube-controller-manager-arg", "--kubelet-arg"];

/// Its flags have the names of the controller manager's, so each is kept behind it: `--kube-scheduler-arg=name=value`.
pub const SCHEDULER_FLAG: &str = "--kube-scheduler-arg";

/// kube-vip's settings. They are dropped from any other container.
const VARIABLES: &[&str] = &[
    "address",
    "bgp_enable",
    "cp_enable",
    "lb_class_name",
    "lb_class_only",
    "port",
    "svc_election",
    "svc_enable",
    "vip_address",
    "vip_arp",
];

/// The last parts of the names of kube-vip's images, and of MetalLB's speaker.
const IMAGES: &[&str] = &["kube-vip", "kube-vip-iptables", "speaker", "metallb-speaker"];

/// Without its registry, and with its tag only where that is a version.
pub(crate) fn image<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Text, D::Error> {
    let whole = Text::deserialize(deserializer)?;
    let last = whole.split('@').next().and_then(|tagged| tagged.rsplit('/').next()).unwrap_or_default();
    let (name, tag) = last.split_once(':').unwrap_or((last, ""));
    if !IMAGES.contains(&name) {
        return Ok(Text::default());
    }
    let version = tag.trim_start_matches('v').split(|letter: char| !letter.is_ascii_digit() && letter != '.').next();
    Ok(version.filter(|it| it.contains('.')).map_or(name.into(), |version| format!("{name}:{version}").into()))
}

pub(crate) fn variables<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Box<[Variable]>, D::Error> {
    deserializer.deserialize_seq(Variables)
}

struct Variables;

impl<'de> Visitor<'de> for Variables {
    type Value = Box<[Variable]>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list of variables")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut entries: A) -> Result<Self::Value, A::Error> {
        let mut kept = Vec::new();
        while let Some(entry) = entries.next_element::<Option<KeptVariable>>()? {
            kept.extend(entry.and_then(|entry| entry.0));
        }
        Ok(kept.into())
    }
}

/// Written by hand so that other values are skipped unread: a large cluster has millions.
struct KeptVariable(Option<Variable>);

impl<'de> Deserialize<'de> for KeptVariable {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(None))
    }
}

impl<'de> Visitor<'de> for KeptVariable {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Self, A::Error> {
        let (mut name, mut value) = (None::<Text>, serde_json::Value::Null);
        while let Some(key) = fields.next_key::<Text>()? {
            match key.as_str() {
                "name" => name = fields.next_value()?,
                "value" if name.as_deref().is_none_or(|name| VARIABLES.contains(&name)) => {
                    value = fields.next_value()?
                }
                _ => _ = fields.next_value::<IgnoredAny>()?,
            }
        }
        let value = match value {
            serde_json::Value::String(text) => text,
            serde_json::Value::Bool(_) | serde_json::Value::Number(_) => value.to_string(),
            _ => return Ok(Self(None)),
        };
        let name = name.filter(|name| VARIABLES.contains(&name.as_str()));
        Ok(Self(name.map(|name| Variable { name, value: value.into() })))
    }
}

pub(crate) fn annotations<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Labels, D::Error> {
    let pairs: Vec<(Text, Text)> = labels::pairs(deserializer, |key| ANNOTATIONS.contains(&key))?;
    let cut_down = |(key, value): (Text, Text)| {
        let value = match key.rsplit('/').next() {
            Some("node-args") => {
                let words: Vec<Text> = serde_json::from_str(&value).unwrap_or_default();
                serde_json::json!(flags_among(words.iter().map(Text::as_str))).to_string().into()
            }
            Some("node-env") => {
                let names = ["K3S_DATASTORE_ENDPOINT", "RKE2_DATASTORE_ENDPOINT"].into_iter();
                let present = names.filter(|name| value.contains(name)).map(|name| (name.to_owned(), "".into()));
                serde_json::Value::Object(present.collect()).to_string().into()
            }
            _ => value,
        };
        (key, value)
    };
    Ok(pairs.into_iter().map(cut_down).collect())
}

pub(crate) fn flags<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Box<[Text]>, D::Error> {
    let arguments = Vec::<Text>::deserialize(deserializer)?;
    // Some distributions give the whole command line to a shell, as one argument.
    Ok(flags_among(arguments.iter().flat_map(|argument| argument.split_whitespace())).into())
}

/// The flags that we keep, each as one word: `--name` or `--name=value`.
fn flags_among<'a>(words: impl Iterator<Item = &'a str>) -> Vec<Text> {
    let mut words = words.peekable();
    let mut kept = Vec::new();
    while let Some(word) = words.next() {
        let (name, value) = word.split_once('=').map_or((word, None), |(name, value)| (name, Some(value)));
        let mut value = || value.or_else(|| words.next_if(|next| !next.starts_with('-')));
        if BARE_FLAGS.contains(&name) {
            kept.push(name.into());
        } else if PASSING_FLAGS.contains(&name) || name == SCHEDULER_FLAG {
            let passed = format!("--{}", value().unwrap_or_default().trim_start_matches('-'));
            let placed =
                |flag: Text| if name == SCHEDULER_FLAG { format!("{name}={}", &flag[2..]).into() } else { flag };
            kept.extend(flags_among([passed.as_str()].into_iter()).into_iter().map(placed));
        } else if FLAGS.contains(&name) {
            kept.push(value().map_or(name.into(), |value| format!("{name}={}", without_logins(value)).into()));
        }
    }
    kept
}

fn without_logins(addresses: &str) -> String {
    let plain = addresses.split(',').map(|address| match (address.split_once("://"), address.rsplit_once('@')) {
        (Some((scheme, _)), Some((_, host))) => format!("{scheme}://{host}"),
        _ => address.to_owned(),
    });
    plain.collect::<Vec<_>>().join(",")
}

/// The values given to one flag among kept `flags`; empty for a flag with no value.
pub fn values_of<'a>(flags: impl IntoIterator<Item = &'a Text>, name: &'a str) -> impl Iterator<Item = &'a str> {
    flags.into_iter().filter_map(move |flag| match flag.strip_prefix(name)? {
        "" => Some(""),
        rest => rest.strip_prefix('='),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_listed_flags_survive_and_keeping_them_twice_changes_nothing() {
        let line = "server --token hunter2 --node-taint a=b:NoSchedule --cluster-init --datastore-endpoint db://u:p@h \
                    --etcd-servers=https://u:p@h:2379 --kube-controller-manager-arg node-monitor-grace-period=20s \
                    --kube-scheduler-arg leader-elect-lease-duration=9s --kube-scheduler-arg token=hunter2";
        let kept = flags_among(line.split_whitespace());
        let expected = [
            "--node-taint=a=b:NoSchedule",
            "--cluster-init",
            "--datastore-endpoint",
            "--etcd-servers=https://h:2379",
            "--node-monitor-grace-period=20s",
            "--kube-scheduler-arg=leader-elect-lease-duration=9s",
        ];
        assert_eq!(kept, expected);
        assert_eq!(flags_among(kept.iter().map(Text::as_str)), expected);
    }
}
