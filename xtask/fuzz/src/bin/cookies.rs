#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| seshen_fuzz::cookies(input));
