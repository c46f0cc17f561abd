//! What is stored of a session, and the marks by which a request is tied to it. No I/O.
//!
//! The rules that decide from marks are in `recognise`.

mod clue;
mod evidence;
mod history;
mod hits;
mod id;
mod lines;
mod mark;
mod mirror;
mod placement;
mod profiles;
mod record;
mod rung;
mod text;

pub use self::{
    clue::Clue,
    evidence::Evidence,
    history::ClientReply,
    hits::{Hit, Hits},
    id::{Id, SessionId},
    lines::Lines,
    mark::{Mark, Marker},
    mirror::{Mirrored, MirroredCall, NativeTool},
    placement::Placement,
    profiles::{Naming, Profiles, Side},
    record::{
        Author, Billing, Continuation, CountedListing, Revision, Session, State, SummaryLine, Task,
        TurnRecord,
    },
    rung::{Footing, Rung, Shed},
};
