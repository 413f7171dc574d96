use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::{Text, labels};

/// An exact amount, in thousandths. The API server rounds every resource up to that precision.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Quantity(i128);

/// Kubernetes caps quantities at the largest 64-bit integer.
const LARGEST: u128 = i64::MAX as u128 * 1000;

impl Quantity {
    pub fn from_millis(millis: i64) -> Self {
        Self(millis.into())
    }

    pub fn millis(self) -> i64 {
        saturate(self.0)
    }

    /// Whole units, rounded up.
    pub fn units(self) -> i64 {
        saturate((self.0 + 999).div_euclid(1000))
    }
}

fn saturate(value: i128) -> i64 {
    value.clamp(i64::MIN.into(), i64::MAX.into()) as i64
}

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a quantity such as 250m, 2 or 512Mi")]
pub struct QuantityError(String);

impl FromStr for Quantity {
    type Err = QuantityError;

    fn from_str(text: &str) -> Result<Self, QuantityError> {
        parse(text.trim()).ok_or_else(|| QuantityError(text.to_owned()))
    }
}

fn parse(text: &str) -> Option<Quantity> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let number_ends = unsigned.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(unsigned.len());
    let (number, suffix) = unsigned.split_at(number_ends);
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if whole.len() + fraction.len() == 0 || fraction.contains('.') {
        return None;
    }
    let (twos, tens) = scale(suffix)?;

    // Long multiplication, last digit first, keeps any number of digits exact.
    let mut place = tens + 3 - fraction.len() as i64;
    let (mut carry, mut millis, mut has_remainder) = (0u128, 0u128, false);
    let mut digits = whole.bytes().chain(fraction.bytes()).rev().map(|digit| u128::from(digit - b'0')).peekable();
    while digits.peek().is_some() || carry > 0 {
        carry += digits.next().unwrap_or(0) << twos;
        let digit = carry % 10;
        match u32::try_from(place) {
            Ok(place) => millis = millis.saturating_add(10u128.saturating_pow(place).saturating_mul(digit)),
            Err(_) => has_remainder |= digit > 0,
        }
        (carry, place) = (carry / 10, place + 1);
    }
    let millis = millis.saturating_add(has_remainder.into()).min(LARGEST) as i128;
    Some(Quantity(if text.starts_with('-') { -millis } else { millis }))
}

/// The powers of two and of ten that a suffix stands for.
fn scale(suffix: &str) -> Option<(usize, i64)> {
    if let Some(index) = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"].iter().position(|&each| each == suffix) {
        return Some((10 * (index + 1), 0));
    }
    if let Some(index) = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"].iter().position(|&each| each == suffix) {
        return Some((0, 3 * (index as i64 - 3)));
    }
    Some((0, suffix.strip_prefix(['e', 'E'])?.parse::<i16>().ok()?.into()))
}

impl std::ops::Add for Quantity {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0 % 1000 == 0 { write!(f, "{}", self.0 / 1000) } else { write!(f, "{}m", self.0) }
    }
}

impl Serialize for Quantity {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // An API server takes null for zero.
        Option::<Text>::deserialize(deserializer)?.as_deref().unwrap_or("0").parse().map_err(de::Error::custom)
    }
}

/// Amounts by resource name, sorted by name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ResourceList(Box<[(Text, Quantity)]>);

impl ResourceList {
    pub fn get(&self, resource: &str) -> Option<Quantity> {
        self.iter().find(|(name, _)| *name == resource).map(|(_, amount)| amount)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Text, Quantity)> {
        self.0.iter().map(|(name, amount)| (name, *amount))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Every resource of either list; `both` settles those that the two share.
    pub fn combined(&self, other: &Self, both: fn(Quantity, Quantity) -> Quantity) -> Self {
        let theirs = other.iter().map(|(name, new)| (name.clone(), self.get(name).map_or(new, |old| both(old, new))));
        self.0.iter().cloned().chain(theirs).collect()
    }

    pub fn plus(&self, other: &Self) -> Self {
        self.combined(other, |a, b| a + b)
    }

    pub fn max(&self, other: &Self) -> Self {
        self.combined(other, Ord::max)
    }

    /// This list, with the resources that it lacks taken from `defaults`.
    pub fn or(&self, defaults: &Self) -> Self {
        self.combined(defaults, |own, _| own)
    }
}

impl FromIterator<(Text, Quantity)> for ResourceList {
    fn from_iter<I: IntoIterator<Item = (Text, Quantity)>>(pairs: I) -> Self {
        Self(labels::sorted_by_key(pairs.into_iter().collect()).into())
    }
}

impl Serialize for ResourceList {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

impl<'de> Deserialize<'de> for ResourceList {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(labels::pairs(deserializer, |_| true)?.into_iter().collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_are_exact_and_round_up() {
        for (text, millis) in [
            ("940m", 940),
            ("0.1", 100),
            (".5", 500),
            ("1.5Gi", 1_610_612_736_000),
            ("2702284Ki", 2_767_138_816_000),
            ("1e3", 1_000_000),
            ("12E-1", 1200),
            ("1n", 1),
            ("0.0001", 1),
            ("0", 0),
            ("1.00000000000000000000000000000000000000000001", 1001),
        ] {
            assert_eq!(text.parse::<Quantity>().unwrap().millis(), millis, "{text}");
        }
        assert_eq!("1500m".parse::<Quantity>().unwrap().units(), 2);
        assert_eq!("16Ei".parse::<Quantity>().unwrap().units(), i64::MAX);
    }

    #[test]
    fn malformed_quantities_are_refused() {
        for text in ["", "Mi", "1.2.3", "1K", "1 Gi", "1e", "lots"] {
            assert!(text.parse::<Quantity>().is_err(), "{text}");
        }
    }
}
