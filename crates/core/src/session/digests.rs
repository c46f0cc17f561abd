//! The digest of each entry of a request, from which the marks of its history are made.
//!
//! A history without random ids needs them all, and a digest takes fifteen times as long as a plain hash of the
//! same bytes. So the process remembers those of recent histories, under a plain hash. That only saves work: the marks
//! are the same whether or not a history is remembered.

use std::{
    collections::HashMap,
    sync::{Arc, LazyLock, Mutex, OnceLock, PoisonError},
};

use super::{ClientReply, Mark, Marker, client_reply::Forms, text::squash};
use crate::wire::{Entry, Json, Kind, Request, Role};

/// For each of two generations.
const REMEMBERED_BYTES: usize = 4 << 20;
/// What a history takes beside its digests.
const BYTES_PER_HISTORY: usize = 128;

static REMEMBERED: LazyLock<Mutex<Remembered>> = LazyLock::new(Mutex::default);

/// Makes each digest at most once, and only when it is asked for.
pub(super) struct Digests<'r> {
    request: &'r Request<'r>,
    marker: &'r Marker,
    /// The position of the first entry that is no system prompt. Clients change those from turn to turn.
    first: usize,
    /// From `first` through the last reply.
    settled: OnceLock<Arc<Vec<Forms>>>,
    /// Any others, from the last entry back.
    single: Mutex<Vec<Option<Forms>>>,
}

/// Each history's digests through its last reply. Clients still change what follows that.
#[derive(Default)]
struct Remembered {
    young: HashMap<blake3::Hash, Arc<Vec<Forms>>>,
    young_bytes: usize,
    /// These are forgotten when the young are next full.
    old: HashMap<blake3::Hash, Arc<Vec<Forms>>>,
}

impl<'r> Digests<'r> {
    pub fn new(request: &'r Request<'r>, marker: &'r Marker) -> Self {
        let first = request.entries.iter().take_while(|entry| entry.role == Role::System).count();
        Self { request, marker, first, settled: OnceLock::new(), single: Mutex::default() }
    }

    #[inline]
    pub fn of_entry(&self, at: usize) -> Forms {
        let settled = self.settled.get().and_then(|all| all.get(at.checked_sub(self.first)?));
        settled.copied().unwrap_or_else(|| self.of_single_entry(at))
    }

    /// Where calls need no ids, clients drop them or make up their own.
    pub fn of_reply(&self, reply: &ClientReply<'_>) -> Forms {
        reply.forms(self.marker, self.request.api.facts().needs_call_ids)
    }

    /// Says that all of them are about to be asked for.
    pub fn expect_all(&self) {
        self.settled.get_or_init(|| self.through_last_reply().unwrap_or_default());
    }

    /// Goes on from the conversation's last request, which had one reply fewer, or from an attempt at this one.
    fn through_last_reply(&self) -> Option<Arc<Vec<Forms>>> {
        let mut replies = self.request.replies().rev().map(|(at, _)| at);
        let last = replies.next()?;
        let [earlier, key] = self.keys([replies.next().unwrap_or(last), last])?;
        let remembered = || REMEMBERED.lock().unwrap_or_else(PoisonError::into_inner);

        let known = [key, earlier].iter().find_map(|key| remembered().take(key));
        let mut digests = known.map(Arc::unwrap_or_clone).unwrap_or_default();
        let new = &self.request.entries[self.first + digests.len()..=last];
        digests.reserve_exact(new.len());
        digests.extend(new.iter().map(|entry| self.make(entry)));
        let digests = Arc::new(digests);
        remembered().put(key, digests.clone());
        Some(digests)
    }

    /// Hashes the history as it was written, through each of two replies. An entry is read from its own elements and
    /// those before them, so the same bytes give the same entries.
    fn keys(&self, replies: [usize; 2]) -> Option<[blake3::Hash; 2]> {
        let Request { api, history, entries, .. } = self.request;
        let opening = &entries[self.first];
        let start = opening.node.span().start.min(opening.last_element.span().start);
        let [earlier, whole] = replies.map(|at| {
            let offset = history.span().start;
            let end = entries[at].last_element.span().end;
            history.bytes().get(start.checked_sub(offset)?..end.checked_sub(offset)?)
        });
        let (earlier, whole) = (earlier?, whole?);

        // Pieces that end where the hash's own do are hashed side by side, and others one after another.
        let shared = earlier.len() - earlier.len() % (4 * blake3::CHUNK_LEN);
        let mut hasher = self.marker.hasher("digests");
        hasher.update(&earlier[..shared]);
        Some([earlier, whole].map(|bytes| {
            hasher.clone().update(&bytes[shared..]).update(api.name().as_bytes()).finalize()
        }))
    }

    fn of_single_entry(&self, at: usize) -> Forms {
        let mut single = self.single.lock().unwrap_or_else(PoisonError::into_inner);
        let age = self.request.entries.len() - 1 - at;
        if single.len() <= age {
            single.resize(age + 1, None);
        }
        *single[age].get_or_insert_with(|| self.make(&self.request.entries[at]))
    }

    fn make(&self, entry: &Entry<'_>) -> Forms {
        match entry.role {
            // No mark covers one.
            Role::System => Forms::all(Mark::default()),
            Role::Assistant => self.of_reply(&ClientReply::in_entry(entry)),
            _ => {
                // Conversations that open with the same words about different images are different.
                let attachments =
                    entry.of_kind(Kind::Opaque).map(|block| attachment(block.node).to_vec());
                let parts = [squash(&entry.text())].into_iter().chain(attachments);
                Forms::all(self.marker.mark("entry", parts))
            }
        }
    }
}

impl Remembered {
    fn take(&mut self, key: &blake3::Hash) -> Option<Arc<Vec<Forms>>> {
        let young = self.young.remove(key).inspect(|digests| self.young_bytes -= size(digests));
        young.or_else(|| self.old.remove(key))
    }

    fn put(&mut self, key: blake3::Hash, digests: Arc<Vec<Forms>>) {
        let bytes = size(&digests);
        if bytes > REMEMBERED_BYTES {
            return;
        }
        self.take(&key);
        if self.young_bytes + bytes > REMEMBERED_BYTES {
            (self.old, self.young_bytes) = (std::mem::take(&mut self.young), 0);
        }
        self.young_bytes += bytes;
        self.young.insert(key, digests);
    }
}

fn size(digests: &[Forms]) -> usize {
    BYTES_PER_HISTORY + size_of_val(digests)
}

/// The end of the longest string in a content part, which is its data or its address.
fn attachment(part: Json<'_>) -> [u8; 32] {
    let values = part.members().map(|(_, value)| value);
    let nested = part.members().flat_map(|(_, value)| value.members()).map(|(_, value)| value);
    let longest = values
        .chain(nested)
        .chain([part])
        .filter(|value| value.is_string())
        .max_by_key(|value| value.span().len());
    let text = longest.map(|value| value.text()).unwrap_or_default();
    blake3::hash(&text.as_bytes()[text.len().saturating_sub(4096)..]).into()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::{
        session::mark::MARKS_MADE,
        wire::{Api, Document},
    };

    /// A system prompt, a task, and a call with its result for each turn, in a form that Chat and Ollama both read.
    fn history(turns: usize) -> Vec<Value> {
        let exchange = |turn: usize| {
            let function = json!({"name": "read", "arguments": {"page": turn}});
            [
                json!({"role": "assistant", "tool_calls": [{"id": "call_0", "function": function}]}),
                json!({"role": "tool", "content": format!("Page {turn}. ").repeat(90)}),
            ]
        };
        let system = json!({"role": "system", "content": format!("It is {turns} o'clock")});
        let task = json!({"role": "user", "content": "Read it all"});
        [system, task].into_iter().chain((0..turns).flat_map(exchange)).collect()
    }

    /// The marks that it took to digest a whole history. They have to come out as if nothing were remembered.
    fn cost(tenant: &str, api: Api, messages: &[Value]) -> usize {
        let document = Document::parse(json!({"messages": messages}).to_string()).unwrap();
        let (request, marker) =
            (Request::read(api, &document).unwrap(), Marker::new(&[1; 32], tenant));
        let digests = Digests::new(&request, &marker);
        MARKS_MADE.set(0);
        digests.expect_all();
        let cost = MARKS_MADE.get();
        for (at, entry) in request.entries.iter().enumerate() {
            assert_eq!(digests.of_entry(at), digests.make(entry), "entry {at}");
        }
        cost
    }

    #[test]
    fn a_history_that_only_grows_costs_the_same_on_every_turn() {
        let costs: Vec<_> = (1..40).map(|turns| cost("a", Api::Chat, &history(turns))).collect();
        assert_eq!(costs, [4; 39]);
        assert_eq!(cost("a", Api::Chat, &history(39)), 0, "the same request again");
    }

    #[test]
    fn nothing_is_taken_from_another_history_tenant_or_api() {
        let afresh = cost("b", Api::Chat, &history(20));
        for changed in 1..=40 {
            let mut messages = history(20);
            messages[changed]["content"] = "Something else".into();
            assert_eq!(cost("b", Api::Chat, &messages), afresh, "message {changed}");
        }
        assert_eq!(cost("c", Api::Chat, &history(20)), afresh);
        // Without ids, each reply has one form fewer.
        assert_eq!(cost("b", Api::Ollama, &history(20)), afresh - 20);
    }

    #[test]
    fn only_the_latest_histories_are_remembered() {
        let (mut remembered, key) =
            (Remembered::default(), |number: u32| blake3::hash(&number.to_le_bytes()));
        let digests = |count| Arc::new(vec![Forms::all(Mark::default()); count]);
        (0..1000).for_each(|number| remembered.put(key(number), digests(1000)));
        remembered.put(key(1000), digests(REMEMBERED_BYTES / size_of::<Forms>()));

        let kept = remembered.young.values().chain(remembered.old.values());
        assert!(kept.map(|digests| size(digests)).sum::<usize>() <= 2 * REMEMBERED_BYTES);
        assert!((920..1000).all(|number| remembered.take(&key(number)).is_some()));
        assert_eq!(remembered.young_bytes, 0);
    }
}
