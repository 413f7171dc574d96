//! Works out the kind of one object, and makes a record of it if we keep that kind.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::error::{Cause, Fault, Limit, shortened};
use super::scan;
use super::window::lines_in;
use crate::{Coverage, Kind, Pool, Record, Text, snapshot};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    Json,
    Yaml,
}

/// What to do with an object that does not name its kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unnamed {
    Is(Kind),
    /// It is an item of a typed list that we do not keep.
    Skip,
    /// Its list has yet to say.
    Hold,
    /// It is an item of a `List`, all of which must name their kind.
    Refuse,
    /// It may be no Kubernetes object at all. If it is one, the file's name may give the kind.
    Guess(Option<Kind>),
}

/// The fields of a list around its items.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Envelope {
    pub api_version: Text,
    pub kind: Text,
    /// Named so that a second `items` is an error.
    #[serde(rename = "items")]
    _items: IgnoredAny,
    metadata: Option<serde_json::Value>,
    quarterdeck: Option<serde_json::Value>,
}

/// One answer of an API server. The pages of a list share its version.
#[derive(Clone, PartialEq, Eq)]
pub struct Page {
    pub list: (Kind, String),
    pub is_last: bool,
}

impl Envelope {
    pub fn parse(json: &[u8], line: usize) -> Result<Self, Fault> {
        serde_json::from_slice(json).map_err(|error| Fault::of_json(line, &error))
    }

    /// The fields before the items, completed by those after.
    pub fn and(self, later: Self) -> Self {
        let either = |first: Text, second| if first.is_empty() { second } else { first };
        let (api_version, kind) = (either(self.api_version, later.api_version), either(self.kind, later.kind));
        let (metadata, quarterdeck) = (self.metadata.or(later.metadata), self.quarterdeck.or(later.quarterdeck));
        Self { api_version, kind, _items: IgnoredAny, metadata, quarterdeck }
    }

    /// `None` unless it is a typed list of a kind that we keep.
    pub fn page(&self) -> Option<Page> {
        let Unnamed::Is(kind) = self.rule(None) else { return None };
        let text = |field| self.metadata.as_ref().and_then(|it| it.get(field)?.as_str()).unwrap_or_default();
        Some(Page { list: (kind, text("resourceVersion").to_owned()), is_last: text("continue").is_empty() })
    }

    /// What a snapshot says of itself.
    pub fn coverage(&self) -> Result<Option<Coverage>, Fault> {
        self.quarterdeck.as_ref().map(snapshot::coverage).transpose().map_err(Fault::new)
    }

    pub fn rule(&self, kind_of_file: Option<Kind>) -> Unnamed {
        match self.kind.strip_suffix("List") {
            Some("") => kind_of_file.map_or(Unnamed::Refuse, Unnamed::Is),
            Some(name) => Kind::of(&self.api_version, name).map_or(Unnamed::Skip, Unnamed::Is),
            None => Unnamed::Guess(kind_of_file),
        }
    }
}

/// What some objects came to.
#[derive(Default)]
pub struct Contents {
    pub records: Vec<Record>,
    pub coverages: Vec<Coverage>,
    pub pages: Vec<Page>,
    /// Whether any was a Kubernetes object or list, kept or not.
    pub is_kubernetes: bool,
    /// The line of the first that looks like one, but whose kind nothing gives.
    pub first_without_kind: Option<usize>,
    /// The line and the start of the first document or item that is nothing like one.
    pub first_stranger: Option<(usize, String)>,
    /// Whether there was an array or an `items`, however empty.
    pub has_list: bool,
}

impl Contents {
    pub fn append(&mut self, mut later: Self) {
        self.records.append(&mut later.records);
        self.coverages.append(&mut later.coverages);
        self.pages.append(&mut later.pages);
        self.is_kubernetes |= later.is_kubernetes;
        self.first_without_kind = self.first_without_kind.or(later.first_without_kind);
        self.first_stranger = self.first_stranger.take().or(later.first_stranger);
        self.has_list |= later.has_list;
    }

    /// Gives false for an object that must be held until its kind is known.
    pub fn add(&mut self, json: &[u8], line: usize, unnamed: Unnamed, pool: &Pool) -> Result<bool, Fault> {
        let header = Header::of(json);
        if let Some(cause) = header.other_format() {
            return Err(Fault::at(line, cause));
        }
        let is_object = !header.kind.is_empty() && (header.has_metadata || !header.api_version.is_empty());
        let kind = match unnamed {
            _ if is_object => kept_kind(&header.api_version, &header.kind).map_err(|cause| Fault::at(line, cause))?,
            Unnamed::Is(kind) => Some(kind),
            Unnamed::Guess(_) if header.has_no_items => {
                self.has_list = true;
                None
            }
            Unnamed::Guess(kind) if header.has_metadata && kind.is_some() => kind,
            Unnamed::Hold => return check_syntax(json, line).map(|()| false),
            Unnamed::Refuse => return check_syntax(json, line).and(Err(Fault::at(line, Cause::NoKind))),
            Unnamed::Guess(_) if header.has_metadata => {
                self.first_without_kind.get_or_insert(line);
                None
            }
            Unnamed::Guess(_) if json != b"null" => {
                self.first_stranger.get_or_insert_with(|| (line, quoted(json)));
                None
            }
            Unnamed::Guess(_) | Unnamed::Skip => None,
        };
        self.is_kubernetes |= is_object || kind.is_some();
        match kind {
            Some(kind) => {
                let record = Record::decode(kind, json, pool).map_err(|error| fault_in(kind, json, line, &error))?;
                self.records.extend(record);
            }
            None if header.kind.ends_with("List") => self.add_inner_list(json, line, pool)?,
            None if is_object && header.kind == "Status" => refuse_failure(json, line)?,
            None => check_syntax(json, line)?,
        }
        Ok(true)
    }

    /// A list among items, as `jq --slurp` makes, or one whose `items` is null.
    fn add_inner_list(&mut self, json: &[u8], mut line: usize, pool: &Pool) -> Result<(), Fault> {
        #[derive(Deserialize)]
        struct List<'a> {
            #[serde(borrow)]
            items: Option<Vec<&'a RawValue>>,
            #[serde(rename = "Items")]
            internal_items: Option<IgnoredAny>,
        }
        // Aliases can nest what the text does not.
        if scan::value_len(json) == Err(scan::Stop::TooDeep) {
            return Err(Fault::at(line, Limit::Depth));
        }
        let envelope = Envelope::parse(json, line)?;
        self.coverages.extend(envelope.coverage()?);
        self.pages.extend(envelope.page());
        self.is_kubernetes = true;
        let list: List = serde_json::from_slice(json).map_err(|error| Fault::of_json(line, &error))?;
        if list.internal_items.is_some() {
            return Err(Fault::at(line, Cause::InternalFormat));
        }
        let mut counted = 0;
        for item in list.items.unwrap_or_default() {
            let offset = item.get().as_ptr().addr() - json.as_ptr().addr();
            line += lines_in(&json[std::mem::replace(&mut counted, offset)..offset]);
            self.add(item.get().as_bytes(), line, envelope.rule(None), pool)?;
        }
        Ok(())
    }
}

const EVENT_TYPES: [&str; 5] = ["ADDED", "MODIFIED", "DELETED", "BOOKMARK", "ERROR"];

#[derive(Default)]
struct Header {
    api_version: Text,
    kind: Text,
    /// These are known only if the first two are not both there.
    has_metadata: bool,
    has_no_items: bool,
    has_event_type: bool,
    has_event_object: bool,
    has_internal_field: bool,
    has_internal_metadata: bool,
}

impl Header {
    /// Reads no further than it must. A fault in the syntax shows when the object is parsed.
    fn of(json: &[u8]) -> Self {
        let mut header = Self::default();
        let text = |value| Text::deserialize(&mut serde_json::Deserializer::from_slice(value)).unwrap_or_default();
        if json.starts_with(b"{") {
            let _ = scan::walk_fields(json, |key, value| {
                let value = &json[json.len() - value.len()..];
                match key {
                    "apiVersion" => header.api_version = text(value),
                    "kind" => header.kind = text(value),
                    "metadata" => header.has_metadata = value.starts_with(b"{"),
                    "items" => header.has_no_items = value.starts_with(b"null") || value.starts_with(b"[]"),
                    "type" => header.has_event_type = EVENT_TYPES.contains(&text(value).as_str()),
                    "object" => header.has_event_object = value.starts_with(b"{"),
                    "Items" | "Spec" => header.has_internal_field = true,
                    "ListMeta" | "ObjectMeta" | "selfLink" | "resourceVersion" => header.has_internal_metadata = true,
                    _ => {}
                }
                !header.kind.is_empty() && !header.api_version.is_empty()
            });
        }
        header
    }

    /// Forms of a cluster's objects that we cannot read, and that must not pass for something unrelated.
    fn other_format(&self) -> Option<Cause> {
        if self.kind == "WatchEvent" || (self.has_event_type && self.has_event_object) {
            Some(Cause::WatchEvents)
        } else if self.has_internal_field && self.has_internal_metadata {
            Some(Cause::InternalFormat)
        } else if self.kind == "Table" && self.api_version.starts_with("meta.k8s.io/") {
            Some(Cause::Table)
        } else {
            None
        }
    }
}

/// A slip such as `kind: node` must not pass for a kind that we do not keep.
pub(super) fn kept_kind(api_version: &str, name: &str) -> Result<Option<Kind>, Cause> {
    if let Some(kind) = Kind::of(api_version, name) {
        return Ok(Some(kind));
    }
    let bare = name.trim_matches(|letter: char| !letter.is_alphanumeric());
    let is_meant = |kind: &Kind| bare.eq_ignore_ascii_case(kind.name()) && api_version == kind.api_version();
    match Kind::listed().find(is_meant) {
        Some(kind) => Err(Cause::Invalid(format!("{:?} is no kind: write {kind}", shortened(name)))),
        None if api_version == "v1" && !name.is_ascii() => {
            Err(Cause::Invalid(format!("{:?} is no kind", shortened(name))))
        }
        None => Ok(None),
    }
}

/// On one line. What is too long to be an error message is only begun.
fn quoted(json: &[u8]) -> String {
    let value = serde_json::from_slice::<serde_json::Value>(json).ok().filter(|_| json.len() < 4096);
    shortened(&value.map_or_else(|| "{...".to_owned(), |value| value.to_string()))
}

/// A broken object of a kind that we skip may have swallowed one that we need.
fn check_syntax(json: &[u8], line: usize) -> Result<(), Fault> {
    serde_json::from_slice::<IgnoredAny>(json).map(drop).map_err(|error| Fault::of_json(line, &error))
}

/// What `curl` saves when the API server says no.
fn refuse_failure(json: &[u8], line: usize) -> Result<(), Fault> {
    let status: serde_json::Value = serde_json::from_slice(json).map_err(|error| Fault::of_json(line, &error))?;
    match status["message"].as_str() {
        Some(message) if status["status"] == "Failure" => Err(Fault::at(line, Cause::SavedError(shortened(message)))),
        _ => Ok(()),
    }
}

pub(super) fn fault_in(kind: Kind, json: &[u8], line: usize, error: &serde_json::Error) -> Fault {
    Fault { object: name_of(json).map(|name| format!("{kind} {name}")), ..Fault::of_json(line, error) }
}

fn name_of(json: &[u8]) -> Option<String> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Names {
        namespace: Text,
        name: Text,
    }
    let json = Some(json).filter(|json| json.starts_with(b"{"))?;
    let scan::Walked::StoppedAt(start) = scan::walk_fields(json, |key, _| key == "metadata").ok()? else { return None };
    let Names { namespace, name } =
        Names::deserialize(&mut serde_json::Deserializer::from_slice(&json[start..])).ok()?;
    (!name.is_empty()).then(|| shortened(&crate::Meta { namespace, name, ..Default::default() }.path()))
}

/// One page of a list, as an API server sends it.
pub struct ListPage {
    pub records: Vec<Record>,
    pub resource_version: Text,
    /// Asks for the next page. It is empty on the last.
    pub continue_token: Text,
}

impl ListPage {
    pub fn decode(kind: Kind, json: &[u8], pool: &Pool) -> serde_json::Result<Self> {
        #[derive(Deserialize)]
        struct Reply<'a> {
            kind: Text,
            metadata: Position,
            #[serde(borrow)]
            items: Option<Vec<&'a RawValue>>,
        }
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Position {
            resource_version: Text,
            r#continue: Text,
        }
        let page: Reply = serde_json::from_slice(json)?;
        if page.kind.strip_suffix("List") != Some(kind.name()) {
            return Err(serde::de::Error::custom(format!("it is not a {kind}List")));
        }
        let decode = |item: &RawValue| {
            let json = item.get().as_bytes();
            let named = |error| format!("{kind} {}: {error}", name_of(json).unwrap_or_default());
            Record::decode(kind, json, pool).map_err(|error| serde::de::Error::custom(named(error))).transpose()
        };
        let records = page.items.into_iter().flatten().filter_map(decode).collect::<serde_json::Result<_>>()?;
        Ok(Self { records, resource_version: page.metadata.resource_version, continue_token: page.metadata.r#continue })
    }
}
