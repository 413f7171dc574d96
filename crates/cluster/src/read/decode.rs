//! Fills a struct from JSON as an API server would, after kubectl has sent it.
//!
//! A null field is unset, and a whole number may be written `1e+09`. What an unquoted YAML value means depends on its
//! field: `True` is a boolean in `hostNetwork` and a word in a condition. So [`unquoted`] leaves that open until here.

use std::borrow::Cow;
use std::cell::Cell;
use std::collections::BTreeMap;
use std::io::{self, Write};

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{DeserializeOwned, Deserializer, Error as _, IntoDeserializer, Visitor};
use serde_json::value::RawValue;
use serde_json::{Error, Result, Value};

use super::window::lines_in;

/// Writes an unquoted YAML value as a JSON string whose first letter is escaped for no need. That sign is all that
/// tells it from a quoted one, which is never a number or a boolean.
pub(super) fn unquoted(text: &str, json: &mut Vec<u8>) -> io::Result<()> {
    let quoted = serde_json::to_vec(text)?;
    if !may_start_a_number_or_boolean(quoted[1]) {
        return json.write_all(&quoted);
    }
    write!(json, "\"\\u{:04x}", quoted[1])?;
    json.write_all(&quoted[2..])
}

fn may_start_a_number_or_boolean(first: u8) -> bool {
    first.is_ascii_alphanumeric() || b"+-.".contains(&first)
}

/// A stray byte becomes U+FFFD.
pub(crate) fn parse<T: DeserializeOwned>(json: &[u8]) -> Result<T> {
    // Checking the encoding once is quicker than serde_json's checking every key.
    let text = str::from_utf8(json).map_or_else(|_| String::from_utf8_lossy(json), Cow::Borrowed);
    // Nearly every object is as a server prints it, and takes the quick way.
    match serde_json::from_str(&text) {
        Err(error) if error.is_data() => {}
        result => return result,
    }
    let (whole, at_fault) = (serde_json::from_str::<&RawValue>(&text)?, Cell::new(None));
    T::deserialize(Field { json: whole.get(), at_fault: &at_fault }).map_err(|error| {
        let offset = at_fault.get().unwrap_or(whole.get()).as_ptr().addr() - text.as_ptr().addr();
        let (message, line) = (super::error::without_place(&error), 1 + lines_in(&text.as_bytes()[..offset]));
        Error::custom(format!("{message} at line {line} column 1"))
    })
}

/// One value, as a slice of the object's text.
#[derive(Clone, Copy)]
struct Field<'a, 'de> {
    json: &'de str,
    /// The value that was read last, which is where any error arose.
    at_fault: &'a Cell<Option<&'de str>>,
}

impl<'de> Field<'_, 'de> {
    fn reader(self) -> serde_json::Deserializer<serde_json::de::StrRead<'de>> {
        self.at_fault.set(Some(self.json));
        serde_json::Deserializer::from_str(self.json)
    }

    fn inner(self, value: &'de RawValue) -> Self {
        Self { json: value.get(), ..self }
    }

    /// In the order of the text. Of a repeated key, the last counts.
    fn entries(self) -> Result<Vec<(String, Self)>> {
        let entries: Option<BTreeMap<String, &RawValue>> = serde::Deserialize::deserialize(&mut self.reader())?;
        let mut entries: Vec<_> = entries.into_iter().flatten().map(|(key, value)| (key, self.inner(value))).collect();
        entries.sort_by_key(|(_, value)| value.json.as_ptr());
        Ok(entries)
    }

    /// For a field that takes a number or a boolean.
    fn scalar(self) -> Result<Value> {
        let mut value: Value = serde::Deserialize::deserialize(&mut self.reader())?;
        if let Some(text) = value.as_str().filter(|_| self.json.starts_with("\"\\u00")) {
            // kubectl reads YAML 1.1, where `yes` is true and `010` is 8.
            let mut options = serde_saphyr::Options::default();
            options.legacy_octal_numbers = true;
            value = serde_saphyr::from_str_with_options(text, options).unwrap_or(value);
        }
        match value.as_f64() {
            Some(number) if value.is_f64() && number == (number as i64) as f64 => Ok(Value::from(number as i64)),
            _ => Ok(value),
        }
    }
}

macro_rules! scalars {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            self.scalar()?.$method(visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for Field<'_, 'de> {
    type Error = Error;

    scalars!(deserialize_bool deserialize_f32 deserialize_f64);
    scalars!(deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64);
    scalars!(deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64);

    fn deserialize_struct<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value> {
        if !self.json.starts_with(['{', 'n']) {
            return self.deserialize_any(visitor);
        }
        let set = self.entries()?.into_iter().filter(|(_, value)| value.json != "null");
        visitor.visit_map(MapDeserializer::new(set))
    }

    /// A null stays in a map: a `nodeSelector` with a key and no value asks for an empty label.
    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_map(MapDeserializer::new(self.entries()?.into_iter()))
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let items: Option<Vec<&RawValue>> = serde::Deserialize::deserialize(&mut self.reader())?;
        visitor.visit_seq(SeqDeserializer::new(items.into_iter().flatten().map(|item| self.inner(item))))
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.json == "null" { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        self.reader().deserialize_enum(name, variants, visitor)
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_unit()
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.reader().deserialize_any(visitor)
    }

    serde::forward_to_deserialize_any! {
        char str string bytes byte_buf unit unit_struct tuple tuple_struct identifier
    }
}

impl<'de> IntoDeserializer<'de, Error> for Field<'_, 'de> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
