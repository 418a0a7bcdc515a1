//! What the page is to show. Each layer keeps only its newest message, so a slow page skips frames and holds
//! nothing up, and one that is reloaded gets all that it needs.

use std::sync::Arc;

use parking_lot::{Condvar, Mutex};
use serde::Serialize;
use tungstenite::Utf8Bytes;

/// In the order of sending.
#[derive(Clone, Copy)]
pub enum Layer {
    Servers,
    Status,
    Map,
    Damage,
    Frame,
}

const LAYERS: usize = Layer::Frame as usize + 1;

#[derive(Default)]
struct State {
    messages: [Option<Utf8Bytes>; LAYERS],
    is_sent: [bool; LAYERS],
    /// The one page that is served.
    viewer: Viewer,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Viewer(u64);

#[derive(Clone, Default)]
pub struct Screen(Arc<(Mutex<State>, Condvar)>);

impl Screen {
    pub fn show(&self, layer: Layer, message: &impl Serialize) {
        let text = serde_json::to_string(message).expect("its keys are all texts");
        self.change(|state| {
            state.messages[layer as usize] = Some(text.into());
            state.is_sent[layer as usize] = false;
        });
    }

    /// Clears all but the list of servers.
    pub fn clear(&self) {
        self.change(|state| state.messages[Layer::Status as usize..].fill(None));
    }

    /// Starts serving a new page, in place of any other.
    pub fn admit(&self) -> Viewer {
        self.change(|state| {
            state.viewer.0 += 1;
            state.is_sent = [false; LAYERS];
            state.viewer
        })
    }

    pub fn dismiss(&self, viewer: Viewer) {
        self.change(|state| state.viewer.0 += u64::from(state.viewer == viewer));
    }

    pub fn is_watched_by(&self, viewer: Viewer) -> bool {
        self.0.0.lock().viewer == viewer
    }

    /// **Blocks** until there is something new. `None` once the viewer is replaced or dismissed.
    pub fn next(&self, viewer: Viewer) -> Option<Utf8Bytes> {
        let mut state = self.0.0.lock();
        while state.viewer == viewer {
            match (0..LAYERS)
                .find(|&layer| state.messages[layer].is_some() && !state.is_sent[layer])
            {
                Some(layer) => {
                    state.is_sent[layer] = true;
                    return state.messages[layer].clone();
                }
                None => self.0.1.wait(&mut state),
            }
        }
        None
    }

    fn change<R>(&self, change: impl FnOnce(&mut State) -> R) -> R {
        let outcome = change(&mut self.0.0.lock());
        self.0.1.notify_all();
        outcome
    }
}
