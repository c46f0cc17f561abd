//! Why a todo.md is refused, in words for the person who wrote it.

const HOW: &str = "write each item on its own line, as `- [ ] text`";

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {fault}")]
pub struct MarkdownError {
    /// Counts from 1.
    pub(super) line: usize,
    fault: MarkdownFault,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum MarkdownFault {
    #[error("this is not UTF-8 or UTF-16; save the file as UTF-8 text")]
    NotText,
    #[error("this has a NUL byte; save the file as UTF-8 text")]
    NulByte,
    #[error("this has a terminal's escape code; save the text without colours")]
    TerminalCode,
    #[error("the file has more than {0} line breaks and punctuation marks")]
    TooMuchMarkup(usize),
    #[error("the file has more than {0} list items")]
    TooManyEntries(usize),
    #[error("this comment is never closed; end it with `-->`")]
    UnclosedComment,
    #[error("this code block is never closed, and hides the items below it")]
    UnclosedCode,
    #[error("the only checklist is in this code block; remove the fences")]
    ChecklistInCode,
    #[error("there is text but no checklist; {HOW}")]
    NoChecklist,
    #[error("this list has no checkboxes; {HOW}")]
    NoBoxes,
    #[error("this checkbox does not begin an item; {HOW}")]
    StrayBox,
    #[error(
        "[{}] is not a status; use [ ], [x], [/] (in progress), [!] (blocked) or [cancelled]",
        .0.escape_debug()
    )]
    UnknownMark(char),
    #[error("[-] is in progress in some tools and cancelled in others; write [/] or [cancelled]")]
    UnclearDash,
    #[error("this is a Git conflict marker; resolve the conflict first")]
    Conflict,
    #[error(
        "a todo in front matter needs `content:`, and a `status:` such as pending, each on its own line"
    )]
    BadTodo,
    #[error("this item has no text")]
    NoText,
    #[error("this item has a note but no text")]
    NoteWithoutText,
}

impl MarkdownFault {
    pub fn at(self, line: usize) -> MarkdownError {
        MarkdownError { line, fault: self }
    }
}
