//! Lists of event types, written as types.

use crate::base::error::Error;
use crate::event::Event;

/// An event type, or a tuple of up to 16 sets. Tuples nest, which is how one set extends another.
///
/// ```
/// # use tickwright::{Event, Kernel};
/// # #[derive(Event)] #[event(name = "combat.hit")] struct Hit;
/// # #[derive(Event)] #[event(name = "combat.killed")] struct Killed;
/// # #[derive(Event)] #[event(name = "portal.opened")] struct PortalOpened;
/// type GameEvents = (Hit, Killed);
/// type ModEvents = (GameEvents, PortalOpened);
///
/// let mut kernel = Kernel::<()>::builder().build()?;
/// kernel.register::<ModEvents>()?;
/// assert!(kernel.catalogue().get("combat.killed").is_ok());
/// # Ok::<(), tickwright::Error>(())
/// ```
pub trait EventSet {
    #[doc(hidden)]
    fn each(visitor: &mut impl Visitor) -> Result<(), Error>;
}

/// What is done with each type of a set.
pub trait Visitor {
    fn visit<E: Event>(&mut self) -> Result<(), Error>;
}

impl<E: Event> EventSet for E {
    fn each(visitor: &mut impl Visitor) -> Result<(), Error> {
        visitor.visit::<E>()
    }
}

macro_rules! tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        #[doc(hidden)]
        impl<$first: EventSet, $($rest: EventSet),*> EventSet for ($first, $($rest,)*) {
            fn each(visitor: &mut impl Visitor) -> Result<(), Error> {
                $first::each(visitor)?;
                $($rest::each(visitor)?;)*
                Ok(())
            }
        }
        tuples!($($rest)*);
    };
}

tuples!(A B C D E F G H I J K L M N O P);
