//! How soon a mark may be set again, so that the controller never fights another writer at full speed.

use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::{Hold, Reason, Want};

/// The time that a watch gets to show our own write.
const ECHO: Duration = Duration::from_millis(500);
/// From this many writes in a row on, each is followed by a pause that doubles.
const PROMPT_WRITES: u32 = 5;
const FIRST_PAUSE: Duration = Duration::from_secs(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(30);
/// A mark that stays this long ends the row.
const PEACE: Duration = Duration::from_secs(600);

#[derive(Default)]
pub struct Pace(FxHashMap<Want, History>);

struct History {
    writes: u32,
    failures: u32,
    not_before: Instant,
    hold: Option<Hold>,
}

#[derive(Debug, PartialEq)]
pub enum Turn {
    Now,
    /// With a hold if the wait is worth telling.
    At(Instant, Option<Hold>),
}

impl Pace {
    pub fn turn(&mut self, want: &Want, now: Instant) -> Turn {
        self.0.retain(|_, history| now < history.not_before + PEACE);
        let waiting = self.0.get(want).filter(|history| now < history.not_before);
        waiting.map_or(Turn::Now, |history| Turn::At(history.not_before, history.hold.clone()))
    }

    /// `is_change` is false where the node turned out to have the mark already.
    pub fn succeeded(&mut self, want: &Want, is_change: bool, now: Instant) {
        let history = self.history(want, now);
        history.writes += u32::from(is_change);
        let excess = history.writes.checked_sub(PROMPT_WRITES).filter(|_| is_change);
        let pause = excess.map_or(ECHO, |excess| doubled(FIRST_PAUSE, excess, LONGEST_PAUSE));
        let message = format!(
            "something keeps removing {} from {}: it was set {} times in a row, so the next try waits up to {} s",
            want.mark,
            want.node,
            history.writes,
            pause.as_secs()
        );
        (history.failures, history.not_before) = (0, now + pause);
        history.hold = excess.map(|_| want.held(Reason::BackingOff, message));
    }

    pub fn failed(&mut self, want: &Want, cause: &str, now: Instant) {
        let history = self.history(want, now);
        history.not_before = now + doubled(FIRST_RETRY, history.failures, LONGEST_RETRY);
        history.failures += 1;
        let message = format!("cannot set {} on {}: {cause}", want.mark, want.node);
        history.hold = Some(want.held(Reason::WriteFailed, message));
    }

    fn history(&mut self, want: &Want, now: Instant) -> &mut History {
        self.0.entry(want.clone()).or_insert(History { writes: 0, failures: 0, not_before: now, hold: None })
    }
}

fn doubled(first: Duration, times: u32, longest: Duration) -> Duration {
    first.saturating_mul(2u32.saturating_pow(times)).min(longest)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::controller::Mark;

    fn want(uid: &str) -> Want {
        Want { node: "cp-1".into(), uid: uid.into(), mark: Mark::Taint("a:NoSchedule".parse().unwrap()) }
    }

    /// The wait after each of `rounds` tries, in whole seconds, and whether it was told.
    fn waits(pace: &mut Pace, now: &mut Instant, rounds: usize, act: fn(&mut Pace, Instant)) -> Vec<(u64, bool)> {
        let round = |_| {
            assert_eq!(pace.turn(&want("1"), *now), Turn::Now);
            act(pace, *now);
            let Turn::At(at, hold) = pace.turn(&want("1"), *now) else { panic!("no pause at all") };
            ((at - std::mem::replace(now, at)).as_secs(), hold.is_some())
        };
        (0..rounds).map(round).collect()
    }

    #[test]
    fn a_fight_slows_down_and_peace_or_a_new_node_ends_it() {
        let (mut pace, mut now) = (Pace::default(), Instant::now());
        let write = |pace: &mut Pace, now| pace.succeeded(&want("1"), true, now);
        assert_eq!(waits(&mut pace, &mut now, 4, write), [(0, false); 4]);
        assert_eq!(waits(&mut pace, &mut now, 7, write), [10, 20, 40, 80, 160, 300, 300].map(|it| (it, true)));
        assert_eq!(pace.turn(&want("2"), now - ECHO), Turn::Now);
        assert_eq!(waits(&mut pace, &mut (now + PEACE), 1, write), [(0, false)]);
    }

    #[test]
    fn a_mark_that_was_there_after_all_is_no_fight() {
        let find = |pace: &mut Pace, now| pace.succeeded(&want("1"), false, now);
        assert_eq!(waits(&mut Pace::default(), &mut Instant::now(), 9, find), [(0, false); 9]);
    }

    #[test]
    fn a_failed_write_is_tried_ever_less_often() {
        let fail = |pace: &mut Pace, now| pace.failed(&want("1"), "403", now);
        let waits = waits(&mut Pace::default(), &mut Instant::now(), 7, fail);
        assert_eq!(waits, [1, 2, 4, 8, 16, 30, 30].map(|it| (it, true)));
    }
}
