use tickwright::RequestError::{JobFailed, TimedOut, WorkerGone};
use tickwright::Ticks;
use tickwright_net::Broker;

use crate::support::*;

fn serve(party: &mut Party) {
    party.kernel.serve(|cx, &Halve(value)| {
        cx.world.numbers.push(value);
        assert!(value % 2 == 0, "an odd number");
        value / 2
    });
}

fn reply_to(value: u32, parties: &mut [Party]) -> Result<u32, tickwright::RequestError> {
    parties[0].ask(value);
    until(parties, |parties| !parties[0].world.replies.is_empty());
    parties[0].world.replies.remove(0)
}

#[test]
fn one_other_kernel_serves_each_request_and_each_ends_once() {
    let nats = Nats::start(0, &[]);
    let broker = Broker::start(nats.config()).unwrap();
    let mut parties = vec![Party::new::<Halve>(&broker)];
    serve(&mut parties[0]);
    connect(&mut parties);
    assert_eq!(reply_to(2, &mut parties), Err(WorkerGone));

    parties.extend([(); 2].map(|()| Party::new::<Halve>(&broker)));
    parties[1..].iter_mut().for_each(serve);
    connect(&mut parties);
    (0..20).for_each(|half| assert_eq!(reply_to(2 * half, &mut parties), Ok(half)));
    assert_eq!(reply_to(1, &mut parties), Err(JobFailed));
    let served = Vec::from_iter(parties.iter().map(|party| party.world.numbers.len()));
    assert_eq!((served[0], served[1] + served[2]), (0, 21));

    drop(nats);
    until(&mut parties, |parties| {
        !parties[0].link.stats().is_connected
    });
    assert_eq!(reply_to(2, &mut parties), Err(WorkerGone));
}

#[test]
fn any_client_can_ask_and_answer() {
    let nats = Nats::start(0, &[]);
    let broker = Broker::start(nats.config()).unwrap();
    let mut parties = [Party::new::<Halve>(&broker)];
    serve(&mut parties[0]);
    connect(&mut parties);

    let mut asker = Stranger::subscribe(&nats, "mine");
    asker.publish("tickwright.test.halve mine", "\"ten\"");
    assert!(
        asker
            .next()
            .2
            .starts_with(r#"{"error":"bad payload for test.halve"#)
    );
    asker.publish("tickwright.test.halve mine", "10");
    until(&mut parties, |parties| !parties[0].world.numbers.is_empty());
    assert_eq!(asker.next().2, r#"{"reply":5}"#);

    let mut server = Stranger::subscribe(&nats, "tickwright.test.halve");
    for (answer, outcome) in [
        (r#"{"reply":3}"#, Ok(3)),
        (r#"{"reply":"3"}"#, Err(JobFailed)),
    ] {
        parties[0].ask(6);
        let Party { kernel, world, .. } = &mut parties[0];
        kernel.step(world, kernel.period());
        server
            .next()
            .1
            .into_iter()
            .for_each(|subject| server.publish(&subject, answer));
        until(&mut parties, |parties| !parties[0].world.replies.is_empty());
        assert_eq!(parties[0].world.replies.remove(0), outcome);
    }
    let Party { kernel, link, .. } = &mut parties[0];
    kernel.ask(link.bridge(), Halve(6), Ticks(5)).unwrap();
    until(&mut parties, |parties| {
        parties[0].world.replies == [Err(TimedOut)]
    });
}
