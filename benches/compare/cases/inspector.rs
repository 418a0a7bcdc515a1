//! What an inspector costs `step`, while a page is open and Prometheus scrapes it as often.
//!
//! The loss is far below the drift between two rounds, and between two kernels' places in memory. So one kernel
//! serves both contenders, with an inspector attached for one's round and dropped after it. A sample is the mean
//! of a turn, and each turn has a census.

use std::cell::RefCell;
use std::io::{self, Write};
use std::net::{SocketAddr, TcpStream};
use std::rc::Rc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use tickwright_inspect::Inspector;

use super::step::{Game, Workload};
use crate::contest::{Contender, Round, Scale};

/// That of the page.
const POLL_PERIOD: Duration = Duration::from_millis(500);

pub fn contenders(data_path: &'static str, scale: Scale) -> Vec<Contender> {
    let mut workload = Workload::<Game>::new(scale);
    let (turns, steps) = scale.pick((8, 100), (1, 3));
    let unwatched = Rc::new(RefCell::new(None));
    let kept = unwatched.clone();
    let both = move |_| {
        let (mut inspected, mut plain, mut checksum) = (Vec::new(), Vec::new(), 0);
        for _ in 0..turns {
            let inspector =
                Inspector::attach(&mut workload.stack.kernel, "127.0.0.1:0").expect("a free port");
            let round = thread::scope(|scope| {
                let (_polling, stopped) = mpsc::channel::<()>();
                let address = inspector.address();
                super::spawn_worker(scope, move || {
                    while {
                        poll(address, data_path).expect("the inspector answers");
                        stopped.recv_timeout(POLL_PERIOD) == Err(RecvTimeoutError::Timeout)
                    } {}
                });
                workload.run(steps)
            });
            drop(inspector);
            inspected.extend(round.samples);
            plain.extend(workload.run(steps).samples);
            checksum ^= round.checksum;
        }
        kept.replace(Some(Round {
            samples: plain,
            checksum,
        }));
        Round {
            samples: inspected,
            checksum,
        }
    };
    vec![
        Contender::new("tickwright", both),
        Contender::new("uninspected", move |_| {
            unwatched.take().expect("ours goes first")
        }),
    ]
}

fn poll(address: SocketAddr, data_path: &str) -> io::Result<()> {
    for path in [data_path, "/metrics"] {
        let mut stream = TcpStream::connect(address)?;
        write!(stream, "GET {path} HTTP/1.1\r\nHost: {address}\r\n\r\n")?;
        io::copy(&mut stream, &mut io::sink())?;
    }
    Ok(())
}
