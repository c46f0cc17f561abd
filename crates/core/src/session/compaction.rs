//! Marks of a summary that the upstream makes within a reply, as a `compaction` block. The client may keep nothing
//! but that reply.

use super::{Mark, Marker};
use crate::wire::{Document, Entry, Json, Kind, Reply};

/// The marks that these rounds leave.
pub(super) fn of_sent(rounds: &[Reply], marker: &Marker) -> Vec<Mark> {
    let parts = rounds.iter().flat_map(|reply| reply.of_kind(Kind::Opaque));
    let likely = parts.filter(|part| part.raw.contains("\"compaction\""));
    let blocks = likely.filter_map(|part| Document::parse(part.raw.clone()).ok());
    blocks.flat_map(|block| marks(block.root(), marker).collect::<Vec<_>>()).collect()
}

/// The strongest mark of a reply in a request.
pub(super) fn of_returned(entry: &Entry<'_>, marker: &Marker) -> Option<Mark> {
    entry.of_kind(Kind::Opaque).rev().find_map(|block| marks(block.node, marker).next())
}

/// Its seals, which no other block has, and then its text, for a client that drops those.
fn marks(block: Json<'_>, marker: &Marker) -> impl Iterator<Item = Mark> {
    let is_compaction = block.get("type").is("compaction");
    let keys: &[&str] =
        if is_compaction { &["signature", "encrypted_content", "content"] } else { &[] };
    let values = keys
        .iter()
        .map(move |key| block.get(key))
        .filter(|value| value.is_string() && !value.is_blank());
    values.map(|value| marker.mark("compaction block", [&*value.text()]))
}
