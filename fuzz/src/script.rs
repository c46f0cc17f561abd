//! Well-formed turns made from the fuzzer's bytes. Unlike with raw bytes, what the client must get is known.

use libfuzzer_sys::arbitrary::Unstructured;
use plantail_core::{
    plan::tool,
    wire::{Api, Kind, Setup},
};
use serde_json::{Value, json};

use crate::splice::{events, splice};

/// In the id and the arguments of our calls, and nowhere else.
const SECRET: char = '§';

pub struct Dice<'b>(Unstructured<'b>);

pub enum Piece {
    Text(String),
    Call(Call),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Call {
    pub id: String,
    pub name: String,
    pub arguments: String,
}

/// A reply as a client puts it together.
#[derive(Debug, Default, PartialEq)]
pub struct Reply {
    pub text: String,
    pub calls: Vec<Call>,
    pub finishes: usize,
}

impl Dice<'_> {
    pub fn below(&mut self, limit: usize) -> usize {
        self.0.choose_index(limit).unwrap_or(0)
    }

    pub fn flip(&mut self) -> bool {
        self.below(2) == 1
    }

    /// `text` in pieces, none of them empty.
    pub fn cut<'t>(&mut self, mut text: &'t str) -> Vec<&'t str> {
        let mut pieces = Vec::new();
        while !text.is_empty() {
            let (piece, rest) =
                text.split_at(text.ceil_char_boundary(text.len() - self.below(text.len())));
            pieces.push(piece);
            text = rest;
        }
        pieces
    }

    /// Only the last round calls the client's tools, and every other calls ours.
    fn round(&mut self, number: usize, is_last: bool) -> Vec<Piece> {
        let count = self.below(4) + 1;
        let ours_at = self.below(count);
        let piece = |at| {
            let name = match self.below(3) {
                _ if !is_last && at == ours_at => tool::NAME,
                1 => tool::NAME,
                2 if is_last => ["bash", "todo", "todo_read", "t"][self.below(4)],
                _ => return Piece::Text(["Hello", "\"é\" 😀\n", "a\\"][self.below(3)].into()),
            };
            let tag = if name == tool::NAME { SECRET } else { 'c' };
            let arguments = json!({ tag.to_string(): format!("{tag}}}{at}") }).to_string();
            Piece::Call(Call { id: format!("{tag}{number}_{at}"), name: name.into(), arguments })
        };
        (0..count).map(piece).collect()
    }
}

/// `render` gives the events of a round as some upstream would, and `assemble` reads events as a client does.
pub fn splice_a_turn(
    api: Api,
    input: &[u8],
    render: fn(usize, &[Piece], &mut Dice<'_>) -> Vec<Value>,
    assemble: fn(&[Value]) -> Reply,
) {
    let mut dice = Dice(Unstructured::new(input));
    let count = dice.below(3) + 1;
    let rounds: Vec<_> = (0..count).map(|number| dice.round(number, number + 1 == count)).collect();
    let stream = |(number, round): (usize, &Vec<Piece>)| {
        let events = render(number, round, &mut dice).into_iter().map(|event| match api {
            Api::Ollama => format!("{event}\n"),
            _ => format!("data: {event}\n\n"),
        });
        events.collect::<String>() + if api == Api::Chat { "data: [DONE]\n\n" } else { "" }
    };
    let streams: Vec<_> = rounds.iter().enumerate().map(stream).collect();
    let lookalikes = vec!["todo".into(), "t".into()];
    let setup = Setup {
        hides_calls: true,
        mends_calls: true,
        hides_echo: true,
        added_tool: true,
        lookalikes,
        choices: 1,
        ..Setup::default()
    };
    let (out, replies) =
        splice(api, &setup, &streams.iter().map(String::as_bytes).collect::<Vec<_>>(), false);
    let out = String::from_utf8(out).unwrap();
    let story = || format!("upstream:\n{}\nclient:\n{out}", streams.join("=====\n"));

    assert!(!out.contains(tool::NAME) && !out.contains(SECRET), "our call leaked\n{}", story());
    assert_eq!(replies.len(), count, "{}", story());
    for (reply, round) in replies.iter().zip(&rounds) {
        let ours = calls(round).filter(|call| call.name == tool::NAME).map(|call| &call.arguments);
        assert!(
            reply.of_kind(Kind::OurCall).map(|part| &part.text).eq(ours),
            "{reply:?}\n{}",
            story()
        );
    }

    let texts: Vec<_> =
        rounds.iter().map(|round| text(round)).filter(|text| !text.is_empty()).collect();
    let theirs = calls(&rounds[count - 1]).filter(|call| call.name != tool::NAME).cloned();
    let wanted = Reply { text: texts.join("\n\n"), calls: theirs.collect(), finishes: 1 };
    let events = events(api, out.as_bytes())
        .into_iter()
        .filter(|event| !event.is_end_marker() && event.size() > 1);
    let events =
        events.map(|event| serde_json::from_slice(event.document().unwrap().bytes()).unwrap());
    assert_eq!(assemble(&events.collect::<Vec<_>>()), wanted, "{}", story());
}

pub fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn calls(round: &[Piece]) -> impl Iterator<Item = &Call> {
    round.iter().filter_map(|piece| if let Piece::Call(call) = piece { Some(call) } else { None })
}

fn text(round: &[Piece]) -> String {
    round.iter().map(|piece| if let Piece::Text(text) = piece { text } else { "" }).collect()
}
