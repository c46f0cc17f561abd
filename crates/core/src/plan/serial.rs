//! A plan as JSON. One without prose is just the list of its items.

use std::fmt;

use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{MapAccess, SeqAccess, Visitor, value},
};

use super::{Item, Plan, Prose};

#[derive(Serialize, Deserialize)]
struct WithProse<I, P> {
    items: I,
    prose: P,
}

impl Serialize for Plan {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.prose.is_empty() {
            return self.items.serialize(serializer);
        }
        WithProse { items: &self.items, prose: &self.prose }.serialize(serializer)
    }
}

/// An untagged enum would do, but it copies every plan that is read, and hides what is wrong with a damaged one.
struct EitherForm;

impl<'de> Deserialize<'de> for Plan {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(EitherForm)
    }
}

impl<'de> Visitor<'de> for EitherForm {
    type Value = Plan;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a plan")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Plan, A::Error> {
        Vec::deserialize(value::SeqAccessDeserializer::new(items)).map(Plan::of)
    }

    fn visit_map<A: MapAccess<'de>>(self, members: A) -> Result<Plan, A::Error> {
        let WithProse::<Vec<Item>, Prose> { items, prose } =
            WithProse::deserialize(value::MapAccessDeserializer::new(members))?;
        Ok(Plan { items, prose })
    }
}
