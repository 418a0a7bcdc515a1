//! glam's vectors and quaternions, each as the array of its components.

use glam::*;

use super::collections::{Plain, pack_plainly};
use super::{BitReader, BitWriter, Each, Encoding, Malformed, Pack};

macro_rules! arrays {
    ($($type:ident [$item:ty; $len:literal])*) => {$(
        impl<E: Encoding<$item>> Encoding<$type> for Each<E> {
            #[inline]
            fn pack(&self, value: &$type, writer: &mut BitWriter) {
                self.pack(&value.to_array(), writer);
            }

            #[inline(always)]
            fn unpack(&self, reader: &mut BitReader<'_>) -> Result<$type, Malformed> {
                self.unpack(reader).map($type::from_array)
            }

            fn describe(&self) -> String {
                Encoding::<[$item; $len]>::describe(self)
            }
        }

        pack_plainly!([] $type);
    )*};
}

arrays! {
    Vec2 [f32; 2] Vec3 [f32; 3] Vec3A [f32; 3] Vec4 [f32; 4] Quat [f32; 4]
    DVec2 [f64; 2] DVec3 [f64; 3] DVec4 [f64; 4] DQuat [f64; 4]
    IVec2 [i32; 2] IVec3 [i32; 3] IVec4 [i32; 4]
    UVec2 [u32; 2] UVec3 [u32; 3] UVec4 [u32; 4]
}
