use core::ops::Range;

use embedded_storage_async::nor_flash::{ErrorType, NorFlash, NorFlashErrorKind, ReadNorFlash};
use semihosting::fs::File;
use semihosting::io::{self, Read, Seek, SeekFrom, Write};

const PAGE: usize = 4096;
const PAGES: usize = 8;
const WORD: usize = 4;

/// A NOR flash chip in the host's file `flash.bin`, which outlasts the emulator.
///
/// As on a real chip, a write can only clear bits, and each word lands by itself.
pub struct Flash(File);

impl Flash {
    /// All of its addresses.
    pub const RANGE: Range<u32> = 0..(PAGES * PAGE) as u32;

    /// Opens the chip. With no file, it is a new and erased one.
    pub fn open() -> io::Result<Self> {
        match File::options().read(true).write(true).open(c"flash.bin") {
            Ok(file) => Ok(Self(file)),
            Err(_) => Self::erased(),
        }
    }

    /// Replaces the chip with a new one.
    pub fn erased() -> io::Result<Self> {
        let mut options = File::options();
        let file = options.read(true).write(true).create(true).truncate(true).open(c"flash.bin")?;
        let mut flash = Self(file);
        flash.fill(Self::RANGE).map(|()| flash)
    }

    fn at(&mut self, address: u32) -> io::Result<&mut File> {
        self.0.seek(SeekFrom::Start(address.into())).map(|_| &mut self.0)
    }

    fn fill(&mut self, range: Range<u32>) -> io::Result<()> {
        let file = self.at(range.start)?;
        range.step_by(256).try_for_each(|_| file.write_all(&[0xff; 256]))
    }

    fn program(&mut self, address: u32, word: [u8; WORD]) -> io::Result<()> {
        let mut old = [0; WORD];
        self.at(address)?.read_exact(&mut old)?;
        let new = u32::from_ne_bytes(old) & u32::from_ne_bytes(word);
        self.at(address)?.write_all(&new.to_ne_bytes())
    }
}

fn failed(_: io::Error) -> NorFlashErrorKind {
    NorFlashErrorKind::Other
}

impl ErrorType for Flash {
    type Error = NorFlashErrorKind;
}

impl ReadNorFlash for Flash {
    const READ_SIZE: usize = 1;

    async fn read(&mut self, address: u32, out: &mut [u8]) -> Result<(), Self::Error> {
        self.at(address).and_then(|file| file.read_exact(out)).map_err(failed)
    }

    fn capacity(&self) -> usize {
        PAGES * PAGE
    }
}

impl NorFlash for Flash {
    const WRITE_SIZE: usize = WORD;
    const ERASE_SIZE: usize = PAGE;

    async fn write(&mut self, address: u32, bytes: &[u8]) -> Result<(), Self::Error> {
        let (words, []) = bytes.as_chunks() else { return Err(NorFlashErrorKind::NotAligned) };
        let mut words = (address..).step_by(WORD).zip(words);
        words.try_for_each(|(address, word)| self.program(address, *word)).map_err(failed)
    }

    async fn erase(&mut self, from: u32, to: u32) -> Result<(), Self::Error> {
        self.fill(from..to).map_err(failed)
    }
}
