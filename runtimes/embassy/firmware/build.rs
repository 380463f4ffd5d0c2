//! Links with cortex-m-rt's script, which includes memory.x and device.x.

fn main() {
    println!("cargo::rustc-link-search={}", env!("CARGO_MANIFEST_DIR"));
    // The suite runs several managers at once, so it gets the larger Cortex-M3 of the mps2-an385.
    println!("cargo::rustc-link-arg-bin=conformance=--defsym=_large=1");
    println!("cargo::rustc-link-arg-bins=-Tlink.x");
    println!("cargo::rerun-if-changed=memory.x");
}
