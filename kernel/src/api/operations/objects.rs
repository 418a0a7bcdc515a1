//! Objects and their marks.

macro_rules! objects {
    () => {
        /// Makes an object, with nothing marked.
        ///
        /// # Errors
        /// [`Error::LimitReached`] at the limit of objects.
        #[inline]
        pub fn create_object(&mut self) -> Result<ObjectId, Error> {
            let (core, world) = self.core_and_world();
            core.create_object(world)
        }

        /// Ends an object and forgets its unreported marks. Returns false if it was gone already.
        ///
        /// Replication reads the last state of an object that is new or marked, so its record must outlast that.
        /// A [`Context`](crate::Context) reads it within this call. [`Controls`](crate::Controls) lack the world, and
        /// leave it to the end of the step, and a [`Kernel`](crate::Kernel) to the end of the next.
        #[inline]
        pub fn destroy_object(&mut self, object: ObjectId) -> bool {
            let (core, world) = self.core_and_world();
            core.destroy_object(object, world)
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
