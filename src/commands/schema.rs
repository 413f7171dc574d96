use advise::policy_file::PolicyFile;
use anyhow::Result;
use clap::ValueEnum;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema};
use serde_json::json;

use crate::Answer;
use crate::output::{self, API_VERSION, Document};

/// Print the JSON Schema of the policy file, or of what a command prints with -o json
#[derive(clap::Args)]
#[command(after_help = "Examples:
  quarterdeck schema policy > policy.schema.json
  quarterdeck schema plan")]
pub struct Args {
    /// The policy file, or a command; finding-help is for check --explain, and drain-apply for drain --apply
    name: Name,
}

#[derive(Clone, Copy, ValueEnum)]
enum Name {
    Policy,
    Check,
    FindingHelp,
    Plan,
    Explain,
    Outage,
    Drain,
    DrainApply,
    Capacity,
    Fit,
    Quorum,
    Export,
    Apply,
    Undo,
}

pub fn run(args: Args) -> Result<Answer> {
    let schema = match args.name {
        Name::Policy => schemars::schema_for!(PolicyFile),
        Name::Check => answer::<advise::check::Report>("Check"),
        Name::FindingHelp => answer::<advise::check::Rule>("FindingHelp"),
        Name::Plan => answer::<advise::plan::Plan>("Plan"),
        Name::Explain => answer::<advise::explain::Explanation>("Explanation"),
        Name::Outage => answer::<advise::outage::Outage>("Outage"),
        Name::Drain => answer::<advise::drain::Drain>("Drain"),
        Name::DrainApply => answer::<live::drain::Report>("DrainApply"),
        Name::Capacity => answer::<advise::capacity::Capacity>("Capacity"),
        Name::Fit => answer::<advise::fit::Fit>("Fit"),
        Name::Quorum => answer::<advise::quorum::Report>("Quorum"),
        Name::Export => answer::<advise::export::Export>("Export"),
        Name::Apply => answer::<live::apply::Report>("Apply"),
        Name::Undo => answer::<live::undo::UndoReport>("Undo"),
    };
    output::print(&output::json(&schema)?)?;
    Ok(Answer::Yes)
}

/// What we write, in which a field that may be null is still always there.
fn answer<T: JsonSchema>(kind: &str) -> Schema {
    let generator = SchemaSettings::draft2020_12().for_serialize().into_generator();
    let mut schema = generator.into_root_schema_for::<Document<T>>();
    schema.insert("title".to_owned(), json!(format!("quarterdeck {kind}")));
    schema.remove("description");
    for (field, value) in [("apiVersion", API_VERSION), ("kind", kind)] {
        if let Some(property) = schema.pointer_mut(&format!("/properties/{field}")) {
            *property = json!({"const": value});
        }
    }
    schema
}
