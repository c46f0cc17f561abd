//! Which conversation a request belongs to. Extracts marks and decides from what they led to;
//! the look-ups in between are the proxy's. No I/O.

mod choice;
mod evidence;
mod history;
mod id;
mod mark;
mod mirror;
mod placement;
mod profiles;
mod record;
mod summary;
mod text;

pub use self::{
    choice::{Candidate, Choice, choose},
    evidence::{Clue, Evidence, Hit, Hits, Probe, Verdict},
    history::Reply,
    id::{Id, SessionId},
    mark::{Mark, Marker},
    mirror::{Mirrored, MirroredCall, NativeTool},
    placement::{Placement, tip_of_branch},
    profiles::{Naming, Profiles, Side},
    record::{Author, Billing, Continuation, Revision, Session, State, Task, TurnRecord},
    summary::{Lines, SummaryLine},
};
