//! A queue of names to look at, each at its time.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use crate::support::lock;

/// Holds each key once, at the earliest time asked for.
#[derive(Default)]
pub struct Queue {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    by_time: BTreeSet<(Instant, String)>,
    by_key: HashMap<String, Instant>,
    paused: bool,
    closed: bool,
}

impl Queue {
    pub fn add(&self, key: &str, delay: Duration) {
        let due = Instant::now() + delay;
        let mut state = lock(&self.state);
        if state.by_key.get(key).is_some_and(|&earlier| earlier <= due) {
            return;
        }
        if let Some(later) = state.by_key.insert(key.to_owned(), due) {
            state.by_time.remove(&(later, key.to_owned()));
        }
        state.by_time.insert((due, key.to_owned()));
        if !state.paused {
            self.changed.notify_all();
        }
    }

    /// Waits for the next key that is due; `None` once the queue is closed.
    pub fn next(&self) -> Option<String> {
        let mut state = lock(&self.state);
        while !state.closed {
            let first = state.by_time.first().filter(|_| !state.paused);
            state = match first.map(|(due, _)| due.saturating_duration_since(Instant::now())) {
                Some(Duration::ZERO) => {
                    let (_, key) = state.by_time.pop_first()?;
                    state.by_key.remove(&key);
                    return Some(key);
                }
                Some(wait) => self.changed.wait_timeout(state, wait).unwrap_or_else(PoisonError::into_inner).0,
                None => self.changed.wait(state).unwrap_or_else(PoisonError::into_inner),
            };
        }
        None
    }

    pub fn set_paused(&self, paused: bool) {
        lock(&self.state).paused = paused;
        self.changed.notify_all();
    }

    pub fn close(&self) {
        lock(&self.state).closed = true;
        self.changed.notify_all();
    }

    pub fn is_closed(&self) -> bool {
        lock(&self.state).closed
    }
}
