# Each job calls one script, which installs all that it needs on Debian 12.
name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  run:
    name: ${{ matrix.name }}
    runs-on: ubuntu-24.04
    container: debian:12
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        include:
          - name: tests
            command: .ci/run
          - name: aarch64
            command: tests/aarch64/run
          - name: release
            command: scripts/release ${DOWNLOADS:+--url "$DOWNLOADS"}
    env:
      CCACHE_DIR: /tmp/ccache
      CCACHE_MAXSIZE: 500M
      # The files of a tag are meant to be attached to that tag's release.
      DOWNLOADS: >-
        ${{ github.ref_type == 'tag' && format('{0}/{1}/releases/download/{2}',
        github.server_url, github.repository, github.ref_name) || '' }}
    steps:
      - name: Install what the actions need
        run: |
          apt-get update -qq
          apt-get install -y -qq --no-install-recommends bzip2 ca-certificates git zstd
          git config --system --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - uses: actions/cache@v4
        with:
          path: ${{ env.CCACHE_DIR }}
          key: ccache-${{ matrix.name }}-${{ github.sha }}
          restore-keys: ccache-${{ matrix.name }}-
      - name: Run
        run: ${{ matrix.command }}
      - if: matrix.name == 'release'
        uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist/
          if-no-files-found: error
