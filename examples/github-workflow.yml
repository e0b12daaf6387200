# Save as .github/workflows/steelyard.yml. It needs no checkout: nothing of the pull request is run.
name: Steelyard

on:
  pull_request:
    types: [opened, synchronize, reopened, ready_for_review]

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: steelyard-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  review:
    if: ${{ !github.event.pull_request.draft }}
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      # OWNER is wherever your copy of Steelyard is kept. Pin a commit.
      - uses: OWNER/steelyard@main
        with:
          fail-on: critical
