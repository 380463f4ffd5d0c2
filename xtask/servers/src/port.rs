use std::hash::{BuildHasher, RandomState};
use std::net::{Ipv4Addr, TcpListener, UdpSocket};

/// A loopback TCP port that stays ours even while its server is stopped.
pub(crate) struct Port {
    pub(crate) number: u16,
    /// The UDP port of the same number, as a lock that other processes see.
    _lock: UdpSocket,
}

impl Port {
    pub(crate) fn reserve() -> Self {
        let random = RandomState::new();
        let free = (0..1000).find_map(|attempt| {
            // Below the ports that the system gives to outgoing connections.
            let number = 10_000 + (random.hash_one(attempt) % 16_000) as u16;
            let lock = UdpSocket::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
            TcpListener::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
            Some(Self { number, _lock: lock })
        });
        free.expect("no loopback port is free")
    }
}
