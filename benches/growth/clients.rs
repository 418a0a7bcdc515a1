//! A server's clients.

use std::time::{Duration, Instant};

use tickwright::{ClientId, Kernel, ObjectId, Rng};
use tickwright_net::{
    Direction, Endpoint, EndpointBuilder, Focus, Ghost, GhostCreated, GhostUpdated,
    MemoryTransport, Schema, SendRate,
};

use crate::{Fallible, ROUNDS, Round, Row, STEP};

pub const ROWS: &[Row] = &[
    ("an update, in one crowd", 40, |clients| updates(clients, 1)),
    ("an update, in an area each", 40, |clients| {
        updates(clients, clients)
    }),
    ("a join, as the objects grow", 5_000, joins),
];

#[derive(Ghost, Clone, Copy, Default)]
#[ghost(name = "walker")]
struct Walker {
    position: [f32; 2],
}

fn builder() -> EndpointBuilder {
    Endpoint::builder(Schema::new().ghost::<Walker>(Direction::ToClients))
        .send_rate(SendRate::UNLIMITED)
}

fn server(clients: u32, walkers: u32) -> Fallible<(Kernel<Vec<Walker>>, Endpoint, Vec<ObjectId>)> {
    let mut kernel = Kernel::<Vec<Walker>>::builder().build()?;
    let server = builder().max_connections(clients as usize).server(
        &mut kernel,
        |walkers, object, description| {
            let walker = &walkers[object.index()];
            description.ghost(walker).at(walker.position);
        },
    )?;
    let objects = (0..walkers)
        .map(|_| kernel.create_object())
        .collect::<Result<_, _>>()?;
    Ok((kernel, server, objects))
}

/// Its world counts what it hears.
fn player(port: &MemoryTransport) -> Fallible<(Endpoint, Kernel<u64>, MemoryTransport)> {
    let (mut kernel, mut link) = (
        Kernel::builder().max_objects(1).build()?,
        MemoryTransport::new(),
    );
    link.connect(&port.address());
    kernel.on(|cx, _: &GhostCreated<Walker>| *cx.world += 1);
    kernel.on(|cx, _: &GhostUpdated<Walker>| *cx.world += 1);
    Ok((builder().client(&mut kernel)?, kernel, link))
}

/// The server's time. Each area has 50 walkers, which are all in its clients' scope and often change cells.
fn updates(clients: u32, areas: u32) -> Fallible<Round> {
    const WALKERS: u32 = 50;
    let centre_of = |area: u32| [area % 64, area / 64].map(|place| 256.0 * place as f32);
    let (mut kernel, mut server, objects) = server(clients, areas * WALKERS)?;
    let (mut walkers, mut port) = (
        vec![Walker::default(); objects.len()],
        MemoryTransport::new(),
    );
    let mut players = (0..clients)
        .map(|_| player(&port))
        .collect::<Fallible<Vec<_>>>()?;
    let (mut rng, mut now) = (Rng::new(3), Duration::ZERO);
    let mut tick = move |server: &mut Endpoint| -> Fallible<(Duration, u64)> {
        for (number, (walker, &object)) in (0..).zip(walkers.iter_mut().zip(&objects)) {
            walker.position =
                centre_of(number / WALKERS).map(|centre| centre + rng.between(-4.0..4.0));
            kernel.mark_dirty(object, Walker::POSITION_MASK);
        }
        now += 2 * STEP;
        let start = Instant::now();
        kernel.step(&mut walkers, 2 * STEP);
        server.update(&mut port, now)?;
        let (time, mut updates) = (start.elapsed(), 0);
        for (endpoint, kernel, link) in &mut players {
            endpoint.update(link, now)?;
            kernel.step(&mut updates, 2 * STEP);
        }
        Ok((time, updates))
    };
    for _ in 0..100 {
        if server.peers().count() < clients as usize {
            tick(&mut server)?;
        }
    }
    for client in 0..clients {
        server.send(
            ClientId(client.into()),
            &Focus::at(centre_of(client % areas), [24.0; 2]),
        )?;
    }
    Ok(Box::new(move || {
        let (time, updates) = tick(&mut server)?;
        assert_eq!(
            updates,
            u64::from(clients * WALKERS),
            "each client hears of each of its walkers"
        );
        Ok((time, updates))
    }))
}

/// The server's time, for clients that have no focus yet.
fn joins(walkers: u32) -> Fallible<Round> {
    const CLIENTS: u32 = 10;
    let (mut kernel, mut server, objects) = server(ROUNDS as u32 * CLIENTS, walkers)?;
    let (mut walkers, mut port) = (
        vec![Walker::default(); objects.len()],
        MemoryTransport::new(),
    );
    let (mut players, mut now) = (Vec::new(), Duration::ZERO);
    kernel.step(&mut walkers, STEP);
    server.update(&mut port, now)?;
    Ok(Box::new(move || {
        let (joined, mut time) = (players.len(), Duration::ZERO);
        for _ in 0..CLIENTS {
            players.push(player(&port)?);
        }
        for _ in 0..4 {
            now += STEP;
            for (endpoint, _, link) in &mut players {
                endpoint.update(link, now)?;
            }
            kernel.step(&mut walkers, STEP);
            let start = Instant::now();
            server.update(&mut port, now)?;
            time += start.elapsed();
        }
        Ok((time, (server.peers().count() - joined) as u64))
    }))
}
