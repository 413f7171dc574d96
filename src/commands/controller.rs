use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use anyhow::{Context, Result};
use live::controller::Settings;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use crate::cli::Globals;
use crate::source::block_on;
use crate::{Answer, signals};

const DEFAULT_PORT: u16 = 9477;

/// Keep the control plane tainted as nodes join, rejoin and drift; runs until it is stopped
#[derive(clap::Args)]
#[command(after_help = "Examples:
  quarterdeck controller --audit
  quarterdeck controller --policy policy.yaml --listen :9477")]
pub struct Args {
    /// Only report, in the log, Events and metrics; change no node and no journal
    #[arg(long)]
    audit: bool,
    /// Serve /healthz, /readyz and /metrics here; :PORT is every address [default: 127.0.0.1:9477, or a free port]
    #[arg(long, value_name = "[IP]:PORT")]
    listen: Option<Listen>,
}

/// The addresses to try, in order.
#[derive(Clone, Debug, PartialEq)]
struct Listen(Vec<SocketAddr>);

pub fn run(args: Args, globals: &Globals) -> Result<Answer> {
    let reload = || globals.load_policy().map_err(|error| format!("{error:#}"));
    // A pipe can be read only once.
    let is_a_file = globals.policy.as_ref().is_some_and(|path| path.is_file());
    let listen = args.listen.unwrap_or_default();
    let settings = Settings {
        policy: globals.load_policy()?,
        reload: is_a_file.then_some(&reload),
        is_audit: args.audit,
        listen: &listen.0,
        // In a pod, this is its name.
        instance: std::env::var("HOSTNAME").unwrap_or_else(|_| format!("controller-{}", std::process::id())),
    };
    let connection = globals.source.connect()?;
    let lines = tracing_subscriber::fmt::layer().json().flatten_event(true).with_target(false);
    let ours = Targets::new().with_target("quarterdeck", LevelFilter::INFO);
    tracing_subscriber::registry().with(lines.with_writer(std::io::stderr)).with(ours).init();
    block_on(async {
        let stop = signals::stop().context("cannot listen for signals")?;
        anyhow::Ok(live::controller::run(&connection, settings, stop).await?)
    })?;
    Ok(Answer::Yes)
}

impl Default for Listen {
    fn default() -> Self {
        Self([DEFAULT_PORT, 0].map(|port| (Ipv4Addr::LOCALHOST, port).into()).into())
    }
}

impl std::str::FromStr for Listen {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        // The IPv6 socket takes IPv4 as well, but a machine may have no IPv6.
        let everywhere: [IpAddr; 2] = [Ipv6Addr::UNSPECIFIED.into(), Ipv4Addr::UNSPECIFIED.into()];
        let addresses = match text.strip_prefix(':') {
            Some(port) => port.parse().ok().map(|port| everywhere.map(|ip| SocketAddr::new(ip, port)).into()),
            None => text.parse().ok().map(|address| vec![address]),
        };
        addresses.map(Self).ok_or("write IP:PORT or :PORT, such as 127.0.0.1:9477")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_bare_port_reaches_beyond_the_address_given() {
        let addresses = |listen: Listen| listen.0.iter().map(ToString::to_string).collect::<Vec<_>>();
        assert_eq!(addresses(Listen::default()), ["127.0.0.1:9477", "127.0.0.1:0"]);
        assert_eq!(addresses("[::1]:80".parse().unwrap()), ["[::1]:80"]);
        assert_eq!(addresses(":80".parse().unwrap()), ["[::]:80", "0.0.0.0:80"]);
        assert!(["80", ":", ":99999", "host:80"].iter().all(|text| text.parse::<Listen>().is_err()));
    }
}
