//! What is stored of a session, and the marks by which a request is tied to it. No I/O.
//!
//! The rules that decide from marks are in `recognise`.

mod call_result;
mod client_reply;
mod clue;
mod compaction;
mod delegation;
mod digests;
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
mod repeats;
mod revision;
mod rewritten_ids;
mod row;
mod rung;
mod seal;
mod state;
mod stored;
mod summary;
mod text;
mod todo_shape;
mod trail;
mod turn_record;
mod upkeep;
mod user_line;
mod window;

pub use self::{
    call_result::is_failure,
    client_reply::ClientReply,
    clue::Clue,
    evidence::Evidence,
    hits::{Hit, Hits},
    id::{Id, SessionId},
    labels::{Labels, PlanState, Stall, Stalling},
    lines::Lines,
    mark::{Mark, Marked, Marker},
    mirror::{Mirrored, MirroredCall, NativeTool},
    news::{News, OthersChange},
    placement::Placement,
    profiles::{Naming, Profiles, Side},
    repeats::Repeats,
    revision::{Author, Bulletin, Revision},
    row::{Billing, Session, Standing},
    rung::{Footing, Rung, Shed},
    seal::{Sealed, Sealer},
    state::{State, Task, ToolUse},
    stored::Stored,
    summary::{Summariser, SummaryLine, SummaryRecord},
    text::is_random,
    trail::{Shown, TrailRecord},
    turn_record::{
        Awaited, Continuation, Course, Insertions, Instructions, Lineage, RequestMarks, Stretch,
        TurnRecord,
    },
    upkeep::{Footprint, Freshness, KeeperMemory, WholeListing},
    user_line::UserLine,
    window::Window,
};

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
