//! Many servers behind one transport, on real time.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tickwright::{Kernel, Receiver};
use tickwright_net::{
    DualClient, DualServer, Ending, Identity, LineId, NetworkThread, QuicTransport, Redirect,
    SocketConfig, Switchboard, TcpTransport, Transport,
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

#[test]
fn over_each_protocol_a_client_follows_a_redirect_and_resumes_on_its_own_line() {
    let (identity, config) = (Identity::generate().unwrap(), SocketConfig::default());
    let (any_port, pin) = ("127.0.0.1:0".parse().unwrap(), identity.fingerprint());
    let [lobby, port] =
        [(); 2].map(|()| DualServer::listen(any_port, &identity, config.clone()).unwrap());
    let [first, second] = [&lobby, &port].map(|port| port.local_address().unwrap());
    let switchboard = Switchboard::spawn(port, |join, _| match join.token {
        b"pass" => Ok(LineId(5)),
        _ => Err("no pass".to_owned()),
    });
    let (switchboard, mut servers) = (switchboard.unwrap(), [party(), party()]);
    (servers[0].0).on(move |cx, joined: &tickwright_net::Established| {
        (cx.send(joined.client, Redirect::to(second, pin).token("pass"))).unwrap()
    });
    let [doorman, game] = servers.each_mut().map(|Party(kernel, _)| {
        let builder = builder().grace(Duration::from_secs(3600));
        builder.server(kernel, describe).unwrap()
    });
    let _threads = [
        doorman.spawn(lobby),
        game.spawn(switchboard.line(LineId(5))),
    ];

    let mut quic = QuicTransport::bind(any_port, config.clone()).unwrap();
    quic.connect(first, pin).unwrap();
    let mut tcp = TcpTransport::new(config.clone()).unwrap();
    tcp.connect(first, pin).unwrap();
    let dual = DualClient::connect(first, pin, config).unwrap();
    let links: [Box<dyn Transport>; 3] = [Box::new(quic), Box::new(tcp), Box::new(dual)];
    for mut link in links {
        let (Party(mut kernel, mut world), start) = (party(), Instant::now());
        let (mut endpoint, mut now) = (builder().client(&mut kernel).unwrap(), Duration::ZERO);
        while world.heard.len() < 5 {
            assert!(start.elapsed().as_secs() < 60, "{:?}", world.heard);
            // Once it is in the game its time leaps, so that it takes the server for silent.
            now += Duration::from_millis(if world.heard.len() == 3 { 11_000 } else { 1 });
            endpoint.update(&mut link, now).unwrap();
            kernel.step(&mut world, TICK);
            (servers.iter_mut()).for_each(|Party(kernel, world)| _ = kernel.step(world, TICK));
            std::thread::sleep(Duration::from_millis(2));
        }
        let heard = Vec::from_iter(world.heard.into_iter().map(|(_, heard)| heard));
        assert_eq!(
            heard[1],
            Closed(Ending::Redirected(format!("{second}/{pin}")))
        );
        assert!(matches!(heard[2..], [Established(_), Interrupted, Resumed]));
    }
}
