//! What a pod almost got right.

use cluster::{Labels, PodSpec, Taint, keys};

/// The role key under its other name: `master` became `control-plane`.
pub fn other_role_key(key: &str) -> Option<&'static str> {
    match key {
        keys::MASTER => Some(keys::CONTROL_PLANE),
        keys::CONTROL_PLANE => Some(keys::MASTER),
        _ => None,
    }
}

/// How a pod that does not tolerate `taint` comes close to it.
pub fn of_toleration(spec: &PodSpec, taint: &Taint) -> Option<String> {
    if let Some(close) = spec.tolerations.iter().find(|toleration| toleration.key == taint.key) {
        let with_its_effect = Taint { effect: close.effect, ..taint.clone() };
        return Some(match close.tolerates(&with_its_effect) {
            true => format!("it tolerates that key only with effect {}", close.effect),
            false => format!("it tolerates that key with value {:?}, and the taint has {:?}", close.value, taint.value),
        });
    }
    let other = other_role_key(&taint.key).filter(|other| spec.tolerations.iter().any(|it| it.key == *other))?;
    let age = if other == keys::MASTER { "old" } else { "new" };
    Some(format!("it tolerates only the {age} key {other}"))
}

/// How a node's labels come close to a wanted key that they do not satisfy.
pub fn of_label(key: &str, labels: &Labels) -> Option<String> {
    if let Some(actual) = labels.get(key) {
        return Some(format!("the node has {key}={actual:?}"));
    }
    other_role_key(key)?;
    let role = crate::control_plane::ROLE_LABELS.iter().find(|role| **role != keys::ETCD && labels.has(role))?;
    Some(format!("the node has {role} instead"))
}
