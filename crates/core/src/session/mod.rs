//! What is stored of a session, and the marks by which a request is tied to it. No I/O.
//!
//! The rules that decide from marks are in `recognise`.

mod client_reply;
mod clue;
mod compaction;
mod delegation;
mod evidence;
mod history;
mod hits;
mod id;
mod labels;
mod lines;
mod mark;
mod mirror;
mod news;
mod phrase;
mod placement;
mod profiles;
mod record;
mod revision;
mod rewritten_ids;
mod rung;
mod text;
mod todo_shape;
mod upkeep;
mod user_line;
mod window;

pub use self::{
    client_reply::ClientReply,
    clue::Clue,
    evidence::Evidence,
    hits::{Hit, Hits},
    id::{Id, SessionId},
    labels::{Labels, PlanState, Stalling},
    lines::Lines,
    mark::{Mark, Marker},
    mirror::{Mirrored, MirroredCall, NativeTool},
    news::{News, OthersChange},
    placement::Placement,
    profiles::{Naming, Profiles, Side},
    record::{
        Billing, Continuation, Instructions, Session, Standing, State, Stretch, Summariser, SummaryLine,
        Task, TurnRecord,
    },
    revision::{Author, Bulletin, CountedListing, Revision},
    rung::{Footing, Rung, Shed},
    text::is_random,
    upkeep::{Footprint, Freshness, KeeperMemory, WholeListing},
    user_line::UserLine,
    window::Window,
};
