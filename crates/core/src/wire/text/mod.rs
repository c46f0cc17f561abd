//! The model's text on its way to the client.

mod braces;
mod citations;
mod echo;
mod joiner;
mod markup;
mod quoting;
mod syntax;

use self::markup::Markup;
pub(super) use self::{
    citations::{Cuts, shift_citations},
    joiner::{BLANK_LINE, Joiner},
    markup::lift,
};
use super::{Json, Kind, Part, Setup, json::Stitcher};
use crate::plan::tool;

/// One text that arrives in pieces, less any calls of ours that are written into it, and any echo.
#[derive(Default)]
pub(super) struct TextStream {
    stitcher: Stitcher,
    markup: Markup,
    /// What the client has got of it.
    pub visible: String,
}

impl TextStream {
    /// Gives what the client gets in place of `piece`, if that differs.
    pub fn push(&mut self, piece: Json<'_>, setup: &Setup) -> Option<String> {
        let had_half = self.stitcher.has_half();
        let text = self.stitcher.text(piece);
        let mut changed = None;
        if setup.filters_text() {
            // The piece with a character's other half may be rewritten, so this one must not go as it came.
            let is_stitched = had_half || self.stitcher.has_half();
            changed =
                self.markup.push(&text, setup).or_else(|| is_stitched.then(|| text.to_string()));
        }
        self.visible += changed.as_deref().unwrap_or(&text);
        changed
    }

    /// The same, for a piece that may be the last. That one takes along what was kept back.
    pub fn push_or_end(&mut self, piece: Json<'_>, is_last: bool, setup: &Setup) -> Option<String> {
        let changed = self.push(piece, setup);
        let rest = if is_last { self.end(setup) } else { String::new() };
        if rest.is_empty() {
            return changed;
        }
        Some(changed.unwrap_or_else(|| piece.text().into_owned()) + &rest)
    }

    /// No more will come. Gives what was kept back and has turned out to be text.
    pub fn end(&mut self, setup: &Setup) -> String {
        let rest = self.markup.end(setup);
        self.visible += &rest;
        rest
    }

    /// Whether a call of ours or an echo has been taken out, or something that may be one is being kept back.
    pub fn hides_any(&self) -> bool {
        self.markup.hides_any()
    }

    pub fn cuts(&self) -> &Cuts {
        &self.markup.cuts
    }

    pub fn byte_cuts(&self) -> &Cuts {
        &self.markup.byte_cuts
    }

    pub fn take_calls(&mut self) -> impl Iterator<Item = Part> + use<> {
        self.markup.take_calls().into_iter().map(call_from_markup)
    }
}

/// It has no id, because the upstream does not know that it is a call.
pub(super) fn call_from_markup(arguments: String) -> Part {
    Part { kind: Kind::OurCall, name: tool::NAME.into(), text: arguments, ..Part::default() }
}
