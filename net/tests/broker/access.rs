use std::fmt::Write;
use std::sync::{Arc, Mutex};

use tickwright_net::{Broker, BrokerConfig};
use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};

use crate::support::*;

/// All that any crate logs, at any level.
#[derive(Clone, Default)]
struct Log(Arc<Mutex<String>>);

impl Log {
    fn has(&self, text: &str) -> bool {
        self.0.lock().unwrap().contains(text)
    }
}

impl tracing::Subscriber for Log {
    fn enabled(&self, _: &tracing::Metadata<'_>) -> bool {
        true
    }

    fn event(&self, event: &tracing::Event<'_>) {
        event.record(&mut |_: &Field, value: &dyn std::fmt::Debug| {
            writeln!(self.0.lock().unwrap(), "{value:?}").unwrap()
        });
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

#[test]
fn credentials_and_tls_come_from_the_config_and_reach_no_log() {
    let (log, folder) = (Log::default(), tempfile::tempdir().unwrap());
    tracing::subscriber::set_global_default(log.clone()).unwrap();
    let write = |name, text: &str| {
        std::fs::write(folder.path().join(name), text).unwrap();
        folder.path().join(name).display().to_string()
    };
    let [own, other] =
        [(); 2].map(|()| rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap());
    let (certificate, key) = (
        write("own.pem", &own.cert.pem()),
        write("key.pem", &own.signing_key.serialize_pem()),
    );
    let nats = Nats::start(
        0,
        &[
            "--user",
            "ops",
            "--pass",
            "hunter@2",
            "--tlsverify",
            "--tlscert",
            &certificate,
            "--tlskey",
            &key,
            "--tlscacert",
            &certificate,
        ],
    );
    let file = write(
        "nats.toml",
        "user = 'ops'\npassword = 'hunter@2'\nroot_certificates = 'own.pem'\nclient_certificate = 'own.pem'\nclient_key = 'key.pem'",
    );
    let with_url = |password| {
        let config = BrokerConfig::new(format!("nats://ops:{password}@127.0.0.1:{}", nats.port));
        config
            .client_certificate(&certificate, &key)
            .root_certificates(&certificate)
    };
    let good = nats.config().read(file).unwrap();
    let mistrustful = good
        .clone()
        .root_certificates(write("other.pem", &other.cert.pem()));
    let brokers = [
        good.clone(),
        with_url("hunter%402"),
        with_url("hunter3"),
        mistrustful,
        good.user_and_password("", "").token("hunter4"),
    ]
    .map(|config| Broker::start(config).unwrap());
    let mut parties = brokers.each_ref().map(Party::new::<Number>);
    connect(&mut parties[..2]);
    parties[0].publish(1..2);

    until(&mut parties, |parties| {
        parties[1].world.numbers == [1]
            && log.has("broker: \"authorization violation")
            && log.has("broker: \"IO error: invalid peer certificate")
    });
    assert!(
        parties[2..]
            .iter()
            .all(|party| party.link.stats().connections == 0)
    );
    assert!(!log.has("hunter"));
}
