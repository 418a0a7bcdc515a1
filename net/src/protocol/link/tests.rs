//! Two links over a bad wire.

use std::collections::BTreeMap;

use tickwright::Rng;

use super::*;

const TICK: Duration = Duration::from_micros(7_813);

struct Outcome {
    read: Vec<u64>,
    verdicts: Vec<(u64, bool)>,
    stalls: u32,
    meter: Meter,
}

/// One side sends `per_tick` numbered bodies each tick at 128 Hz, and the other only acknowledges.
fn run(ticks: u32, per_tick: u32, loss: f32, latency_ms: u64, jitter_ms: u32) -> Outcome {
    let mut rng = Rng::new(1);
    let mut links = [0, 1].map(|_| Link::<u64>::new(Duration::ZERO));
    let (mut wire, mut writer, mut sent, mut serial) = (BTreeMap::new(), BitWriter::new(), 0, 0);
    let mut outcome = Outcome {
        read: Vec::new(),
        verdicts: Vec::new(),
        stalls: 0,
        meter: Meter::default(),
    };
    for tick in 0..ticks + 500 {
        let now = TICK * tick;
        while let Some(first) = wire
            .first_entry()
            .filter(|first| first.key() < &(now, u64::MAX))
        {
            let (to, bytes): (usize, Vec<u8>) = first.remove();
            links[to]
                .accept(&bytes, now, |number, is_delivered| {
                    outcome.verdicts.push((number, is_delivered))
                })
                .unwrap();
            while let Some(arrival) = links[to].next_to_read(now, true) {
                let extras = &mut Extras::default();
                outcome.read.push(
                    BitReader::new(&arrival.words, arrival.body.unwrap(), extras)
                        .read_varint()
                        .unwrap(),
                );
            }
        }
        let bodies = (0..per_tick).filter(|_| tick < ticks).map(|_| (0, true));
        for (from, has_body) in bodies.chain([(0, false), (1, false)]) {
            outcome.stalls += u32::from(has_body && !links[from].has_window());
            if if has_body {
                links[from].has_window()
            } else {
                links[from].header_due(Duration::from_secs(1)) <= now
            } {
                sent += u64::from(has_body);
                links[from].write_header(has_body, now, &mut writer);
                has_body.then(|| writer.write_varint(sent));
                links[from].note_sent(has_body.then_some(sent), now);
                let mut bytes = Vec::new();
                writer.finish_into(&mut bytes);
                for _ in 0..u8::from(!rng.chance(loss)) + u8::from(rng.chance(loss / 4.0)) {
                    let delay =
                        Duration::from_millis(latency_ms + u64::from(rng.below(jitter_ms + 1)));
                    serial += 1;
                    wire.insert((now + delay, serial), (1 - from, bytes.clone()));
                }
            }
        }
    }
    assert!(
        outcome
            .verdicts
            .iter()
            .map(|&(number, _)| number)
            .eq(1..=sent),
        "one verdict each, in order"
    );
    let delivered = outcome
        .verdicts
        .iter()
        .filter(|(_, is_delivered)| *is_delivered);
    assert!(
        delivered.map(|(number, _)| number).eq(&outcome.read),
        "delivered means read, once"
    );
    Outcome {
        meter: links[0].meter,
        ..outcome
    }
}

#[test]
fn each_packet_gets_one_true_verdict_in_order_past_the_wrap_of_its_number() {
    let outcome = run(10_000, 8, 0.5, 100, 80);
    assert!(outcome.verdicts.len() > 70_000 && outcome.read.len() > 20_000);
}

#[test]
fn the_window_holds_eight_packets_a_tick_at_128_hz_and_a_round_trip_of_500_ms() {
    let outcome = run(1000, 8, 0.0, 250, 0);
    assert_eq!((outcome.stalls, outcome.read.len()), (0, 8000));
    assert!((500..517).contains(&outcome.meter.round_trip.unwrap().as_millis()));
    assert!(run(1000, 20, 0.0, 250, 0).stalls > 0);
}

#[test]
fn reordering_is_soon_no_longer_taken_for_loss() {
    assert!(run(2000, 4, 0.0, 50, 30).meter.packets_lost < 20);
}
