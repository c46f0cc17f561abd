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

async fn assert_opens(config: &str) {
    let ran = Operator::new(config).run(&["sessions"]).await;
    assert!(ran.worked, "{config}: {ran:?}");
}

/// The cluster under a name that is not this machine's. With `hostaddr`, nobody looks that name up.
fn elsewhere(cluster: &Cluster, name: &str) -> String {
    cluster.url().replace("127.0.0.1", name) + "?hostaddr=127.0.0.1"
}

#[tokio::test]
#[cfg_attr(not(has_postgres), ignore = "needs PLANTAIL_TEST_POSTGRES_BIN")]
async fn a_server_without_tls_is_used_only_on_this_machine_or_when_the_mode_allows_it() {
    let cluster = Cluster::start().await;
    let url = elsewhere(&cluster, "db.invalid");
    assert_opens(&config_for(&cluster.url())).await;
    assert_refused(&config_for(&url), "put sslmode=disable").await;
    for mode in ["disable", "allow", "prefer"] {
        assert_opens(&config_for(&format!("{url}&sslmode={mode}"))).await;
    }
    for mode in ["require", "verify-full"] {
        assert_refused(
            &config_for(&format!("{}?sslmode={mode}", cluster.url())),
            "does not support TLS",
        )
        .await;
    }
}

#[tokio::test]
#[cfg_attr(not(has_postgres), ignore = "needs PLANTAIL_TEST_POSTGRES_BIN")]
async fn each_mode_checks_what_it_does_in_libpq() {
    let (cluster, dir) = (Cluster::start().await, tempfile::tempdir().unwrap());
    let (issuer, key) = (authority("ours"), KeyPair::generate().unwrap());
    let certificate =
        CertificateParams::new(["db.invalid".into()]).unwrap().signed_by(&key, &issuer).unwrap();
    cluster.require_tls(&certificate.pem(), &key.serialize_pem()).await;
    let [ours, other] =
        [("ours", issuer), ("other", authority("other"))].map(|(name, authority)| {
            std::fs::write(dir.path().join(name), authority.pem()).unwrap();
            dir.path().join(name).display().to_string()
        });
    let (named, misnamed) =
        (elsewhere(&cluster, "db.invalid"), elsewhere(&cluster, "other.invalid"));
    for (url, refusal) in [
        (cluster.url(), None),
        (named.clone(), Some("sslrootcert or ca_file")),
        (format!("{named}&sslrootcert={ours}"), None),
        (format!("{misnamed}&sslrootcert={ours}"), Some("not valid for name")),
        (format!("{named}&sslmode=disable"), Some("no encryption")),
        (format!("{misnamed}&sslmode=allow"), None),
        (format!("{misnamed}&sslmode=prefer"), None),
        (format!("{misnamed}&sslmode=require&channel_binding=require"), None),
        (format!("{misnamed}&sslmode=require&sslrootcert={ours}"), None),
        (format!("{named}&sslmode=require&sslrootcert={other}"), Some("UnknownIssuer")),
        (format!("{misnamed}&sslmode=verify-ca&sslrootcert={ours}"), None),
        (format!("{named}&sslmode=verify-ca&sslrootcert={other}"), Some("UnknownIssuer")),
        (format!("{named}&sslmode=verify-ca"), Some("needs sslrootcert")),
        (format!("{named}&sslmode=verify-full&sslrootcert={ours}"), None),
        (format!("{misnamed}&sslmode=verify-full&sslrootcert={ours}"), Some("not valid for name")),
        (format!("{named}&sslrootcert=system"), Some("UnknownIssuer")),
        (format!("{named}&sslmode=require&sslrootcert=system"), Some("needs sslmode=verify-full")),
        (cluster.url().replace(PASSWORD, "wrong"), Some("password authentication failed")),
    ] {
        match refusal {
            None => assert_opens(&config_for(&url)).await,
            Some(reason) => assert_refused(&config_for(&url), reason).await,
        }
    }
    let mut agent = Rig::configured(&format!("ca_file = {ours:?}\n{}", config_for(&named)))
        .await
        .agent(Api::Chat, true);
    agent.say("Go", [plan(&["a"]), work()]).await;
    assert_eq!(agent.stored_plan().await, ["a"]);

    cluster.offer_tls(&certificate.pem(), &key.serialize_pem(), "hostnossl").await;
    assert_opens(&config_for(&format!("{named}&sslmode=prefer"))).await;
    assert_refused(&config_for(&format!("{named}&sslrootcert={ours}")), "pg_hba.conf").await;
}

#[tokio::test]
#[cfg_attr(not(has_postgres), ignore = "needs PLANTAIL_TEST_POSTGRES_BIN")]
async fn variables_give_what_the_url_leaves_out() {
    let (cluster, upstream) =
        (Cluster::start().await, Upstream::replying(Vec::new()).await.unwrap());
    let launch = |url: &str| Launch::new(&upstream.url()).config(&config_for(url));
    let without_password = cluster.url().replace(&format!(":{PASSWORD}"), "");
    assert!(launch(&without_password).refusal().await.contains("password missing"));
    launch(&without_password).variable("PGPASSWORD", PASSWORD).start().await;
    launch(&cluster.url()).variable("PGPASSWORD", "wrong").start().await;
    assert!(
        launch(&cluster.url()).variable("PGSSLMODE", "require").refusal().await.contains("TLS")
    );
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
        (format!("{url}?sslrootcert=ca.pem"), "cannot read certificates from ca.pem"),
        (format!("{url}?sslmode=required"), "sslmode is one of"),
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
    assert_eq!(
        refused(&agent, 503, "plantail_store_unavailable").await.header("retry-after"),
        Some("1")
    );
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
