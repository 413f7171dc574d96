//! Shows on a terminal that slow work is going on.

use std::io::IsTerminal;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use indicatif::ProgressBar;

const QUIET_TIME: Duration = Duration::from_secs(1);
const REDRAW_TIME: Duration = Duration::from_millis(100);

/// Does `work`. If that takes over a second, a line on stderr shows `status` until it is done.
pub fn during<T>(status: impl Fn() -> String + Send, work: impl FnOnce() -> T) -> T {
    if !std::io::stderr().is_terminal() {
        return work();
    }
    std::thread::scope(|scope| {
        // Dropping the sender ends the wait.
        let (_working, done) = channel::<()>();
        scope.spawn(move || {
            let goes_on_for = |time| done.recv_timeout(time) == Err(RecvTimeoutError::Timeout);
            if goes_on_for(QUIET_TIME) {
                let spinner = ProgressBar::new_spinner();
                while goes_on_for(REDRAW_TIME) {
                    spinner.set_message(status());
                    spinner.tick();
                }
                spinner.finish_and_clear();
            }
        });
        work()
    })
}
