//! Writes a `List` item by item, laid out as kubectl does.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::Value;
use serde_json::ser::{PrettyFormatter, Serializer};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    Json,
    Yaml,
}

pub struct ListWriter<W> {
    out: W,
    syntax: Syntax,
    is_empty: bool,
}

impl<W: Write> ListWriter<W> {
    pub fn new(mut out: W, syntax: Syntax) -> io::Result<Self> {
        out.write_all(match syntax {
            Syntax::Json => b"{\n    \"apiVersion\": \"v1\",\n    \"items\": [\n",
            Syntax::Yaml => b"apiVersion: v1\nitems:\n",
        })?;
        Ok(Self { out, syntax, is_empty: true })
    }

    pub fn render(&self, item: &Value) -> io::Result<String> {
        if self.syntax == Syntax::Yaml {
            let yaml = serde_saphyr::to_string(item).map_err(io::Error::other)?;
            return Ok(format!("- {}\n", yaml.trim_end().replace('\n', "\n  ")));
        }
        let mut json = Vec::new();
        item.serialize(&mut Serializer::with_formatter(&mut json, PrettyFormatter::with_indent(b"    ")))?;
        Ok(format!("        {}", String::from_utf8_lossy(&json).replace('\n', "\n        ")))
    }

    pub fn push(&mut self, rendered: &str) -> io::Result<()> {
        if !std::mem::take(&mut self.is_empty) && self.syntax == Syntax::Json {
            self.out.write_all(b",\n")?;
        }
        self.out.write_all(rendered.as_bytes())
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.out.write_all(match self.syntax {
            Syntax::Json => {
                b"\n    ],\n    \"kind\": \"List\",\n    \"metadata\": {\n        \"resourceVersion\": \"\"\n    }\n}\n"
            }
            Syntax::Yaml => b"kind: List\nmetadata:\n  resourceVersion: \"\"\n",
        })?;
        self.out.flush()
    }
}
