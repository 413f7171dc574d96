//! The writes of a drain, and the wait that follows each.

use std::cell::RefCell;
use std::time::Duration;

use advise::ObjectRef;
use advise::drain::{DrainStep, Eviction, MovePlan};
use advise::journal::{Cause, Rollout};
use advise::plan::{Recheck, Step};
use cluster::{Kind, Text};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::Reached;
use crate::RequestError;
use crate::apply::moves::Mover;
use crate::apply::settle::pause;
use crate::apply::{Action, Done, add_needs};
use crate::session::{Operator, Progress, Session};
use crate::write::{Address, Needs, Objects, WriteError};

/// Without a journal, `undo` names the taints of each node that `apply`'s manager has written to.
const FIELD_MANAGER: &str = "quarterdeck-drain";

pub(super) struct Steps<'a, O> {
    pub session: &'a Session<'a, O>,
    pub reached: &'a RefCell<Reached>,
}

pub(super) enum Attempt {
    Done,
    /// The next plan may have the same step, or another.
    NotYet(String),
}

pub(super) fn needs_of(plan: &MovePlan) -> Result<Needs, WriteError> {
    let mut needs = Needs::of_the_lease();
    plan.nodes.iter().for_each(|node| needs.add(&["get", "patch"], &Address::new(Kind::Node, "", node)));
    for step in &plan.steps {
        match step {
            DrainStep::Restart(moving) => add_needs(&mut needs, Cause::Restart, &moving.target)?,
            DrainStep::Evict(Eviction { workload, target, .. }) => {
                let pods = Address::new(Kind::Pod, &workload.namespace, "");
                needs.add(&["get"], &pods);
                needs.add_eviction(pods);
                target.iter().try_for_each(|target| add_needs(&mut needs, Cause::Eviction, target))?;
            }
        }
    }
    Ok(needs)
}

impl<O: Operator> Steps<'_, O> {
    pub async fn cordon(&self, node: &Text) -> Result<(), WriteError> {
        // A note may be left from a drain that was given up.
        let mut patch = DrainStep::note(None);
        patch["spec"] = json!({"unschedulable": true});
        self.patch_node(node, &patch).await?;
        if !self.session.objects.is_dry_run {
            self.reached.borrow_mut().cordoned.push(node.clone());
        }
        self.report(&ObjectRef::node(node), Action::Cordoned);
        Ok(())
    }

    pub async fn note(&self, node: &Text, step: Option<&DrainStep>) -> Result<(), WriteError> {
        self.patch_node(node, &DrainStep::note(step)).await
    }

    pub async fn underway(&self, nodes: &[Text]) -> Result<Vec<DrainStep>, WriteError> {
        let mut steps = Vec::new();
        for node in nodes {
            steps.extend(self.noted_on(node).await?);
        }
        Ok(steps)
    }

    pub async fn forget(&self, nodes: &[Text]) -> Result<(), WriteError> {
        for node in nodes {
            if self.noted_on(node).await?.is_some() {
                self.note(node, None).await?;
            }
        }
        Ok(())
    }

    async fn noted_on(&self, node: &Text) -> Result<Option<DrainStep>, WriteError> {
        let nodes = Address::new(Kind::Node, "", "");
        // A list needs no permission that reading the cluster does not.
        let found = self.session.objects.list(&nodes, "fieldSelector", &format!("metadata.name={node}")).await?;
        Ok(found.first().and_then(DrainStep::underway_on))
    }

    async fn patch_node(&self, node: &Text, patch: &Value) -> Result<(), WriteError> {
        let objects = Objects { field_manager: FIELD_MANAGER, ..self.session.objects.clone() };
        let address = Address::new(Kind::Node, "", node);
        objects.patch(&address, patch).await?.map(drop).ok_or_else(|| WriteError::Missing(address.to_string()))
    }

    /// A server dry run. A refusal may only mean that the steps before it have had no effect.
    pub async fn rehearse(&self, plan: &MovePlan, recheck: &Recheck) -> Result<(), WriteError> {
        for node in &plan.cordons {
            self.cordon(node).await?;
        }
        for step in &plan.steps {
            if let Attempt::NotYet(reason) = self.take(step, recheck).await? {
                self.report(step.workload(), Action::Skipped { reason });
            }
        }
        Ok(())
    }

    pub async fn take(&self, step: &DrainStep, recheck: &Recheck) -> Result<Attempt, WriteError> {
        let moving = match step {
            DrainStep::Restart(moving) => moving,
            DrainStep::Evict(eviction) => return self.evict(eviction).await,
        };
        match Mover::new(self.session, None, recheck, &Step::Restart(moving.clone()), moving).run().await? {
            Action::Skipped { reason } => {
                Ok(Attempt::NotYet(format!("{} is not moved: {reason}", moving.workload.path())))
            }
            moved => {
                self.report(&moving.workload, moved);
                Ok(Attempt::Done)
            }
        }
    }

    /// One request, since the next one must follow a fresh plan.
    async fn evict(&self, eviction: &Eviction) -> Result<Attempt, WriteError> {
        let Eviction { workload, pod, uid, .. } = eviction;
        // The server charges the budget, and a webhook acts, before either looks at the UID.
        if self.pod(eviction).await?.is_some_and(|pod| !is_terminating(&pod)) {
            match self.session.objects.evict(&address_of(eviction), json!({"uid": uid})).await {
                Err(WriteError::Request(error)) if is_a_refusal(&error) => {
                    return Ok(Attempt::NotYet(format!(
                        "pod {}/{pod} may not be evicted: {error}",
                        workload.namespace
                    )));
                }
                other => drop(other?),
            }
        }
        self.report(workload, Action::Evicted { pod: pod.clone() });
        if !self.session.objects.is_dry_run {
            self.wait_for_the_replacement(eviction).await?;
        }
        Ok(Attempt::Done)
    }

    /// Waits for what an earlier run has set going. It may have been killed before it did.
    pub async fn see_through(&self, step: &DrainStep) -> Result<(), WriteError> {
        match step {
            DrainStep::Restart(moving) => self.session.settle(&Rollout::of(Cause::Restart, moving)).await.map(drop),
            DrainStep::Evict(eviction) => match self.pod(eviction).await? {
                Some(pod) if !is_terminating(&pod) => Ok(()),
                _ => self.wait_for_the_replacement(eviction).await,
            },
        }
    }

    async fn wait_for_the_replacement(&self, eviction: &Eviction) -> Result<(), WriteError> {
        let Eviction { workload, target, ready_after, .. } = eviction;
        self.wait_until_it_is_gone(eviction).await?;
        let (ready, desired) = match target {
            _ if *ready_after == 0 => return Ok(()),
            None => (self.wait_for_an_operator(eviction).await?, *ready_after),
            Some(target) => {
                let (workload, target) = (workload.clone(), target.clone());
                let rollout = Rollout { cause: Cause::Eviction, workload, target, ready: *ready_after };
                let settled = self.session.settle_by(&rollout, |status| eviction.standing(status)).await?;
                let Some((status, _)) = settled else { return Ok(()) };
                (status.ready(), status.desired())
            }
        };
        self.report(workload, Action::Settled { ready, desired, note: None });
        Ok(())
    }

    async fn wait_until_it_is_gone(&self, eviction: &Eviction) -> Result<(), WriteError> {
        let (started, what) = (Instant::now(), format!("pod {} to stop", eviction.pod));
        let mut is_told = false;
        while let Some(pod) = self.pod(eviction).await? {
            let grace = Duration::from_secs(pod["metadata"]["deletionGracePeriodSeconds"].as_u64().unwrap_or(0));
            let after = self.session.options.timeout.saturating_add(grace);
            if started.elapsed() > after {
                return Err(WriteError::TimedOut { what, after });
            }
            if !std::mem::replace(&mut is_told, true) {
                let state = &format!("for {what}");
                self.session.operator.tell(Progress::Replacing { workload: &eviction.workload, state });
            }
            pause(started).await;
        }
        Ok(())
    }

    /// Gives the number of ready pods.
    async fn wait_for_an_operator(&self, eviction: &Eviction) -> Result<usize, WriteError> {
        let Eviction { workload, ready_after, .. } = eviction;
        let (pods, after) = (Address::new(Kind::Pod, &workload.namespace, ""), self.session.options.timeout);
        let (started, mut shown) = (Instant::now(), String::new());
        loop {
            let running = self.session.objects.list(&pods, "fieldSelector", "status.phase=Running").await?;
            let ready = eviction.ready_among(&running)?;
            let state = format!("{ready}/{ready_after} ready");
            if ready >= *ready_after {
                return Ok(ready);
            } else if started.elapsed() > after {
                return Err(WriteError::TimedOut { what: format!("{workload} ({state})"), after });
            } else if state != shown {
                self.session.operator.tell(Progress::Replacing { workload, state: &state });
                shown = state;
            }
            pause(started).await;
        }
    }

    /// `None` once it is gone, or another has its name.
    async fn pod(&self, eviction: &Eviction) -> Result<Option<Value>, WriteError> {
        let pod = self.session.objects.get(&address_of(eviction)).await?;
        Ok(pod.filter(|pod| pod["metadata"]["uid"] == *eviction.uid))
    }

    fn report(&self, object: &ObjectRef, action: Action) {
        let done = Done { object: object.clone(), action };
        self.session.operator.tell(Progress::Done(&done));
        self.reached.borrow_mut().done.push(done);
    }
}

fn address_of(eviction: &Eviction) -> Address {
    Address::new(Kind::Pod, &eviction.workload.namespace, &eviction.pod)
}

fn is_terminating(pod: &Value) -> bool {
    !pod["metadata"]["deletionTimestamp"].is_null()
}

/// An operator's webhook refuses with a code of its own choosing, and may then move the pod itself.
fn is_a_refusal(error: &RequestError) -> bool {
    match error {
        RequestError::Status { message, .. } => message.contains("denied the request"),
        other => matches!(other, RequestError::Budget(_)),
    }
}
