use semihosting::fs::File;
use semihosting::io::Read;
use subtle::ConstantTimeEq;

/// What a factory would write to each device: here, three words in the host's `provision.txt`.
pub struct Provision {
    password: heapless::String<64>,
    /// How many sessions the admin may have.
    pub seats: usize,
    /// After how many idle seconds a session ends.
    pub idle: u32,
}

impl Provision {
    /// Reads it, or halts.
    pub fn read() -> Self {
        Self::parse().unwrap_or_else(|| super::halt(&"provision.txt must be: PASSWORD SEATS IDLE"))
    }

    fn parse() -> Option<Self> {
        let mut bytes = [0; 96];
        let len = File::open(c"provision.txt").ok()?.read(&mut bytes).ok()?;
        let mut words = str::from_utf8(&bytes[..len]).ok()?.split_ascii_whitespace();
        Some(Self {
            password: words.next()?.try_into().ok()?,
            seats: words.next()?.parse().ok()?,
            idle: words.next()?.parse().ok()?,
        })
    }

    /// Whether this is the admin's password.
    pub fn accepts(&self, password: &str) -> bool {
        self.password.as_bytes().ct_eq(password.as_bytes()).into()
    }
}
