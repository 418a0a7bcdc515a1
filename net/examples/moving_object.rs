//! One ball, replicated between two processes over QUIC.
//!
//! ```sh
//! cargo run -p tickwright-net --example moving_object                       # prints these two:
//! cargo run -p tickwright-net --example moving_object ADDRESS FINGERPRINT
//! ```

use std::error::Error;
use std::ops::ControlFlow::{Break, Continue};

use tickwright::{Kernel, Pacer};
use tickwright_net::{
    Closed, Direction, Each, Endpoint, EndpointBuilder, Ghost, GhostUpdated, Identity, Quantised,
    QuicTransport, Schema, SocketConfig,
};

#[derive(Ghost, Clone, Default)]
#[ghost(name = "ball")]
struct Ball {
    #[ghost(with = Each(Quantised::new(-10.0, 10.0, 0.01)))]
    position: [f32; 2],
}

fn endpoint() -> EndpointBuilder {
    Endpoint::builder(Schema::new().ghost::<Ball>(Direction::ToClients))
}

/// Runs until a client has come and gone.
fn serve() -> Result<(), Box<dyn Error>> {
    let mut kernel = Kernel::<(Ball, bool)>::builder().tick_rate(30).build()?;
    let ball = kernel.create_object()?;
    kernel.add_module("orbit", move |cx| {
        let angle = cx.tick().0 as f32 / 10.0;
        cx.world.0.position = [5.0 * angle.cos(), 5.0 * angle.sin()];
        cx.mark_dirty(ball, Ball::POSITION_MASK);
    })?;
    kernel.on(|cx, _: &Closed| cx.world.1 = true);

    let identity = Identity::generate()?;
    let transport =
        QuicTransport::listen("127.0.0.1:0".parse()?, &identity, SocketConfig::default())?;
    println!("{} {}", transport.local_address()?, identity.fingerprint());
    let endpoint = endpoint().server(&mut kernel, |(ball, _), _, description| {
        description.ghost(ball);
    })?;
    let _network = endpoint.spawn(transport)?;
    Pacer::new().run(&mut kernel, &mut Default::default(), |beat| {
        if beat.world.1 {
            Break(())
        } else {
            Continue(())
        }
    });
    Ok(())
}

/// Watches for three seconds.
fn join(address: &str, fingerprint: &str) -> Result<(), Box<dyn Error>> {
    let mut kernel = Kernel::<()>::builder().tick_rate(30).build()?;
    kernel.on(|_, ball: &GhostUpdated<Ball>| {
        println!("tick {}: {:.2?}", ball.tick, ball.state.position)
    });
    kernel.on(|_, closed: &Closed| eprintln!("{}", closed.reason));

    let mut transport = QuicTransport::bind("127.0.0.1:0".parse()?, SocketConfig::default())?;
    transport.connect(address.parse()?, fingerprint.parse()?)?;
    let _network = endpoint().client(&mut kernel)?.spawn(transport)?;
    Pacer::new().run(&mut kernel, &mut (), |beat| {
        if beat.report.tick.0 < 90 {
            Continue(())
        } else {
            Break(())
        }
    });
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    match &Vec::from_iter(std::env::args().skip(1))[..] {
        [] => serve(),
        [address, fingerprint] => join(address, fingerprint),
        _ => Err("give nothing to serve, or what the server printed to join".into()),
    }
}
