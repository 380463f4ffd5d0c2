//! The chip's part of the vector table, which its peripheral access crate would supply.

unsafe extern "C" {
    fn DefaultHandler();
}

/// The LM3S6965 has 44 interrupts. Left to itself, cortex-m-rt would make room for 240.
// SAFETY: with its `device` feature, cortex-m-rt asks for this name in this section.
#[unsafe(no_mangle)]
#[unsafe(link_section = ".vector_table.interrupts")]
static __INTERRUPTS: [unsafe extern "C" fn(); 44] = [DefaultHandler; _];
