//! Who may read `/metrics`. They matter most when the store is down, and then no key can be looked up.

use std::{net::IpAddr, time::Duration};

use dashmap::DashSet;
use http::request::Parts;

use super::{Access, Code, Gate, Problem, credentials};

const PATIENCE: Duration = Duration::from_secs(2);
const MAX_REMEMBERED: usize = 64;

/// Hashes of the credentials that were good when they were last looked up.
#[derive(Default)]
pub(super) struct Scrapers(DashSet<blake3::Hash>);

impl Gate {
    pub async fn check_scraper(
        &self,
        request: &Parts,
        peer: IpAddr,
        is_loopback: bool,
    ) -> Result<(), Problem> {
        if is_loopback {
            _ = tokio::time::timeout(PATIENCE, self.look_for_keys()).await;
            if !self.store.is_known_to_have_keys() {
                return Ok(());
            }
        }
        let remembered = &self.scrapers.0;
        let hash = blake3::hash(&credentials::find(request).join(&b'\n'));
        let stalled = |_| {
            Err(Code::StoreUnavailable
                .because("the store is too slow to check this key")
                .retry_after(1))
        };
        let found = tokio::time::timeout(PATIENCE, self.identify(request, peer, None))
            .await
            .unwrap_or_else(stalled);
        match found.map(|caller| caller.access) {
            Ok(Access::Admin | Access::Key(..) | Access::Metrics(_)) => {
                if remembered.len() >= MAX_REMEMBERED {
                    remembered.clear();
                }
                remembered.insert(hash);
                Ok(())
            }
            Ok(_) => {
                Err(Code::Unauthorized.because("/metrics needs the admin token or a gateway key"))
            }
            Err(problem)
                if problem.code == Code::StoreUnavailable && remembered.contains(&hash) =>
            {
                Ok(())
            }
            Err(problem) => {
                remembered.remove(&hash);
                Err(problem)
            }
        }
    }
}
