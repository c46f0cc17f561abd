//! Takes what is ours out of the model's text: echoes of a recitation, and calls of our tool, which a server that
//! does not parse its model's calls relays so.
//!
//! Text is kept back only from something that may open one of those, and only until that is decided.

use super::{
    Cuts, echo,
    quoting::Quoting,
    syntax::{CallReader, Place, Reading, may_open},
};
use crate::wire::Setup;

/// Up to this length, what is kept back is read again with every piece. Beyond it, only when it has grown by an
/// eighth, so that a long call is not read a thousand times.
const SHORT_BYTES: usize = 4096;
const TAG_BYTES: usize = 64;

#[derive(Default)]
pub struct Markup {
    /// Something other than space has turned out to be text.
    has_begun: bool,
    /// Begins with an opening that is not decided yet.
    pending: String,
    /// Its length when it was last read.
    read_bytes: usize,
    /// `pending` is a wrapper from which a call of ours has been taken.
    has_emptied: bool,
    quoting: Quoting,
    /// The arguments of each call that was taken out.
    calls: Vec<String>,
    has_taken_echo: bool,
    /// How many characters have turned out to be text.
    passed_chars: usize,
    pub cuts: Cuts,
    /// The same in bytes, by which Gemini counts.
    passed_bytes: usize,
    pub byte_cuts: Cuts,
}

/// A whole text, less the calls of ours and the echoes that were in it.
pub struct Lifted {
    pub text: String,
    /// The arguments of each call.
    pub calls: Vec<String>,
    pub cuts: Cuts,
}

/// `None` if `text` has nothing of ours.
pub fn lift(text: &str, setup: &Setup) -> Option<Lifted> {
    if !setup.filters_text() {
        return None;
    }
    let mut markup = Markup::default();
    let text = markup.push(text, setup)? + &markup.end(setup);
    markup.hides_any().then_some(Lifted { text, calls: markup.calls, cuts: markup.cuts })
}

impl Markup {
    /// Gives what the client gets in place of `piece`, if that differs.
    pub fn push(&mut self, piece: &str, setup: &Setup) -> Option<String> {
        let is_within_line = self.place() == Place::Anywhere && !piece.contains('\n');
        if is_within_line && self.pending.is_empty() && !piece.contains('<') {
            piece.bytes().for_each(|byte| self.pass(byte));
            return None;
        }
        self.pending += piece;
        if self.read_bytes > SHORT_BYTES
            && self.pending.len() < self.read_bytes + self.read_bytes / 8
        {
            return Some(String::new());
        }
        Some(self.settle(false, setup)).filter(|visible| visible != piece)
    }

    /// No more will come. Gives what was kept back and has turned out to be text.
    pub fn end(&mut self, setup: &Setup) -> String {
        self.settle(true, setup)
    }

    /// Whether it has taken anything out, or has kept back more than a tag and a name.
    pub fn hides_any(&self) -> bool {
        !self.calls.is_empty() || self.has_taken_echo || self.pending.len() > TAG_BYTES
    }

    pub fn take_calls(&mut self) -> Vec<String> {
        std::mem::take(&mut self.calls)
    }

    fn place(&self) -> Place {
        if !self.has_begun {
            Place::TextStart
        } else if self.quoting.is_at_line_start() {
            Place::LineStart
        } else {
            Place::Anywhere
        }
    }

    fn pass(&mut self, byte: u8) {
        let continues_a_character = byte & 0xC0 == 0x80;
        self.passed_chars += usize::from(!continues_a_character);
        self.passed_bytes += 1;
        self.quoting.follow(byte);
    }

    /// Decides as much of `pending` as can be decided, and gives the text in that.
    fn settle(&mut self, is_whole: bool, setup: &Setup) -> String {
        let mut text = std::mem::take(&mut self.pending);
        let mut at = 0;
        // Everything before this is in `visible`, or has been taken out.
        let mut copied = 0;
        let mut visible = String::new();
        while let Some(&byte) = text.as_bytes().get(at) {
            let place = self.place();
            let may_be_ours = may_open(byte, place) && !self.quoting.is_quoted();
            let reading =
                if may_be_ours { read(&text[at..], place, is_whole, setup) } else { Reading::Text };
            let taken = match reading {
                Reading::Undecided => break,
                Reading::Ours { span, calls } => {
                    self.calls.extend(calls);
                    self.has_emptied = span.start > 0;
                    span
                }
                Reading::Echo(length) => {
                    self.has_taken_echo = true;
                    0..length
                }
                Reading::Empty(length) if self.has_emptied => {
                    self.has_emptied = false;
                    0..length
                }
                Reading::Text | Reading::Empty(_) => {
                    self.has_emptied = false;
                    self.has_begun |= !byte.is_ascii_whitespace();
                    self.pass(byte);
                    at += 1;
                    continue;
                }
            };
            visible += &text[copied..at];
            // What opened the wrapper moves up to what is left in it, and is read again with that.
            let opening = text[at..at + taken.start].to_owned();
            let end = at + taken.end;
            self.byte_cuts.add(self.passed_bytes + opening.len(), taken.len());
            self.cuts.add(
                self.passed_chars + opening.chars().count(),
                text[at..][taken].chars().count(),
            );
            at = end - opening.len();
            copied = at;
            let from = text.floor_char_boundary(at);
            text.replace_range(from..end, &(" ".repeat(at - from) + &opening));
        }
        visible += &text[copied..at];
        self.pending = text.split_off(at);
        self.read_bytes = self.pending.len();
        visible
    }
}

fn read(text: &str, place: Place, is_whole: bool, setup: &Setup) -> Reading {
    let as_echo = if setup.hides_echo { echo::read(text, is_whole) } else { Reading::Text };
    match as_echo {
        Reading::Text if setup.mends_calls => CallReader { text, place, is_whole, setup }.read(),
        reading => reading,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const PIECES: [&str; 36] = [
        "<|tool_call>",
        "<tool_call|>",
        "call:todo_write{todos:",
        "call:",
        "<|\"|>",
        "a,b:",
        "}",
        "```json",
        "{\"name\": \"todo_write\", \"arguments\": {}}",
        "<plan-status>",
        "</plan-status>",
        "\n☐ a",
        "<parameter=todos>",
        "</parameter>",
        "{\"name\": \"todo_write\"}",
        "[",
        "]",
        "<think>",
        "<tool_call>",
        "</tool_call>",
        "<function_calls>",
        "</function_calls>",
        "<function=",
        "</function>",
        "<invoke name=\"",
        "</invoke>",
        "todo_write",
        "shell",
        "\">",
        ">",
        "{\"name\": \"",
        "\"}",
        "\n",
        "```",
        "é <",
        " ",
    ];

    proptest! {
        #![proptest_config(crate::seeded(5000))]

        /// Responses repeats a text whole after its deltas, and the two have to agree.
        #[test]
        fn a_text_reads_the_same_however_it_is_cut(
            pieces in prop::collection::vec(prop::sample::select(&PIECES[..]), 0..14),
            size in 1..12usize,
        ) {
            let setup = Setup { hides_calls: true, mends_calls: true, hides_echo: true, ..Setup::default() };
            let text = pieces.concat();
            let mut markup = Markup::default();
            let mut visible = String::new();
            for piece in Vec::from_iter(text.chars()).chunks(size).map(String::from_iter) {
                visible += &markup.push(&piece, &setup).unwrap_or(piece);
            }
            visible += &markup.end(&setup);
            let whole = lift(&text, &setup).map_or((text, Vec::new()), |lifted| (lifted.text, lifted.calls));
            prop_assert_eq!((visible, markup.calls), whole);
        }
    }
}
