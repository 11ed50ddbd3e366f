# For rattler-build. The library is one package, and Python's binding another.
context:
  version: "0.2.0"

recipe:
  name: kreduce
  version: ${{ version }}

source:
  path: ../..

outputs:
  - package:
      name: libkreduce
    build:
      script:
        # The library is tested and timed with its own compiler flags, so conda's are left out.
        - unset CFLAGS CXXFLAGS CPPFLAGS
        - export KREDUCE_DEPENDENCIES="$PREFIX"
        - cmake -B build -G Ninja --toolchain packaging/toolchain.cmake -DCMAKE_INSTALL_LIBDIR=lib
        - cmake --build build --target kreduce
        - cmake --install build --prefix "$PREFIX" --strip
    requirements:
      build:
        - ${{ compiler("c") }}
        - ${{ compiler("cxx") }}
        - ${{ stdlib("c") }}
        - cmake
        - ninja
      host: [llvmdev 19.1.7.*, libffi, xxhash, zlib, zstd-static]
      # The solvers open it when they first need it.
      run: [libopenblas]
      # These are linked in.
      ignore_run_exports:
        from_package: [llvmdev, libffi, xxhash, zlib, zstd-static]
      run_exports:
        - ${{ pin_subpackage("libkreduce", upper_bound=None) }}
    tests:
      - package_contents:
          lib: [kreduce]
          include: [kreduce/kreduce.h]
    about:
      summary: Reductions over all pairs of points, without storing the matrix
      license: MIT AND Apache-2.0 AND Apache-2.0 WITH LLVM-exception AND BSD-2-Clause AND BSD-3-Clause AND GPL-3.0-or-later WITH GCC-exception-3.1 AND ISC AND Unicode-DFS-2015 AND Zlib
      license_file: [LICENSE, THIRD-PARTY-NOTICES]

  - package:
      name: kreduce
    build:
      noarch: python
      script:
        - $PYTHON -m pip install . --no-deps --no-build-isolation --config-settings=wheel.cmake=false
    requirements:
      host: [python >=3.10, pip, scikit-build-core >=0.11]
      run:
        - python >=3.10
        - numpy >=1.24
        - libkreduce ${{ version }}.*
    tests:
      - python:
          imports: [kreduce]
    about:
      summary: The Python package of kreduce
      license: MIT
      license_file: LICENSE
