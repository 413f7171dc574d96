//! Probes and lifecycle hooks. Of each we keep that it is there and the host that it names, never a command or a path.

use serde::{Deserialize, Deserializer};

use crate::{Container, Present, Text};

api_structs! {
    /// A probe or a postStart hook.
    pub struct Handler {
        pub http_get: HandlerTarget,
        pub tcp_socket: HandlerTarget,
    }

    pub struct HandlerTarget {
        pub host: Text,
    }

    pub struct Lifecycle {
        pub post_start: Handler,
        pub pre_stop: PreStop,
    }

    pub struct PreStop {
        /// Only a command that may wait.
        #[serde(deserialize_with = "command_that_may_wait")]
        pub exec: Option<Present>,
        pub http_get: Option<HandlerTarget>,
        pub tcp_socket: HandlerTarget,
        pub sleep: Sleep,
    }

    pub struct Sleep {
        pub seconds: i64,
    }
}

impl Container {
    /// Whether a probe or a lifecycle hook sets `host`.
    pub fn probes_a_host(&self) -> bool {
        let probes = [&self.liveness_probe, &self.readiness_probe, &self.startup_probe];
        let handlers =
            probes.into_iter().flatten().map(|it| &**it).chain(self.lifecycle.iter().map(|it| &it.post_start));
        let of_pre_stop =
            self.lifecycle.iter().flat_map(|it| it.pre_stop.http_get.iter().chain([&it.pre_stop.tcp_socket]));
        handlers.flat_map(|it| [&it.http_get, &it.tcp_socket]).chain(of_pre_stop).any(|target| !target.host.is_empty())
    }

    /// Whether it turns ready only once a probe has passed. A startup probe holds readiness back too.
    pub fn is_probed_before_ready(&self) -> bool {
        self.readiness_probe.is_some() || self.startup_probe.is_some()
    }

    /// Whether a preStop hook holds back its SIGTERM. One that cannot be seen into is taken to.
    pub fn pauses_before_it_stops(&self) -> bool {
        let pauses = |hook: &PreStop| hook.sleep.seconds > 0 || hook.exec.is_some() || hook.http_get.is_some();
        self.lifecycle.as_ref().is_some_and(|it| pauses(&it.pre_stop))
    }

    pub(super) fn drop_unused_handlers(&mut self) {
        self.liveness_probe.take_if(|probe| **probe == Handler::default());
        self.lifecycle.take_if(|lifecycle| **lifecycle == Lifecycle::default());
    }
}

fn command_that_may_wait<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Present>, D::Error> {
    #[derive(Deserialize)]
    struct Exec {
        command: Option<Vec<Text>>,
    }
    let exec = Option::<Exec>::deserialize(deserializer)?;
    Ok(exec.filter(|exec| may_wait(exec.command.as_deref().unwrap_or_default())).map(|_| Present {}))
}

/// False for one that begins by stopping the server, such as `nginx -s quit`, or that sleeps for no time.
fn may_wait(command: &[Text]) -> bool {
    let words = command.iter().flat_map(|part| part.split([' ', '\n', '\t', ';', '&', '(', ')']));
    let mut names = words.filter(|word| !word.is_empty()).filter_map(|word| word.rsplit('/').next());
    match names.find(|name| matches!(*name, "sleep" | "kill" | "pkill" | "killall" | "quit" | "stop")) {
        Some("sleep") => !matches!(names.next(), Some("0" | "0s")),
        other => other.is_none(),
    }
}
