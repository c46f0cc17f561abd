//! Where a connection came from, and how busy the server was when it came.

use std::net::IpAddr;

#[derive(Clone, Copy)]
pub(super) struct Peer {
    pub address: IpAddr,
    /// It came over `limits.connections`, and is served only to be told so.
    pub is_excess: bool,
    /// It came when so many were open that memory counts for more than system calls.
    pub is_one_of_many: bool,
}
