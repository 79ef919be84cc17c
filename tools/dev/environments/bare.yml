# A Python with none of the build's libraries, for the wheel's tests. Its version is that of environment.yml.
channels:
  - conda-forge
dependencies:
  - python =3.12
