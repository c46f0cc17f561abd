//! Connecting to PostgreSQL, and doing without it.

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use super::{Cluster, cluster::PASSWORD, config_for};
use crate::{gateway::operator::*, support::*};

async fn assert_refused(config: &str, reason: &str) {
    let ran = Operator::new(config).run(&["sessions"]).await;
    ran.assert_refused(reason);
    assert!(!ran.stderr.contains(PASSWORD), "{ran:?}");
}

fn authority(name: &str) -> CertifiedIssuer<'static, KeyPair> {
    let mut parameters = CertificateParams::default();
    parameters.distinguished_name.push(DnType::CommonName, name);
    parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    CertifiedIssuer::self_signed(parameters, KeyPair::generate().unwrap()).unwrap()
}

#[tokio::test]
#[cfg_attr(not(has_postgres), ignore = "needs PLANTAIL_TEST_POSTGRES_BIN")]
async fn tls_needs_a_trusted_certificate_for_the_host() {
    let cluster = Cluster::start().await;
    let (url, dir) = (cluster.url(), tempfile::tempdir().unwrap());
    assert_refused(&config_for(&format!("{url}?sslmode=require")), "server does not support TLS").await;

    let (ours, key) = (authority("ours"), KeyPair::generate().unwrap());
    let certificate = CertificateParams::new(["127.0.0.1".into()]).unwrap().signed_by(&key, &ours).unwrap();
    cluster.require_tls(&certificate.pem(), &key.serialize_pem()).await;
    let trusting = |authority: &CertifiedIssuer<'_, KeyPair>, url: &str| {
        std::fs::write(dir.path().join("ca.pem"), authority.pem()).unwrap();
        format!("ca_file = {:?}\n{}", dir.path().join("ca.pem"), config_for(url))
    };
    for options in ["", "?sslmode=require&channel_binding=require", "?sslmode=verify-full"] {
        let mut agent =
            Rig::configured(&trusting(&ours, &format!("{url}{options}"))).await.agent(Api::Chat, true);
        agent.say("Go", [plan(&["a"]), work()]).await;
        assert_eq!(agent.stored_plan().await, ["a"]);
    }
    assert_refused(&config_for(&url), "set ca_file").await;
    assert_refused(&trusting(&authority("another"), &url), "UnknownIssuer").await;
    let misnamed = url.replace("127.0.0.1", "localhost") + "?hostaddr=127.0.0.1";
    assert_refused(&trusting(&ours, &misnamed), "not valid for name").await;
    assert_refused(&trusting(&ours, &format!("{url}?sslmode=disable")), "no encryption").await;
}

#[tokio::test]
#[cfg_attr(not(has_postgres), ignore = "needs PLANTAIL_TEST_POSTGRES_BIN")]
async fn a_database_that_cannot_be_used_is_refused_by_its_cause() {
    let cluster = Cluster::start().await;
    let url = cluster.url();
    cluster.query("CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0").await;
    for (url, reason) in [
        (url.replace(PASSWORD, &format!("{PASSWORD}x")), "password authentication failed"),
        (url.replace(PASSWORD, &format!("x@{PASSWORD}")), "write %40"),
        (format!("{url}?sslrootcert=ca.pem"), "ca_file"),
        (format!("{url}?sslmod=require"), "sslmod"),
        (cluster.url_of("missing"), "\"missing\" does not exist"),
        (cluster.url_of("latin"), "LATIN1"),
    ] {
        assert_refused(&config_for(&url), reason).await;
    }

    // Another program's tables are left alone, and a schema of our own avoids them.
    cluster.query("CREATE TABLE sessions (id INT); CREATE SCHEMA plans").await;
    assert_refused(&config_for(&url), "\"sessions\" already exists").await;
    let apart = config_for(&format!("{url}?options=-csearch_path%3Dplans"));
    Operator::new(&apart).ok(&["sessions"]).await;
    cluster.query("INSERT INTO plans.plantail_migrations SELECT generate_series(1000, 2000)").await;
    assert_refused(&apart, "upgrade plantail").await;
}

#[tokio::test]
#[cfg_attr(not(has_postgres), ignore = "needs PLANTAIL_TEST_POSTGRES_BIN")]
async fn while_it_is_down_turns_are_refused_or_bypassed_and_keys_are_not_guessed_at() {
    let cluster = Cluster::start().await;
    let config = config_for(&cluster.url());
    let rig = Rig::configured(&format!("{config}[log]\nlevel = \"debug\"")).await;
    let bypassing = Rig::configured(&format!("{config}on_failure = \"bypass\"")).await;
    let mut agent = rig.agent(Api::Chat, true);
    agent.say("Go", [plan(&["a"]), work()]).await;
    let status = async |rig: &Rig, path| http::get(&rig.proxy.url(path)).send().await.status;

    cluster.shut_down().await;
    assert_eq!(refused(&agent, 503, "plantail_store_unavailable").await.header("retry-after"), Some("1"));
    assert_eq!([status(&rig, "/healthz").await, status(&rig, "/readyz").await], [200, 503]);
    let mut bypassed = bypassing.agent(Api::Chat, true);
    bypassed.say("Go", [work()]).await;
    assert_eq!(bypassed.last_round().tool_names(), ["shell"]);
    assert_eq!(status(&bypassing, "/readyz").await, 200);

    cluster.resume().await;
    agent.go_on([work()]).await;
    agent.assert_ends_with(&["a"]);
    agent.assert_append_only();

    let key = Operator::of(&rig.proxy).add_key(&["alice"]).await;
    refused(&bypassed, 401, "plantail_unauthorized").await;
    cluster.crash().await;
    refused(&bypassed, 401, "plantail_unauthorized").await;
    refused(&keyed(bypassed, &key), 503, "plantail_store_unavailable").await;
    assert!(
        rig.proxy.whole_log().await.contains("the store failed")
            && !rig.proxy.whole_log().await.contains(PASSWORD)
    );
}
