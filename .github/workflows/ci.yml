name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.14"]
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
          cache: pip
          cache-dependency-path: requirements-dev.txt
      - run: ./dev.sh test
      - run: ./dev.sh test-install

  infrastructure:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Install the checkers
        run: >-
          "$CONDA/bin/conda" create --yes --prefix "$RUNNER_TEMP/tools"
          --override-channels --channel conda-forge
          docker-compose opentofu terraform-provider-aws actionlint shellcheck
      - run: infra/check.sh "$RUNNER_TEMP/tools"
      - run: docker build --file infra/Dockerfile --tag steelyard .
      - run: docker run --rm steelyard steelyard --version
