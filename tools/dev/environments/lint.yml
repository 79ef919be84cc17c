# Each release of these formats and warns a little differently, so they are held to one.
channels:
  - conda-forge
dependencies:
  - clang-tools =22.1
  - clang-22
  - llvm-openmp
  - llvm-tools-22
  - ruff =0.16
