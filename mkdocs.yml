# The manual as a site, which scripts/site builds. List a new page under nav, and in README.md.
site_name: kreduce
site_description: Kernel reductions over all pairs of points, without storing the matrix
site_dir: build/site
strict: true
use_directory_urls: false # so that the pages also open from a disk, without a server

nav:
  - Start:
      - Overview: index.md # README.md
      - Installing: install.md
      - From a task to a call: tasks.md
  - Languages:
      - Python: python.md
      - Julia: julia.md
      - R: r.md
      - Lazy tensors in R: r-lazy-tensors.md
      - Running rkeops scripts: rkeops.md
      - Fortran: fortran.md
      - C: c-api.md
  - More in Python:
      - Lazy tensors: lazy-tensors.md
      - PyTorch: pytorch.md
      - JAX: jax.md
      - GPyTorch and BoTorch: gpytorch.md
      - pykeops programs: keops.md
  - Formulas:
      - Formula language: formula-language.md
      - Reductions and derivatives: reductions.md
      - Half precision: half-precision.md
  - Regression:
      - Solvers: solvers.md
      - Kernels: kernels.md
      - Gaussian processes: gaussian-processes.md
      - The posterior: posterior.md
      - Nystrom regression: nystrom.md
  - Large problems:
      - Neighbour searches: neighbours.md
      - Pruning: pruning.md
      - Screening: screening.md
      - The far field: far-field.md
      - Masks: masks.md
      - Ranges: ranges.md
  - Running:
      - GPUs and devices: devices.md
      - Settings, cache and threads: cache.md
      - MPI: mpi.md
      - Dask: dask.md
  - Project:
      - Performance: performance.md
      - Architecture: architecture.md
      - GPU kernels: gpu-kernels.md
      - Contributing: repository/CONTRIBUTING.md
      - Changelog: repository/CHANGELOG.md

plugins:
  - search:
      separator: '[\s\-,;:=()\[\]"./]+' # so that "bind" finds op.bind(y=y)
hooks: [docs/site/hooks.py]
exclude_docs: |
  /site/hooks.py
  __pycache__/
watch: [README.md, CONTRIBUTING.md, CHANGELOG.md]

validation:
  absolute_links: warn
  anchors: warn
  unrecognized_links: warn

theme:
  name: material
  font: false # the theme would fetch its fonts from another host
  icon:
    logo: material/sigma
  features:
    - content.code.copy
    - navigation.footer
    - navigation.sections
    - search.highlight
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
extra_css: [site/style.css]
extra:
  generator: false

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      # A heading gets the same anchor as when the page is read in the repository.
      slugify: !!python/object/apply:pymdownx.slugs.slugify { kwds: { case: lower } }
