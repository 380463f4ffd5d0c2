//! The Stellaris Ethernet controller, whose frames pass through a FIFO one word at a time.

use core::task::Context;

use cortex_m::interrupt::InterruptNumber;
use cortex_m::peripheral::NVIC;
use embassy_net::driver::{Capabilities, Driver, HardwareAddress, LinkState, RxToken, TxToken};
use embassy_sync::waitqueue::AtomicWaker;

const MTU: usize = 1514;
const HEADER: usize = 14;
/// In the FIFO, a frame follows two bytes of length. One that was received ends in a checksum.
const PREFIX: usize = 2;
const CHECKSUM: usize = 4;

type Buffer = [u8; PREFIX + MTU + CHECKSUM];

static RECEIVED: AtomicWaker = AtomicWaker::new();

#[derive(Clone, Copy)]
enum Register {
    Acknowledge = 0x00,
    InterruptMask = 0x04,
    ReceiveControl = 0x08,
    TransmitControl = 0x0c,
    Data = 0x10,
    AddressLow = 0x14,
    AddressHigh = 0x18,
    FramesWaiting = 0x34,
    Transmit = 0x38,
}

impl Register {
    fn address(self) -> *mut u32 {
        (0x4004_8000 + self as usize) as *mut u32
    }

    fn read(self) -> u32 {
        // SAFETY: this is a register of the controller, which has no access to memory.
        unsafe { self.address().read_volatile() }
    }

    fn write(self, value: u32) {
        // SAFETY: as for `read`.
        unsafe { self.address().write_volatile(value) }
    }
}

#[derive(Clone, Copy)]
struct Interrupt;

// SAFETY: this is the controller's interrupt, and never changes.
unsafe impl InterruptNumber for Interrupt {
    fn number(self) -> u16 {
        42
    }
}

/// The controller's is the only interrupt that is unmasked.
#[cortex_m_rt::exception]
unsafe fn DefaultHandler(_: i16) {
    Register::Acknowledge.write(!0);
    RECEIVED.wake();
}

/// The network interface.
pub struct Ethernet {
    incoming: Buffer,
    outgoing: Buffer,
}

impl Ethernet {
    /// A driver with empty buffers, for a `static`.
    pub const NEW: Self = Self { incoming: [0; _], outgoing: [0; _] };

    /// Switches the controller on.
    pub fn start(&mut self) {
        const ENABLE: u32 = 1;
        const PAD_AND_CHECKSUM: u32 = 0b110;
        const ON_RECEIPT: u32 = 1;
        Register::TransmitControl.write(ENABLE | PAD_AND_CHECKSUM);
        Register::ReceiveControl.write(ENABLE);
        Register::InterruptMask.write(ON_RECEIPT);
        // SAFETY: no critical section relies on this interrupt being masked.
        unsafe { NVIC::unmask(Interrupt) };
    }
}

impl Driver for Ethernet {
    type RxToken<'a> = Incoming<'a>;
    type TxToken<'a> = Outgoing<'a>;

    fn receive(&mut self, context: &mut Context<'_>) -> Option<(Incoming<'_>, Outgoing<'_>)> {
        RECEIVED.register(context.waker());
        if Register::FramesWaiting.read() == 0 {
            return None;
        }
        let first = Register::Data.read();
        let len = usize::from(first as u16);
        let (words, _) = self.incoming.as_chunks_mut();
        words[0] = first.to_le_bytes();
        for index in 1..len.div_ceil(4) {
            // A frame that is too long is drained, and then fails its checksums.
            let word = Register::Data.read().to_le_bytes();
            words.get_mut(index).into_iter().for_each(|place| *place = word);
        }
        let end = len.saturating_sub(CHECKSUM).clamp(PREFIX, PREFIX + MTU);
        Some((Incoming(&mut self.incoming[PREFIX..end]), Outgoing(&mut self.outgoing)))
    }

    fn transmit(&mut self, _: &mut Context<'_>) -> Option<Outgoing<'_>> {
        Some(Outgoing(&mut self.outgoing))
    }

    fn link_state(&mut self, _: &mut Context<'_>) -> LinkState {
        LinkState::Up
    }

    fn capabilities(&self) -> Capabilities {
        let mut capabilities = Capabilities::default();
        capabilities.max_transmission_unit = MTU;
        capabilities
    }

    fn hardware_address(&self) -> HardwareAddress {
        let [a, b, c, d] = Register::AddressLow.read().to_le_bytes();
        let [e, f, ..] = Register::AddressHigh.read().to_le_bytes();
        HardwareAddress::Ethernet([a, b, c, d, e, f])
    }
}

/// A frame that has arrived.
pub struct Incoming<'a>(&'a mut [u8]);

impl RxToken for Incoming<'_> {
    fn consume<R, F: FnOnce(&mut [u8]) -> R>(self, read: F) -> R {
        read(self.0)
    }
}

/// Room for a frame to send.
pub struct Outgoing<'a>(&'a mut Buffer);

impl TxToken for Outgoing<'_> {
    fn consume<R, F: FnOnce(&mut [u8]) -> R>(self, len: usize, fill: F) -> R {
        self.0[..PREFIX].copy_from_slice(&((len - HEADER) as u16).to_le_bytes());
        let result = fill(&mut self.0[PREFIX..][..len]);
        for word in &self.0.as_chunks().0[..(PREFIX + len).div_ceil(4)] {
            Register::Data.write(u32::from_le_bytes(*word));
        }
        Register::Transmit.write(1);
        result
    }
}
