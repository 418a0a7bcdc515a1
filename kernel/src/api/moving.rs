//! Taking one object to another kernel, or to a later run.

use crate::base::error::Error;
use crate::base::object_id::ObjectId;
use crate::kernel::Kernel;
use crate::services::persist::moving::{ExportedObject, OtherHandles};
use crate::tick::context::Context;

impl<W: 'static> Kernel<W> {
    /// Copies an object's values in the [tracked](Self::add_tracked) and [record](Self::add_records) sections, and the persistent
    /// timers that have it as the first of their [objects](crate::TimerConfig::objects). It changes nothing. It allocates, and finds
    /// the timers as [`cancel_for_object`](Self::cancel_for_object) does.
    ///
    /// ```
    /// use tickwright::{ExportedObject, Kernel, ObjectId, Tracked};
    ///
    /// let start = || -> Result<_, tickwright::Error> {
    ///     let mut kernel = Kernel::<Tracked<u32>>::builder().build()?;
    ///     kernel.add_tracked("gold", |gold| gold, |gold| gold)?;
    ///     Ok((kernel, Tracked::new()))
    /// };
    /// let (mut kernel, mut gold) = start()?;
    /// let hero = kernel.create_object()?;
    /// gold.insert(hero, 70);
    /// let bytes = kernel.export_object(&gold, hero)?.to_bytes();
    ///
    /// let (mut later, mut gold) = start()?;
    /// let hero = later.import_object(&mut gold, &ExportedObject::from_bytes(&bytes)?, |_| ObjectId::NULL)?;
    /// assert_eq!(gold[hero], 70);
    /// # Ok::<(), tickwright::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::CannotStore`] if the object is gone or a value would not read back; [`Error::ShutDown`] after a halt.
    pub fn export_object(&mut self, world: &W, object: ObjectId) -> Result<ExportedObject, Error> {
        self.core.unwatched().export_object(world, object)
    }

    /// Makes a new object with those values and timers, and marks it. Each timer has the time that it had left, and belongs to the
    /// scope of the same path if that is open. Types may have changed as for a [load](Self::load).
    ///
    /// In the values and payloads, the handles of the object and of those timers become the new ones. The handle of any other
    /// object becomes what `others` gives for it, such as [`ObjectId::NULL`], and that of any other timer becomes null.
    ///
    /// A journal records the whole state after this call. [`Context::import_object`] costs it nothing.
    ///
    /// # Errors
    /// [`Error::CannotLoad`], which names what does not fit; [`Error::LimitReached`]; [`Error::ShutDown`]. Nothing of the object is
    /// then left.
    pub fn import_object(
        &mut self,
        world: &mut W,
        exported: &ExportedObject,
        others: impl FnMut(ObjectId) -> ObjectId,
    ) -> Result<ObjectId, Error> {
        self.act(world, |cx| cx.import_object(exported, others))
    }

    /// Makes this kernel the zone `name`, which takes objects from any bridge and can [move](Self::move_object) them to its
    /// `neighbours`. Give the bridge to a neighbour that neighbour's name.
    ///
    /// Each zone needs a name and an [identity](crate::KernelBuilder::identity) of its own, and the same ones in each run.
    ///
    /// # Errors
    /// [`Error::LimitReached`] the second time; [`Error::NameTaken`] if it is its own neighbour.
    pub fn enable_moves(&mut self, name: &str, neighbours: &[&str]) -> Result<(), Error> {
        self.core.services.moving.enable(name, neighbours)?;
        self.on(|cx, departure| cx.core.services.moving.add_departure(departure));
        self.on(|cx, leaving| cx.depart(leaving));
        self.on(|cx, shipment| cx.receive_shipment(shipment));
        self.on(|cx, receipt| cx.settle_move(receipt));
        self.schema.sections.mark();
        Ok(())
    }

    /// The objects that have left and have not been answered for, from the oldest on: each with the handle that it had, and
    /// its destination.
    pub fn objects_under_way(&self) -> impl ExactSizeIterator<Item = (ObjectId, &str)> {
        self.core.services.moving.under_way()
    }
}

impl<W: 'static, A> Context<'_, W, A> {
    /// As [`Kernel::export_object`].
    ///
    /// # Errors
    /// As there. [`Error::CannotStore`] also in the callback of a repeating timer that is persistent and has objects, since
    /// that holds the timer's payload.
    pub fn export_object(&mut self, object: ObjectId) -> Result<ExportedObject, Error> {
        (self.core.timers.check_none_is_lent()).map_err(Error::cannot_store)?;
        self.core.export_object(self.world, object)
    }

    /// As [`Kernel::import_object`].
    ///
    /// # Errors
    /// As there.
    pub fn import_object(
        &mut self,
        exported: &ExportedObject,
        mut others: impl FnMut(ObjectId) -> ObjectId,
    ) -> Result<ObjectId, Error> {
        (self.core).import_object(self.world, exported, OtherHandles::Mapped(&mut others))
    }
}
