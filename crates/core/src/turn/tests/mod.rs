//! The turn machine, played against lists of events: no socket and no store.

mod failures;
pub(crate) mod kit;
mod rounds;
