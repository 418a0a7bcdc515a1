//! A server and a client over QUIC on loopback, behind a bad link and in simulated time.

use std::error::Error;
use std::time::Duration;

use tickwright::{Kernel, Side};
use tickwright_net::{
    Conditioned, Direction, Endpoint, Ghost, Identity, LinkConditions, QuicTransport, Schema,
    SendRate, SocketConfig, Transport,
};

pub const SEND_PERIOD_MS: u32 = 20;
const HERTZ: u32 = 1000 / SEND_PERIOD_MS;
/// Their changes come to 64 kB a second.
const OBJECTS: usize = 44;
/// For the handshake, which is not measured.
const WARM_UP_MS: u32 = 3000;

#[derive(Ghost, Clone, Default)]
#[ghost(name = "stamp")]
struct Stamp {
    /// The time of the server's step in milliseconds, repeated to give it weight.
    made_at: [u32; 7],
}

/// What the client saw. The ages are 95th percentiles.
#[derive(Debug)]
pub struct Outcome {
    /// Of each state as it arrived.
    pub arriving_age_ms: u32,
    /// Of the newest state of each object, in every millisecond. This counts what never came, too.
    pub held_age_ms: u32,
    pub bytes_per_second: u64,
    /// Of the server's.
    pub packets_lost: u64,
}

/// Both directions get `link`.
pub fn run(link: LinkConditions, seconds: u32, seed: u64) -> Result<Outcome, Box<dyn Error>> {
    let builder = || Endpoint::builder(Schema::new().ghost::<Stamp>(Direction::ToClients));
    let mut server = Kernel::<Stamp>::builder().tick_rate(HERTZ).build()?;
    let objects = (0..OBJECTS)
        .map(|_| server.create_object())
        .collect::<Result<Vec<_>, _>>()?;
    server.add_module("stamp", move |cx| {
        for &object in &objects {
            cx.mark_dirty(object, Stamp::MADE_AT_MASK);
        }
    })?;
    let mut server_end = builder()
        .send_rate(SendRate::new(HERTZ, 256 << 10))
        .server(&mut server, |stamp, _, description| {
            description.ghost(stamp);
        })?;
    let mut client = Kernel::<()>::builder().tick_rate(HERTZ).build()?;
    let mut client_end = builder().client(&mut client)?;
    let [mut port, mut line] = connect(link, seed)?;

    let (mut arriving, mut held, mut newest) = (Vec::new(), Vec::new(), [0; OBJECTS]);
    let (mut bytes_before, mut lost_before) = (0, 0);
    let bytes = |end: &Endpoint| end.stats(Side::Server).unwrap_or_default().bytes_received;
    for now_ms in 0..WARM_UP_MS + 1000 * seconds {
        if now_ms % SEND_PERIOD_MS == 0 {
            let made_at = [now_ms; 7];
            server.step(&mut Stamp { made_at }, server.period());
            client.step(&mut (), client.period());
        }
        let now = Duration::from_millis(now_ms.into());
        server_end.update(&mut port, now)?;
        client_end.update(&mut line, now)?;
        for (object, stamp) in client_end.ghosts::<Stamp>(Side::Server) {
            let made_at = stamp.made_at[0];
            if std::mem::replace(&mut newest[object.index()], made_at) != made_at {
                arriving.push(now_ms - made_at);
            }
        }
        held.extend(newest.map(|made_at| now_ms - made_at));
        if now_ms == WARM_UP_MS {
            (bytes_before, lost_before) = (bytes(&client_end), port.stats().dropped);
            arriving.clear();
            held.clear();
        }
    }
    Ok(Outcome {
        arriving_age_ms: percentile_95(arriving)?,
        held_age_ms: percentile_95(held)?,
        bytes_per_second: bytes(&client_end).saturating_sub(bytes_before) / u64::from(seconds),
        packets_lost: port.stats().dropped - lost_before,
    })
}

/// The server's transport, and the client's.
pub fn connect(
    link: LinkConditions,
    seed: u64,
) -> Result<[Conditioned<QuicTransport>; 2], Box<dyn Error>> {
    let (identity, any_port) = (Identity::generate()?, "127.0.0.1:0".parse()?);
    let mut port = QuicTransport::listen(any_port, &identity, SocketConfig::default())?;
    let mut line = QuicTransport::bind(any_port, SocketConfig::default())?;
    port.simulate_time();
    line.simulate_time();
    line.connect(port.local_address()?, identity.fingerprint())?;
    Ok([(port, seed), (line, !seed)].map(|(end, seed)| Conditioned::new(end, link, seed)))
}

fn percentile_95(mut ages: Vec<u32>) -> Result<u32, &'static str> {
    let place = ages.len() * 95 / 100;
    match ages.is_empty() {
        true => Err("no state arrived"),
        false => Ok(*ages.select_nth_unstable(place).1),
    }
}
