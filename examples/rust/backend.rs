//! Asks libtorch whether its CUDA back end has registered itself. That needs no GPU.
//!
//! Linked in the obvious way, the back end is dropped, since nothing calls it:
//!     rustc backend.rs -L $LIB -l torch_cuda -l torch_cpu -l c10 -C link-arg=-Wl,-rpath,$LIB
//!     loadstone why ./backend --cuda
//! With loadstone's flags it is kept. A build script prints them as they are; for plain rustc:
//!     rustc backend.rs $(loadstone flags --for cargo | sed 's/cargo:rustc-link-search=/-L/; s/cargo:rustc-/-C/')

extern "C" {
    fn aoti_torch_device_type_cuda() -> i32;

    /// One slot for each type of device, which its back end fills when it is loaded.
    #[link_name = "_ZN3c104impl26device_guard_impl_registryE"]
    static BACK_ENDS: [usize; 16];
}

fn main() {
    let slot = unsafe { std::ptr::read_volatile(&BACK_ENDS[aoti_torch_device_type_cuda() as usize]) };
    if slot == 0 {
        eprintln!("PyTorch is not linked with support for cuda devices");
        std::process::exit(1);
    }
    println!("the CUDA back end is there");
}
