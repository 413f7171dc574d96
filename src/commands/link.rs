use std::env::consts::EXE_SUFFIX;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use anyhow::{Context, Result, ensure};

use crate::invocation::{self, COMPLETER_FILE, PLUGIN_FILE};
use crate::text::{Page, Tone};
use crate::{Answer, output};

/// Create the links through which kubectl runs us as a plugin, and completes our commands and flags
#[derive(clap::Args)]
#[command(after_help = "Examples:
  quarterdeck link
  quarterdeck link --dir ~/.local/bin")]
pub struct Args {
    /// Where to put the links, which kubectl looks for on PATH; by default beside this program
    #[arg(long, value_name = "FOLDER")]
    dir: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<Answer> {
    let program = program().context("cannot find this program's own file")?;
    let folder = args.dir.as_deref().or(program.parent()).context("say where to put the links, with --dir")?;
    let links = [PLUGIN_FILE, COMPLETER_FILE].map(|name| folder.join(format!("{name}{EXE_SUFFIX}")));
    let exists = |link: &Path| link.symlink_metadata().is_ok();
    for link in links.iter().filter(|link| exists(link)) {
        ensure!(is_same_program(link, &program), "{} exists and is not this program: remove it first", link.display());
    }
    fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;

    let mut page = Page::default();
    for link in &links {
        if exists(link) {
            page.line(format!("{} is in place already.", link.display()));
        } else {
            create(&program, link)
                .with_context(|| format!("cannot create {} (--dir chooses another folder)", link.display()))?;
            page.line(format!("Created {}.", link.display()));
        }
    }
    if is_on_path(folder) {
        page.line("Try: kubectl quarterdeck plan --demo");
    } else {
        page.tagged(Tone::Warning, "note:", format!("kubectl finds them once {} is on PATH", folder.display()));
    }
    output::print(&page.finish())?;
    Ok(Answer::Yes)
}

/// The path that was run comes first: with krew it is a link that outlives each version's own folder.
fn program() -> io::Result<PathBuf> {
    let (typed, real) = (invocation::path(), env::current_exe()?);
    if typed.is_absolute() && is_same_program(&typed, &real) { Ok(typed) } else { Ok(real) }
}

fn is_same_program(a: &Path, b: &Path) -> bool {
    is_same_path(a, b) || fs::read(a).is_ok_and(|a| fs::read(b).is_ok_and(|b| a == b))
}

fn is_same_path(a: &Path, b: &Path) -> bool {
    a.canonicalize().is_ok_and(|a| b.canonicalize().is_ok_and(|b| a == b))
}

fn is_on_path(folder: &Path) -> bool {
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).any(|entry| is_same_path(&entry, folder))
}

#[cfg(unix)]
fn create(program: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(program, link)
}

/// Windows lets only some users create symbolic links.
#[cfg(windows)]
fn create(program: &Path, link: &Path) -> io::Result<()> {
    std::os::windows::fs::symlink_file(program, link).or_else(|_| fs::copy(program, link).map(drop))
}
