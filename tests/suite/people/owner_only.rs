//! The files that hold a plan or a log are for their owner only.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use super::{laptop::*, *};

fn is_private(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|metadata| metadata.permissions().mode() & 0o077 == 0)
}

fn open_to_all(path: &Path) {
    let mode = fs::metadata(path).unwrap().permissions().mode();
    fs::set_permissions(path, PermissionsExt::from_mode(mode | 0o044)).unwrap();
}

#[tokio::test]
async fn the_copies_in_the_plan_directory_are_even_if_they_were_not() {
    let dir = tempfile::tempdir().unwrap();
    let rig = Rig::with(|launch| launch.flags(&["--plan-dir", dir.path().to_str().unwrap()])).await;
    let folder = dir.path().join(&planned(&rig, &["A"]).await.session);
    let paths = [folder.join("todo.md"), folder];
    let until_private = async || {
        eventually("private copies", async || {
            paths.iter().all(|path| is_private(path)).then_some(())
        })
        .await;
    };
    until_private().await;
    rig.proxy.kill();
    paths.iter().for_each(|path| open_to_all(path));
    rig.proxy.restart().await;
    until_private().await;
}

#[tokio::test]
async fn the_log_of_runs_is_even_if_it_was_not() {
    let laptop = Laptop::new().await;
    let log = laptop.home.path().join("data/run.log");
    for _ in 0..2 {
        laptop.ok("", &["run", "--data-dir", "data", "--", "true"]).await;
        assert!(is_private(&log));
        open_to_all(&log);
    }
}

#[tokio::test]
async fn the_file_that_is_edited_is_however_the_editor_saves_it() {
    let mut laptop = Laptop::new().await;
    let editor = r#"sh -c 'ls -ld $0 ${0%/*}; rm $0; umask 0; echo Only prose > $0'"#;
    laptop
        .variables
        .extend([("EDITOR", editor.into()), ("TMPDIR", laptop.home.path().display().to_string())]);
    let ended = laptop.start("billing", &["edit"]).end("").await;
    assert_has(&ended.stdout, &["drwx------", "-rw-------"]);
    assert!(is_private(Path::new(ended.stderr.trim().rsplit_once("Your text is in ").unwrap().1)));
}
