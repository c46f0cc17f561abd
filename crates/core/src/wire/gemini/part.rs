//! One part of a content, in a request or in a reply.

use std::borrow::Cow;

use crate::wire::{Block, Json, Kind, Object};

pub const SIGNATURE: &str = "thoughtSignature";
/// What Google takes for the signature of a call that its model did not make in this context.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";

/// [`NO_SIGNATURE`] as a member of a call.
pub fn no_signature() -> Object {
    Object::default().with_text(SIGNATURE, NO_SIGNATURE)
}

/// The same on Chat.
pub fn no_signature_on_chat() -> Object {
    let google = Object::default().with_text("thought_signature", NO_SIGNATURE);
    Object::default().with("extra_content", Object::default().with("google", google.json()).json())
}

/// The member `name`. The API takes each name in snake case too, and some clients write that.
pub(super) fn member<'d>(object: Json<'d>, name: &str) -> Json<'d> {
    let mut members = object.members();
    members
        .find(|(key, value)| value.is_set() && is_spelling_of(*key, name))
        .map_or(object.absent(), |(_, value)| value)
}

fn is_spelling_of(key: Json<'_>, name: &str) -> bool {
    let letters = key.bytes().iter().filter(|byte| !matches!(byte, b'"' | b'_'));
    let is_long_enough = key.span().len() >= name.len() + 2;
    let lowercase = || name.bytes().map(|byte| byte.to_ascii_lowercase());
    is_long_enough && (key.is(name) || letters.map(u8::to_ascii_lowercase).eq(lowercase()))
}

/// Whether `part` has a signature under another spelling than `key`.
pub fn has_respelled(part: Json<'_>, key: &str) -> bool {
    key == SIGNATURE && is_signed(part) && !part.get(key).exists()
}

pub fn signature(part: Json<'_>) -> Json<'_> {
    member(part, SIGNATURE)
}

pub fn is_signed(part: Json<'_>) -> bool {
    signature(part).is_set()
}

pub fn reports_error(part: Json<'_>) -> bool {
    !member(part, "functionResponse").get("response").get("error").is_blank()
}

/// A part has no member that says what it is, so it goes by the one that holds its data.
pub fn type_of(part: Json<'_>) -> Cow<'static, str> {
    if is_thought(part) {
        return "thinking".into();
    }
    let data = part.members().find(|(_, value)| value.is_object());
    data.map(|(key, _)| key.text().replace('_', "").to_ascii_lowercase()).unwrap_or_default().into()
}

pub(super) fn block(part: Json<'_>) -> Block<'_> {
    let call = member(part, "functionCall");
    if call.is_object() {
        let [name, text, call_id] = call.pick(["name", "args", "id"]);
        return Block { name, text, call_id, ..Block::new(Kind::Call, part) };
    }
    if is_thought(part) { Block::new(Kind::Opaque, part) } else { Block::part(part) }
}

/// A summary of the model's thinking, or a signature for it that comes with nothing else.
fn is_thought(part: Json<'_>) -> bool {
    let has_data =
        |(key, value): (Json<'_>, Json<'_>)| !value.is_blank() && !is_spelling_of(key, SIGNATURE);
    part.get("thought").is_true() || (is_signed(part) && !part.members().any(has_data))
}
