//! Arguments are kept sealed, and results not at all.

use super::*;

const ARGUMENT: &str = "password-of-a-customer";
const RESULT: &str = "balance-of-a-customer";

async fn cut_after_secrets(rig: &Rig, api: Api) -> Trimmer {
    let mut client = Trimmer::new(rig.agent(api, true));
    client.turn_with_result([plan(&["Parse"]), job(ARGUMENT)], RESULT).await;
    client.turn([job("b")]).await;
    client.cut(0, 1);
    client
}

/// With the export, since in the files a turn's record is compressed.
async fn stored_bytes(rig: &Rig) -> String {
    let files = std::fs::read_dir(rig.proxy.data_dir()).unwrap();
    let bytes = files.filter_map(|file| std::fs::read(file.unwrap().path()).ok());
    String::from_utf8_lossy(&bytes.flatten().collect::<Vec<_>>()).into_owned()
        + &crate::gateway::operator::Operator::of(&rig.proxy).ok(&["export"]).await
}

#[tokio::test]
async fn neither_the_store_nor_the_api_nor_the_log_shows_them() {
    let rig = Rig::with(|launch| launch.variable("PLANTAIL_LOG", "trace")).await;
    let mut shown = String::new();
    for api in APIS {
        let mut client = cut_after_secrets(&rig, api).await;
        client.turn([work()]).await;
        assert_eq!(client.jobs(), [ARGUMENT, "b"]);
        for path in ["", "/turns", "/revisions"] {
            let path = format!("/sessions/{}{path}", client.agent.session);
            shown += &rig.proxy.admin("GET", &path).send().await.ok().to_string();
        }
        assert!(!stored_bytes(&rig).await.contains(&client.agent.key));
    }
    let stored = stored_bytes(&rig).await;
    assert!(stored.contains(r#"\"answered\""#), "the records are not where this looks");
    shown += &(stored + &rig.proxy.whole_log().await);
    assert!(!shown.contains(ARGUMENT) && !shown.contains(RESULT));
}

#[tokio::test]
async fn another_credential_of_the_same_tenant_cannot_open_them() {
    let rig = Rig::configured("tenant = \"single\"").await;
    let mut client = cut_after_secrets(&rig, Api::Chat).await;
    client.agent.key = "another-key-of-the-same-tenant".into();
    client.turn([job("c")]).await;
    assert_eq!(client.jobs(), ["b"]);
    client.agent.assert_ends_with(&["Parse"]);

    client.cut(0, 1);
    client.turn([work()]).await;
    assert_eq!(client.jobs(), ["b", "c"]);
}

#[tokio::test]
async fn one_setting_keeps_them_out_of_the_store() {
    let rig = Rig::configured("trail.enabled = false").await;
    let mut client = cut_after_secrets(&rig, Api::Chat).await;
    client.turn([work()]).await;
    assert_eq!(client.jobs(), ["b"]);
    assert!(!stored_bytes(&rig).await.contains("\"answered\""));
}
