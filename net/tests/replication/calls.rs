//! RPCs with a reply.

use tickwright::{ClientId, Receiver, Side};
use tickwright_net::{CallError, Disconnect, Ending, RemoteCall};

use crate::game::Heard::*;
use crate::game::*;
use crate::rig::*;

#[test]
fn a_call_ends_once_with_its_reply_a_refusal_or_a_timeout() {
    let mut rig = Rig::new(1);
    rig.set_links(latency(30).loss(0.3));
    [0, 8, 3]
        .into_iter()
        .for_each(|number| rig.clients[0].send(Receiver::Server, RemoteCall(Halve(number))));
    rig.run(400);
    let refusal = CallError::Refused("it is odd".into());
    assert_eq!(
        rig.clients[0].heard(),
        [
            Ended(8, Ok(4)),
            Ended(3, Err(refusal)),
            Ended(0, Err(CallError::TimedOut))
        ]
    );
}

#[test]
fn a_call_to_many_ends_for_each_and_one_that_cannot_go_or_return_ends_too() {
    let (mut rig, absent) = (Rig::new(2), ClientId(7));
    rig.server
        .send(Receiver::only([A, B, absent]), RemoteCall(Halve(2)));
    rig.server.send(B, RemoteCall(Halve(0)));
    rig.run(4);
    rig.server.send(B, Disconnect("bye".into()));
    rig.run(10);
    let expected = [
        (absent, Ended(2, Err(CallError::Unsent))),
        (A, Ended(2, Ok(1))),
        (B, Ended(2, Ok(1))),
        (B, Ended(0, Err(CallError::Closed))),
        (B, Closed(Ending::ByThisSide("bye".into()))),
    ];
    assert_eq!(
        rig.server.world.heard,
        expected.map(|(client, heard)| (Side::Client(client), heard))
    );
}

#[test]
fn a_response_that_comes_after_the_timeout_is_dropped() {
    let mut rig = Rig::new(1);
    rig.set_links(latency(2000));
    rig.server.send(A, RemoteCall(Halve(2)));
    rig.run(300);
    assert_eq!(
        (rig.server.heard(), rig.stats(A).rpcs_dropped),
        (vec![Ended(2, Err(CallError::TimedOut))], 1)
    );
}
