//! Reads a request.

use super::{
    CONTINUATION_TOKEN,
    part::{block, member},
};
use crate::wire::{Api, BadRequest, Block, Entry, Json, Kind, Request, Role, Tool};

/// A result that has only one of these, as a string, is that text.
const TEXT_MEMBERS: [&str; 4] = ["output", "result", "content", "error"];

pub(super) fn has_unlisted_contents(body: Json<'_>) -> bool {
    let contents = unwrapped(body).get("contents");
    contents.is_object() || contents.items().any(|content| content.get("parts").is_object())
}

pub(super) fn read(body: Json<'_>) -> Result<Request<'_>, BadRequest> {
    let root = unwrapped(body);
    let contents = root.get("contents");
    if !contents.is_array() || !contents.items().all(Json::is_object) {
        return Err(BadRequest("`contents` must be an array of content objects"));
    }
    let mut request = Request::new(Api::Gemini, root, contents);
    let instructions = member(root, "systemInstruction").get("parts");
    request.entries.extend(Entry::preamble(instructions.get("text").or(instructions)));
    contents.items().for_each(|content| read_content(content, &mut request.entries));

    let tools = root.get("tools");
    let lists = tools.items().chain([tools]).map(|tool| member(tool, "functionDeclarations"));
    for list in lists.filter(|list| list.is_array() && !list.is_blank()) {
        request.tool_list = list;
        request.tools.extend(list.items().map(|declaration| {
            Tool::new(
                declaration,
                member(declaration, "parametersJsonSchema").or(declaration.get("parameters")),
            )
        }));
    }
    let settings = member(root, "generationConfig");
    request.reply_limit = member(settings, "maxOutputTokens").number();
    request.resume_token = Some(member(root, CONTINUATION_TOKEN)).filter(|token| !token.is_blank());
    request.choices =
        member(settings, "candidateCount").number().map_or(1, |n| n.clamp(1, 128) as usize);
    request.excludes_tools =
        request.choices > 1 || excludes_functions(root, !request.tools.is_empty());
    Ok(request)
}

/// `countTokens` takes a whole request within its own.
fn unwrapped(body: Json<'_>) -> Json<'_> {
    member(body, "generateContentRequest").or(body)
}

fn excludes_functions(root: Json<'_>, has_functions: bool) -> bool {
    let settings = member(root, "generationConfig");
    let format = member(settings, "responseMimeType");
    let mut modalities = member(settings, "responseModalities").items();
    let calling = member(member(root, "toolConfig"), "functionCallingConfig");
    // Most models refuse functions beside a tool of the server's, such as search.
    let mut kinds = root.get("tools").items().flat_map(Json::members);
    let has_only_hosted_tools = !has_functions && kinds.any(|(_, settings)| settings.is_object());

    member(root, "cachedContent").is_set()
        || has_only_hosted_tools
        || (format.is_set() && !format.is("text/plain"))
        || modalities.any(|modality| !modality.text().eq_ignore_ascii_case("text"))
        // A call in pieces could not be hidden.
        || member(calling, "streamFunctionCallArguments").is_true()
}

/// The model's adjacent contents are one reply. Any other gives an entry for each result, and one for what follows.
fn read_content<'d>(content: Json<'d>, entries: &mut Vec<Entry<'d>>) {
    let [role, parts] = content.pick(["role", "parts"]);
    let entry = |role, blocks| Entry {
        role,
        node: content,
        last_element: content,
        content: parts,
        blocks,
        call_id: content.absent(),
    };
    let is_result = |part: Json<'_>| member(part, "functionResponse").is_object();
    if role.is("model") && !parts.items().any(is_result) {
        match entries.last_mut().filter(|last| last.role == Role::Assistant) {
            Some(reply) => {
                reply.blocks.extend(parts.items().map(block));
                reply.last_element = content;
            }
            None => entries.push(entry(Role::Assistant, parts.items().map(block).collect())),
        }
        return;
    }
    let (mut rest, mut has_results) = (Vec::new(), false);
    for part in parts.items() {
        if is_result(part) {
            has_results = true;
            rest.clear();
            entries.push(Entry { last_element: content, ..result(part) });
        } else {
            rest.push(Block::part(part));
        }
    }
    if !rest.is_empty() || !has_results {
        entries.push(entry(Role::User, rest));
    }
}

fn result(part: Json<'_>) -> Entry<'_> {
    let [call_id, response] = member(part, "functionResponse").pick(["id", "response"]);
    let only_text = response.pick(TEXT_MEMBERS).into_iter().find(|text| text.is_string());
    let text = only_text.filter(|_| response.members().count() == 1).unwrap_or(response);
    let blocks = (text.is_string() || text.is_object())
        .then(|| Block { text, ..Block::new(Kind::Text, response) });
    Entry {
        role: Role::Result,
        node: part,
        last_element: part,
        content: part.absent(),
        blocks: Vec::from_iter(blocks),
        call_id,
    }
}
