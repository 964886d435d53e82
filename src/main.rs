use std::process::ExitCode;
use tidepane::Registry;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    tidepane::main(Registry::new())
}
