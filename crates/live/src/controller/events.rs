//! Says what the controller does, and why it waits, in the log and in Events.
//!
//! kube's `Recorder` would fold a changed message into the earlier Event of the same reason, and so lose it.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use advise::ObjectRef;
use advise::controller::{Hold, Reason};
use cluster::{ConfigMap, Kind, Text};
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tracing::{info, warn};

use crate::Connection;
use crate::request::causes;
use crate::write::{Address, Objects};

const COMPONENT: &str = "quarterdeck-controller";
/// Where the Events of objects that have no namespace belong.
const NAMESPACE: &str = "default";
/// A repair never waits for an Event. When this many are waiting, the next is only logged.
const QUEUE: usize = 100;
const MOST_NODES: usize = 10;
const LONGEST_MESSAGE: usize = 1000;
/// An Event is kept for an hour by default.
const REPEAT_AFTER: Duration = Duration::from_secs(1800);
const REWORD_AFTER: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub(super) struct Events {
    queue: mpsc::Sender<Value>,
    instance: String,
}

/// The second part sends the Events, and must be run.
pub(super) fn queue(connection: &Connection, instance: &str) -> (Events, impl Future<Output = ()> + use<>) {
    let (queue, mut waiting) = mpsc::channel(QUEUE);
    let objects = Objects::new(connection);
    let send = async move {
        let events = Address { api_version: "v1", plural: "events", namespace: NAMESPACE.into(), name: String::new() };
        while let Some(event) = waiting.recv().await {
            if let Err(error) = objects.create(&events, &event).await {
                warn!(cause = causes(&error), "cannot create an Event");
            }
        }
    };
    (Events { queue, instance: instance.to_owned() }, send)
}

impl Events {
    pub fn note(&self, reason: &str, node: &str, message: &str) {
        info!(reason, node, "{message}");
        self.send("Normal", reason, &ObjectRef::node(node), message);
    }

    /// With no node it concerns the cluster, for which the namespace kube-system stands.
    pub fn warn(&self, reason: &str, nodes: &[Text], message: &str) {
        warn!(reason, "{message}");
        if nodes.is_empty() {
            let cluster =
                ObjectRef { kind: Kind::Namespace.name().into(), ..ObjectRef::node(ConfigMap::JOURNAL_NAMESPACE) };
            self.send("Warning", reason, &cluster, message);
        }
        nodes.iter().take(MOST_NODES).for_each(|node| self.send("Warning", reason, &ObjectRef::node(node), message));
    }

    fn send(&self, r#type: &str, reason: &str, ObjectRef { kind, name, .. }: &ObjectRef, message: &str) {
        let now = format!("{:.0}", jiff::Timestamp::now());
        let event = json!({
            "apiVersion": "v1", "kind": "Event",
            "metadata": {"namespace": NAMESPACE, "name": format!("quarterdeck.{:016x}", fastrand::u64(..))},
            // Kubelets give a node's name as its UID, and `kubectl describe node` looks for that.
            "involvedObject": {"apiVersion": "v1", "kind": kind, "name": name, "uid": name},
            "type": r#type, "reason": reason, "message": &message[..message.floor_char_boundary(LONGEST_MESSAGE)],
            "source": {"component": COMPONENT}, "reportingComponent": COMPONENT, "reportingInstance": self.instance,
            "firstTimestamp": now, "lastTimestamp": now, "count": 1,
        });
        let _ = self.queue.try_send(event);
    }
}

/// Remembers which holds have been told, so that each is told once, and again before its Event expires.
#[derive(Default)]
pub(super) struct Announcer(BTreeMap<(Reason, Vec<Text>), (String, Instant)>);

impl Announcer {
    /// The holds to tell now, and when to ask again.
    pub fn news<'h>(&mut self, holds: &'h [Hold], now: Instant) -> (Vec<&'h Hold>, Option<Instant>) {
        let mut earlier = std::mem::take(&mut self.0);
        let (mut news, mut again) = (Vec::new(), Vec::new());
        for hold in holds {
            let key = (hold.reason, hold.nodes.clone());
            if self.0.contains_key(&key) {
                continue;
            }
            let due =
                |(said, at): &(String, Instant)| *at + if *said == hold.message { REPEAT_AFTER } else { REWORD_AFTER };
            let told = earlier.remove(&key).filter(|told| now < due(told)).unwrap_or_else(|| {
                news.push(hold);
                (hold.message.clone(), now)
            });
            again.push(due(&told));
            self.0.insert(key, told);
        }
        (news, again.into_iter().min())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hold_is_told_once_then_when_it_changes_returns_or_its_event_is_old() {
        let (mut announcer, start) = (Announcer::default(), Instant::now());
        let mut tells = |seconds, messages: &[&str]| {
            let hold = |it: &&str| Hold { reason: Reason::UnsafePlan, nodes: Vec::new(), message: it.to_string() };
            let holds: Vec<_> = messages.iter().map(hold).collect();
            let (news, again) = announcer.news(&holds, start + Duration::from_secs(seconds));
            (news.len(), again.map(|at| (at - start).as_secs()))
        };
        assert_eq!(tells(0, &["a", "twin"]), (1, Some(1800)));
        assert_eq!(tells(1, &["a"]), (0, Some(1800)));
        assert_eq!(tells(2, &["b"]), (0, Some(30)));
        assert_eq!(tells(30, &["b"]), (1, Some(1830)));
        assert_eq!(tells(1830, &["b"]).0, 1);
        assert_eq!(tells(1831, &[]), (0, None));
        assert_eq!(tells(1832, &["b"]).0, 1);
    }
}
