//! Many servers behind one transport, on real time.

use std::sync::Arc;

use tickwright::{Kernel, Receiver};
use tickwright_net::{
    DualClient, DualServer, Ending, Identity, LineId, NetworkThread, SocketConfig, Switchboard,
    TcpTransport, Transport,
};

use crate::game::Heard::*;
use crate::game::*;
use crate::rig::*;
use crate::threads::{Party, until};

fn party() -> Party {
    let mut party = Party(Kernel::builder().build().unwrap(), World::default());
    listen(&mut party.0);
    party
}

fn join(
    parties: &mut Vec<Party>,
    token: &str,
    transport: impl Transport + 'static,
) -> NetworkThread {
    let client = parties.push_mut(party());
    builder()
        .token(token)
        .client(&mut client.0)
        .unwrap()
        .spawn(transport)
        .unwrap()
}

fn ending(party: &Party) -> Option<&Ending> {
    party.1.heard.iter().find_map(|heard| match heard {
        (_, Closed(ending)) => Some(ending),
        _ => None,
    })
}

#[test]
fn each_client_reaches_the_server_that_its_token_names_and_one_that_ends_takes_only_its_own() {
    let (identity, config) = (Identity::generate().unwrap(), SocketConfig::default());
    let listener =
        DualServer::listen("127.0.0.1:0".parse().unwrap(), &identity, config.clone()).unwrap();
    let (address, pin) = (listener.local_address().unwrap(), identity.fingerprint());
    let loads = Arc::new(std::sync::Mutex::new(Vec::new()));
    let seen = loads.clone();
    let switchboard = Switchboard::spawn(listener, move |join, lines| {
        *seen.lock().unwrap() = Vec::from_iter(lines.iter().map(|line| (line.id.0, line.peers)));
        String::from_utf8_lossy(join.token)
            .parse()
            .map(LineId)
            .map_err(|_| "no ticket".to_owned())
    })
    .unwrap();
    // Nobody reads this one.
    let _stuck = switchboard.line(LineId(2));
    let (mut parties, mut threads) = (vec![party(), party()], Vec::new());
    for (number, Party(kernel, world)) in (0..).zip(&mut parties) {
        threads.push(
            builder()
                .server(kernel, describe)
                .unwrap()
                .spawn(switchboard.line(LineId(number)))
                .unwrap(),
        );
        (0..=number).for_each(|_| {
            _ = world
                .things
                .insert(kernel.create_object().unwrap(), Thing::unit())
        });
    }
    let dual = || DualClient::connect(address, pin, config.clone()).unwrap();
    let mut tcp = TcpTransport::new(config.clone()).unwrap();
    tcp.connect(address, pin).unwrap();
    threads.extend([
        join(&mut parties, "0", dual()),
        join(&mut parties, "1", dual()),
        join(&mut parties, "1", tcp),
    ]);
    threads.extend(["9", "", "2"].map(|token| join(&mut parties, token, dual())));
    let ghosts = |parties: &[Party]| {
        Vec::from_iter(parties[2..5].iter().map(|client| client.1.ghosts.len()))
    };
    until(&mut parties, |parties| {
        ghosts(parties) == [1, 2, 2] && parties[5..7].iter().all(|client| ending(client).is_some())
    });
    assert_eq!(
        ending(&parties[5]),
        Some(&Ending::Refused("there is no such match".into()))
    );
    assert_eq!(
        ending(&parties[6]),
        Some(&Ending::Refused("no ticket".into()))
    );

    drop(threads.remove(0));
    // More than a line takes at once.
    parties[1]
        .0
        .send(Receiver::Everyone, Bulk(2, None, vec![0; 3_000_000]))
        .unwrap();
    until(&mut parties, |parties| {
        ending(&parties[2]).is_some()
            && parties[3..5].iter().all(|client| {
                client
                    .1
                    .heard
                    .iter()
                    .any(|(_, heard)| *heard == Note("bulk", 2, 3_000_000))
            })
    });
    assert_eq!(
        ending(&parties[2]),
        Some(&Ending::ByPeer("the match has ended".into()))
    );
    threads.push(join(&mut parties, "0", dual()));
    until(&mut parties, |parties| ending(&parties[8]).is_some());
    let loads = loads.lock().unwrap().clone();
    assert!(loads.len() == 2 && loads[0] == (1, 2), "{loads:?}");

    let mut late = switchboard.line(LineId(7));
    switchboard.stop().unwrap();
    assert!(late.update(TICK).is_err());
}
