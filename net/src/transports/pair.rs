//! Two transports as one.

/// Writes the methods of `Transport` that only pass a call on. The first field's peers get the even ids,
/// and the second's the odd.
macro_rules! route_by_parity {
    ($even:ident, $odd:ident) => {
        fn receive(&mut self, buffer: &mut Vec<u8>) -> Option<$crate::protocol::transport::TransportEvent> {
            let odd = self.$odd.receive(buffer).map(|event| event.renumbered(|id| id * 2 + 1));
            odd.or_else(|| Some(self.$even.receive(buffer)?.renumbered(|id| id * 2)))
        }

        route_by_parity!(@pass $even, $odd, has_room() -> bool);
        route_by_parity!(@pass $even, $odd, send_datagram(datagram: &[u8]) -> Result<(), $crate::protocol::transport::SendError>);
        route_by_parity!(@pass $even, $odd, send_stream(bytes: &[u8]) -> Result<usize, $crate::protocol::transport::SendError>);
        route_by_parity!(@pass $even, $odd, close(reason: &str) -> ());

        fn stats(&self) -> $crate::protocol::transport::TransportStats {
            self.$even.stats().plus(self.$odd.stats())
        }

        fn condition_packets(&mut self, conditions: $crate::protocol::transport::LinkConditions, seed: u64) {
            self.$even.condition_packets(conditions, seed);
            self.$odd.condition_packets(conditions, seed);
        }

        fn conditions_packets_of(&self, $crate::protocol::transport::PeerId(id): $crate::protocol::transport::PeerId) -> bool {
            match id % 2 {
                0 => self.$even.conditions_packets_of($crate::protocol::transport::PeerId(id / 2)),
                _ => self.$odd.conditions_packets_of($crate::protocol::transport::PeerId(id / 2)),
            }
        }
    };
    (@pass $even:ident, $odd:ident, $method:ident($($argument:ident: $ty:ty)?) -> $result:ty) => {
        fn $method(&mut self, $crate::protocol::transport::PeerId(id): $crate::protocol::transport::PeerId $(, $argument: $ty)?) -> $result {
            match id % 2 {
                0 => self.$even.$method($crate::protocol::transport::PeerId(id / 2) $(, $argument)?),
                _ => self.$odd.$method($crate::protocol::transport::PeerId(id / 2) $(, $argument)?),
            }
        }
    };
}
pub(super) use route_by_parity;
