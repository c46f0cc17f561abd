use super::*;
use crate::wire::Api;

const REFERENCE: &str = include_str!("../../config/plantail.toml");

#[test]
fn the_reference_file_has_every_setting_at_its_default() {
    assert_eq!(Config::parse(REFERENCE).unwrap(), Config::default());
    let defaults = serde_json::to_value(Config::default()).unwrap();
    for (key, value) in defaults.as_object().unwrap() {
        for key in value.as_object().map_or(vec![key], |table| table.keys().collect()) {
            assert!(
                REFERENCE.contains(&format!("{key} = ")) || REFERENCE.contains(&format!("[{key}]")),
                "{key}"
            );
        }
    }
}

#[test]
fn a_wrong_key_is_refused_with_its_line_and_what_was_expected() {
    for (text, fault) in [
        (
            "\n[recitation]\nbudgte = 100",
            "line 3: unknown field `budgte`, expected one of `enabled`, `budget`",
        ),
        ("budget = 100", "line 1: unknown field `budget`"),
        ("[tool]\nupstream = 'x'", "line 2: unknown field `upstream`"),
        (
            "[tool]\nguard = 'Strict'",
            "line 2: unknown variant `Strict`, expected one of `off`, `warn`, `strict`",
        ),
        ("[limits]\nidle_time = '999999years'", "line 2: the longest time is 100 years"),
        ("[limits]\nitems = '5'", "line 2: invalid type: string \"5\", expected usize"),
    ] {
        let message = Config::parse(text).unwrap_err().to_string();
        assert!(message.starts_with(fault), "{message}");
    }
    for (text, character) in [("tenant\u{a0}= 'single'", "U+00A0"), ("tenant = “single”", "U+201C")]
    {
        assert!(Config::parse(text).unwrap_err().to_string().contains(character));
    }
    assert!(!Config::parse("admin_token = \"hunter2").unwrap_err().to_string().contains("hunter2"));
}

#[test]
fn a_base_url_is_joined_as_each_sdk_would() {
    for (base, api, joined) in [
        ("http://h:1", Api::Chat, "http://h:1/v1/x?q"),
        ("localhost:8080/", Api::Chat, "http://localhost:8080/v1/x?q"),
        ("example.com", Api::Messages, "https://example.com/v1/x?q"),
        ("https://h/v1beta/openai/", Api::Chat, "https://h/v1beta/openai/x?q"),
        ("https://h/.", Api::Chat, "https://h/x?q"),
        ("https://h/v1", Api::Gemini, "https://h/v1/x?q"),
        ("https://h/anthropic", Api::Messages, "https://h/anthropic/v1/x?q"),
        ("https://h/v1?api-version=2", Api::Messages, "https://h/v1/x?api-version=2&q"),
    ] {
        assert_eq!(base.parse::<BaseUrl>().unwrap().join(api, "/v1/x", Some("q")).unwrap(), joined);
    }
    for bad in ["", "ftp://h", "http://user:secret@h", "http://h:99999", "http:// h"] {
        assert!(bad.parse::<BaseUrl>().is_err(), "{bad}");
    }
}
