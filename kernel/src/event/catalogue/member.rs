//! The members of a family of events.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use crate::base::name_key::name_key;

/// An event with a `#[event(member)]` field. The derive implements it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is no family of events",
    note = "a family has a `Member` field that is marked `#[event(member)]`"
)]
pub trait Family: crate::event::Event {}

/// Says which member of a family an event belongs to: the `gravity` of `cvar.changed.gravity`.
///
/// Making one allocates and hashes the name. Cloning it and dispatching on it do neither, so keep
/// it for reuse.
///
/// ```
/// # use tickwright::{Event, Kernel, Member};
/// #[derive(Event)]
/// #[event(name = "key.pressed")]
/// struct Pressed(#[event(member)] Member);
///
/// let mut kernel = Kernel::<String>::builder().build()?;
/// kernel.on(|cx, _: &Pressed| *cx.world += "any ");
/// kernel.on_member("space", |cx, _: &Pressed| *cx.world += "jump ");
/// kernel.publish(Pressed("space".into()))?;
/// kernel.publish(Pressed("escape".into()))?;
///
/// let mut log = String::new();
/// kernel.step(&mut log, kernel.period());
/// assert_eq!(log, "jump any any ");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(from = "Arc<str>", into = "Arc<str>")]
pub struct Member {
    key: u64,
    name: Arc<str>,
}

impl Member {
    /// The name, without the family's.
    pub fn as_str(&self) -> &str {
        &self.name
    }
}

impl Hash for Member {
    #[inline]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_u64(self.key);
    }
}

/// A fixed order that is quick to work out. It is not alphabetical.
impl Ord for Member {
    fn cmp(&self, other: &Self) -> Ordering {
        (self.key.cmp(&other.key)).then_with(|| match Arc::ptr_eq(&self.name, &other.name) {
            true => Ordering::Equal,
            false => self.name.cmp(&other.name),
        })
    }
}

impl PartialOrd for Member {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl From<Arc<str>> for Member {
    fn from(name: Arc<str>) -> Self {
        let key = name_key(&name);
        Self { key, name }
    }
}

impl From<&str> for Member {
    fn from(name: &str) -> Self {
        Arc::<str>::from(name).into()
    }
}

impl From<Member> for Arc<str> {
    fn from(member: Member) -> Self {
        member.name
    }
}

impl fmt::Display for Member {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name.fmt(f)
    }
}

impl fmt::Debug for Member {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name.fmt(f)
    }
}
