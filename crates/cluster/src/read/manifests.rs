//! Reads what would be given to `kubectl apply`. Unlike those of a dump, each object keeps its file and line, and one of
//! a kind that we do not know is kept by name.

use std::io::Read;
use std::path::Path;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::error::{Cause, Fault, Limit};
use super::item::{fault_in, kept_kind};
use super::transcode::Anchors;
use super::validation::{fault_of, selector_of};
use super::window::lines_in;
use super::{ReadError, encoding, folder, limits, names, parse, scan};
use crate::{Kind, LabelSelector, Labels, Pool, Record, Text};

/// Manifests are read whole, and a chart's output is a few MiB at most.
const MOST_BYTES: usize = 8 * limits::OBJECT_BYTES;
/// What `helm template` writes before each document.
const HELM_SOURCE: &str = "# Source: ";
const HOOK_WEIGHTS: [&str; 2] = ["helm.sh/hook-weight", "argocd.argoproj.io/sync-wave"];

#[derive(Clone, Debug)]
pub struct Manifest {
    pub api_version: Text,
    pub kind: Text,
    /// As it is written, and so perhaps empty.
    pub namespace: Text,
    pub name: Text,
    pub file: String,
    pub line: usize,
    /// The chart's file from which Helm rendered it.
    pub template: Option<String>,
    pub hook: Option<Hook>,
    /// Of two hooks of one phase, the lighter comes first.
    pub hook_weight: i64,
    /// That of a Deployment or its kin, which its record leaves out.
    pub selector: Option<LabelSelector>,
    /// The ConfigMaps and Secrets that it needs, by kind and name.
    pub configuration: Vec<(&'static str, Text)>,
    /// `None` for a kind that we do not keep.
    pub record: Option<Record>,
    /// Whether an object of such a kind evidently stands for pods.
    pub has_a_pod_template: bool,
}

/// When Helm or Argo CD creates a hook, in relation to the other objects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hook {
    Before,
    BeforeAndAfter,
    /// That includes tests, and the hooks of a rollback or a deletion.
    After,
}

/// Reads a file, or the JSON and YAML files below a folder.
pub fn path(path: &Path) -> Result<Vec<Manifest>, ReadError> {
    let file = |path: &Path| {
        let name = path.to_string_lossy();
        stream(&name, &mut std::fs::File::open(path).map_err(|error| ReadError::of_io(&name, error))?)
    };
    if !path.is_dir() {
        return file(path);
    }
    for (marker, cause) in [("Chart.yaml", Cause::Chart), ("kustomization.yaml", Cause::Kustomization)] {
        if path.join(marker).exists() {
            return Err(Fault::new(cause).in_file(&path.to_string_lossy()));
        }
    }
    let files = folder::list(path)?.files.into_iter().filter(|it| names::is_json_or_yaml(&it.to_string_lossy()));
    Ok(files.map(|it| file(&it)).collect::<Result<Vec<_>, _>>()?.concat())
}

/// `name` is for messages.
pub fn stream(name: &str, input: &mut dyn Read) -> Result<Vec<Manifest>, ReadError> {
    let mut bytes = Vec::new();
    input.take(MOST_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(|error| ReadError::of_io(name, error))?;
    let mut file = File { name, template: None, pool: Pool::default(), manifests: Vec::new() };
    file.read(&bytes).map_err(|fault| fault.in_file(name))?;
    Ok(file.manifests)
}

struct File<'a> {
    name: &'a str,
    /// Of the document that is being read.
    template: Option<String>,
    pool: Pool,
    manifests: Vec<Manifest>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "a Kubernetes object")]
struct Head {
    api_version: Text,
    kind: Text,
    metadata: Names,
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "an object")]
struct Names {
    namespace: Text,
    name: Text,
    annotations: Labels,
}

impl File<'_> {
    fn read(&mut self, bytes: &[u8]) -> Result<(), Fault> {
        if bytes.len() > MOST_BYTES {
            return Err(Fault::new(invalid(format!("it is larger than {} MiB", MOST_BYTES / limits::MIB))));
        }
        let text = encoding::text(bytes).map_err(|line| Fault::at(line, invalid("it is not text")))?;
        let mut anchors = Anchors::default();
        for (first_line, document) in documents(&text) {
            anchors.forget();
            self.template = document.lines().find_map(|line| line.strip_prefix(HELM_SOURCE)).map(str::to_owned);
            let read = self.document(document, first_line, &mut anchors);
            read.map_err(|fault| unrendered(document, first_line, &fault).unwrap_or(fault))?;
        }
        Ok(())
    }

    fn document(&mut self, text: &str, first_line: usize, anchors: &mut Anchors) -> Result<(), Fault> {
        let line_of = |part: &str| first_line + lines_in(&text.as_bytes()[..offset(part, text.as_bytes())]);
        // JSON documents follow one another with no `---`.
        if text.trim_start().starts_with('{')
            && let Ok(objects) =
                serde_json::Deserializer::from_str(text).into_iter().collect::<Result<Vec<&RawValue>, _>>()
        {
            return objects.iter().try_for_each(|it| self.object(it.get().as_bytes(), [line_of(it.get()); 2]));
        }
        let is_content = |line: &&str| !matches!(line.trim_start().as_bytes().first(), None | Some(b'#' | b'%'));
        let Some(start) = text.lines().find(is_content) else { return Ok(()) };
        self.object(&anchors.transcode(text.as_bytes(), first_line)?, [first_line, line_of(start)])
    }

    /// The text starts on `first_line`, and its first field is on `line`.
    fn object(&mut self, json: &[u8], [first_line, line]: [usize; 2]) -> Result<(), Fault> {
        if json == b"null" {
            return Ok(());
        } else if scan::value_len(json) == Err(scan::Stop::TooDeep) {
            return Err(Fault::at(line, Limit::Depth));
        } else if !json.starts_with(b"{") {
            return Err(Fault::at(line, invalid("this is no Kubernetes object")));
        }
        let Head { api_version, kind, metadata } = parse(json).map_err(|error| Fault::of_json(first_line, &error))?;
        if kind.ends_with("List") && metadata.name.is_empty() {
            return self.list(json, first_line);
        } else if kind == "Kustomization" && api_version.starts_with("kustomize.config.k8s.io/") {
            return Err(Fault::at(line, Cause::Kustomization));
        }
        let fields = [("apiVersion", &api_version), ("kind", &kind), ("metadata.name", &metadata.name)];
        if let Some((field, _)) = fields.iter().find(|(_, value)| value.is_empty()) {
            return Err(Fault::at(line, invalid(format!("this object has no {field}"))));
        }
        let named = |cause| Fault { object: Some(format!("{kind} {}", metadata.name)), ..Fault::at(line, cause) };
        let known = kept_kind(&api_version, &kind).map_err(named)?;
        if metadata.name.contains(['{', '$']) || (known.is_some_and(Kind::is_controller) && has_helm_actions(json)) {
            return Err(named(Cause::NotRendered));
        }
        let decode = |kind| Record::decode(kind, json, &self.pool).map_err(|it| fault_in(kind, json, first_line, &it));
        let record = known.map(decode).transpose()?.flatten();
        let object: serde_json::Value = serde_json::from_slice(json).unwrap_or_default();
        if let Some(fault) = record.as_ref().and_then(|record| fault_of(record, &api_version, &object)) {
            return Err(named(invalid(fault)));
        }
        self.manifests.push(Manifest {
            has_a_pod_template: known.is_none() && object.pointer("/spec/template/spec/containers").is_some(),
            selector: selector_of(&object).filter(|_| known.is_some_and(|kind| kind.group() == "apps")),
            configuration: configuration(&object["spec"]),
            hook_weight: HOOK_WEIGHTS.iter().find_map(|key| metadata.annotations.get(key)?.parse().ok()).unwrap_or(0),
            hook: hook(&metadata.annotations),
            api_version,
            kind,
            namespace: metadata.namespace,
            name: metadata.name,
            file: self.name.to_owned(),
            line,
            template: self.template.clone(),
            record,
        });
        Ok(())
    }

    fn list(&mut self, json: &[u8], mut line: usize) -> Result<(), Fault> {
        #[derive(Deserialize)]
        struct List<'a> {
            #[serde(borrow)]
            items: Option<Vec<&'a RawValue>>,
        }
        let list: List = serde_json::from_slice(json).map_err(|error| Fault::of_json(line, &error))?;
        let mut counted = 0;
        for item in list.items.unwrap_or_default() {
            let start = offset(item.get(), json);
            line += lines_in(&json[std::mem::replace(&mut counted, start)..start]);
            self.object(item.get().as_bytes(), [line; 2])?;
        }
        Ok(())
    }
}

fn offset(part: &str, whole: &[u8]) -> usize {
    part.as_ptr().addr() - whole.as_ptr().addr()
}

fn invalid(message: impl Into<String>) -> Cause {
    Cause::Invalid(message.into())
}

/// Each with the number of its first line.
fn documents(text: &str) -> Vec<(usize, &str)> {
    let (mut documents, mut first_line, mut start) = (Vec::new(), 1, 0);
    for (number, line) in (1..).zip(text.split_inclusive('\n')) {
        if super::documents::is_document_marker(line.as_bytes()) {
            let end = offset(line, text.as_bytes());
            documents.push((first_line, &text[start..end]));
            (first_line, start) = (number, end + "---".len());
        }
    }
    documents.push((first_line, &text[start..]));
    documents
}

/// Where a document that cannot be read still has a template's actions or variables, they are the cause.
fn unrendered(document: &str, first_line: usize, fault: &Fault) -> Option<Fault> {
    let is_syntax = matches!(fault.cause, Cause::Syntax(_) | Cause::NotRendered);
    let is_a_template = |&(number, line): &(usize, &str)| {
        let is_at_fault = fault.line == Some(number);
        let is_an_action = line.contains("{{") && !line.trim_start().starts_with('#');
        // Braces in a string or a block are the application's own, as in an alerting rule.
        let is_bare = line.trim_start().starts_with("{{") || line.contains(": {{") || line.contains("- {{");
        (is_an_action && (is_at_fault || (is_syntax && (is_bare || has_helm_actions(line.as_bytes())))))
            || (is_at_fault && line.contains("${"))
    };
    (first_line..).zip(document.lines()).find(is_a_template).map(|(number, _)| Fault::at(number, Cause::NotRendered))
}

fn has_helm_actions(text: &[u8]) -> bool {
    let actions = memchr::memmem::find_iter(text, b"{{").map(|at| &text[at..]);
    let mut actions = actions.filter_map(|rest| Some(&rest[..memchr::memmem::find(rest, b"}}")?]));
    actions.any(|it| {
        [".Values.", ".Release.", ".Chart."].iter().any(|root| memchr::memmem::find(it, root.as_bytes()).is_some())
    })
}

fn hook(annotations: &Labels) -> Option<Hook> {
    let events = annotations.get("helm.sh/hook").or_else(|| annotations.get("argocd.argoproj.io/hook"))?;
    let is_early = |event: &str| matches!(event.trim(), "pre-install" | "pre-upgrade" | "PreSync");
    let is_late = |event: &str| matches!(event.trim(), "post-install" | "post-upgrade" | "PostSync");
    Some(match (events.split(',').any(is_early), events.split(',').any(is_late)) {
        (true, true) => Hook::BeforeAndAfter,
        (true, false) => Hook::Before,
        (false, _) => Hook::After,
    })
}

/// The ConfigMaps and Secrets that a spec names and cannot do without.
fn configuration(spec: &serde_json::Value) -> Vec<(&'static str, Text)> {
    let mut found: Vec<_> = spec.as_array().into_iter().flatten().flat_map(configuration).collect();
    for (key, value) in spec.as_object().into_iter().flatten() {
        let (kind, name) = match key.as_str() {
            "configMap" | "configMapRef" | "configMapKeyRef" => ("ConfigMap", &value["name"]),
            "secretRef" | "secretKeyRef" => ("Secret", &value["name"]),
            "secret" => ("Secret", value.get("secretName").unwrap_or(&value["name"])),
            _ => {
                found.extend(configuration(value));
                continue;
            }
        };
        found.extend(name.as_str().filter(|_| value["optional"] != true).map(|name| (kind, name.into())));
    }
    found
}
