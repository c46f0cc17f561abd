//! Keeps keys and passwords out of a command that is printed and a check's output, since those may end up in a log.

use std::{cmp::Reverse, ffi::OsString, ops::Range, sync::LazyLock};

use fancy_regex::Regex;

pub(super) const HIDDEN: &str = "HIDDEN";
const ENDINGS: [&str; 4] = ["key", "token", "password", "secret"];
/// A shorter value of a variable is a placeholder, which other words may well contain.
const SHORTEST_KEY: usize = 8;

/// In each of these, the one group is the secret.
static FORMS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    // As `API_KEY`, `x-api-key`, `?key`, `apiKey` and `TOKEN` end, but no word of a sentence does.
    let name = "(?:[-_.?&](?i:key|token|password|secret)|[a-z](?:Key|Token|Password|Secret)|KEY|TOKEN|PASSWORD|SECRET)";
    let before = format!(r#"{name}["']?\s*[=:]\s*"#);
    [
        format!(r"(?s)^[-\w.]*{name}=(.+)"),
        format!(r#"{before}"([^"]+)"#),
        format!(r"{before}'([^']+)"),
        format!(r#"{before}([^\s"'&;,}}]+)"#),
        r#"(?i:authorization["']?\s*[=:]\s*["']?(?:bearer|basic) +)([^\s"']+)"#.to_owned(),
        r"://[^\s/:@]*:([^\s/]+)@".to_owned(),
    ]
    .map(|form| Regex::new(&form).expect("the form is valid"))
    .into()
});

/// Whether the word after this one is a secret, as after `--api-key`.
pub(super) fn comes_after(word: &str) -> bool {
    let is_flag = word.starts_with("--") && !word.contains([' ', '=']);
    is_flag && !word.starts_with("--no-") && names_secret(word)
}

/// `word`, with `HIDDEN` for each value that is named as a secret, there or in a variable of this process.
///
/// `{"env": {"AUTH_TOKEN": "sk-1", "MODEL": "m"}}` becomes `{"env": {"AUTH_TOKEN": "HIDDEN", "MODEL": "m"}}`.
pub(super) fn hidden_in(word: &str) -> String {
    let mut word = word.to_owned();
    for secret in of_variables() {
        word = word.replace(&secret, HIDDEN);
    }
    for form in &*FORMS {
        let Some(places) = places_of(form, &word) else { return HIDDEN.into() };
        for place in places.into_iter().rev() {
            if !is_reference(&word[place.clone()]) {
                word.replace_range(place, HIDDEN);
            }
        }
    }
    word
}

/// The values of this process's variables whose names say that they are secrets. The longest come first, since one may hold another.
pub(super) fn of_variables() -> Vec<String> {
    let secret = |(name, value): (OsString, OsString)| {
        let (name, value) = (name.to_str()?, value.to_str()?.trim());
        (names_secret(name) && value.len() >= SHORTEST_KEY).then(|| value.to_owned())
    };
    let mut secrets: Vec<_> = std::env::vars_os().filter_map(secret).collect();
    secrets.sort_by_key(|secret| Reverse(secret.len()));
    secrets
}

/// `None` if `word` is too much for the search.
fn places_of(form: &Regex, word: &str) -> Option<Vec<Range<usize>>> {
    form.captures_iter(word).map(|found| Some(found.ok()?.get(1)?.range())).collect()
}

/// Such as `$MY_KEY`, or `MY_KEY` in Codex's `env_key=MY_KEY`: it only says where the secret is.
fn is_reference(value: &str) -> bool {
    let value = value.trim_matches(['"', '\'']);
    let first = value.split(' ').next().unwrap_or_default();
    let name = first.strip_prefix('$').map_or(value, |name| name.trim_matches(['{', '}']));
    std::env::vars_os().any(|(known, _)| known == name)
}

fn names_secret(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    ENDINGS.iter().any(|ending| name.ends_with(ending))
}
