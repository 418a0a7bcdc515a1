//! Objects and their marks.

macro_rules! objects {
    () => {
        /// Makes an object, with nothing marked.
        ///
        /// # Errors
        /// [`Error::LimitReached`] at the limit of objects.
        #[inline]
        pub fn create_object(&mut self) -> Result<ObjectId, Error> {
            self.core_mut().create_object()
        }

        /// Whether the object exists.
        #[inline]
        pub fn is_alive(&self, object: ObjectId) -> bool {
            self.core().objects.is_alive(object)
        }

        /// Sends an object to a [neighbouring zone](Kernel::enable_moves), with what an [export](Kernel::export_object) holds.
        ///
        /// It leaves after the phase that would deliver an event published now, so earlier events and batches reach it first.
        /// Unless it is gone by then, it is destroyed, and those
        /// timers end as [moved](EndReason::Moved). The neighbour hears [`ObjectArrived`](crate::events::ObjectArrived). This kernel then hears
        /// [`ObjectDelivered`](crate::events::ObjectDelivered), or has the object again and hears [`MoveFailed`](crate::events::MoveFailed).
        ///
        /// Until one of those, the object is [under way](Kernel::objects_under_way) and a part of this kernel's state. It waits for as
        /// long as the neighbour stalls or has no bridge, which is a fault. Between zones that [recover](Kernel::recover), exactly one copy is left after
        /// any crash. A move drops both kernels' checkpoints.
        ///
        /// # Errors
        /// [`Error::Undeclared`] before `enable_moves`; [`Error::UnknownName`]; [`Error::CannotStore`] if the object is gone;
        /// [`Error::LimitReached`] at the queue's limit; [`Error::ShutDown`].
        pub fn move_object(&mut self, object: ObjectId, to: &str) -> Result<(), Error> {
            self.core_unwatched().move_object(object, to)
        }

        /// Marks `object`, unless it is gone. Wait-free, and cheaper than a
        /// [`Marker`](crate::Marker): it needs no atomic exchange.
        #[inline(always)]
        pub fn mark_dirty(&mut self, object: ObjectId, mask: DirtyMask) {
            self.core_unwatched().objects.unwatched().mark(object, mask);
        }
    };
}
pub(super) use objects;

/// For all but a `Context`, which has the world itself.
macro_rules! destroying_with_world {
    () => {
        /// Ends an object and forgets its unreported marks. Returns false if it was gone already.
        ///
        /// Replication reads the object's last state from `world` within this call, so clear its record afterwards.
        /// Its [`Tracked`](crate::Tracked) values go by themselves.
        #[inline]
        pub fn destroy_object(&mut self, world: &W, object: ObjectId) -> bool {
            self.core_mut().destroy_object(world, object)
        }
    };
}
pub(super) use destroying_with_world;
