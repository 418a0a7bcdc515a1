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
