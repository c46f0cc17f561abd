//! Whether the model's text is quoting. Markup in code, or within another element, is no call.

use super::syntax::holds_several_calls;

/// A line that begins with a run of this many backticks or tildes opens or closes a block of code.
const FENCE: usize = 3;
/// A line that is indented by this many columns is code.
const CODE_INDENT: usize = 4;
const MAX_TAG_BYTES: usize = 128;

/// Follows a text byte by byte.
#[derive(Default)]
pub(super) struct Quoting {
    fence: Option<Run>,
    span: Option<Run>,
    /// The name of the element that the text is in, such as a client's own `<write_to_file>`, or `<think>`.
    element: Option<String>,
    /// The run or the tag that the text so far ends in.
    run: Option<Run>,
    tag: Option<Tag>,
    indent: usize,
    /// The line has something other than its indentation.
    line_has_begun: bool,
}

#[derive(Clone, Copy)]
struct Run {
    mark: u8,
    length: usize,
    begins_line: bool,
}

struct Tag {
    inside: Vec<u8>,
    begins_line: bool,
}

impl Quoting {
    /// Whether a tag that came next would be quoted.
    pub fn is_quoted(&mut self) -> bool {
        self.end_run();
        self.fence.is_some()
            || self.span.is_some()
            || self.element.is_some()
            || self.indent >= CODE_INDENT
    }

    pub fn is_at_line_start(&self) -> bool {
        !self.line_has_begun
    }

    pub fn follow(&mut self, byte: u8) {
        if let Some(run) = &mut self.run
            && run.mark == byte
        {
            run.length += 1;
            return;
        }
        self.end_run();
        let begins_line = !self.line_has_begun;
        match byte {
            b'\n' => {
                // A stray backtick must not hide the rest of the reply.
                self.span = None;
                self.tag = None;
                self.indent = 0;
                self.line_has_begun = false;
                return;
            }
            b' ' if begins_line => return self.indent += 1,
            b'\t' if begins_line => return self.indent += CODE_INDENT,
            b'`' | b'~' => self.run = Some(Run { mark: byte, length: 1, begins_line }),
            b'<' => self.tag = Some(Tag { inside: Vec::new(), begins_line }),
            b'>' => self.end_tag(),
            _ => {
                self.tag.take_if(|tag| tag.inside.len() == MAX_TAG_BYTES);
                if let Some(tag) = &mut self.tag {
                    tag.inside.push(byte);
                }
            }
        }
        self.line_has_begun = true;
    }

    fn end_run(&mut self) {
        let Some(run) = self.run.take() else { return };
        let is_fence = run.begins_line && run.length >= FENCE;
        match (self.fence, self.span) {
            (Some(fence), _)
                if is_fence && run.mark == fence.mark && run.length >= fence.length =>
            {
                self.fence = None
            }
            (Some(_), _) => {}
            (None, _) if is_fence => self.fence = Some(run),
            (None, Some(span)) if run.mark == span.mark && run.length == span.length => {
                self.span = None
            }
            (None, None) if run.mark == b'`' => self.span = Some(run),
            (None, _) => {}
        }
    }

    /// An element counts if it begins a line, as `<T>` in a sentence does not, or if it is somebody's call.
    fn end_tag(&mut self) {
        let Some(tag) = self.tag.take() else { return };
        let inside = String::from_utf8_lossy(&tag.inside);
        let name = inside.split([' ', '=']).next().unwrap_or_default();
        if self.element.is_some() {
            self.element.take_if(|open| name.strip_prefix('/') == Some(open));
            return;
        }
        let is_name = name.starts_with(|c: char| c.is_ascii_alphabetic()) && !name.contains('/');
        let counts = tag.begins_line || matches!(name, "function" | "invoke");
        if is_name
            && counts
            && !inside.ends_with('/')
            && !holds_several_calls(name)
            && !self.is_quoted()
        {
            self.element = Some(name.to_owned());
        }
    }
}
