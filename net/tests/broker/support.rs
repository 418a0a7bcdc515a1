use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use tickwright::{Catalogue, Event, EventSet, Kernel, Member, Origin, Reply, RequestError};
use tickwright_net::{Broker, BrokerConfig, BrokerLink};

#[derive(Event, Clone, Serialize, Deserialize)]
#[event(name = "test.number", codec, brokered)]
pub struct Number {
    pub value: u32,
}

#[derive(Event, Clone, Serialize, Deserialize)]
#[event(name = "test.room", codec, brokered)]
pub struct Room {
    #[event(member)]
    pub name: Member,
}

#[derive(Event, Clone, Serialize, Deserialize)]
#[event(name = "test.halve", codec, brokered, reply = u32)]
pub struct Halve(pub u32);

pub struct Nats {
    pub process: Child,
    pub port: u16,
}

impl Nats {
    /// Port 0 is any.
    pub fn start(port: u16, flags: &[&str]) -> Self {
        let program = std::env::var_os("NATS_SERVER").unwrap_or("nats-server".into());
        let port = if port == 0 {
            "-1".to_owned()
        } else {
            port.to_string()
        };
        let mut command = Command::new(program);
        command
            .args(["--addr", "127.0.0.1", "--port", &port])
            .args(flags)
            .stderr(Stdio::piped());
        let mut process = command.spawn().expect("these tests need nats-server");
        let mut log = BufReader::new(process.stderr.take().unwrap())
            .lines()
            .map_while(Result::ok);
        let port = log.find_map(|line| {
            line.split_once("client connections on 127.0.0.1:")?
                .1
                .parse()
                .ok()
        });
        std::thread::spawn(move || log.count());
        Self {
            process,
            port: port.unwrap(),
        }
    }

    pub fn config(&self) -> BrokerConfig {
        BrokerConfig::new(format!("nats://127.0.0.1:{}", self.port))
    }
}

impl Drop for Nats {
    fn drop(&mut self) {
        let _ = self.process.kill().and(self.process.wait());
    }
}

/// A client that is none of ours.
pub struct Stranger(BufReader<TcpStream>);

impl Stranger {
    pub fn subscribe(nats: &Nats, subject: &str) -> Self {
        let stream = TcpStream::connect(("127.0.0.1", nats.port)).unwrap();
        stream
            .set_read_timeout(Some(Duration::from_secs(30)))
            .unwrap();
        let mut this = Self(BufReader::new(stream));
        write!(
            this.0.get_mut(),
            "CONNECT {{\"verbose\":false,\"echo\":false}}\r\nSUB {subject} 1\r\nPING\r\n"
        )
        .unwrap();
        this.line_after("PONG");
        this
    }

    pub fn write(&mut self, text: &str) {
        self.0.get_mut().write_all(text.as_bytes()).unwrap();
    }

    /// `subjects` may be followed by the one for an answer.
    pub fn publish(&mut self, subjects: &str, payload: &str) {
        self.write(&format!(
            "PUB {subjects} {}\r\n{payload}\r\n",
            payload.len()
        ));
    }

    /// The subject, any subject for an answer, and the payload.
    pub fn next(&mut self) -> (String, Option<String>, String) {
        let head = self.line_after("MSG ");
        let words = Vec::from_iter(head.split(' ').map(str::to_owned));
        (
            words[0].clone(),
            (words.len() == 4).then(|| words[2].clone()),
            self.line_after(""),
        )
    }

    fn line_after(&mut self, start: &str) -> String {
        (&mut self.0)
            .lines()
            .find_map(|line| Some(line.unwrap().strip_prefix(start)?.to_owned()))
            .unwrap()
    }
}

#[derive(Default, tickwright::Sections)]
pub struct World {
    /// These two are from other kernels.
    pub numbers: Vec<u32>,
    pub rooms: Vec<String>,
    pub own_numbers: u32,
    pub replies: Vec<Result<u32, RequestError>>,
}

pub fn listen(kernel: &mut Kernel<World>) {
    kernel.add_sections().unwrap();
    kernel.register::<Halve>().unwrap();
    kernel.on(|cx, number: &Number| match cx.origin() {
        Origin::Local => cx.world.own_numbers += 1,
        _ => cx.world.numbers.push(number.value),
    });
    kernel.on(|cx, room: &Room| cx.world.rooms.push(room.name.as_str().to_owned()));
    kernel.on(|cx, reply: &Reply<Halve>| cx.world.replies.push(reply.outcome));
}

pub struct Party {
    pub kernel: Kernel<World>,
    pub world: World,
    pub link: BrokerLink,
}

impl Party {
    pub fn new<Heard: EventSet>(broker: &Broker) -> Self {
        let mut kernel = Kernel::builder().build().unwrap();
        listen(&mut kernel);
        let link = broker
            .attach(&mut kernel, &Catalogue::of::<Heard>().unwrap())
            .unwrap();
        Self {
            kernel,
            world: World::default(),
            link,
        }
    }

    pub fn ask(&mut self, value: u32) {
        self.kernel
            .ask(self.link.bridge(), Halve(value), Duration::from_secs(3600))
            .unwrap();
    }

    pub fn publish(&mut self, values: std::ops::Range<u32>) {
        values.for_each(|value| assert!(self.kernel.publish(Number { value }).is_ok()));
    }
}

/// The limit only keeps a failure from hanging.
#[track_caller]
pub fn until(parties: &mut [Party], mut is_done: impl FnMut(&mut [Party]) -> bool) {
    let start = Instant::now();
    while !is_done(parties) {
        assert!(start.elapsed() < Duration::from_secs(60), "never happened");
        for party in &mut *parties {
            party.kernel.step(&mut party.world, party.kernel.period());
        }
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// Waits until the broker has each party's subscriptions, which the end of a later request shows.
#[track_caller]
pub fn connect(parties: &mut [Party]) {
    #[derive(Event, Clone, Serialize, Deserialize)]
    #[event(name = "test.anybody", codec, brokered, reply = ())]
    struct Anybody;

    until(parties, |parties| {
        parties.iter().all(|party| party.link.stats().is_connected)
    });
    for party in &mut *parties {
        party
            .kernel
            .ask(party.link.bridge(), Anybody, Duration::from_secs(3600))
            .unwrap();
        until(std::slice::from_mut(party), {
            let mut steps = 0;
            move |party| {
                steps += 1;
                steps > 1 && party[0].kernel.stats().requests_open == 0
            }
        });
    }
}
