//! A turn, on all three APIs: our tool, hidden rounds, the recitation, and what each side may see.

mod bad_input;
mod chat_streams;
mod conversations;
mod failures;
mod fallback;
mod faults;
mod faults_of_plans;
mod fidelity;
mod garbage;
mod messages;
mod recitation;
mod recorded;
mod requests;
mod responses;
mod rounds;
mod splicing;
mod stored_responses;
mod story;
mod tool;
