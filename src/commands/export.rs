use std::fs;
use std::path::{Path, PathBuf};

use advise::export::admission::{GuardOptions, Mode, NamespaceName};
use advise::export::{Export, SameCluster, Target};
use advise::instructions::File;
use advise::{Survey, WorkloadName};
use anyhow::{Context, Result, ensure};
use cluster::Taint;
use itertools::Itertools;

use crate::cli::Globals;
use crate::output::{Document, Format};
use crate::source::Loaded;
use crate::text::{Page, Tone};
use crate::{Answer, output, text};

/// Print the configuration, Helm values and patches that make isolation last, and change nothing
#[derive(clap::Args)]
#[command(after_help = "Examples:
  quarterdeck export --demo
  quarterdeck export --for k3s --only config.yaml
  quarterdeck export --for kubeadm --taint dedicated=cp:NoSchedule --out isolation
  quarterdeck export --for admission --mode deny --only quarterdeck-guard.yaml")]
pub struct Args {
    /// The distribution to write for; by default the cluster's. With it, no cluster is needed.
    /// `admission` gives a guard that stops pods from getting round the taint
    #[arg(long = "for", value_name = "DISTRIBUTION")]
    target: Option<Target>,
    /// The taint; by default the policy's, or else the one that plan chooses
    #[arg(long, value_name = "KEY[=VALUE]:EFFECT")]
    taint: Option<Taint>,
    /// Also write the fix of this workload, although it could leave the control plane (repeatable)
    #[arg(long, value_name = "WORKLOAD", value_delimiter = ',')]
    fix: Vec<WorkloadName>,
    /// Write no fix for this workload (repeatable)
    #[arg(long, value_name = "WORKLOAD", value_delimiter = ',')]
    accept: Vec<WorkloadName>,
    /// Print nothing but the content of the file with this name or path
    #[arg(long, value_name = "FILE", conflicts_with = "out")]
    only: Option<String>,
    /// Write the files into this folder; a file that is there already is never overwritten
    #[arg(long, value_name = "FOLDER")]
    out: Option<PathBuf>,
    /// What the admission guard does about a pod [default: warn]
    #[arg(long, value_name = "warn|deny")]
    mode: Option<Mode>,
    /// Exempt another namespace from the admission guard (repeatable)
    #[arg(long, value_name = "NAMESPACE")]
    except: Vec<NamespaceName>,
}

pub fn run(args: Args, globals: &Globals) -> Result<Answer> {
    ensure!(args.only.is_none() || globals.output == Format::Text, "--only prints a file as it is: leave out -o");
    let mut policy = globals.load_policy()?;
    policy.taint = args.taint.or(policy.taint);
    let names_a_workload = !args.fix.is_empty() || !args.accept.is_empty();
    policy.fixes.extend(globals.choices(&args.fix));
    policy.accepts.extend(globals.choices(&args.accept));
    let mut named = args.target.or(policy.distribution.map(Target::Distribution));
    match &mut named {
        Some(Target::Admission(options)) => {
            ensure!(!names_a_workload, "--fix and --accept do not go with --for admission");
            *options = GuardOptions { mode: args.mode.unwrap_or_default(), namespaces: args.except };
        }
        _ => ensure!(args.mode.is_none() && args.except.is_empty(), "--mode and --except need --for admission"),
    }
    let needs_no_cluster =
        matches!(named, Some(Target::Distribution(_))) && !names_a_workload && !globals.what_if.is_given();
    let source = if needs_no_cluster { load_if_there(globals)? } else { Some(globals.load(&policy)?) };
    let survey = source.as_ref().map(|source| Survey::new(&source.cluster, &policy));
    let target = named.or(survey.as_ref().map(|survey| Target::Distribution(survey.distribution())));
    let target = target.context("name a distribution with --for")?;
    let same = SameCluster { plan_flags: globals.flags(), apply_flags: globals.flags_for_apply() };
    let export = advise::export::export(target, &policy, survey.as_ref(), &same)?;

    if let Some(name) = &args.only {
        output::print(&file_called(&export, name)?.content)?;
        return Ok(Answer::Yes);
    }
    if let Some(folder) = &args.out {
        write_all(&export.files, folder)?;
    }
    Document::new("Export", survey.as_ref(), export).print(globals.style(), |page, export| {
        if let Some((survey, source)) = survey.as_ref().zip(source.as_ref()) {
            text::heading(page, survey, &source.name);
        }
        text::export::export(page, export, args.out.as_deref());
    })?;
    Ok(Answer::Yes)
}

/// A source that the user named must be there. The default one need not.
fn load_if_there(globals: &Globals) -> Result<Option<Loaded>> {
    match globals.source.load() {
        Err(error) if globals.source.flags().is_empty() => {
            let mut page = Page::default();
            let cause = error.to_string().lines().next().unwrap_or_default().to_owned();
            page.tagged_paragraph(
                Tone::Warning,
                "note: ",
                format!("no cluster was read, so this is for a stock installation ({cause})"),
            );
            output::tell(page);
            Ok(None)
        }
        loaded => loaded.map(Some),
    }
}

fn file_called<'a>(export: &'a Export, name: &str) -> Result<&'a File> {
    export.files.iter().find(|file| file.name() == name || file.path == name).with_context(|| match export.files[..] {
        [] => "this export has no files".to_owned(),
        _ => {
            format!("this export has no file {name:?}: choose among {}", export.files.iter().map(File::name).join(", "))
        }
    })
}

/// Most files are parts to merge into the user's own, so writing over one would lose the rest.
fn write_all(files: &[File], folder: &Path) -> Result<()> {
    for file in files {
        let path = folder.join(file.name());
        let is_free =
            path.symlink_metadata().is_err() || fs::read(&path).is_ok_and(|old| old == file.content.as_bytes());
        ensure!(is_free, "{} exists with other content, so nothing was written: choose another folder", path.display());
    }
    fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    for file in files {
        let path = folder.join(file.name());
        fs::write(&path, &file.content).with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}
