//! Replies that come as a run of chunks, each of which has the shape of a whole reply and holds only whole calls.
//!
//! Gemini's and Ollama's are such. One splicer serves both, and reads a reply that was not streamed as one chunk.

mod stream;

use bytes::Bytes;

pub(super) use self::stream::ChunkSplicer;
use super::{
    Block, Dialect, Document, Edits, Finish, Json, Object, Reply, Setup, Splicer, StreamEvent,
    Usage, splice::Splice,
};

/// Where an API keeps things in a chunk.
pub(super) trait Chunks: Dialect + Default + Send + 'static {
    /// The members that say whose reply it is. A chunk of our own making repeats them.
    const ENVELOPE: &[&str];
    /// The counts that add up over rounds. Input stays the last round's, since clients read it as the context size.
    const SUMMED: &[&str];
    /// The chunk that finishes a reply is the last of its stream.
    const ENDS_AT_FINISH: bool;
    /// Its SDKs raise only for an error that is [bare](StreamEvent::bare).
    const SENDS_ERRORS_BARE: bool;

    /// Its text, its calls and what else it has, in order.
    fn blocks(chunk: Json<'_>) -> Vec<Block<'_>>;
    /// The members of a block that have to go back with it.
    fn seal(block: &Block<'_>) -> Object;
    /// The same for a reply's first call, if the model wrote that as text.
    fn seal_of_written_call() -> Object;
    /// Reasoning that sits beside the blocks.
    fn thinking(chunk: Json<'_>) -> Json<'_>;
    /// `None` unless the chunk finishes the reply.
    fn finish(chunk: Json<'_>) -> Option<Finish>;
    /// What the client can send to get the rest of a reply that goes no further than this.
    fn resume_token(chunk: Json<'_>) -> Json<'_>;
    /// The object that holds its counts, if it has any.
    fn counts(chunk: Json<'_>) -> Option<Json<'_>>;
    fn usage(counts: Json<'_>) -> Usage;

    /// Takes blocks out. `calls_before` says how many calls the client has got in this round.
    fn remove(chunk: Json<'_>, removed: &[Block<'_>], calls_before: usize, edits: &mut Edits);
    /// Makes a later round's chunk one of the same reply.
    fn align(chunk: Json<'_>, splice: &Splice, edits: &mut Edits);
    /// `moved` says where a byte of the round's text is in all the text that the client gets.
    fn shift_citations(
        chunk: Json<'_>,
        is_whole: bool,
        moved: impl Fn(u64) -> u64,
        edits: &mut Edits,
    );
    /// Whether it says where the reply's words are from, which no later round would repeat.
    fn has_sources(chunk: Json<'_>) -> bool;
    /// Numbers its sources after so many of earlier rounds, and says how many it has.
    fn number_sources(chunk: Json<'_>, earlier: usize, edits: &mut Edits) -> usize;
    /// A finishing chunk as one that leaves the reply open, and as one that does nothing but finish it.
    fn without_finish(chunk: Json<'_>) -> String;
    fn only_finish(chunk: Json<'_>) -> String;

    fn text_chunk(envelope: &Object, text: &str) -> String;
    fn keep_alive(envelope: &Object) -> StreamEvent;
    /// The last of `chunks`, with the content of all of them.
    fn joined(chunks: &[Json<'_>]) -> String;
}

pub(super) fn read_whole<C: Chunks>(reply: Json<'_>, setup: &Setup) -> Reply {
    ChunkSplicer::<C>::new(setup.clone()).whole_round(reply, &mut Vec::new())
}

pub(super) fn merge_whole<C: Chunks>(
    earlier: &[Document],
    last: &Document,
    setup: &Setup,
) -> Bytes {
    let (mut stream, mut events) = (ChunkSplicer::<C>::new(setup.clone()), Vec::new());
    for round in earlier {
        stream.whole_round(round.root(), &mut events);
        stream.next_round(&mut events);
    }
    if !stream.whole_round(last.root(), &mut events).was_filtered && earlier.is_empty() {
        return last.bytes().clone();
    }
    stream.release_closing(&mut events);
    let chunks: Vec<_> = events.iter().filter_map(StreamEvent::document).collect();
    C::joined(&chunks.iter().map(Document::root).collect::<Vec<_>>()).into()
}
