//! What a Node shows of its kubelet's reservations and hard eviction thresholds.

use cluster::{Node, Quantity, kept};

pub const MEBIBYTE: i64 = 1 << 20;
pub const MEMORY: &str = "memory.available";
/// What a leak of 50Mi a second takes between two looks of the kubelet.
pub const LEAST_FOR_STATIC_PODS: i64 = 500 * MEBIBYTE;

/// The memory that is reserved, together with the threshold.
pub fn held_back(node: &Node) -> Option<i64> {
    let (capacity, allocatable) = (node.status.capacity.get("memory")?, node.status.allocatable.get("memory")?);
    Some(capacity.units().saturating_sub(allocatable.units()).max(0))
}

/// Each signal with its value, where k3s or RKE2 shows the flag and it is well formed.
pub fn shown_on(node: &Node) -> Option<Vec<(String, String)>> {
    let flags = node.server_flags()?;
    let is_plain =
        |text: &str| !text.is_empty() && text.chars().all(|it| it.is_ascii_alphanumeric() || ".%".contains(it));
    let threshold = |text: &str| {
        let (signal, value) = text.split_once('<').filter(|(signal, value)| is_plain(signal) && is_plain(value))?;
        Some((signal.to_owned(), value.to_owned()))
    };
    kept::values_of(&flags, "--eviction-hard").last()?.split(',').map(threshold).collect()
}

/// The most that the threshold for memory can be, in bytes.
pub fn highest_threshold(node: &Node) -> Option<i64> {
    let Some(thresholds) = shown_on(node) else { return held_back(node) };
    let Some((_, value)) = thresholds.iter().find(|(signal, _)| signal == MEMORY) else { return Some(0) };
    match value.strip_suffix('%') {
        Some(percent) => {
            Some((node.status.capacity.get("memory")?.units() as f64 * percent.parse::<f64>().ok()? / 100.0) as i64)
        }
        None => value.parse::<Quantity>().ok().map(|it| it.units()),
    }
}
