//! Small pieces of English that every message shares.

use std::fmt::Display;

use itertools::Itertools;

/// `1 node`, `2 nodes`.
pub fn count(number: impl TryInto<u64> + Display + Copy, noun: &str) -> String {
    format!("{number} {noun}{}", if number.try_into().is_ok_and(|number| number == 1) { "" } else { "s" })
}

/// The first few items, so that a message stays short on any cluster: `a, b, c and 7 more`.
pub fn some_of(items: impl IntoIterator<Item = impl Display>) -> String {
    const SHOWN: usize = 5;
    let mut items = items.into_iter();
    let shown = items.by_ref().take(SHOWN).join(", ");
    match (items.next(), items.count()) {
        (None, _) => shown,
        (Some(last), 0) => format!("{shown}, {last}"),
        (Some(_), more) => format!("{shown} and {} more", more + 1),
    }
}

/// The name that takes the fewest edits to reach from a mistyped one, unless it has nothing in common with it.
pub fn nearest<'a, T: AsRef<str>>(typed: &str, names: impl IntoIterator<Item = &'a T>) -> Option<&'a T> {
    let typed = typed.to_lowercase();
    let likeness = |name: &T| match name.as_ref().split('.').next() {
        // A host's name, without its domain.
        Some(host) if host == typed => 1.0,
        _ => strsim::normalized_damerau_levenshtein(&typed, name.as_ref()),
    };
    let scored = names.into_iter().map(|name| (likeness(name), name)).filter(|(likeness, _)| *likeness > 0.0);
    scored.min_by(|a, b| b.0.total_cmp(&a.0)).map(|(_, name)| name)
}

/// The same, only if it is close enough to be what was meant.
pub fn close_to<'a, T: AsRef<str>>(typed: &str, names: impl IntoIterator<Item = &'a T>) -> Option<&'a T> {
    let most_edits = (typed.len() / 3).clamp(1, 4);
    nearest(typed, names).filter(|name| strsim::damerau_levenshtein(&typed.to_lowercase(), name.as_ref()) <= most_edits)
}

/// An amount that is clear without the name of its resource beside it.
pub fn amount_with_unit(resource: &str, value: i64) -> String {
    let figure = amount(resource, value);
    match resource {
        _ if !figure.ends_with(|letter: char| letter.is_ascii_digit()) => figure,
        "cpu" => format!("{figure} CPU"),
        "memory" | "ephemeral-storage" => format!("{figure} bytes"),
        _ => figure,
    }
}

/// An amount of a resource as Kubernetes users write it. CPU is given in thousandths.
pub fn amount(resource: &str, value: i64) -> String {
    let trimmed = |value: f64| format!("{value:.2}").trim_end_matches('0').trim_end_matches('.').to_owned();
    let is_bytes = matches!(resource, "memory" | "ephemeral-storage" | "storage") || resource.starts_with("hugepages-");
    let unit = [(40, "Ti"), (30, "Gi"), (20, "Mi"), (10, "Ki")].into_iter().find(|(bits, _)| value >= 1 << bits);
    match unit {
        _ if resource == "cpu" && value % 1000 != 0 => format!("{value}m"),
        _ if resource == "cpu" => (value / 1000).to_string(),
        Some((bits, unit)) if is_bytes => format!("{}{unit}", trimmed(value as f64 / (1u64 << bits) as f64)),
        _ => value.to_string(),
    }
}

/// A wait, no more exact than our knowledge of it: `40 s`, `6 min`, `4.7 h`.
pub fn duration(seconds: u64) -> String {
    match seconds {
        0..120 => format!("{seconds} s"),
        120..7200 => format!("{} min", (seconds + 30) / 60),
        _ => format!("{:.1} h", seconds as f64 / 3600.0),
    }
}

/// A word that a POSIX shell takes literally.
pub fn shell_word(text: &str) -> String {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-_./:=,@+%".contains(letter);
    if !text.is_empty() && text.chars().all(is_plain) {
        text.to_owned()
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}

/// `drain --apply`, with nodes and flags that are shell words already. No name may pass for a flag.
pub fn drain_command(nodes: &[String], flags: impl IntoIterator<Item = String>) -> String {
    let flags = ["--apply".to_owned()].into_iter().chain(flags).join(" ");
    match nodes.iter().all(|node| node.starts_with(|letter: char| letter.is_ascii_alphanumeric())) {
        true => format!("quarterdeck drain {} {flags}", nodes.join(" ")),
        false => format!("quarterdeck drain {flags} -- {}", nodes.join(" ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_lists_are_cut() {
        assert_eq!(some_of(1..=6), "1, 2, 3, 4, 5, 6");
        assert_eq!(some_of(1..=7), "1, 2, 3, 4, 5 and 2 more");
    }

    #[test]
    fn amounts_read_like_manifests() {
        assert_eq!([amount("cpu", 2000), amount("cpu", 250), amount("memory", 1536 << 20)], ["2", "250m", "1.5Gi"]);
    }

    #[test]
    fn a_shell_reads_back_the_same_word() {
        for text in ["a.io/b=c:NoSchedule", "", "it's $(x) `y`; z\n"] {
            assert_eq!(shlex::split(&shell_word(text)).unwrap(), [text]);
        }
    }
}
