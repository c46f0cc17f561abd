//! Sorts the tool-call fragments of one choice into ours and the client's.

use super::payload;
use crate::wire::{
    Edits, Json, Kind, Malformed, Object, Part, Setup,
    entry::text_or_json,
    json::Stitcher,
    our_name,
    splice::{MAX_PARTS, TOO_MANY_PARTS},
};

/// Members of a call that are not carried as `extra`.
const STRUCTURAL: [&str; 5] = ["index", "id", "type", "function", "custom"];

#[derive(Default)]
pub(super) struct Calls {
    calls: Vec<GrowingCall>,
    relayed: usize,
    /// We have given a call an index, so an upstream's habit of leaving them out no longer serves.
    numbers: bool,
    pub size: usize,
}

struct GrowingCall {
    upstream_index: Option<u64>,
    part: Part,
    stitcher: Stitcher,
    owner: Owner,
}

#[derive(Clone, Copy, PartialEq)]
enum Owner {
    /// Kept back, because its name so far could still become ours.
    Unknown,
    Us,
    Client {
        index: usize,
    },
}

impl Calls {
    /// Takes one fragment, and adds to `relay` those that the client gets in its place.
    pub fn accept(
        &mut self,
        fragment: Json<'_>,
        setup: &Setup,
        relay: &mut Vec<String>,
    ) -> Result<(), Malformed> {
        self.size += fragment.span().len();
        let (at, is_new) = match self.continued_by(fragment) {
            Some(at) => (at, false),
            None if self.calls.len() == MAX_PARTS => return Err(TOO_MANY_PARTS),
            None => {
                self.settle_where(|part| setup.lookalikes.contains(&part.name), setup, relay);
                let upstream_index = fragment.get("index").number();
                self.calls.push(GrowingCall {
                    upstream_index,
                    part: Part::default(),
                    stitcher: Stitcher::default(),
                    owner: Owner::Unknown,
                });
                (self.calls.len() - 1, true)
            }
        };
        let GrowingCall { part, stitcher, .. } = &mut self.calls[at];
        absorb(part, stitcher, fragment);

        if self.calls[at].owner == Owner::Unknown && name_is_known(&self.calls[at].part, setup) {
            let whole = self.settle(at, setup);
            if !is_new {
                self.numbers |= whole.is_some();
                relay.extend(whole);
                return Ok(());
            }
        }
        if let Owner::Client { index } = self.calls[at].owner {
            let mut edits = Edits::default();
            self.numbers |= self.hides_any();
            if fragment.get("index").exists() || self.numbers {
                edits.set(fragment, "index", &index.to_string());
            }
            relay.push(edits.apply_to(fragment));
        }
        Ok(())
    }

    /// No name can grow any more.
    pub fn settle_all(&mut self, setup: &Setup, relay: &mut Vec<String>) {
        self.settle_where(|_| true, setup, relay);
    }

    pub fn hides_any(&self) -> bool {
        self.calls.len() > self.relayed
    }

    pub fn hides_all(&self) -> bool {
        self.hides_any() && self.relayed == 0
    }

    pub fn relays_any(&self) -> bool {
        self.relayed > 0
    }

    /// Whether any call's arguments stop short.
    pub fn has_unfinished(&self) -> bool {
        self.calls.iter().any(|call| !is_json(&call.part.text))
    }

    pub fn into_parts(self) -> impl Iterator<Item = Part> {
        self.calls.into_iter().map(|call| call.part)
    }

    /// A new call begins at a new index, or at a new id that comes with a name.
    fn continued_by(&self, fragment: Json<'_>) -> Option<usize> {
        let (index, id) = (fragment.get("index").number(), fragment.get("id").text());
        let candidates = || {
            let calls = self.calls.iter().enumerate().rev();
            calls.filter(|(_, call)| {
                index.is_none() || call.upstream_index.is_none_or(|known| Some(known) == index)
            })
        };
        let same_id = candidates().find(|(_, call)| !id.is_empty() && call.part.call_id == id);
        let (at, call) = same_id.or_else(|| candidates().next())?;
        let (name, more) = (
            payload(fragment).get("name").text(),
            text_or_json(payload(fragment).get("arguments")),
        );
        let new_id = !id.is_empty() && !call.part.call_id.is_empty() && call.part.call_id != id;
        // Gemini may send neither index nor id. Then a name after finished arguments is all there is to go by.
        let starts_over = || {
            (name != call.part.name || more.trim_start().starts_with('{'))
                && call.part.text.trim_end().ends_with('}')
                && is_json(&call.part.text)
        };
        (name.is_empty() || !(new_id || starts_over())).then_some(at)
    }

    fn settle_where(
        &mut self,
        is_due: impl Fn(&Part) -> bool,
        setup: &Setup,
        relay: &mut Vec<String>,
    ) {
        for at in 0..self.calls.len() {
            if self.calls[at].owner == Owner::Unknown && is_due(&self.calls[at].part) {
                relay.extend(self.settle(at, setup));
                self.numbers = true;
            }
        }
    }

    /// Decides whose call this is. If it is the client's, returns all of it so far as one fragment.
    fn settle(&mut self, at: usize, setup: &Setup) -> Option<String> {
        let call = &mut self.calls[at];
        call.part.kind = setup.kind_of_call(&call.part.name);
        if call.part.kind == Kind::OurCall {
            call.owner = Owner::Us;
            return None;
        }
        call.owner = Owner::Client { index: self.relayed };
        self.relayed += 1;
        Some(render(&call.part).with("index", (self.relayed - 1).to_string()).json())
    }
}

/// A name that looks like ours may still grow until the arguments begin.
fn name_is_known(call: &Part, setup: &Setup) -> bool {
    if setup.has_other_name {
        return !setup.tool_name().starts_with(&call.name) || !call.text.is_empty();
    }
    if !setup.hides_calls || !our_name::may_come_of(&call.name) {
        return true;
    }
    let is_a_whole_name =
        our_name::is_meant_by(&call.name) || setup.lookalikes.contains(&call.name);
    is_a_whole_name && !call.text.is_empty()
}

fn is_json(text: &str) -> bool {
    serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok()
}

/// Adds a fragment, or a whole call, to `call`. Blank fields of later fragments mean nothing.
pub(super) fn absorb(call: &mut Part, stitcher: &mut Stitcher, fragment: Json<'_>) {
    let payload = payload(fragment);
    if call.call_id.is_empty() {
        call.call_id = fragment.get("id").text().into_owned();
    }
    // A name may come in pieces, or again in full.
    match payload.get("name").text() {
        name if name.starts_with(&call.name) => call.name = name.into_owned(),
        name => call.name += &name,
    }
    let more = payload.get("arguments").or(payload.get("input"));
    call.text += &if more.is_string() { stitcher.text(more) } else { text_or_json(more) };
    for (key, value) in fragment.members() {
        if !value.is_blank() && !STRUCTURAL.iter().any(|name| key.is(name)) {
            call.extra = std::mem::take(&mut call.extra).with(&key.text(), value.raw());
        }
    }
}

pub(super) fn render(call: &Part) -> Object {
    let function =
        Object::default().with_text("name", &call.name).with_text("arguments", &call.text);
    let head = Object::default().with_text("id", &call.call_id).with_text("type", "function");
    head.with("function", function.json()).with_all(&call.extra)
}
