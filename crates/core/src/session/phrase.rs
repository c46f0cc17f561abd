//! A text from the config that every request is searched for.

use memchr::memmem::Finder;
use serde::{Deserialize, Serialize};

/// It is prepared once, since that takes longer than searching a short prompt.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub(super) struct Phrase(Finder<'static>);

impl Phrase {
    /// An empty phrase is in no text.
    pub fn is_in(&self, text: &str) -> bool {
        !self.0.needle().is_empty() && self.0.find(text.as_bytes()).is_some()
    }
}

impl From<String> for Phrase {
    fn from(text: String) -> Self {
        Self(Finder::new(&text).into_owned())
    }
}

impl From<Phrase> for String {
    fn from(phrase: Phrase) -> Self {
        Self::from_utf8_lossy(phrase.0.needle()).into_owned()
    }
}

impl PartialEq for Phrase {
    fn eq(&self, other: &Self) -> bool {
        self.0.needle() == other.0.needle()
    }
}
