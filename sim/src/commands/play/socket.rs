//! One page's WebSocket: a thread that reads its orders, and one that writes the screen.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::mpsc::SyncSender;
use std::thread;

use parking_lot::Mutex;
use tungstenite::protocol::frame::coding::CloseCode;
use tungstenite::protocol::{CloseFrame, Role, WebSocketConfig};
use tungstenite::{Message, WebSocket};

use super::messages::Order;
use crate::client::screen::{Screen, Viewer};

const MAX_ORDER_BYTES: usize = 16 << 10;
/// A closing frame has room for little more.
const MAX_REASON_BYTES: usize = 120;

/// Lets both threads write, each a whole frame at a time.
struct Shared<'a>(&'a TcpStream, &'a Mutex<()>);

impl Read for Shared<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

impl Write for Shared<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let _turn = self.1.lock();
        self.0.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

type Socket<'a> = WebSocket<Shared<'a>>;

/// Returns when the page has gone, or another has taken its place.
pub(super) fn converse(
    stream: &TcpStream,
    screen: &Screen,
    orders: &SyncSender<Order>,
) -> io::Result<()> {
    let config = WebSocketConfig::default()
        .max_message_size(Some(MAX_ORDER_BYTES))
        .max_frame_size(Some(MAX_ORDER_BYTES));
    let (turn, viewer) = (Mutex::new(()), screen.admit());
    let [mut reader, mut writer] = [(); 2]
        .map(|()| WebSocket::from_raw_socket(Shared(stream, &turn), Role::Server, Some(config)));
    thread::scope(|scope| {
        thread::Builder::new()
            .name("page-writer".into())
            .spawn_scoped(scope, || {
                while screen
                    .next(viewer)
                    .is_some_and(|text| writer.send(Message::Text(text)).is_ok())
                {}
                close(
                    &mut writer,
                    CloseCode::Normal,
                    "The game has been opened in another tab.",
                );
                let _ = stream.shutdown(Shutdown::Both);
            })?;
        // Sending fails only as the process ends.
        let _ = orders.send(Order::Opened);
        if let Err(cause) = read_orders(&mut reader, viewer, screen, orders) {
            close(
                &mut reader,
                CloseCode::Invalid,
                &format!("The page sent what is no order: {cause}"),
            );
        }
        let _ = stream.shutdown(Shutdown::Write);
        if screen.is_watched_by(viewer) {
            let _ = orders.send(Order::Closed);
        }
        screen.dismiss(viewer);
        Ok(())
    })
}

fn read_orders(
    socket: &mut Socket<'_>,
    viewer: Viewer,
    screen: &Screen,
    orders: &SyncSender<Order>,
) -> Result<(), String> {
    loop {
        match socket.read() {
            _ if !screen.is_watched_by(viewer) => return Ok(()),
            Ok(Message::Text(text)) => {
                _ = orders.send(serde_json::from_str(&text).map_err(|error| error.to_string())?)
            }
            Ok(Message::Binary(_)) => return Err("it is not text".to_owned()),
            Ok(_) => {}
            Err(tungstenite::Error::Capacity(error)) => return Err(error.to_string()),
            Err(_) => return Ok(()),
        }
    }
}

/// The page may have gone already.
fn close(socket: &mut Socket<'_>, code: CloseCode, reason: &str) {
    let reason = reason[..reason.floor_char_boundary(MAX_REASON_BYTES)].into();
    let _ = socket.close(Some(CloseFrame { code, reason }));
}
