//! What several answers share.

use std::fmt;

use advise::check::Severity;

/// The start of a list, so that the page stays small on any cluster, and how much was left out.
pub struct Few<T> {
    pub shown: Vec<T>,
    pub more: usize,
}

impl<T> Few<T> {
    pub fn new(most: usize, items: impl IntoIterator<Item = T>) -> Self {
        let mut items = items.into_iter();
        Self { shown: items.by_ref().take(most).collect(), more: items.count() }
    }

    pub fn map<U>(self, change: impl FnMut(T) -> U) -> Few<U> {
        Few { shown: self.shown.into_iter().map(change).collect(), more: self.more }
    }
}

/// Worst first. Prints as a class of the style sheet, which gives it a colour and a symbol.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Tone {
    Bad,
    Warning,
    Neutral,
    Good,
}

impl Tone {
    pub fn good_if(is_good: Option<bool>) -> Self {
        is_good.map_or(Self::Warning, |is_good| if is_good { Self::Good } else { Self::Bad })
    }
}

impl From<Severity> for Tone {
    fn from(severity: Severity) -> Self {
        match severity {
            Severity::Error => Self::Bad,
            Severity::Warning => Self::Warning,
            Severity::Info => Self::Neutral,
        }
    }
}

impl fmt::Display for Tone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Bad => "bad",
            Self::Warning => "warning",
            Self::Neutral => "neutral",
            Self::Good => "good",
        })
    }
}
