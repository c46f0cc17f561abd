//! People, our tool and every shape of client tool write one plan at random, through restarts, compactions and
//! hand-overs. After each step, nothing has happened to the plan but what that step's author meant.

use std::collections::HashMap;

use rand::{
    RngExt, SeedableRng,
    rngs::StdRng,
    seq::{IndexedRandom, SliceRandom},
};

use super::{client_tools::*, *};

const STEPS: usize = 40;
const PERSON: usize = 0;

/// What the author of a step asked for, by the items' texts.
#[derive(Default)]
struct Meant {
    statuses: Vec<(String, &'static str)>,
    /// These must end so, whoever else has had them.
    certain: Option<(String, &'static str)>,
}

struct World {
    random: StdRng,
    person: Agent,
    /// The conversations so far. Each is the author with its place here, plus one.
    clients: Vec<Client>,
    authors: HashMap<String, usize>,
    /// Each note that must not be lost: its item, its text and its author.
    notes: Vec<(String, String, usize)>,
    made: usize,
}

impl World {
    async fn items(&self) -> Vec<Value> {
        elements(&self.person.stored().await["todos"]).to_vec()
    }

    fn new_text(&mut self, author: usize) -> String {
        self.made += 1;
        let text = format!(
            "{} part{}",
            ["Invalidate", "Port", "Error pages for"].choose(&mut self.random).unwrap(),
            self.made
        );
        self.authors.insert(text.clone(), author);
        text
    }

    async fn persons_step(&mut self) {
        let (text, note) = (self.new_text(PERSON), format!("person's note {}", self.made));
        let (action, place): (u8, usize) =
            (self.random.random_range(0..5), self.random.random_range(0..1000));
        let mut touched = String::new();
        edit(&self.person, |todos| {
            let at = place % todos.len().max(1);
            match action {
                _ if todos.is_empty() || action == 0 => todos.insert(at, json!({"content": text})),
                1 => todos[at]["status"] = "blocked".into(),
                2 => todos[at]["status"] = "pending".into(),
                3 => {
                    todos[at]["note"] = note.as_str().into();
                    touched = string(&todos[at]["content"]).to_owned();
                }
                _ => todos[at..].rotate_right(1),
            }
        })
        .await;
        if !touched.is_empty() {
            self.notes.retain(|(item, ..)| *item != touched);
            self.notes.push((touched, note, PERSON));
        }
    }

    async fn agents_step(&mut self, author: usize, items: &[Value]) -> Meant {
        let open: Vec<_> = items.iter().filter(|item| !is_closed(item)).collect();
        let target = open
            .choose(&mut self.random)
            .map(|item| (string(&item["content"]).to_owned(), item["id"].clone()));
        let status =
            *["pending", "in_progress", "completed", "completed"].choose(&mut self.random).unwrap();
        let (text, action) = (self.new_text(author), self.random.random_range(0..10));
        let client = &mut self.clients[author - 1];
        let mut meant = Meant::default();
        match (action, target, client.our_tool()) {
            (0, ..) => {
                // To delete a task by its id is to cancel it, if it is one's own.
                let own = client.list.iter().filter(|entry| self.authors[&entry.1] == author);
                let deleted = own.filter(|_| client.shape == Shape::Tasks);
                meant.statuses = deleted.map(|entry| (entry.1.clone(), "cancelled")).collect();
                client.clear().await;
            }
            (1, Some((item, _)), _) => {
                client.try_to_set(&item, "completed", "The user has denied this call.").await
            }
            (2, ..) => {
                compact(
                    &mut client.agent,
                    &SUMMARY.replace("The ", &format!("The {text} ")).replace("Nothing", &text),
                )
                .await;
                client.agent.turn([work()]).await;
            }
            (3, Some((item, id)), Some(ours)) => {
                let note = format!("note {}", self.made);
                let change = json!({"merge": true, "todos": [{"id": id, "status": "completed", "note": note}]});
                client.agent.go_on([Reply::call(ours, change).and_work()]).await;
                client.agent.go_on([work()]).await;
                self.notes.retain(|(of, _, by)| (of, *by) != (&item, author));
                self.notes.push((item.clone(), note, author));
                meant.certain = Some((item, "completed"));
            }
            (4, _, Some(ours)) => {
                // A whole list that has forgotten some items, and has the rest in another order and without notes.
                let mut kept: Vec<_> =
                    open.iter().filter(|_| self.random.random_bool(0.6)).collect();
                kept.shuffle(&mut self.random);
                let mut todos: Vec<_> = kept
                    .iter()
                    .map(|item| json!({"content": item["content"], "status": item["status"]}))
                    .collect();
                todos.push(json!({"content": text}));
                client.agent.go_on([Reply::call(ours, json!({"todos": todos})), work()]).await;
            }
            (5..=7, Some((item, _)), _) => {
                let is_new = client.list.iter().all(|entry| entry.1 != item);
                let is_repeated =
                    client.list.iter().any(|entry| entry.1 == item && entry.2 == status)
                        || (is_new && status == "pending");
                client.set(&item, status).await;
                // A list that is sent again as it was means all that it says.
                let said = client.list.iter().filter(|entry| entry.1 == item || is_repeated);
                meant.statuses = said.map(|(_, text, status)| (text.clone(), *status)).collect();
                meant.certain = (is_new && status == "completed").then_some((item, status));
            }
            _ => client.add(&text).await,
        }
        // A start that was refused is asked for again by every list that has it.
        let started = client.list.iter().filter(|entry| entry.2 == "in_progress");
        meant.statuses.extend(
            started.map(|(_, text, status)| (text.clone(), *status)).chain(meant.certain.clone()),
        );
        meant
    }

    #[track_caller]
    fn check(&mut self, author: usize, meant: &Meant, before: &[Value], after: &[Value]) {
        let text_of = |item: &Value| string(&item["content"]).to_owned();
        let find = |text: &str| after.iter().find(|item| item["content"] == text);
        let story = format!("author {author}\nbefore {}\nafter {}", json!(before), json!(after));
        let is_others = |item: &&Value| self.authors[&text_of(item)] != author;
        let has_work = before.iter().any(|item| !is_closed(item));
        for old in before {
            let text = text_of(old);
            let Some(new) = find(&text) else {
                assert!(!is_others(&old) || !has_work, "{text} is lost: {story}");
                assert!(old["status"] != "blocked", "{text} has lost its block: {story}");
                continue;
            };
            assert!(
                !is_closed(old) || new["status"] == old["status"],
                "{text} was closed: {story}"
            );
            let was_meant = meant
                .statuses
                .iter()
                .any(|(item, status)| *item == text && new["status"] == *status);
            assert!(
                new["status"] == old["status"] || was_meant,
                "{text} has changed unasked: {story}"
            );
            assert!(
                old["status"] != "blocked" || new["status"] != "pending",
                "{text} has lost its block: {story}"
            );
        }
        for new in
            after.iter().filter(|new| before.iter().all(|old| old["content"] != new["content"]))
        {
            assert!(!is_closed(new) && !is_others(&new), "{new} has come from nowhere: {story}");
        }
        self.notes.retain(|(item, _, by)| match find(item) {
            Some(item) => *by != author || item["note"].is_string(),
            None => false,
        });
        for (item, note, _) in self.notes.iter().filter(|(.., by)| *by != author) {
            assert!(string(&find(item).unwrap()["note"]).contains(note), "{note} is lost: {story}");
        }
        let order = |items: &[Value]| {
            items
                .iter()
                .filter(is_others)
                .map(text_of)
                .filter(|text| find(text).is_some())
                .collect::<Vec<_>>()
        };
        assert_eq!(order(before), order(after), "the order has changed: {story}");
        if let Some((item, status)) = &meant.certain {
            assert_eq!(find(item).unwrap()["status"], *status, "a tick is lost: {story}");
        }
    }
}

fn is_closed(item: &Value) -> bool {
    item["status"] == "completed" || item["status"] == "cancelled"
}

#[tokio::test]
async fn no_step_does_anything_to_the_plan_but_what_its_author_meant() {
    let rig = Rig::configured("recitation.budget = 4000").await;
    for seed in 0..6 * setting("PLANTAIL_TEST_SEEDS", 1) {
        let api = APIS[seed as usize % APIS.len()];
        let person =
            written_by_a_person(&rig, api, seed % 2 == 0, "- [ ] First\n- [ ] Second\n").await;
        let authors = ["First", "Second"].map(|text| (text.to_owned(), PERSON)).into();
        let random = StdRng::seed_from_u64(seed);
        let mut world =
            World { random, person, clients: Vec::new(), authors, notes: Vec::new(), made: 0 };
        for step in 0..STEPS {
            if step % 10 == 0 {
                let shape = SHAPES[(seed as usize + step / 10) % SHAPES.len()];
                world.clients.push(Client::join(&world.person, shape).await);
            }
            if step == STEPS / 2 + 3 {
                rig.proxy.restart().await;
            }
            if world.random.random_bool(0.25) {
                world.persons_step().await;
                continue;
            }
            // Mostly the newest conversation, and now and then an earlier one that goes on.
            let newest = world.clients.len();
            let author = if world.random.random_bool(0.75) {
                newest
            } else {
                world.random.random_range(1..=newest)
            };
            let before = world.items().await;
            let meant = world.agents_step(author, &before).await;
            let after = world.items().await;
            world.check(author, &meant, &before, &after);
        }
    }
}
