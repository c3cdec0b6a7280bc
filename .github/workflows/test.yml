name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: {python-version: "3.11"}
      # As root, or the tests of local processes would be skipped.
      - run: sudo env "PATH=$PATH" make test

  # The package as a user gets it, where there is no engine to play on.
  client:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.11", "3.x"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 20
    defaults:
      run: {shell: bash}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: pip install . pytest
      - name: Use it outside the checkout
        working-directory: ${{ runner.temp }}
        run: |
          python -c "import testbed.api"
          testbed init
          testbed check scenario.yaml
      - run: pytest tests/controller/test_other_clients.py
