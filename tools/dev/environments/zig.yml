# Builds the runtime for macOS and for Windows. Zig brings those systems' headers.
channels:
  - conda-forge
dependencies:
  - zig =0.15
