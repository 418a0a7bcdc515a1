//! Finding the other members of a cluster that speaks TLS.
//!
//! A broker before 2.12 lists them only in its greeting, ahead of the handshake. Anybody on the path could have
//! written that list, so the client ignores it. We use it, and have its members prove a configured name.

use async_nats::{Client, ServerAddr};
use tokio::time::sleep;

use super::link::{LinkTask, WATCH_PERIOD};
use super::tls::CertificateTrust;

impl LinkTask {
    pub(super) async fn follow_cluster(&self, client: &Client, trust: &CertificateTrust) {
        let mut listed = Vec::new();
        loop {
            let info = client.server_info();
            let has_tls = info.tls_required || self.settings.config.requires_tls;
            if has_tls && !info.connect_urls.is_empty() && info.connect_urls != listed {
                listed = info.connect_urls;
                self.adopt_members(client, trust, &listed).await;
            }
            sleep(WATCH_PERIOD).await;
        }
    }

    async fn adopt_members(&self, client: &Client, trust: &CertificateTrust, listed: &[String]) {
        let known = client.server_pool().await.unwrap_or_default();
        // The client has its names from the config, from inside TLS, or from us. An address proves nothing.
        let has_known_name = |member: &ServerAddr| {
            member.host().parse::<std::net::IpAddr>().is_err()
                && known.iter().any(|it| it.addr.host() == member.host())
        };
        let members = (listed.iter())
            .filter_map(|member| format!("tls://{member}").parse().ok())
            .filter(|member| has_known_name(member) || trust.add_unproven(member));
        let mut pool = self.settings.servers.clone();
        pool.extend(members);
        // It refuses only an empty pool, or one with WebSockets.
        let _ = client.set_server_pool(pool).await;
    }
}
