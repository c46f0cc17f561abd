//! Random conversations through the binary, under an upstream as strict as the real ones.
//!
//! After every round: nothing leaks, the request extends the one before with exactly what the model said,
//! and it ends with exactly the open items.

use proptest::collection::vec;

use super::story::{self, Piece, Round, Turn, samples};
use crate::support::*;

#[derive(Default)]
struct Expected {
    plan: Vec<String>,
    last_round: Option<Round>,
}

impl Expected {
    async fn play(&mut self, agent: &mut Agent, turn: &Turn) {
        let first = agent.rounds.len();
        let replies = turn.0.iter().map(Round::reply);
        let answer = match agent.waiting.is_empty() {
            true => agent.say("Carry on", replies).await,
            false => agent.go_on(replies).await,
        };
        assert_eq!(agent.rig.upstream.refusals(), [""; 0]);
        assert_eq!(
            (answer.text.clone(), answer.reasoning.clone(), answer.call_names()),
            turn.shown(),
            "{turn:?}"
        );

        assert_eq!(agent.rounds.len() - first, turn.0.len());
        for (at, round) in (first..).zip(&turn.0) {
            self.check_open_items(&agent.rounds[at]);
            if let Some(said) = &self.last_round {
                assert_extends(&agent.rounds[at - 1], &agent.rounds[at]);
                check_replay(
                    said,
                    &agent.rounds[at].context()[agent.rounds[at - 1].context().len()],
                    agent.api,
                );
            }
            self.plan = round.plan().unwrap_or(&self.plan).to_vec();
            self.last_round = Some(round.clone());
        }
    }

    /// A recitation puts work in progress first and a result does not, so the order is left aside.
    fn check_open_items(&self, seen: &Seen) {
        let open = self
            .plan
            .iter()
            .filter(|item| !item.starts_with('☑'))
            .map(|item| item.trim_start_matches("▶ "));
        let (mut expected, mut shown) = (open.collect::<Vec<_>>(), open_items(seen));
        expected.sort_unstable();
        shown.sort_unstable();
        assert_eq!(shown, expected, "{}", seen.last_text());
    }
}

fn check_replay(said: &Round, replayed: &Message, api: Api) {
    if said.0.is_empty() {
        return assert_eq!(replayed.role, Role::User, "an empty round is not replayed");
    }
    let names: Vec<_> = replayed.calls.iter().map(|call| &*call.name).collect();
    assert_eq!(
        (replayed.role, &replayed.text, names),
        (Role::Assistant, &said.text(), said.call_names())
    );
    // Our chat agent drops reasoning, and gets it back only where it led to a call of ours.
    if api != Api::Chat || said.call_names().contains(&TOOL) {
        let reasoning = said.0.iter().filter_map(|piece| {
            if let Piece::Reasoning(text) = piece { Some(&**text) } else { None }
        });
        assert_eq!(
            replayed.reasoning,
            reasoning.collect::<Vec<_>>().join(if matches!(api, Api::Responses | Api::Messages) {
                "\n"
            } else {
                ""
            })
        );
    }
}

async fn fifty_turns(api: Api, memory: Memory) {
    let turns = samples(story::turn(), 50);
    assert!(turns.iter().filter(|turn| turn.0.len() > 1).count() >= 10, "too few hidden rounds");
    let is_mixed = |turn: &&Turn| turn.0.last().unwrap().call_names().contains(&TOOL);
    assert!(turns.iter().filter(is_mixed).count() >= 10, "too few mixed replies");

    let (mut agent, mut expected) =
        (Rig::start().await.agent(api, true).remembering(memory), Expected::default());
    let mut sessions = Vec::new();
    for (number, turn) in turns.iter().enumerate() {
        if number % 17 == 16 {
            agent.rig.proxy.restart().await;
        }
        agent.streams = number % 3 != 2;
        expected.play(&mut agent, turn).await;
        sessions.push(agent.session.clone());
    }
    sessions.dedup();
    assert_eq!(sessions.len(), 1);
    assert_eq!(agent.stored_plan().await, expected.plan);
}

#[tokio::test]
async fn fifty_turns_with_kills_on_chat() {
    fifty_turns(Api::Chat, Memory::Replay).await;
}

#[tokio::test]
async fn fifty_turns_with_kills_on_messages() {
    fifty_turns(Api::Messages, Memory::Replay).await;
}

#[tokio::test]
async fn fifty_turns_with_kills_on_stateless_responses() {
    fifty_turns(Api::Responses, Memory::Replay).await;
}

#[tokio::test]
async fn fifty_turns_with_kills_by_item_reference() {
    fifty_turns(Api::Responses, Memory::References).await;
}

#[tokio::test]
async fn fifty_turns_with_kills_by_previous_response_id() {
    fifty_turns(Api::Responses, Memory::PreviousResponse).await;
}

#[tokio::test]
async fn fifty_turns_with_kills_in_a_conversation() {
    fifty_turns(Api::Responses, Memory::Conversation).await;
}

#[tokio::test]
async fn any_short_conversation_is_append_only() {
    let stories = samples(vec(story::turn(), 4), 48);
    let (usual, apart) =
        (Rig::start().await, Rig::configured("recitation.own_message = true").await);
    let linked = [Memory::References, Memory::PreviousResponse, Memory::Conversation];
    let kinds = APIS
        .map(|api| (api, Memory::Replay))
        .into_iter()
        .chain(linked.map(|memory| (Api::Responses, memory)));
    for (number, (story, (api, memory))) in stories.iter().zip(kinds.cycle()).enumerate() {
        let rig = if number / 12 == 3 { &apart } else { &usual };
        let (mut agent, mut expected) =
            (rig.agent(api, number / 6 % 2 == 0).remembering(memory), Expected::default());
        for turn in story {
            expected.play(&mut agent, turn).await;
        }
    }
}
