//! The stub resolver. The host sees every name that a program resolves, and no query leaves the machine for a name
//! without a grant. A program reaches it over TCP, or gets a Unix socket that is connected to it in place of a UDP socket.

use std::io::{self, Read, Write};
use std::mem::offset_of;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, SocketAddrV4, TcpStream};
use std::os::fd::{AsRawFd, OwnedFd};

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::sys::socket::{AddressFamily, MsgFlags, SockFlag, SockType, recv, send, socketpair};

use super::host::HostClient;
use super::notification::{Response, Syscall, spawn_worker};
use super::{Broker, Result};
use crate::confine::{BrokerQuery, BrokerResponse};

/// The name server in a program's `/etc/resolv.conf`.
pub(super) const SERVER_ADDRESS: SocketAddrV4 = SocketAddrV4::new(Ipv4Addr::LOCALHOST, 53);
const HEADER_BYTES: usize = 12;
/// The limit of a DNS message over UDP without EDNS.
const MAX_MESSAGE_BYTES: usize = 512;
const MAX_LABEL_BYTES: usize = 63;
const TYPE_A: u16 = 1;
const TYPE_AAAA: u16 = 28;
const CLASS_IN: u16 = 1;
/// The flags of a response: QR, RD and RA.
const RESPONSE_FLAGS: u16 = 0x8180;
const RCODE_NXDOMAIN: u16 = 3;
/// A compression pointer to the name in the question section.
const QUESTION_NAME_POINTER: u16 = 0xc000 | HEADER_BYTES as u16;
const TTL_SECONDS: u32 = 30;

struct Question<'a> {
    id: [u8; 2],
    name: String,
    record_type: u16,
    /// The encoded question section.
    section: &'a [u8],
}

impl Broker {
    pub(super) fn create_dns_socket(&self, type_flags: libc::c_int) -> Result<Response> {
        let (descriptor, server) = socketpair(AddressFamily::Unix, SockType::SeqPacket, None, SockFlag::SOCK_CLOEXEC)?;
        if type_flags & libc::SOCK_NONBLOCK != 0 {
            fcntl(&descriptor, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        }
        let host = self.host.clone();
        spawn_worker(move || serve_datagrams(&server, &host))?;
        Ok(Response::Descriptor { descriptor, is_close_on_exec: type_flags & libc::SOCK_CLOEXEC != 0 })
    }
}

/// musl receives each response's source address into the buffer that it passed to `bind`, and compares it with the name
/// server's. Receiving on a Unix socket leaves that buffer unchanged, so the expected address is written to it here.
pub(super) fn prefill_source_address(call: &Syscall, buffer_address: u64, local_address: SocketAddr) {
    if local_address == SocketAddr::from((Ipv4Addr::UNSPECIFIED, 0)) {
        let port_and_ip = [&SERVER_ADDRESS.port().to_be_bytes()[..], &SERVER_ADDRESS.ip().octets()].concat();
        let _ = call.write_memory(buffer_address + offset_of!(libc::sockaddr_in, sin_port) as u64, &port_and_ip);
    }
}

/// Returns once the program has closed its socket.
fn serve_datagrams(socket: &OwnedFd, host: &HostClient) {
    let (mut buffer, mut resolver) = ([0; MAX_MESSAGE_BYTES], StubResolver::new(host));
    while let Ok(count @ 1..) = recv(socket.as_raw_fd(), &mut buffer, MsgFlags::empty()) {
        if let Some(response) = resolver.create_response(&buffer[..count]) {
            let _ = send(socket.as_raw_fd(), &response, MsgFlags::MSG_NOSIGNAL | MsgFlags::MSG_DONTWAIT);
        }
    }
}

/// DNS over TCP, in which each message follows its length. Fails once the program has closed its socket.
pub(super) fn serve_stream(mut stream: &TcpStream, host: &HostClient) -> io::Result<()> {
    let mut resolver = StubResolver::new(host);
    loop {
        let mut length = [0; 2];
        stream.read_exact(&mut length)?;
        let mut query = vec![0; u16::from_be_bytes(length).into()];
        stream.read_exact(&mut query)?;
        let query = &query[..query.len().min(MAX_MESSAGE_BYTES)];
        let response = resolver.create_response(query).ok_or(io::ErrorKind::InvalidData)?;
        stream.write_all(&[&(response.len() as u16).to_be_bytes()[..], &response].concat())?;
    }
}

struct StubResolver<'a> {
    host: &'a HostClient,
    /// Resolvers query A and AAAA on one socket, and the host returns both at once.
    last_lookup: Option<(String, Vec<IpAddr>)>,
}

impl<'a> StubResolver<'a> {
    fn new(host: &'a HostClient) -> Self {
        Self { host, last_lookup: None }
    }

    /// Returns `None` for a malformed `query`.
    fn create_response(&mut self, query: &[u8]) -> Option<Vec<u8>> {
        let question = parse_question(query)?;
        if !matches!(question.record_type, TYPE_A | TYPE_AAAA) {
            return Some(encode_response(&question, &[]));
        }
        if let Some((_, addresses)) = self.last_lookup.take().filter(|(name, _)| *name == question.name) {
            return Some(encode_response(&question, &addresses));
        }
        let addresses = match self.host.query(&BrokerQuery::ResolveName { name: question.name.clone() }) {
            BrokerResponse::Addresses(addresses) => addresses,
            _ => Vec::new(),
        };
        let response = encode_response(&question, &addresses);
        self.last_lookup = Some((question.name, addresses));
        Some(response)
    }
}

fn parse_question(message: &[u8]) -> Option<Question<'_>> {
    let (header, body) = message.split_first_chunk::<HEADER_BYTES>()?;
    let (mut labels, mut rest) = (Vec::new(), body);
    while let (&length @ 1.., after_length) = rest.split_first()? {
        let (label, after_label) = after_length.split_at_checked(length.into())?;
        let is_valid = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_".contains(byte);
        if label.len() > MAX_LABEL_BYTES || !label.iter().all(is_valid) {
            return None;
        }
        labels.push(str::from_utf8(label).ok()?);
        rest = after_label;
    }
    let (&[_, type_high, type_low, _, _], after_question) = rest.split_first_chunk()?;
    Some(Question {
        id: [header[0], header[1]],
        name: labels.join(".").to_ascii_lowercase(),
        record_type: u16::from_be_bytes([type_high, type_low]),
        section: &body[..body.len() - after_question.len()],
    })
}

fn encode_response(question: &Question<'_>, addresses: &[IpAddr]) -> Vec<u8> {
    let (mut records, mut record_count) = (Vec::new(), 0u16);
    for address in addresses {
        let data = match (address, question.record_type) {
            (IpAddr::V4(address), TYPE_A) => address.octets().to_vec(),
            (IpAddr::V6(address), TYPE_AAAA) => address.octets().to_vec(),
            _ => continue,
        };
        let fields = [QUESTION_NAME_POINTER, question.record_type, CLASS_IN].map(u16::to_be_bytes);
        let record = [fields.as_flattened(), &TTL_SECONDS.to_be_bytes(), &[0, data.len() as u8], &data].concat();
        if HEADER_BYTES + question.section.len() + records.len() + record.len() <= MAX_MESSAGE_BYTES {
            records.extend(record);
            record_count += 1;
        }
    }
    let flags = if addresses.is_empty() { RESPONSE_FLAGS | RCODE_NXDOMAIN } else { RESPONSE_FLAGS };
    let flags_and_counts = [flags, 1, record_count, 0, 0].map(u16::to_be_bytes);
    [&question.id, flags_and_counts.as_flattened(), question.section, &records].concat()
}
