//! `plantail demo`, and the picture of it in the README.

use tempfile::TempDir;

use super::kit::*;
use crate::support::*;

const PICTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/demo.svg");

async fn play(variables: &[(&str, &str)]) -> String {
    let home = TempDir::new().unwrap();
    let mut demo = Proxy::command(home.path());
    demo.arg("demo").env("TMPDIR", home.path()).envs(variables.iter().copied());
    let output = output(demo).await;
    assert!(output.status.success() && output.stderr.is_empty(), "{}", text(&output.stderr));
    assert_eq!(home.path().read_dir().unwrap().count(), 0, "it left files behind");
    text(&output.stdout)
}

#[tokio::test]
async fn the_demo_shows_a_cut_a_hand_over_and_a_false_tick_whatever_the_users_settings() {
    let shown =
        play(&[("PLANTAIL_SERVER", "http://127.0.0.1:1"), ("PLANTAIL_KEEPER", "proxy")]).await;
    let mut rest = &*shown;
    for part in [
        "scripted",
        "puts back",
        "another-agent",
        "Never touch",
        "Check failed",
        "[x] Write",
        "[x] Export",
    ] {
        rest = rest.split_once(part).unwrap_or_else(|| panic!("no {part:?} in\n{shown}")).1;
    }
}

async fn picture() -> String {
    anstyle_svg::Term::new().render_svg(&play(&[("CLICOLOR_FORCE", "1")]).await)
}

#[cfg(unix)]
#[tokio::test]
async fn the_picture_is_of_todays_demo() {
    let stored = std::fs::read_to_string(PICTURE).unwrap();
    assert!(stored == picture().await, "run `cargo test draw_the_demo -- --ignored`");
}

#[tokio::test]
#[ignore = "writes docs/demo.svg"]
async fn draw_the_demo() {
    std::fs::write(PICTURE, picture().await).unwrap();
}
