//! A `.creds` file. The client could read it too, but would link 700 KiB of regular expressions to do so.

use std::sync::Arc;

use async_nats::{AuthError, ConnectOptions};
use nkeys::KeyPair;

pub(super) struct Credentials {
    jwt: String,
    key: Arc<KeyPair>,
}

impl Credentials {
    /// The JWT and then the key's seed each stand alone between two lines like `-----BEGIN NATS USER JWT-----`.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let opens = |line: &str| {
            line.strip_suffix("---")
                .is_some_and(|rest| rest.contains("---"))
        };
        let closes = |line: &str| line.starts_with("---") && opens(line);
        let is_a_word = |line: &str| {
            !line.is_empty()
                && line
                    .chars()
                    .all(|c| c.is_alphanumeric() || "_-.=".contains(c))
        };
        let lines = Vec::from_iter(text.lines());
        let mut marked = (lines.windows(3))
            .filter(|three| opens(three[0]) && is_a_word(three[1]) && closes(three[2]))
            .map(|three| three[1]);
        Some(Self {
            jwt: marked.next()?.to_owned(),
            key: KeyPair::from_seed(marked.next()?).ok()?.into(),
        })
    }

    pub(super) fn options(&self) -> ConnectOptions {
        let key = self.key.clone();
        ConnectOptions::with_jwt(self.jwt.clone(), move |nonce| {
            std::future::ready(key.sign(&nonce).map_err(AuthError::new))
        })
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;
    use std::time::Duration;

    use super::*;

    fn file() -> String {
        let key = KeyPair::new_from_raw(nkeys::KeyPairType::User, [7; 32]).unwrap();
        format!(
            "-----BEGIN NATS USER JWT-----\neyJ0.eX-A_i.Oi=\n------END NATS USER JWT------\n\n*** IMPORTANT ***\nA secret.\n\n\
             -----BEGIN USER NKEY SEED-----\n{}\n------END USER NKEY SEED------\n\n***\n",
            key.seed().unwrap()
        )
    }

    /// What a client says to a broker that asks it to sign something.
    fn login(options: ConnectOptions) -> String {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("nats://{}", listener.local_addr().unwrap());
        let broker = std::thread::spawn(move || {
            let (mut client, mut line) = (listener.accept().unwrap().0, String::new());
            client
                .set_read_timeout(Some(Duration::from_secs(60)))
                .unwrap();
            client
                .write_all(b"INFO {\"auth_required\":true,\"nonce\":\"abc\"}\r\n")
                .unwrap();
            BufReader::new(client).read_line(&mut line).unwrap();
            line
        });
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        // The broker hangs up without an answer.
        let _ = runtime
            .enable_all()
            .build()
            .unwrap()
            .block_on(options.connect(url));
        broker.join().unwrap()
    }

    #[test]
    fn it_logs_in_as_the_clients_own_reading_of_the_file_does() {
        let expected = login(ConnectOptions::with_credentials(&file()).unwrap());
        assert!(
            expected.contains("eyJ0.eX-A_i.Oi=") && expected.contains("\"sig\":\""),
            "{expected}"
        );
        let without_an_end = file().replace("\n\n***\n", "");
        for text in [file(), file().replace('\n', "\r\n"), without_an_end] {
            assert_eq!(
                login(Credentials::parse(&text).unwrap().options()),
                expected
            );
        }
    }

    #[test]
    fn a_file_without_both_parts_is_refused() {
        for (old, new) in [
            ("eyJ0", "e y"),
            ("\nSU", "\nXU"),
            ("------END USER", "END USER"),
        ] {
            assert!(
                Credentials::parse(&file().replace(old, new)).is_none(),
                "{new}"
            );
        }
        assert!(Credentials::parse("").is_none());
    }
}
