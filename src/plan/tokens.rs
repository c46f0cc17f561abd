//! Token counts, in tiktoken's `o200k_base`.

/// The tokenizer is slow on long runs of one character and panics on very long ones.
const MAX_PIECE_BYTES: usize = 8 * 1024;

/// Text is never this dense in practice, so anything longer is over budget without being counted.
const MAX_BYTES_PER_TOKEN: usize = 16;

/// Loads the vocabulary, which takes a few hundred milliseconds.
pub fn load() {
    tiktoken_rs::o200k_base_singleton();
}

/// Exact up to 8 KiB. Longer text is counted in pieces, with one token to spare for each cut.
pub fn count(text: &str) -> usize {
    let (mut rest, mut total) = (text, 0);
    while !rest.is_empty() {
        let (piece, after) = rest.split_at(rest.floor_char_boundary(MAX_PIECE_BYTES));
        total += tiktoken_rs::o200k_base_singleton().encode_ordinary(piece).len();
        total += usize::from(!after.is_empty());
        rest = after;
    }
    total
}

pub(super) fn fits(text: &str, budget: usize) -> bool {
    // A token is at least one byte.
    text.len() <= budget || (text.len() / MAX_BYTES_PER_TOKEN <= budget && count(text) <= budget)
}
