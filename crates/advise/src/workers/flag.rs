//! The values of `--add-node` and `--size`.

use std::fmt;
use std::str::FromStr;

use cluster::{Quantity, ResourceList, Text, keys};

use super::MOST_NODES;

/// `[like=NODE][,count=N][,cpu=Q][,memory=Q][,zone=Z]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NewWorkers {
    pub like: Option<Text>,
    pub count: usize,
    pub size: Size,
    pub zone: Option<Text>,
}

/// What a worker can allocate, where that is not what the one that it is like can.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Size {
    pub cpu: Option<Quantity>,
    pub memory: Option<Quantity>,
}

impl Size {
    fn iter(self) -> impl Iterator<Item = (&'static str, Quantity)> {
        [("cpu", self.cpu), ("memory", self.memory)].into_iter().filter_map(|(name, amount)| Some((name, amount?)))
    }

    pub(crate) fn over(self, list: &ResourceList) -> ResourceList {
        self.iter().map(|(name, amount)| (name.into(), amount)).collect::<ResourceList>().or(list)
    }

    /// Gives false for a key that is not of a size.
    fn set(&mut self, key: &str, value: &str) -> Result<bool, String> {
        let (field, least, example) = match key {
            "cpu" => (&mut self.cpu, 1, "4 or 3500m"),
            // A bare number is bytes, which nobody means.
            "memory" => (&mut self.memory, 1000 << 20, "16Gi"),
            _ => return Ok(false),
        };
        let amount = value.parse::<Quantity>().ok().filter(|it| it.millis() >= least);
        *field =
            Some(amount.ok_or_else(|| format!("{key}={value} is no size for a node: write one such as {example}"))?);
        Ok(true)
    }
}

fn pairs(text: &str) -> Result<Vec<(&str, &str)>, String> {
    let mut pairs = Vec::new();
    for part in text.split(',').map(str::trim).filter(|part| !part.is_empty()) {
        let pair = part.split_once('=').filter(|(_, value)| !value.is_empty());
        let (key, value) =
            pair.ok_or_else(|| format!("{part:?} is not KEY=VALUE, as in count=2 or cpu=4,memory=16Gi"))?;
        if pairs.iter().any(|(earlier, _)| *earlier == key) {
            return Err(format!("{key} is given twice"));
        }
        pairs.push((key, value));
    }
    Ok(pairs)
}

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut size = Self::default();
        for (key, value) in pairs(text)? {
            if !size.set(key, value)? {
                return Err(format!("there is no key {key:?}: write cpu=Q,memory=Q"));
            }
        }
        if size == Self::default() { Err("write cpu=Q,memory=Q".to_owned()) } else { Ok(size) }
    }
}

impl FromStr for NewWorkers {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut workers = Self { like: None, count: 1, size: Size::default(), zone: None };
        for (key, value) in pairs(text)? {
            match key {
                "like" => workers.like = Some(crate::node_name(value).into()),
                "zone" if keys::is_valid_value(value) => workers.zone = Some(value.into()),
                "zone" => return Err("a zone's name is up to 63 letters, digits, '-', '_' and '.'".to_owned()),
                "count" => {
                    let count = value.parse().ok().filter(|it| *it <= MOST_NODES);
                    workers.count = count.ok_or_else(|| format!("count is a whole number up to {MOST_NODES}"))?;
                }
                _ if workers.size.set(key, value)? => {}
                _ => return Err(format!("there is no key {key:?}: choose from like, count, cpu, memory and zone")),
            }
        }
        Ok(workers)
    }
}

impl fmt::Display for NewWorkers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.like.iter().try_for_each(|like| write!(f, "like={like},"))?;
        write!(f, "count={}", self.count)?;
        for (name, quantity) in self.size.iter() {
            let short = crate::words::amount(name, if name == "cpu" { quantity.millis() } else { quantity.units() });
            let is_exact = short.parse::<Quantity>().is_ok_and(|it| it == quantity);
            write!(f, ",{name}={}", if is_exact { short } else { quantity.to_string() })?;
        }
        self.zone.iter().try_for_each(|zone| write!(f, ",zone={zone}"))
    }
}
