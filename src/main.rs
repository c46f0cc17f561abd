/// Requests are large and short-lived, and the system allocator returns each one's pages to the kernel.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    plantail::main()
}
