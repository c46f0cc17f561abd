//! `plantail demo`.

use tempfile::TempDir;

use super::kit::*;
use crate::support::*;

#[tokio::test]
async fn the_demo_says_that_it_is_scripted_and_leaves_nothing() {
    let home = TempDir::new().unwrap();
    let mut demo = Proxy::command(home.path());
    demo.arg("demo").env("TMPDIR", home.path());
    let output = output(demo).await;
    let shown = text(&output.stdout);
    assert!(output.status.success() && output.stderr.is_empty(), "{}", text(&output.stderr));
    assert_has(&shown, "scripted");
    assert_has(shown.split_once("compacts its context").unwrap().1, "<plan-status>");
    assert_eq!(home.path().read_dir().unwrap().count(), 0);
}
