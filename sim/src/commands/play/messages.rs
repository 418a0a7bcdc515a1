//! What the page and the process tell each other, as JSON, apart from the game's pictures.

use serde::{Deserialize, Serialize};

use crate::client::Controls;

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    Single,
    Host,
    Join,
}

#[derive(Deserialize)]
pub struct Choice {
    pub mode: Mode,
    #[serde(default)]
    pub name: String,
    #[serde(default)]
    pub invite: String,
    #[serde(default)]
    pub password: String,
    /// `None` adds them over time.
    pub bots: Option<u32>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Order {
    /// The socket sends these two, not the page.
    #[serde(skip)]
    Opened,
    #[serde(skip)]
    Closed,
    Start(Choice),
    Controls(Controls),
    Chat {
        text: String,
    },
    Debug {
        is_on: bool,
    },
    Leave,
    Quit,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum PageStage {
    #[default]
    Menu,
    /// Until the first frame, the page says that it is connecting.
    Game,
}

#[derive(Default, Serialize)]
#[serde(tag = "type", rename = "status")]
pub struct Status<'a> {
    pub stage: PageStage,
    pub name: &'a str,
    pub bots: Option<u32>,
    /// Why the last game ended.
    pub message: Option<&'a str>,
    /// Of a game that is hosted here.
    pub invite: Option<String>,
}
