# Builds the runtime for AArch64, and runs it under emulation. Only the headers of the libraries are used.
channels:
  - conda-forge
dependencies:
  - gxx_impl_linux-aarch64 >=14
  - sysroot_linux-aarch64 =2.28
  - qemu-execve-aarch64
  - catch2 =2.13
