//! One turn as a state machine: what the upstream did goes in, what to do next comes out.
//! It is the same for every API, and does no I/O.

mod fallback;
mod ledger;
mod options;
mod prepare;
mod record;
mod refusal;
mod reminder;

use std::sync::Arc;

use self::{ledger::Ledger, prepare::Prepared};
pub use self::{
    options::{History, Native, Options, When},
    refusal::Recovery,
};
use crate::{
    plan::{Write, tool},
    session::{Billing, Clue, Evidence, Id, MirroredCall, NativeTool, Revision, Side, State, TurnRecord},
    wire::{Document, HiddenRound, Kind, Part, Pieces, Said, Setup, ToolResult},
};

const NUDGE: &str = "\nThe plan is up to date. Go on with the work now, without another todo_write call.";

/// Where in its session a turn starts.
pub struct Start {
    pub id: Id,
    pub clue: Clue,
    pub side: Option<Side>,
    /// The turn that it continues, then that turn's ancestors as far as they left insertions.
    pub branch: Vec<Arc<TurnRecord>>,
    /// Where the first of those has its reply in the request, if that is known.
    pub position: Option<usize>,
    /// The request names that turn's response or conversation instead of holding its history.
    pub linked: bool,
    pub state: State,
    pub plan: Option<Arc<Revision>>,
    /// The plan before the calls that the last turn mirrored, if those may still need undoing.
    pub before_mirroring: Option<Option<Arc<Revision>>>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Next {
    Round,
    Finish,
    /// The round limit was reached with nothing to show.
    Fail(String),
}

pub struct Turn<'r> {
    document: &'r Document,
    evidence: &'r Evidence<'r>,
    options: Options,
    start: Start,
    prepared: Prepared<'r>,
    ledger: Ledger<'r>,
    stage: Stage,
    /// Every round that the client was shown anything of.
    heard: Vec<Said>,
    hidden: Vec<HiddenRound>,
    /// Our results for the round that ended the turn, if it was not a hidden one.
    last_results: Option<Vec<ToolResult>>,
    last_writes: Vec<Option<Write>>,
    retries: u32,
    pub billing: Billing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    Open,
    /// The model has been told to go on with the work.
    Nudged,
    /// The client's own request, with only the recitation added.
    Fallback(Reason),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Reason {
    RoundLimit,
    /// `of_tools` unless the refusal says that it was about something else.
    Refused {
        of_tools: bool,
    },
}

impl<'r> Turn<'r> {
    pub fn begin(
        document: &'r Document,
        evidence: &'r Evidence<'r>,
        native_tools: Vec<&'r NativeTool>,
        options: Options,
        start: Start,
    ) -> Self {
        let mut ledger = Ledger::open(&start, native_tools, options.rules, evidence.request);
        let prepared = Prepared::new(evidence, &start, &options, &mut ledger);
        let billing =
            Billing { turns: 1, recited_tokens: prepared.recited_tokens as u64, ..Billing::default() };
        Self {
            document,
            evidence,
            options,
            start,
            prepared,
            ledger,
            stage: Stage::Open,
            heard: Vec::new(),
            hidden: Vec::new(),
            last_results: None,
            last_writes: Vec::new(),
            retries: 0,
            billing,
        }
    }

    pub fn setup(&self) -> Setup {
        self.evidence.request.setup(self.prepared.hides_calls, self.prepared.adds_tool)
    }

    /// The upstream request for the coming round.
    pub fn body(&self) -> Pieces {
        match self.stage {
            Stage::Fallback(_) => self.fallback_body(),
            _ => self.prepared.rewrite.body(self.document, &self.hidden),
        }
    }

    pub fn streams(&self) -> bool {
        self.evidence.request.streams()
    }

    /// The turn that this one continues, and its ancestors.
    pub fn branch(&self) -> &[Arc<TurnRecord>] {
        &self.start.branch
    }

    /// Whether what follows `said` depends on the plan, so that a person's edit has to be known first.
    pub fn depends_on_plan(&self, said: &Said) -> bool {
        let is_mirrored = |call: &Part| MirroredCall::is_for(&call.name, &self.ledger.native_tools);
        said.has(Kind::OurCall)
            || said.of_kind(Kind::Call).any(is_mirrored)
            || (self.options.stop_guard && !said.has(Kind::Call))
    }

    /// The checklist, if our tool has changed it since this was last called.
    pub fn take_checklist(&mut self) -> Option<String> {
        let is_news = std::mem::take(&mut self.ledger.written)
            && self.start.side.is_none()
            && self.evidence.request.choices == 1;
        is_news.then(|| self.ledger.plan().checklist(usize::MAX, &|_| false).text)
    }

    pub fn is_first_round(&self) -> bool {
        self.heard.is_empty()
    }

    pub fn fell_back(&self) -> bool {
        matches!(self.stage, Stage::Fallback(_))
    }

    pub fn recited(&self) -> bool {
        self.prepared.recitation.is_some()
    }

    pub fn state(&self) -> &State {
        &self.ledger.state
    }

    /// Revisions made since this was last called.
    pub fn take_revisions(&mut self) -> Vec<Arc<Revision>> {
        std::mem::take(&mut self.ledger.unsaved)
    }

    /// A person edited the plan while this turn was under way.
    pub fn edited(&mut self, edit: Arc<Revision>) {
        self.ledger.take_edit(edit);
    }

    /// A round ended. Decides from the calls it made, whatever reason the upstream gave for stopping.
    pub fn heard(&mut self, mut said: Said) -> Next {
        let writes: Vec<_> = said.of_kind(Kind::OurCall).map(|call| Write::parse(&call.text)).collect();
        let idle_before = self.ledger.idle_writes;
        let mut results = self.ledger.run_our_calls(&mut said, &writes);
        self.ledger.mirror(&said);
        let is_hidden = !results.is_empty() && !said.has(Kind::Call);
        if let Some(reminder) = results.is_empty().then(|| self.reminder_after(&said)).flatten() {
            let mut round = HiddenRound::new(&said, results, self.evidence.request.api.dialect());
            round.reminder = Some(reminder);
            self.hidden.push(round);
            self.keep(said);
            return Next::Round;
        }
        if !is_hidden {
            self.last_results = Some(results);
            self.keep(said);
            return if self.stage == Stage::Fallback(Reason::RoundLimit) {
                self.last_word()
            } else {
                Next::Finish
            };
        }

        let writes: Vec<_> = writes.into_iter().map(Result::ok).collect();
        // A small model varies how it words a write that it repeats.
        let changes_nothing =
            !self.hidden.is_empty() && self.ledger.idle_writes - idle_before == results.len();
        let is_looping = writes == self.last_writes
            || changes_nothing
            || self.hidden.len() + 1 >= self.options.hidden_rounds;
        self.last_writes = writes;
        if let Some(last) = results.last_mut() {
            if is_looping {
                last.text += NUDGE;
            }
            if self.recites() {
                self.billing.recited_tokens += self.ledger.recite_unless_listed(last) as u64;
            }
        }
        self.hidden.push(HiddenRound::new(&said, results, self.evidence.request.api.dialect()));
        self.keep(said);
        if self.stage == Stage::Nudged {
            self.show_fallback_recitation();
        }
        self.stage = match self.stage {
            _ if self.evidence.request.choices > 1 => return Next::Finish,
            Stage::Fallback(_) => return self.last_word(),
            Stage::Nudged => Stage::Fallback(Reason::RoundLimit),
            Stage::Open if is_looping => Stage::Nudged,
            Stage::Open => Stage::Open,
        };
        Next::Round
    }

    /// A round broke off after the client was shown `said`. Our calls in it are not run.
    pub fn heard_in_part(&mut self, mut said: Said) {
        said.parts.retain(|part| part.kind != Kind::OurCall);
        said.response_id = said.response_id.filter(|_| self.is_first_round());
        self.last_results = Some(Vec::new());
        self.keep(said);
    }

    fn keep(&mut self, said: Said) {
        let usage = said.usage;
        self.billing += Billing {
            rounds: 1,
            prompt_tokens: usage.input,
            cached_tokens: usage.cached,
            completion_tokens: usage.output,
            tool_tokens: if self.prepared.adds_tool && !self.fell_back() {
                tool::wording(self.state().wording.unwrap_or(0)).tokens
            } else {
                0
            },
            ..Billing::default()
        };
        self.retries = 0;
        self.heard.push(said);
    }

    /// There will be no further round.
    fn last_word(&self) -> Next {
        if self.heard.iter().any(|said| said.has_text() || said.has(Kind::Call)) {
            return Next::Finish;
        }
        Next::Fail(format!(
            "the model only updated its plan for {} rounds and gave no answer; retry, or send \
                 `x-plantail: off` to bypass plantail for this request",
            self.heard.len()
        ))
    }

    fn recites(&self) -> bool {
        self.options.recites && self.start.side.is_none()
    }
}
