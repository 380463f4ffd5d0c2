//! What a built program takes of the chip.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};

const RAM_ORIGIN: u64 = 0x2000_0000;

pub(crate) struct Image {
    pub(super) path: PathBuf,
    /// Code, constants and the first values of statics.
    pub(crate) flash: u64,
    /// Statics, which include the heap and the tasks.
    pub(crate) ram: u64,
}

impl Image {
    pub(super) fn read(path: PathBuf) -> Result<Self> {
        let bytes = fs::read(&path)?;
        let elf = elf::ElfBytes::<elf::endian::LittleEndian>::minimal_parse(&bytes)?;
        let segments = elf.segments().context("the program has no segments")?;
        let (mut flash, mut ram) = (0, 0);
        for segment in segments.iter().filter(|segment| segment.p_type == elf::abi::PT_LOAD) {
            flash += segment.p_filesz;
            ram += if segment.p_vaddr >= RAM_ORIGIN { segment.p_memsz } else { 0 };
        }
        Ok(Self { path, flash, ram })
    }
}
