use std::process::ExitCode;
use tidepane::Registry;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Every commit frees large buffers. Kept for the default of a second, they add some 100 MiB under load.
const PURGE_DELAY_MILLIS: std::ffi::c_long = 25;

fn main() -> ExitCode {
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, PURGE_DELAY_MILLIS);
    tidepane::main(Registry::new())
}
