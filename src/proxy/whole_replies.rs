//! The rounds of a turn that is not streamed, and the one reply that they make.

use bytes::Bytes;
use http::{Response, response::Parts};

use super::stop::{Miss, Stop};
use crate::{
    transport::upstream::broken,
    wire::{
        Dialect, Document, Edits, Kind, Reply, Setup, error_within, responses::stored::Additions,
    },
};

pub(super) struct WholeReplies {
    dialect: &'static dyn Dialect,
    rounds: Vec<Document>,
    /// Of the last round.
    head: Option<Parts>,
    /// What is to be taken out of a compacted history.
    additions: Option<Box<Additions>>,
    /// For `show_plan`.
    pub checklist: Option<String>,
}

impl WholeReplies {
    pub fn new(dialect: &'static dyn Dialect, additions: Option<Additions>) -> Self {
        Self {
            dialect,
            rounds: Vec::new(),
            head: None,
            additions: additions.map(Box::new),
            checklist: None,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.rounds.is_empty()
    }

    pub fn add(&mut self, head: Parts, body: Bytes, setup: &Setup) -> Result<Reply, Miss> {
        let unfiltered = match Document::parse(body.clone()) {
            Ok(document) => document,
            Err(error) => {
                if !self.is_empty() || setup.is_our_tool_named_in(&body) {
                    return Err(broken(&error).into());
                }
                // The client makes of it what it would have without us.
                return Err(Miss::Final(Stop::Upstream(Response::from_parts(head, body).into())));
            }
        };
        let filtered = self.filtered(&unfiltered, setup);
        let was_filtered = filtered.is_some();
        let document = filtered.unwrap_or(unfiltered);
        let mut reply = self.dialect.read_reply(document.root(), setup);
        reply.was_filtered |= was_filtered;
        if let Some(error) = error_within(document.root(), setup)
            && (reply.parts.is_empty()
                || setup.is_our_tool_named_in(error.bytes())
                || (!reply.has(Kind::Call)
                    && setup.may_be_about_our_call(&Bytes::copy_from_slice(error.bytes()))))
        {
            // A reply may repeat the request's tools.
            let shown = self.dialect.merge_replies(&[], &document, setup);
            return Err(Miss::error_within(error, Response::from_parts(head, shown), setup));
        }
        self.rounds.push(document);
        self.head = Some(head);
        Ok(reply)
    }

    pub fn merge(&mut self, setup: &Setup) -> Option<Response<Bytes>> {
        let (last, earlier) = self.rounds.split_last()?;
        let mut body = match &self.additions {
            Some(additions) => additions.remove_from(last),
            None => self.dialect.merge_replies(earlier, last, setup),
        };
        if let Some(checklist) = &self.checklist
            && let Ok(merged) = Document::parse(body.clone())
        {
            let mut edits = Edits::default();
            self.dialect.add_text(merged.root(), checklist, &mut edits);
            body = edits.apply(merged.bytes());
        }
        Some(Response::from_parts(self.head.take()?, body))
    }

    /// `None` if its text has nothing of ours.
    fn filtered(&self, document: &Document, setup: &Setup) -> Option<Document> {
        let mut edits = Edits::default();
        self.dialect.lift_calls(document.root(), setup, &mut edits);
        if edits.is_empty() {
            return None;
        }
        Document::parse(edits.apply(document.bytes())).ok()
    }
}
