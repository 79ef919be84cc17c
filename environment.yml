name: graphmill
channels:
  - conda-forge
dependencies:
  - c-compiler
  - cxx-compiler
  - sysroot_linux-64 =2.28
  - meson >=1.3
  - ninja
  - pkg-config
  - ccache
  - libprotobuf >=5
  - flatbuffers >=24
  - xsimd >=14,<15
  - xxhash >=0.8
  - onednn >=3.7,<4
  - catch2 >=3.5,<4
  - python =3.12
