//! Once warm, nothing between a mark and a client's listener allocates.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tickwright::{DirtyMask, Event, Kernel, ObjectId, Receiver};
use tickwright_net::{
    Direction, Endpoint, Focus, Ghost, GhostUpdated, Interned, MemoryTransport, Rpc, Schema,
    Transport,
};

#[derive(Ghost, Clone, Default)]
#[ghost(name = "mover")]
struct Mover {
    position: [f32; 2],
    leader: ObjectId,
    #[ghost(with = Interned)]
    team: std::sync::Arc<str>,
}

#[derive(Event, Clone, Serialize, Deserialize)]
#[event(name = "bump", codec)]
struct Bump(#[event(target)] ObjectId);

#[test]
fn moving_spawning_scoping_rpcs_and_loss_allocate_nothing_once_warm() {
    let schema = Schema::new()
        .ghost::<Mover>(Direction::ToClients)
        .rpc::<Bump>(Rpc::ordered(Direction::ToClients));
    let (mut server, mut client) = (
        Kernel::<Vec<Mover>>::builder().build().unwrap(),
        Kernel::<u32>::builder().build().unwrap(),
    );
    let mut server_end =
        (Endpoint::builder(schema.clone()).server(&mut server, |movers, object, description| {
            let mover = &movers[object.index()];
            description.ghost(mover).at(mover.position);
        }))
        .unwrap();
    let mut client_end = Endpoint::builder(schema).client(&mut client).unwrap();
    client.on(|cx, _: &GhostUpdated<Mover>| *cx.world += 1);
    let (mut listener, mut link) = (MemoryTransport::new(), MemoryTransport::new());
    link.connect(&listener.address());
    let mut objects = [(); 200].map(|()| server.create_object().unwrap());
    let mut movers = vec![
        Mover {
            team: "red".into(),
            ..Mover::default()
        };
        200
    ];
    let (mut updates, mut tick, mut lost) = (0, 0, Vec::with_capacity(2048));
    let mut run = |ticks: usize| {
        for _ in 0..ticks {
            tick += 1;
            server.destroy_object(objects[tick % 200]);
            objects[tick % 200] = server.create_object().unwrap();
            for (index, mover) in movers.iter_mut().enumerate() {
                (mover.position, mover.leader) = (
                    [((tick + index * 7) % 200) as f32, 0.0],
                    objects[(index + 1) % 200],
                );
                server.mark_dirty(objects[index], DirtyMask::ALL);
            }
            assert!(
                server
                    .send(
                        Receiver::Everyone,
                        Focus::at([(tick % 100) as f32, 0.0], [32.0; 2])
                    )
                    .is_ok()
            );
            assert!(
                server
                    .send(Receiver::Everyone, Bump(objects[tick * 3 % 200]))
                    .is_ok()
            );
            server.step(&mut movers, server.period());
            let now = Duration::from_millis(16 * tick as u64);
            server_end.update(&mut listener, now).unwrap();
            (tick % 10 == 0).then(|| link.receive(&mut lost));
            client_end.update(&mut link, now).unwrap();
            client.step(&mut updates, client.period());
        }
    };
    run(4000);
    assert_eq!(allocation_counter::measure(|| run(600)).count_total, 0);
    assert!(
        updates > 100_000
            && server_end
                .stats(tickwright::ClientId(0))
                .unwrap()
                .packets_lost
                > 400
    );
}
