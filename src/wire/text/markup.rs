//! Takes calls of ours out of the model's text. A server that does not parse its model's calls relays them so.
//!
//! Text is kept back only from a `<` that may open such a call, and only until that is decided.

use super::syntax::{Reader, Reading};
use crate::wire::Setup;

/// A run of this many backticks or tildes opens a block of code, and a shorter run of backticks a span.
const FENCE: usize = 3;

#[derive(Default)]
pub struct Markup {
    /// Begins with a `<` that is not decided yet.
    pending: String,
    /// The tag that `pending` waits for, so that a long call is not read again with every piece.
    awaited: Option<&'static str>,
    /// `pending` is a wrapper from which a call of ours has been taken.
    has_emptied: bool,
    code: Code,
    /// The arguments of each call that was taken out.
    calls: Vec<String>,
}

/// Follows the code blocks and spans of Markdown. Markup within one is quoted, and is no call.
#[derive(Default)]
struct Code {
    /// The run that opened the code which the text is in.
    open: Option<Run>,
    /// The run that the text so far ends in.
    run: Option<Run>,
}

#[derive(Clone, Copy)]
struct Run {
    mark: u8,
    length: usize,
}

/// A whole text, less the calls of ours that were in it.
pub struct Lifted {
    pub text: String,
    /// The arguments of each.
    pub calls: Vec<String>,
}

/// `None` if `text` has no call of ours.
pub fn lift(text: &str, setup: &Setup) -> Option<Lifted> {
    if !setup.mends_calls {
        return None;
    }
    let mut markup = Markup::default();
    let text = markup.push(text, setup)? + &markup.end(setup);
    (!markup.calls.is_empty()).then_some(Lifted { text, calls: markup.calls })
}

impl Markup {
    /// Gives what the client gets in place of `piece`, if that differs.
    pub fn push(&mut self, piece: &str, setup: &Setup) -> Option<String> {
        if self.pending.is_empty() && !piece.contains('<') {
            piece.bytes().for_each(|byte| self.code.follow(byte));
            return None;
        }
        let unsearched = self.pending.len().saturating_sub(self.awaited.map_or(0, str::len));
        self.pending += piece;
        if let Some(tag) = self.awaited
            && memchr::memmem::find(&self.pending.as_bytes()[unsearched..], tag.as_bytes()).is_none()
        {
            return Some(String::new());
        }
        Some(self.settle(false, setup)).filter(|visible| visible != piece)
    }

    /// No more will come. Gives what was kept back and has turned out to be text.
    pub fn end(&mut self, setup: &Setup) -> String {
        self.settle(true, setup)
    }

    pub fn hides_any(&self) -> bool {
        !self.calls.is_empty() || self.awaited.is_some()
    }

    pub fn take_calls(&mut self) -> Vec<String> {
        std::mem::take(&mut self.calls)
    }

    /// Decides as much of `pending` as can be decided, and gives the text in that.
    fn settle(&mut self, is_whole: bool, setup: &Setup) -> String {
        let mut text = std::mem::take(&mut self.pending);
        let mut at = 0;
        // Everything before this is in `visible`, or has been taken out.
        let mut copied = 0;
        let mut visible = String::new();
        self.awaited = None;
        while let Some(&byte) = text.as_bytes().get(at) {
            self.code.follow(byte);
            if byte != b'<' || self.code.open.is_some() {
                at += 1;
                continue;
            }
            let reading = Reader { text: &text[at..], is_whole, setup }.read();
            let taken = match reading {
                Reading::Undecided => break,
                Reading::Until(tag) => {
                    self.awaited = Some(tag);
                    break;
                }
                Reading::OurCall { span, arguments } => {
                    self.calls.push(arguments);
                    self.has_emptied = span.start > 0;
                    span
                }
                Reading::Empty(length) if self.has_emptied => {
                    self.has_emptied = false;
                    0..length
                }
                Reading::Text | Reading::Empty(_) => {
                    self.has_emptied = false;
                    at += 1;
                    continue;
                }
            };
            visible += &text[copied..at];
            // What opened the wrapper moves up to what is left in it, and is read again with that.
            let opening = text[at..at + taken.start].to_owned();
            let end = at + taken.end;
            at = end - opening.len();
            copied = at;
            let from = text.floor_char_boundary(at);
            text.replace_range(from..end, &(" ".repeat(at - from) + &opening));
        }
        visible += &text[copied..at];
        self.pending = text.split_off(at);
        visible
    }
}

impl Code {
    fn follow(&mut self, byte: u8) {
        if let Some(run) = &mut self.run
            && run.mark == byte
        {
            run.length += 1;
            return;
        }
        if let Some(run) = self.run.take() {
            self.open = match self.open {
                Some(open) if open.mark == run.mark && run.length >= open.length => None,
                None if run.mark == b'`' || run.length >= FENCE => Some(run),
                open => open,
            };
        }
        match byte {
            b'`' | b'~' => self.run = Some(Run { mark: byte, length: 1 }),
            // A stray backtick must not hide the rest of the reply.
            b'\n' => _ = self.open.take_if(|open| open.length < FENCE),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const PIECES: [&str; 18] = [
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
            let setup = Setup { hides_calls: true, mends_calls: true, ..Setup::default() };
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
