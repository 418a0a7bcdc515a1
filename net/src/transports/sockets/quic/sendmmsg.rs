//! Many UDP messages in one call on Linux, each with its own address and options, which no crate offers.
#![allow(unsafe_code)]

use std::net::IpAddr;
use std::os::fd::{AsRawFd, BorrowedFd};

use libc::c_int;
use quinn_proto::Transmit;
use smallvec::SmallVec;
use socket2::SockAddr;

use super::outbox::{MAX_MESSAGES, Message};

const WORD_BYTES: usize = size_of::<usize>();
/// A `cmsghdr` is a length in a word, a level and a type.
const OPTION_HEAD_BYTES: usize = WORD_BYTES + 2 * size_of::<c_int>();
const _: () = assert!(OPTION_HEAD_BYTES == size_of::<libc::cmsghdr>());
/// The `libc` crate lacks it for some targets.
const UDP_SEGMENT: c_int = 103;

/// A message's control data.
#[repr(C, align(8))]
struct Options {
    bytes: [u8; 96],
    len: usize,
}

impl Options {
    fn of(transmit: &Transmit) -> Self {
        let mut options = Self {
            bytes: [0; _],
            len: 0,
        };
        if let Some(ecn) = transmit.ecn {
            let (level, name) = match transmit.destination.ip().to_canonical() {
                IpAddr::V4(_) => (libc::IPPROTO_IP, libc::IP_TOS),
                IpAddr::V6(_) => (libc::IPPROTO_IPV6, libc::IPV6_TCLASS),
            };
            options.add(level, name, &[&(ecn as c_int).to_ne_bytes()]);
        }
        if let Some(size) = transmit.segment_size.filter(|&size| size < transmit.size) {
            let size = (size as u16).to_ne_bytes();
            options.add(libc::IPPROTO_UDP, UDP_SEGMENT, &[&size]);
        }
        // An `in_pktinfo` or an `in6_pktinfo`, for any interface.
        match transmit.src_ip {
            Some(IpAddr::V4(ip)) => {
                let fields = [&[0; 4][..], &ip.octets(), &[0; 4]];
                options.add(libc::IPPROTO_IP, libc::IP_PKTINFO, &fields)
            }
            Some(IpAddr::V6(ip)) => {
                let fields = [&ip.octets()[..], &[0; 4]];
                options.add(libc::IPPROTO_IPV6, libc::IPV6_PKTINFO, &fields)
            }
            None => {}
        }
        options
    }

    fn add(&mut self, level: c_int, name: c_int, fields: &[&[u8]]) {
        let len = OPTION_HEAD_BYTES + fields.iter().map(|field| field.len()).sum::<usize>();
        let head = [
            &len.to_ne_bytes()[..],
            &level.to_ne_bytes(),
            &name.to_ne_bytes(),
        ];
        for field in head.iter().chain(fields) {
            self.bytes[self.len..][..field.len()].copy_from_slice(field);
            self.len += field.len();
        }
        self.len = self.len.next_multiple_of(WORD_BYTES);
    }
}

/// Returns how many of the first messages the system has taken. It does not say what was wrong with the next.
pub(super) fn send<'a>(
    socket: BorrowedFd<'_>,
    messages: impl Iterator<Item = Message<'a>>,
) -> usize {
    let mut parts = SmallVec::<[_; MAX_MESSAGES]>::new();
    parts.extend(messages.take(MAX_MESSAGES).map(|(transmit, bytes)| {
        let contents = libc::iovec {
            iov_base: bytes.as_ptr().cast_mut().cast(),
            iov_len: bytes.len(),
        };
        let address = SockAddr::from(transmit.destination);
        (address, contents, Options::of(transmit))
    }));
    let mut headers = SmallVec::<[_; MAX_MESSAGES]>::new();
    headers.extend(parts.iter_mut().map(|(address, contents, options)| {
        // SAFETY: It holds only numbers and raw pointers, for which zero is valid.
        let mut header: libc::mmsghdr = unsafe { std::mem::zeroed() };
        header.msg_hdr.msg_name = address.as_ptr().cast_mut().cast();
        header.msg_hdr.msg_namelen = address.len();
        header.msg_hdr.msg_iov = contents;
        header.msg_hdr.msg_iovlen = 1;
        header.msg_hdr.msg_control = options.bytes.as_mut_ptr().cast();
        header.msg_hdr.msg_controllen = options.len as _;
        header
    }));
    let (first, count) = (headers.as_mut_ptr(), headers.len());
    // SAFETY: Each pointer is to at least its stated length of `parts` or of a message, none of which has moved or been
    // touched since. The system only reads those, and writes only to `headers`.
    let sent = unsafe { libc::sendmmsg(socket.as_raw_fd(), first, count as _, 0) };
    sent.try_into().unwrap_or(0)
}

#[test]
fn each_message_goes_to_its_address_with_its_mark_its_source_and_its_segments() {
    use std::io::IoSliceMut;
    use std::net::UdpSocket;
    use std::os::fd::AsFd;

    let [sender, marked, cut] = [(); 3].map(|()| UdpSocket::bind("127.0.0.1:0").unwrap());
    let state = quinn_udp::UdpSocketState::new((&marked).into()).unwrap();
    let source = IpAddr::from([127, 0, 0, 2]);
    let transmits = [(&marked, None), (&cut, Some(3))].map(|(to, segment_size)| Transmit {
        destination: to.local_addr().unwrap(),
        ecn: Some(quinn_proto::EcnCodepoint::Ect0),
        size: 5,
        segment_size,
        src_ip: Some(source),
    });
    let messages = transmits.iter().zip([&b"first"[..], b"abcde"]);
    assert_eq!(send(sender.as_fd(), messages), 2);

    let (mut bytes, mut meta) = ([0; 9], [quinn_udp::RecvMeta::default()]);
    for socket in [&marked, &cut] {
        socket.set_nonblocking(false).unwrap();
        (socket.set_read_timeout(Some(std::time::Duration::from_secs(60)))).unwrap();
    }
    let slots = &mut [IoSliceMut::new(&mut bytes)];
    state.recv((&marked).into(), slots, &mut meta).unwrap();
    assert_eq!(
        (&bytes[..meta[0].len], meta[0].ecn, meta[0].addr.ip()),
        (&b"first"[..], Some(quinn_udp::EcnCodepoint::Ect0), source)
    );
    for segment in [&b"abc"[..], b"de"] {
        let len = cut.recv(&mut bytes).unwrap();
        assert_eq!(&bytes[..len], segment);
    }
}
