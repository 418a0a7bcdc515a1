//! What a server and a client both have: a kernel, an endpoint and a bad link.

use std::time::Duration;

use tickwright::{FaultPolicy, Kernel, LaneConfig, Rng};
use tickwright_net::{Endpoint, EndpointBuilder, LinkConditions, PeerId};

use super::messages::schema;
use crate::rig::latency;
use crate::wire::Wire;

pub const HERTZ: u32 = 50;
pub const PERIOD: Duration = Duration::from_millis(1000 / HERTZ as u64);

pub fn kernel<W: 'static>(hertz: u32) -> Kernel<W> {
    let builder = Kernel::builder().tick_rate(hertz).max_objects(512);
    builder.fault_policy(FaultPolicy::Continue).build().unwrap()
}

pub fn endpoint() -> EndpointBuilder {
    Endpoint::builder(schema()).lane(LaneConfig::new("network").capacity_bytes(64 << 10))
}

/// Now and then gives the link other faults. It has at most that many `peers`.
pub fn spoil(wire: &mut Wire, peers: u32, rng: &mut Rng) {
    if rng.chance(0.02) {
        let [latency, jitter] =
            [250, 100].map(|most| Duration::from_millis(rng.below(most).into()));
        let link = LinkConditions::default()
            .loss(rng.between(0.0..0.6).min(0.5))
            .duplication(rng.between(0.0..0.3));
        (wire.inner).set_conditions(link.latency(latency).jitter(jitter));
        let cut = rng.chance(0.25).then(|| PeerId(rng.below(peers).into()));
        (wire.cut, wire.is_jammed) = (cut.into_iter().collect(), rng.chance(0.05));
    }
}

pub fn mend(wire: &mut Wire) {
    wire.inner.set_conditions(latency(10));
    (wire.cut, wire.is_jammed) = ([].into(), false);
}
