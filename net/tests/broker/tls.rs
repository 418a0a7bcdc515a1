//! TLS to the broker, with the files and the clusters that operators have.

use std::fs;
use std::net::TcpListener;
use std::path::PathBuf;

use tempfile::TempDir;
use tickwright_net::{Broker, BrokerConfig};

use crate::support::*;

/// A self-signed certificate and its key, in files.
struct Papers(TempDir);

impl Papers {
    fn new(host: &str) -> Self {
        let made = rcgen::generate_simple_self_signed([host.to_owned()]).unwrap();
        let this = Self(tempfile::tempdir().unwrap());
        fs::write(this.certificate(), made.cert.pem()).unwrap();
        fs::write(this.key(), made.signing_key.serialize_pem()).unwrap();
        this
    }

    fn certificate(&self) -> PathBuf {
        self.0.path().join("certificate.pem")
    }

    fn key(&self) -> PathBuf {
        self.0.path().join("key.pem")
    }

    fn serve(&self, port: u16, flags: &[&str]) -> Nats {
        let [certificate, key] =
            [self.certificate(), self.key()].map(|it| it.display().to_string());
        let own = ["--tls", "--tlscert", &certificate, "--tlskey", &key];
        Nats::start(port, &[&own, flags].concat())
    }

    /// A broker that wants its clients to show this certificate too.
    fn serve_and_verify(&self, port: u16) -> Nats {
        let certificate = self.certificate().display().to_string();
        self.serve(port, &["--tlsverify", "--tlscacert", &certificate])
    }

    fn config(&self, nats: &Nats) -> BrokerConfig {
        nats.config()
            .root_certificates(self.certificate())
            .client_certificate(self.certificate(), self.key())
    }
}

fn connected(config: BrokerConfig) -> (Broker, [Party; 1]) {
    let broker = Broker::start(config).unwrap();
    let mut parties = [Party::new::<Number>(&broker)];
    connect(&mut parties);
    (broker, parties)
}

/// With two providers compiled in, the default is ambiguous, and asking for it panics.
#[test]
fn the_process_wide_crypto_provider_is_never_asked_for() {
    let papers = Papers::new("127.0.0.1");
    let nats = papers.serve_and_verify(0);
    connected(papers.config(&nats));
    assert!(rustls::crypto::CryptoProvider::get_default().is_none());
}

#[test]
fn pem_files_connect_however_they_were_saved() {
    let encodings: [fn(String) -> Vec<u8>; 2] = [String::into_bytes, |text| {
        text.encode_utf16().flat_map(u16::to_le_bytes).collect()
    }];
    for encode in encodings {
        let papers = Papers::new("127.0.0.1");
        let nats = papers.serve_and_verify(0);
        for path in [papers.certificate(), papers.key()] {
            let text = fs::read_to_string(&path).unwrap().replace('\n', "\r\n");
            fs::write(path, encode(format!("\u{feff}{text}"))).unwrap();
        }
        let (_broker, [party]) = connected(papers.config(&nats));
        assert_eq!(party.link.stats().connections, 1);
    }
}

#[test]
fn a_pem_file_that_could_never_connect_is_refused_at_the_start() {
    let [own, other] = ["127.0.0.1"; 2].map(Papers::new);
    let damaged = own.0.path().join("damaged.pem");
    let text = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
    fs::write(&damaged, text).unwrap();
    let plain = || BrokerConfig::new("tls://127.0.0.1:1");
    for (config, cause) in [
        (plain().root_certificates(own.key()), "no certificate"),
        (plain().root_certificates(damaged), "not valid"),
        (
            plain().client_certificate(own.certificate(), own.certificate()),
            "no private key",
        ),
        (
            plain().client_certificate(own.certificate(), other.key()),
            "not the key of",
        ),
    ] {
        let error = Broker::start(config).unwrap_err().to_string();
        assert!(error.contains(cause) && error.contains(".pem"), "{error}");
    }
}

#[test]
fn renewed_certificates_are_taken_at_the_next_connection() {
    let [old, new] = ["127.0.0.1"; 2].map(Papers::new);
    let nats = old.serve_and_verify(0);
    let ((_broker, mut parties), port) = (connected(old.config(&nats)), nats.port);
    fs::copy(new.certificate(), old.certificate()).unwrap();
    fs::copy(new.key(), old.key()).unwrap();
    drop(nats);
    let _nats = new.serve_and_verify(port);
    until(&mut parties, |parties| {
        parties[0].link.stats().connections == 2
    });
}

/// Two members, the first of which lists the second, and a file that trusts both.
fn cluster(papers: &[Papers; 2]) -> ([Nats; 2], PathBuf) {
    let free = TcpListener::bind("127.0.0.1:0").unwrap().local_addr();
    let route = format!("nats://{}", free.unwrap());
    let first = papers[0].serve(0, &["--cluster_name", "c", "--cluster", &route]);
    let any = "nats://127.0.0.1:-1";
    let second = papers[1].serve(
        0,
        &["--cluster_name", "c", "--cluster", any, "--routes", &route],
    );
    until(&mut [], |_| {
        let stream = std::net::TcpStream::connect(("127.0.0.1", first.port)).unwrap();
        let info = std::io::BufRead::lines(std::io::BufReader::new(stream)).next();
        (info.unwrap().unwrap()).contains(&format!("127.0.0.1:{}", second.port))
    });
    let roots = papers[0].0.path().join("roots.pem");
    let both = papers
        .each_ref()
        .map(|it| fs::read(it.certificate()).unwrap());
    fs::write(&roots, both.concat()).unwrap();
    ([first, second], roots)
}

#[test]
fn one_url_fails_over_to_the_rest_of_its_cluster() {
    for host in ["localhost", "127.0.0.1"] {
        let papers = [host; 2].map(Papers::new);
        let ([first, _second], roots) = cluster(&papers);
        let config = BrokerConfig::new(format!("tls://{host}:{}", first.port));
        let (_broker, mut parties) = connected(config.root_certificates(roots));
        drop(first);
        until(&mut parties, |parties| {
            parties[0].link.stats().connections == 2
        });
    }
}

#[test]
fn a_member_that_was_listed_in_the_clear_must_prove_the_configured_name() {
    let papers = ["localhost", "127.0.0.1"].map(Papers::new);
    let ([first, _second], roots) = cluster(&papers);
    let config = BrokerConfig::new(format!("tls://localhost:{}", first.port));
    let (_broker, mut parties) = connected(config.root_certificates(roots));
    drop(first);
    // Long enough for several attempts at each member.
    let mut steps = 0..500;
    until(&mut parties, |_| steps.next().is_none());
    assert_eq!(parties[0].link.stats().connections, 1);
}
