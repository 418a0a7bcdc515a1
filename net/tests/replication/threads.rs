//! Endpoints on their own threads and real time.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tickwright::{Kernel, Receiver, Side};
use tickwright_net::{
    Disconnect, Ending, Identity, MemoryTransport, QuicTransport, SendRate, SocketConfig, WithLocal,
};

use crate::game::Heard::*;
use crate::game::*;
use crate::rig::*;

pub struct Party(pub Kernel<World>, pub World);

pub fn until(parties: &mut [Party], is_done: impl Fn(&[Party]) -> bool) {
    let start = Instant::now();
    while !is_done(parties) {
        assert!(
            start.elapsed() < Duration::from_secs(60),
            "it never happened"
        );
        std::thread::sleep(Duration::from_millis(2));
        parties
            .iter_mut()
            .for_each(|Party(kernel, world)| assert_eq!(kernel.step(world, TICK).faults, []));
    }
}

#[test]
fn a_listen_servers_own_client_and_a_remote_one_see_the_same() {
    let mut parties = [(); 3].map(|()| Party(Kernel::builder().build().unwrap(), World::default()));
    parties.iter_mut().for_each(|party| listen(&mut party.0));
    let (identity, any_port) = (
        Identity::generate().unwrap(),
        "127.0.0.1:0".parse().unwrap(),
    );
    let listener = QuicTransport::listen(any_port, &identity, SocketConfig::default()).unwrap();
    let (mut local, mut remote) = (
        MemoryTransport::new(),
        QuicTransport::bind(any_port, SocketConfig::default()).unwrap(),
    );
    remote
        .connect(listener.local_address().unwrap(), identity.fingerprint())
        .unwrap();
    let listener = WithLocal::new(listener);
    local.connect(&listener.local_address());
    let _threads = [
        builder()
            .server(&mut parties[0].0, describe)
            .unwrap()
            .spawn(listener)
            .unwrap(),
        builder()
            .client(&mut parties[1].0)
            .unwrap()
            .spawn(local)
            .unwrap(),
        builder()
            .client(&mut parties[2].0)
            .unwrap()
            .spawn(remote)
            .unwrap(),
    ];
    let unit = parties[0].0.create_object().unwrap();
    parties[0].1.things.insert(unit, Thing::unit());
    until(&mut parties, |parties| {
        parties[1..].iter().all(|client| client.1.ghosts.len() == 1)
    });

    let Party(server, world, ..) = &mut parties[0];
    server
        .send(Receiver::Everyone, Sure(1, Some(unit), vec![]))
        .unwrap();
    server
        .send(Receiver::Everyone, Bulk(2, None, vec![0; 3_000_000]))
        .unwrap();
    server.destroy_object(world, unit);
    until(&mut parties, |parties| {
        parties[1..].iter().all(|client| {
            client
                .1
                .heard
                .contains(&(Side::Server, Note("bulk", 2, 3_000_000)))
                && client.1.ghosts.is_empty()
        })
    });
    for client in &parties[1..] {
        let heard = client
            .1
            .heard
            .iter()
            .filter(|(_, heard)| !matches!(heard, Note("bulk", ..) | Updated(..)))
            .skip(2);
        assert_eq!(
            Vec::from_iter(heard.cloned()),
            [Note("sure", 1, 0), Removed(unit)].map(|heard| (Side::Server, heard))
        );
    }

    // QUIC takes this much at once, and would drop it on closing.
    parties.iter_mut().for_each(|party| party.1.heard.clear());
    parties[0]
        .0
        .send(Receiver::Everyone, Bulk(3, None, vec![0; 60_000]))
        .unwrap();
    parties[0]
        .0
        .send(Receiver::Everyone, Disconnect("game over".into()))
        .unwrap();
    until(&mut parties, |parties| {
        parties.iter().all(|party| party.1.heard.len() == 2)
    });
    let heard =
        parties.map(|party| Vec::from_iter(party.1.heard.into_iter().map(|(_, heard)| heard)));
    let at_a_client = [
        Note("bulk", 3, 60_000),
        Closed(Ending::ByPeer("game over".into())),
    ];
    assert_eq!(
        heard[0],
        [(); 2].map(|()| Closed(Ending::ByThisSide("game over".into())))
    );
    assert_eq!(heard[1..], [at_a_client.clone(), at_a_client]);
}

#[test]
fn a_pool_builds_the_same_packets_as_one_thread() {
    let pool = Arc::new(
        rayon::ThreadPoolBuilder::new()
            .num_threads(3)
            .build()
            .unwrap(),
    );
    let [alone, pooled] = [builder(), builder().pool(pool)].map(|server| {
        let (mut rig, (tell, told)) = (
            Rig::with(server.send_rate(SendRate::UNLIMITED), 6),
            std::sync::mpsc::channel(),
        );
        rig.server.wire.tamper = Some(Box::new(move |packet| tell.send(packet.clone()).unwrap()));
        (0..2000).for_each(|number| _ = rig.server.add(Thing::new(State::Flag(Flag(number)))));
        rig.run(3);
        assert!(
            rig.clients
                .iter()
                .all(|client| client.world.ghosts.len() == 2000)
        );
        Vec::from_iter(told.try_iter())
    });
    assert!(alone == pooled);
}
