use advise::Survey;
use advise::distribution::Distribution;
use advise::quorum::{GivenLayout, NamedVoter, Rate, Rates, Request, Voters, member_count};
use anyhow::Result;

use crate::cli::Globals;
use crate::output::Document;
use crate::{Answer, output, text};

/// Say how many control-plane members there should be, where, and how to get there
#[derive(clap::Args)]
#[command(after_help = "Examples:
  quarterdeck quorum --demo
  quarterdeck quorum --replace cp-2 --demo
  quarterdeck quorum --layout 2,2,1
  quarterdeck quorum --members 11 --zones 5
  quarterdeck quorum -f kops-spec.yaml --to 5
  quarterdeck quorum --members 1 --zones 3 --distribution k3s --to 3")]
pub struct Args {
    /// Read no cluster, and calculate for so many members in each zone, such as 2,2,1
    #[arg(long, value_name = "N,N,...", conflicts_with_all = ["members", "zones", "voters"])]
    #[arg(allow_hyphen_values = true)]
    layout: Option<GivenLayout>,
    /// Read no cluster, and calculate for so many members
    #[arg(long, value_name = "N", value_parser = member_count, conflicts_with = "voters")]
    #[arg(allow_negative_numbers = true)]
    members: Option<usize>,
    /// Spread --members evenly over so many zones
    #[arg(long, value_name = "N", value_parser = member_count, requires = "members", allow_negative_numbers = true)]
    zones: Option<usize>,
    #[command(flatten)]
    voters: VoterFlags,
    /// Give the steps that grow or shrink the control plane to so many members
    #[arg(long, value_name = "N", value_parser = member_count, allow_negative_numbers = true)]
    to: Option<usize>,
    /// Give the steps that replace this dead or undersized control-plane node
    #[arg(long, value_name = "NODE", conflicts_with_all = ["to", "layout", "members"])]
    replace: Option<String>,
    /// The share of the time that one machine is down, such as 1% or 0.01
    #[arg(long, value_name = "RATE", default_value_t = Rates::default().node)]
    node_failure_rate: Rate,
    /// The share of the time that one whole zone is down
    #[arg(long, value_name = "RATE", default_value_t = Rates::default().zone)]
    zone_failure_rate: Rate,
    /// Exit with status 1 if the loss of one member or one zone loses the quorum
    #[arg(long)]
    exit_code: bool,
}

/// The flag that `quorum`, `outage` and `drain` share.
#[derive(clap::Args)]
pub struct VoterFlags {
    /// The datastore's voters, where the cluster does not show them; NAME=ZONE for a machine that is no node
    #[arg(long, value_name = "NODE,...", value_delimiter = ',')]
    voters: Vec<NamedVoter>,
}

impl VoterFlags {
    pub fn voters(&self) -> Voters {
        Voters(self.voters.clone())
    }

    pub fn as_typed(&self) -> Vec<String> {
        self.voters.iter().flat_map(|voter| ["--voters".to_owned(), voter.to_string()]).collect()
    }
}

pub fn run(args: Args, globals: &Globals) -> Result<Answer> {
    let policy = globals.load_policy()?;
    let rates = Rates { node: args.node_failure_rate, zone: args.zone_failure_rate };
    let replace = args.replace.as_deref().map(|name| advise::node_name(name).to_owned());
    let request = Request { voters: args.voters.voters(), rates, to: args.to, replace };
    let layout = args.layout.or(args.members.map(|members| GivenLayout::spread(members, args.zones)));
    let report = if let Some(layout) = layout {
        anyhow::ensure!(
            !globals.what_if.is_given(),
            "--layout and --members read no cluster for --add-node or --with to change"
        );
        if !globals.source.is_live() {
            let size = args.members.map_or("N".to_owned(), |members| members.to_string());
            output::note([format!(
                "with --layout or --members, -f and --demo are not read. For the steps from that cluster, write --to {size}"
            )]);
        }
        let distribution = policy.distribution.unwrap_or(Distribution::Unknown);
        let document = Document::new("Quorum", None, advise::quorum::calculate(&layout, distribution, &request)?);
        document.print(globals.style(), text::quorum::report)?;
        document.body
    } else {
        let source = globals.load_from(crate::source::Source::load_nodes_or_kops_spec, &policy)?;
        let survey = Survey::new(&source.cluster, &policy);
        let document = Document::new("Quorum", Some(&survey), advise::quorum::report(&survey, &request)?);
        document.print(globals.style(), |page, report| {
            text::quorum::heading(page, &survey, &source.name);
            text::quorum::report(page, report);
        })?;
        document.body
    };
    Ok(Answer::no_if(args.exit_code && report.is_fragile()))
}
