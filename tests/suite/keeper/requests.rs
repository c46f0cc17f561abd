//! What the keeper sends upstream, and who pays.

use super::*;
use crate::gateway::operator::{clear_of_midnight, gateway, keyed};

fn has_schema(question: &Seen) -> bool {
    let (request, text) = (question.json(), question.json().to_string());
    text.contains("json_schema")
        || text.contains("responseJsonSchema")
        || request["format"].is_object()
}

#[tokio::test]
async fn with_fewer_than_three_steps_every_request_goes_byte_for_byte() {
    for mut agent in Rig::configured(KEEPER).await.agents_of_every_memory() {
        agent.push_user("Build it and test it");
        for rounds in [vec![steps(&STEPS[..2]), work()], vec![work()]] {
            let request = agent.begin(rounds).await;
            let sent = agent.request().to_string();
            agent.finish(request.open().await).await;
            assert_eq!(agent.last_round().body, sent);
            agent.push_results("ok");
        }
        assert_eq!(agent.stored_plan().await, [""; 0]);
    }
}

#[tokio::test]
async fn a_question_is_small_however_long_the_conversation_is() {
    for mut agent in Rig::configured(KEEPER).await.streaming_agents() {
        agent
            .say(&format!("{TASK}. {}", "Mind this. ".repeat(20_000)), [steps(&STEPS), work()])
            .await;
        assert!(take_questions(&mut agent)[0].body.len() < 10_000);
        for _ in 0..4 {
            agent.push_results(&format!("{}3 tests failed", "compiling … ".repeat(20_000)));
            agent.turn([verdict("Build", "unfinished"), work()]).await;
        }
        let questions = take_questions(&mut agent);
        assert_eq!(questions.len(), 4);
        for question in &questions {
            assert!(question.body.len() < 4000 && question.body == questions[0].body);
            assert!(
                ["make", "3 tests failed"].iter().all(|text| question.last_text().contains(text))
            );
            assert!(has_schema(question) && question.tool_names().is_empty());
            assert!(question.json()["model"] == "scripted" || question.path == Api::Gemini.path());
        }
    }
}

#[tokio::test]
async fn a_turn_has_a_bounded_number_of_questions() {
    let mut agent = Rig::configured(KEEPER).await.agent(Api::Chat, true);
    agent.say(TASK, [steps(&STEPS), (0..20).fold(work(), |reply, _| reply.and_work())]).await;
    agent.go_on((0..8).map(|_| finished("none")).chain([work()])).await;
    assert!(agent.last_recitation().contains("Recent work may be missing"));
}

#[tokio::test]
async fn an_upstream_that_refuses_the_schema_is_asked_in_words_from_then_on() {
    for mut agent in Rig::configured(KEEPER).await.agents() {
        let chatty = "<think>Is it {this}?</think>Here:\n```json\n{\"steps\": [\"Build\", \"Test\", \"Ship\"]}\n```";
        agent.say(TASK, [failure(400, "unknown field"), Reply::text(chatty), work()]).await;
        agent.go_on([finished("Build"), work()]).await;
        assert_eq!(
            Vec::from_iter(take_questions(&mut agent).iter().map(has_schema)),
            [true, false, false]
        );
        assert_eq!(agent.stored_plan().await, ["☑ Build", "▶ Test", "Ship"]);
    }
}

#[tokio::test]
async fn a_model_that_takes_no_temperature_is_asked_without_one_and_keeps_the_schema() {
    for mut agent in Rig::configured(KEEPER).await.streaming_agents() {
        let refusal = failure(400, "temperature is not supported");
        agent.say(TASK, [refusal, steps(&STEPS), work()]).await;
        agent.go_on([finished("Build"), work()]).await;
        for question in &take_questions(&mut agent)[1..] {
            assert!(has_schema(question) && !question.json().to_string().contains("temperature"));
        }
        assert_eq!(agent.stored_plan().await, ["☑ Build", "▶ Test", "Ship"]);
    }
}

#[tokio::test]
async fn an_upstream_that_only_streams_gets_streamed_questions() {
    let rig = Rig::configured(KEEPER).await;
    for api in APIS_WITH_IDS {
        let mut agent = rig.agent(api, true);
        let refusal = failure(400, "enable_thinking must be set to false for non-streaming calls");
        agent.say(TASK, [refusal, steps(&STEPS).reasoning("Hm"), work()]).await;
        agent.go_on([finished("Build"), work()]).await;
        for question in &take_questions(&mut agent)[1..] {
            assert!(has_schema(question) && question.json()["stream"] == true);
        }
        assert_eq!(agent.stored_plan().await, ["☑ Build", "▶ Test", "Ship"]);
    }
}

#[tokio::test]
async fn the_clients_switches_for_thinking_are_turned_off_unless_that_is_refused() {
    let rig = Rig::configured(KEEPER).await;
    let in_template = |is_on| json!({"enable_thinking": is_on, "language": "en"});
    for (key, on, off, last) in [
        ("enable_thinking", json!(true), json!(false), json!(true)),
        ("chat_template_kwargs", in_template(true), in_template(false), in_template(true)),
        ("thinking", json!({"type": "enabled"}), json!({"type": "disabled"}), Value::Null),
    ] {
        let mut agent = rig.agent(Api::Chat, true);
        agent.set(key, on);
        let refusal = failure(400, "this model cannot do without thinking");
        agent.say(TASK, [refusal, steps(&STEPS), work()]).await;
        let questions = take_questions(&mut agent);
        assert_eq!(Vec::from_iter(questions.iter().map(|it| it.json()[key].take())), [off, last]);
        assert!(questions.iter().all(has_schema));
    }
}

#[tokio::test]
async fn a_refused_limit_is_renamed_or_left_out() {
    let rig = Rig::configured(KEEPER).await;
    for (api, name) in [(Api::Chat, "max_tokens"), (Api::Responses, "max_output_tokens")] {
        let mut agent = rig.agent(api, true);
        let refusal = failure(400, &format!("Unsupported parameter: {name}"));
        agent.say(TASK, [refusal, steps(&STEPS), work()]).await;
        let question = take_questions(&mut agent).remove(1);
        assert!(has_schema(&question) && question.json().get(name).is_none());
        assert_eq!(question.json()["max_completion_tokens"].is_number(), api == Api::Chat);
    }
}

#[tokio::test]
async fn refusals_that_name_nothing_end_after_three_questions() {
    for mut agent in Rig::configured(KEEPER).await.agents() {
        agent.say(TASK, std::iter::repeat_n(failure(400, "no"), 3).chain([work()])).await;
        assert_eq!(take_questions(&mut agent).len(), 3);
    }
}

#[tokio::test]
async fn a_question_does_not_make_ollama_load_the_model_again() {
    let rig = Rig::configured(KEEPER).await;
    for (keep_alive, wanted) in
        [(json!(0), Value::Null), (json!("0s"), Value::Null), (json!("10m"), json!("10m"))]
    {
        let mut agent = rig.agent(Api::Ollama, true);
        agent.set("keep_alive", keep_alive);
        agent.set("shift", false);
        agent.set("options", json!({"num_ctx": 32768}));
        agent.say(TASK, [steps(&STEPS), work()]).await;
        let question = take_questions(&mut agent)[0].json();
        assert_eq!(question["keep_alive"], wanted);
        assert!(question["shift"] == false && question["options"]["num_ctx"] == 32768);
    }
}

#[tokio::test]
async fn questions_are_billed_to_the_session_and_the_key() {
    clear_of_midnight().await;
    let (rig, operator) = gateway(KEEPER).await;
    let key = operator.add_key(&["alice"]).await;
    for (number, agent) in rig.agents().enumerate() {
        let mut agent = keyed(agent, &key).named(&format!("job-{number}"));
        let answer = agent.say(TASK, [steps(&STEPS).usage(100, 10), work().usage(200, 20)]).await;
        assert_eq!(
            answer.usage,
            Some((200, 20)),
            "a client takes this for the size of its context"
        );
        let usage = agent.stored().await["usage"].take();
        let billed =
            ["turns", "rounds", "prompt_tokens", "completion_tokens"].map(|name| &usage[name]);
        assert_eq!(billed, [1, 2, 300, 30]);
    }
    assert_eq!(operator.usage("alice").await, [10, 20, 3000, 300]);
}

#[tokio::test]
async fn it_can_be_set_for_one_upstream() {
    let upstream = std::sync::Arc::new(Upstream::replying(Vec::new()).await.unwrap());
    let config = format!("[[upstreams]]\nurl = {:?}\napis = [\"chat\"]\n{KEEPER}", upstream.url());
    let rig = Rig { proxy: Launch::new(&upstream.url()).config(&config).start().await, upstream };
    assert_eq!(with_a_plan(rig.agent(Api::Chat, true)).await.stored_plan().await.len(), 3);
    let mut other = rig.agent(Api::Messages, true);
    other.say(TASK, [work()]).await;
    assert_eq!(other.last_round().tool_names(), ["shell", TOOL]);
}

#[tokio::test]
async fn a_request_that_is_switched_off_or_a_side_request_has_no_questions() {
    let rig = Rig::configured(KEEPER).await;
    let mut off = rig.agent(Api::Chat, true).with_header("x-plantail", "off");
    off.say(TASK, [work()]).await;
    assert_eq!(off.rounds.len(), 1);

    let mut agent = with_a_plan(rig.agent(Api::Chat, true)).await;
    agent
        .say(
            "CRITICAL: Respond with TEXT ONLY. Summarise the conversation.",
            [Reply::text("It builds")],
        )
        .await;
    assert_eq!(take_questions(&mut agent).len(), 1);
}

#[tokio::test]
async fn a_client_that_leaves_during_a_question_pays_only_for_that() {
    clear_of_midnight().await;
    let (rig, operator) = gateway(KEEPER).await;
    let mut agent = keyed(rig.agent(Api::Chat, false), &operator.add_key(&["alice"]).await);
    agent.push_user(&"Mind this. ".repeat(20_000));
    let request = agent.begin([steps(&STEPS).held_after(0, &Gate::default())]).await;
    let waiting = tokio::spawn(request.send());
    eventually("the question", async || rig.upstream.seen().pop()).await;
    waiting.abort();

    let charged = async || Some(operator.usage("alice").await).filter(|usage| usage[1] > 0);
    let [_, rounds, prompt_tokens, _] = eventually("the charge", charged).await;
    assert!(rounds == 1 && prompt_tokens < 3000, "{rounds} rounds, {prompt_tokens} tokens");
}

#[tokio::test]
async fn a_question_has_every_field_of_the_request_that_is_not_about_the_conversation() {
    let rig = Rig::configured(KEEPER).await;
    rig.upstream.set_strict(false);
    let terms = json!({"store": false, "billing_policy": {"pool": "team"}, "never_seen": ["a"], "service_tier": "flex"});
    let of_conversation = json!({
        "parallel_tool_calls": true,
        "newToolPolicy": "all",
        "stop_sequences": ["}"],
        "earlier": [{"role": "user", "content": "A secret"}],
        "reasoning": {"effort": "high"},
    });
    for mut agent in rig.agents() {
        for fields in [&terms, &of_conversation] {
            agent.fields.extend(fields.as_object().unwrap().clone());
        }
        let group = match agent.api {
            Api::Gemini => Some("generationConfig"),
            Api::Messages => Some("output_config"),
            Api::Ollama => Some("options"),
            _ => None,
        };
        group.inspect(|group| agent.set(group, json!({"never_seen": 1, "stop": ["}"]})));
        agent.say(TASK, [failure(400, "no schema"), steps(&STEPS), work()]).await;

        let questions = take_questions(&mut agent);
        assert_eq!(questions.len(), 2);
        for question in questions.iter().map(Seen::json) {
            terms
                .as_object()
                .unwrap()
                .iter()
                .for_each(|(key, value)| assert_eq!(question[key], *value));
            for key in
                of_conversation.as_object().unwrap().keys().map(String::as_str).chain(["tools"])
            {
                assert_eq!(question.get(key), None, "{key}");
            }
            assert_ne!(question["stream"], true);
            assert!(
                group.is_none_or(
                    |it| question[it]["never_seen"] == 1 && question[it]["stop"].is_null()
                )
            );
        }
    }
}
