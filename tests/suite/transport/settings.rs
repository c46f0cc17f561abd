//! Flags, variables and the file, as `plantail check --offline` resolves them. It connects to nothing.

use std::fs;

use tempfile::TempDir;

use super::kit::*;
use crate::support::*;

/// The resolved settings, or the complaint.
async fn resolve(
    file: impl AsRef<[u8]>,
    variables: &[(&str, &str)],
    flags: &[&str],
) -> Result<String, String> {
    let home = TempDir::new().unwrap();
    fs::create_dir(home.path().join("etc")).unwrap();
    fs::write(home.path().join("etc/plantail.toml"), file).unwrap();
    let mut check = Proxy::command(home.path());
    check
        .args(["check", "--offline"])
        .args(flags)
        .env("PLANTAIL_CONFIG", "etc/plantail.toml")
        .envs(variables.iter().copied());
    let output = output(check).await;
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
}

fn value(settings: &str, key: &str) -> String {
    let settings: toml::Value = toml::from_str(settings).unwrap();
    let value = key.split('.').fold(&settings, |table, key| &table[key]);
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

#[tokio::test]
async fn flags_beat_variables_which_beat_the_file() {
    for (key, name, [in_file, in_variable, in_flag]) in [
        ("listen", "listen", ["127.0.0.1:1", "127.0.0.1:2", "127.0.0.1:3"]),
        (
            "upstream",
            "upstream",
            ["http://127.0.0.1:1/v1", "http://127.0.0.1:2/v1", "http://127.0.0.1:3/v1"],
        ),
        ("data_dir", "data-dir", ["/a", "/b", "/c"]),
        ("plan_dir", "plan-dir", ["/a", "/b", "/c"]),
        ("recitation.budget", "budget", ["101", "102", "103"]),
        ("tool.guard", "guard", ["off", "strict", "warn"]),
        ("tenant", "tenant", ["single", "credential", ""]),
        ("log.level", "log", ["warn", "debug", ""]),
        ("log.format", "log-format", ["json", "text", ""]),
    ] {
        let file = if name == "budget" {
            format!("{key} = {in_file}")
        } else {
            format!("{key} = '{in_file}'")
        };
        let (variable, flag) =
            (format!("PLANTAIL_{}", name.to_uppercase().replace('-', "_")), format!("--{name}"));
        let resolved = async |set, flags| {
            value(&resolve(&file, &[(&variable, set)], flags).await.unwrap(), key)
        };
        assert_eq!(resolved("", &[]).await, in_file, "an empty variable is not set");
        assert_eq!(resolved(in_variable, &[]).await, in_variable);
        let flags = [&*flag, in_flag];
        if !in_flag.is_empty() {
            assert_eq!(resolved(in_variable, &flags).await, in_flag);
        }
    }
}

#[tokio::test]
async fn by_default_it_listens_on_loopback_and_each_api_has_its_own_vendor() {
    let settings = resolve("", &[("PLANTAIL_CONFIG", "")], &[]).await.unwrap();
    assert_eq!(value(&settings, "listen"), "127.0.0.1:8787");
    assert_has(&settings, "# upstream: https://api.openai.com/v1 (chat, responses)\n");
    assert_has(&settings, "# upstream: https://api.anthropic.com/v1 (messages)\n");
    assert_eq!(
        resolve(&settings, &[], &[]).await.unwrap(),
        settings,
        "what it prints is a configuration"
    );
}

#[tokio::test]
async fn a_file_is_read_as_people_and_their_editors_write_it() {
    let file = "# é\r\nlisten = 'localhost:81'\r\nplan_dir = 'plans'\r\n[limits]\r\nidle_time = '1h 30m'\r\nbuffered = '1 GiB'";
    let utf16 = |unit: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{file}").encode_utf16().flat_map(unit).collect::<Vec<_>>()
    };
    for bytes in [
        file.into(),
        format!("\u{feff}{file}").into_bytes(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ] {
        let settings = resolve(bytes, &[], &[]).await.unwrap();
        let values = ["listen", "plan_dir", "limits.idle_time", "limits.buffered"]
            .map(|key| value(&settings, key));
        assert_eq!(values, ["127.0.0.1:81", "etc/plans", "1h 30m", "1.0 GiB"]);
    }
    assert_eq!(value(&resolve("listen = 81", &[], &[]).await.unwrap(), "listen"), "127.0.0.1:81");
}

#[tokio::test]
async fn a_wrong_setting_is_named_and_a_secret_never_shown() {
    for (file, variable, cause) in [
        (
            "\n[limits]\nidle_tim = '1s'",
            ("A", ""),
            "etc/plantail.toml, line 3: unknown field `idle_tim`, expected one of",
        ),
        ("[limits]\nidle_time = 30", ("A", ""), "line 2: expected a time with its unit"),
        ("[limits]\nbuffered = '0MiB'", ("A", ""), "limits.buffered must be more than zero"),
        (
            "upstream = 'http://127.0.0.1:1/v1/chat/completions'",
            ("A", ""),
            "end it before /chat/completions",
        ),
        ("upstream = 'http://me:SECRET@127.0.0.1'", ("A", ""), "key_env"),
        ("admin_token = 'SECRET'", ("A", ""), "at least 16"),
        ("admin_token = SECRET", ("A", ""), "line 1"),
        ("tenant = 'single'", ("PLANTAIL_LISTEN", "0.0.0.0:1"), "loopback"),
        ("", ("PLANTAIL_BUDGET", "63"), "the least is 64"),
        ("", ("PLANTAIL_TENANT", "all"), "PLANTAIL_TENANT"),
        ("", ("PLANTAIL_LOG", "loud"), "log.level"),
        ("", ("PLANTAIL_STORE", "mysql://me:SECRET@127.0.0.1"), "postgres://"),
        ("", ("PLANTAIL_CONFIG", "missing.toml"), "cannot read missing.toml"),
    ] {
        let complaint = resolve(file, &[variable], &[]).await.unwrap_err();
        assert!(complaint.contains(cause) && !complaint.contains("SECRET"), "{complaint}");
    }
    let file = "admin_token = 'SECRET-of-sixteen'\nupstream = '127.0.0.1:1?key=SECRET'\nstore.url = 'postgres://me:SECRET@127.0.0.1'";
    assert!(!resolve(file, &[], &[]).await.unwrap().contains("SECRET"));
}
