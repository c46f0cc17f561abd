//! Our call never leaks, however its name, its form or its arguments are mangled.

use super::joined_rounds::events_until;
use crate::support::*;

const ITEMS: [&str; 2] = ["▶ Draft the schema", "Load the rows"];

/// The arguments as Gemma and Gemini write them.
fn in_braces(quote: &str) -> String {
    let item = |content, status| {
        format!("{{content:{quote}{content}{quote},status:{quote}{status}{quote}}}")
    };
    format!(
        "{{todos:[{},{}]}}",
        item("Draft the schema", "in_progress"),
        item("Load the rows", "pending")
    )
}

fn markups() -> [String; 10] {
    let (arguments, list) = (todos(&ITEMS), todos(&ITEMS)["todos"].clone());
    let invoke = format!(
        "<invoke name=\"todo_write\">\n<parameter name=\"todos\">{list}</parameter>\n</invoke>"
    );
    [
        format!(
            "<tool_call>\n{{\"name\": \"todo_write\", \"arguments\": {arguments}}}\n</tool_call>"
        ),
        format!("<tool_call>{{\"arguments\": {arguments}, \"name\": \"functions.todo_write\"}}"),
        format!(
            "<tool_call>\n<function=todo_write>\n<parameter=todos>\n{list}\n</parameter>\n</function>\n</tool_call>"
        ),
        format!(
            "<tool_call>todo_write\n<arg_key>todos</arg_key>\n<arg_value>{list}</arg_value>\n</tool_call>"
        ),
        format!("<function=todo_write>{arguments}</function>"),
        format!("<function_calls>\n{invoke}\n</function_calls>"),
        invoke,
        format!(
            "<tool_call>[{{\"name\": \"todo_write\", \"arguments\": {arguments}}}]</tool_call>"
        ),
        format!("<|tool_call>call:todo_write{}<tool_call|>", in_braces("<|\"|>")),
        format!("<start_function_call>call:todo_write{}<end_function_call>", in_braces("<escape>")),
    ]
}

/// The plan is stored, nothing of it reached the client, and the model is shown the call as it should have been.
async fn assert_was_run(agent: &Agent, answer: &Answer) {
    assert!(!answer.http.text().contains("Draft"), "{}", answer.http.text());
    assert_eq!(agent.stored_plan().await, ITEMS);
    let calls = agent.last_round().context().into_iter().flat_map(|message| message.calls);
    let ours: Vec<_> = calls.filter(|call| call.name != "shell").collect();
    let arguments: Value = serde_json::from_str(&ours[0].arguments).unwrap();
    assert_eq!(
        (&*ours[0].name, &arguments["todos"][0]["content"]),
        (TOOL, &json!("Draft the schema"))
    );
    assert_eq!(agent.rig.upstream.refusals(), [""; 0]);
}

#[tokio::test]
async fn a_name_that_can_only_mean_our_tool_is_ours() {
    let names = [
        "todo_write<|channel|>commentary",
        "functions.todo_write",
        "functions.todo_write:0",
        "default_api:todo_write",
        "TodoWrite",
        "todowrite",
        "todo_writecommentary",
        "functionstodo_write json",
        " Todo_Write\n",
    ];
    let rig = Rig::start().await;
    for name in names {
        for mut agent in rig.agents() {
            let answer = agent.say("Go", [Reply::call(name, todos(&ITEMS)), work()]).await;
            assert_was_run(&agent, &answer).await;
        }
    }
}

#[tokio::test]
async fn a_name_that_could_mean_another_tool_is_the_clients() {
    let rig = Rig::start().await;
    for (declared, called) in
        [("TodoWrite", "TodoWrite"), ("TodoWrite", "functions.TodoWrite"), ("grep", "TodoWriteAll")]
    {
        for mut agent in rig.agents() {
            agent.tools.push(agent.api.tool(declared));
            assert_eq!(
                agent.say("Go", [Reply::call(called, json!({}))]).await.call_names(),
                [called]
            );
        }
    }
}

#[tokio::test]
async fn a_call_written_as_markup_is_run_and_hidden() {
    let rig = Rig::start().await;
    for markup in markups() {
        for (before, expected) in [("", "Answer"), ("Let me plan.", "Let me plan.\n\nAnswer")] {
            for mut agent in rig.agents() {
                agent = agent.without_tools();
                let answer = agent
                    .say("Go", [Reply::text(format!("{before}{markup}")), Reply::text("Answer")])
                    .await;
                assert_eq!(answer.text, expected);
                agent.say("More", [Reply::text("Yes")]).await;
                assert_was_run(&agent, &answer).await;
                agent.assert_append_only();
            }
        }
    }
}

#[tokio::test]
async fn a_call_with_no_tag_is_run_and_hidden_at_the_start_of_a_text_or_a_line() {
    let call = format!("{{\"name\": \"todo_write\", \"parameters\": {}}}", todos(&ITEMS));
    let rig = Rig::start().await;
    for (text, before) in [
        (call.clone(), ""),
        (format!("[{call}]"), ""),
        (format!("[TOOL_CALLS] [{call}]"), ""),
        (format!("```json\n{call}\n```"), ""),
        (format!("```\n[\n  {call}\n]"), ""),
        (format!("call:default_api:todo_write{}", in_braces("<ctrl46>")), ""),
        (format!("Planning.\ncall:todo_write{}", in_braces("")), "Planning.\n\n\n"),
    ] {
        for mut agent in rig.agents() {
            let answer = agent.say("Go", [Reply::text(&text), Reply::text("Answer")]).await;
            assert_eq!(answer.text, format!("{before}Answer"));
            assert_was_run(&agent, &answer).await;
        }
    }
}

#[tokio::test]
async fn a_list_under_a_key_that_may_mean_something_else_changes_nothing() {
    let list = todos(&ITEMS)["todos"].take();
    for arguments in [json!({"remove": list}), json!({"items": list, "steps": list})] {
        let mut agent = Rig::start().await.agent(Api::Chat, false);
        agent.say("Go", [plan(&["a"]), write(arguments), work()]).await;
        assert_eq!(agent.stored_plan().await, ["a"]);
    }
}

#[tokio::test]
async fn markup_beside_real_calls_works_with_any_memory() {
    let rig = Rig::start().await;
    let threads = rig.agents_on(Api::Messages).map(|agent| agent.remembering(Memory::Thread));
    for mut agent in rig.agents_of_every_memory().chain(threads) {
        let text = Reply::text(format!("Planning.{}", markups()[2]));
        assert_eq!(
            agent.say("Go", [text.clone().and_plan(&ITEMS), work()]).await.text,
            "Planning."
        );
        assert_eq!(agent.go_on([text.and_work()]).await.call_names(), ["shell"]);
        agent.go_on([Reply::text("Done")]).await;
        agent.assert_ends_with(&["Draft the schema", "Load the rows"]);
        assert_eq!(rig.upstream.refusals(), [""; 0]);
    }
}

#[tokio::test]
async fn other_markup_and_quoted_markup_reach_the_client_as_they_came() {
    let ours = &markups()[0];
    let texts = [
        format!("Like this:\n```xml\n{ours}\n```\nSee?"),
        format!("~~~\n{ours}\n~~~"),
        "Write `<invoke name=\"todo_write\">` to call it.".to_owned(),
        format!("```python\nFENCE = \"```\"\nSAMPLE = '{ours}'\n```"),
        format!("As in:\n\n    {}", ours.replace('\n', "")),
        format!("<write_to_file>\n<content>{ours}</content>\n</write_to_file>"),
        format!("<think>\nI could write {ours}\n</think>"),
        "Qwen opens a call with <function=todo_write> and then lists its parameters.".to_owned(),
        ours.replace(TOOL, "shell"),
        markups()[8].replace(TOOL, "shell"),
        format!("Gemini writes call:todo_write{}", in_braces("")),
        format!("Gemini writes:\n```\ncall:todo_write{}\n```", in_braces("")),
        "call:todo_write is how it begins".to_owned(),
        json!([{"name": TOOL, "arguments": {}}, {"name": "shell", "arguments": {}}]).to_string(),
        format!("```json\n{}\nand more\n```", json!({"name": TOOL, "arguments": {}})),
        format!("A call is:\n```json\n{}\n```", json!({"name": TOOL, "arguments": {}})),
        json!({"name": TOOL, "description": "A tool's definition", "parameters": {}}).to_string(),
        json!({"name": "shell", "arguments": {}}).to_string(),
        format!("A call is {}", json!({"name": TOOL, "arguments": {}})),
        "<tool_call></tool_call> and a < b, <tool".to_owned(),
    ];
    let rig = Rig::start().await;
    for text in texts {
        for mut agent in rig.agents() {
            agent.push_user("Go");
            let answer =
                Answer::read(agent.api, agent.begin([Reply::text(&text)]).await.send().await);
            assert_eq!((&answer.text, answer.flaws.len(), answer.finish), (&text, 0, Finish::Stop));
        }
    }
}

#[tokio::test]
async fn text_that_is_not_our_call_streams_on_at_once() {
    let rig = Rig::start().await;
    for start in [
        "a <b> c <d",
        "[1, ",
        "[{\"name\": \"Ann\", ",
        "```json\n{\"size\": ",
        "```python\n",
        "First\ncall: ",
        "call:shell{command:",
        "Hermes uses <tool_call>{...} syntax.",
        "<tool_call>{\"name\": \"shell\", ",
        "```\n<invoke name=\"todo_write\">",
    ] {
        for mut agent in rig.streaming_agents() {
            let (reply, gate) = (Reply::text(format!("{start}{}", "#".repeat(40))), Gate::new());
            let held = reply.clone().held_after(events_until(&agent, &reply, "########"), &gate);
            agent.push_user("Go");
            agent.begin([held]).await.open().await.until("########").await;
            gate.release();
        }
    }
}

#[tokio::test]
async fn arguments_with_one_meaning_are_repaired_and_replayed_so() {
    let (arguments, list) = (todos(&ITEMS), todos(&ITEMS)["todos"].clone());
    let keyed = |text: &str, status: &str| json!({"todos": [{text: "Draft the schema", status: "in_progress"}, {text: "Load the rows", "done": false}]});
    let cases = [
        format!("{{}}{arguments}"),
        format!("```json\n{arguments}\n```"),
        list.to_string(),
        json!({"items": list}).to_string(),
        json!({"todo_list": list.to_string()}).to_string(),
        json!(arguments.to_string()).to_string(),
        json!({"todos": format!("{list}</parameter>\n</invoke>")}).to_string(),
        json!({"todos": "- [/] Draft the schema\n- [ ] Load the rows"}).to_string(),
        keyed("title", "status").to_string(),
        keyed("task", "state").to_string(),
        keyed("description", "status").to_string(),
    ];
    let rig = Rig::start().await;
    for arguments in cases {
        // On some APIs arguments can only be an object.
        let is_object = serde_json::from_str::<Value>(&arguments).is_ok_and(|it| it.is_object());
        for mut agent in
            rig.streaming_agents().filter(|agent| is_object || APIS_WITH_IDS.contains(&agent.api))
        {
            let answer = agent.say("Go", [Reply::raw_call(TOOL, &arguments), work()]).await;
            assert_was_run(&agent, &answer).await;
        }
    }
}

#[tokio::test]
async fn a_call_without_its_end_tag_takes_nothing_else_with_it() {
    let unclosed = markups()[0].replace("\n</tool_call>", "");
    let theirs = "\n<tool_call>{\"name\": \"shell\", \"arguments\": {}}</tool_call>";
    let rig = Rig::start().await;
    for rest in ["\n\nThe answer is 42.", theirs] {
        for mut agent in rig.agents() {
            let answer = agent
                .say("Go", [Reply::text(format!("A ``` b\n{unclosed}{rest}")).and_work()])
                .await;
            assert_eq!(answer.text, format!("A ``` b\n{rest}"));
            assert_eq!(agent.stored_plan().await, ITEMS);
        }
    }
}

#[tokio::test]
async fn a_name_that_the_clients_request_spells_is_the_clients_even_if_undeclared() {
    for mut agent in Rig::start().await.agents() {
        agent.system = "To track work, write <invoke name=\"TodoWrite\">.".into();
        let text = markups()[6].replace(TOOL, "TodoWrite");
        let answer = agent.say("Go", [Reply::text(&text).and_call("TodoWrite", json!({}))]).await;
        assert_eq!((&answer.text, answer.call_names()), (&text, vec!["TodoWrite"]));
    }
}

#[tokio::test]
async fn text_that_was_held_is_sent_even_if_no_event_ends_its_part() {
    let rig = Rig::start().await;
    for api in [Api::Responses, Api::Messages] {
        let mut agent = rig.agent(api, true);
        let mut events = Reply::text("if a <").rendered_for(&agent);
        let ends = ["content_block_stop", "output_text.done", "content_part.done"];
        events.retain(|event| !ends.iter().any(|end| String::from_utf8_lossy(event).contains(end)));
        agent.push_user("Go");
        let events =
            crate::support::events(&agent.begin([stream(events)]).await.send().await.text());
        let deltas = events
            .iter()
            .map(|event| event.data["delta"].get("text").unwrap_or(&event.data["delta"]));
        assert_eq!(deltas.map(string).collect::<String>(), "if a <");
    }
}

#[tokio::test]
async fn an_emoji_that_is_split_beside_a_tag_reaches_the_client_whole() {
    let rig = Rig::start().await;
    for pieces in [["I <", r"3 \ud83d", r"\ude00 you"], [r"I <3 \ud83d", r"\ude00 <", "you"]] {
        let mut agent = rig.agent(Api::Chat, true);
        let piece =
            |text| format!("data: {{\"choices\":[{{\"delta\":{{\"content\":\"{text}\"}}}}]}}\n\n");
        agent.push_user("Go");
        let reply = stream(pieces.map(piece).into_iter().chain(["data: [DONE]\n\n".into()]));
        let text = Answer::read(Api::Chat, agent.begin([reply]).await.send().await).text;
        assert_eq!(text, pieces.concat().replace(r"\ud83d\ude00", "😀"));
    }
}
