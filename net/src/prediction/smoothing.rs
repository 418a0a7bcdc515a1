//! Hiding a correction from the player.

use std::time::Duration;

/// The distance between where an object was shown and where a correction has put it, which fades. It changes
/// only the picture, and never the state.
///
/// ```
/// use std::time::Duration;
/// use tickwright_net::Smoothing;
///
/// let mut smoothing = Smoothing::new(Duration::from_millis(50), 8.0);
/// smoothing.absorb([1.0, 0.0], [3.0, 0.0]);
/// assert_eq!(smoothing.shown([3.0, 0.0]), [1.0, 0.0]);
/// smoothing.advance(Duration::from_millis(50));
/// assert_eq!(smoothing.shown([3.0, 0.0]), [2.0, 0.0]);
///
/// smoothing.absorb([3.0, 0.0], [90.0, 0.0]);
/// assert_eq!(smoothing.shown([90.0, 0.0]), [90.0, 0.0]);
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Smoothing<const N: usize> {
    offset: [f32; N],
    half_life: Duration,
    max_distance: f32,
}

impl<const N: usize> Smoothing<N> {
    /// An error halves in each `half_life`. One of more than `max_distance` is a teleport, and shows at once.
    pub fn new(half_life: Duration, max_distance: f32) -> Self {
        Self {
            offset: [0.0; N],
            half_life: half_life.max(Duration::from_nanos(1)),
            max_distance,
        }
    }

    /// Takes in a correction, so that what is shown stays where it is for now.
    pub fn absorb(&mut self, predicted: impl Into<[f32; N]>, corrected: impl Into<[f32; N]>) {
        let (shown, corrected) = (self.shown(predicted), corrected.into());
        let offset: [f32; N] = std::array::from_fn(|axis| shown[axis] - corrected[axis]);
        let distance = offset.iter().map(|part| part * part).sum::<f32>().sqrt();
        let is_near = distance.is_finite() && distance <= self.max_distance;
        self.offset = if is_near { offset } else { [0.0; N] };
    }

    /// Lets the error fade.
    pub fn advance(&mut self, elapsed: Duration) {
        let left = (-elapsed.div_duration_f32(self.half_life)).exp2();
        // Without an end, it would stay among the subnormal numbers, which are slow.
        self.offset = self
            .offset
            .map(|part| if part.abs() < 1e-20 { 0.0 } else { part * left });
    }

    /// Where to draw an object that is at `position`.
    pub fn shown(&self, position: impl Into<[f32; N]>) -> [f32; N] {
        let position = position.into();
        std::array::from_fn(|axis| position[axis] + self.offset[axis])
    }
}
