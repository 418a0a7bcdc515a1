//! States stay fresh on a bad network, and a crowded one is not overrun. Time is simulated.

use std::time::Duration;

use tickwright_net::{LinkConditions, MAX_DATAGRAM_BYTES, Transport};

use crate::support::*;
use crate::trial::{self, SEND_PERIOD_MS};

#[test]
fn light_loss_keeps_states_within_two_send_periods_of_the_links_delay() {
    for (delay_ms, loss) in [(50, 0.01), (50, 0.03), (100, 0.01), (100, 0.03)] {
        let link = (LinkConditions::default().latency(ms(delay_ms.into()))).loss(loss);
        let outcome = trial::run(link, 20, 1).unwrap();
        let age_ms = outcome.arriving_age_ms.max(outcome.held_age_ms);
        assert!(age_ms <= delay_ms + 2 * SEND_PERIOD_MS, "{outcome:?}");
        assert!(outcome.bytes_per_second > 60_000, "{outcome:?}");
        assert!(outcome.packets_lost as f32 > 250.0 * loss, "{outcome:?}");
    }
}

#[test]
fn heavy_loss_slows_a_game_and_does_not_choke_it() {
    let link = LinkConditions::default()
        .loss(0.2)
        .latency(ms(100))
        .jitter(ms(30));
    let outcome = trial::run(link, 20, 1).unwrap();
    assert!(outcome.bytes_per_second > 15_000, "{outcome:?}");
}

#[test]
fn a_line_that_is_too_slow_is_filled_and_not_flooded() {
    for (max_wait_ms, max_lost) in [(60, 100), (200, 30)] {
        let link = LinkConditions::default()
            .latency(ms(50))
            .bottleneck(32_000, ms(max_wait_ms));
        let outcome = trial::run(link, 20, 1).unwrap();
        assert!(outcome.packets_lost < max_lost, "{outcome:?}");
        assert!(outcome.bytes_per_second > 20_000, "{outcome:?}");
    }
}

#[test]
fn nothing_queues_behind_a_datagram_that_cannot_leave() {
    for protocol in PROTOCOLS {
        let (server, transport) = Server::start(protocol, Default::default());
        let mut pair = [transport, server.client(protocol)].map(End::new);
        drive(&mut pair, all_have_events(1));
        // The receiver stands still, so in the end the window or the socket is full.
        let (peer, sender) = (pair[0].peer(), &mut pair[0].transport);
        let is_refused = (0..100_000).any(|_| {
            sender.flush(Duration::ZERO).unwrap();
            sender
                .send_datagram(peer, &[0; MAX_DATAGRAM_BYTES])
                .is_err()
        });
        assert!(is_refused && !sender.has_room(peer));
        // A queue that was merely near its limit would take this.
        assert!(sender.send_datagram(peer, &[]).is_err(), "{protocol:?}");
        drive(&mut pair, |[sender, _]| sender.transport.has_room(peer));
    }
}
