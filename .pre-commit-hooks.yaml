- id: steelyard
  name: steelyard
  description: Review the lines that this commit changes.
  entry: steelyard review --staged --quiet
  args: [--fail-on, high]
  language: python
  pass_filenames: false
  stages: [pre-commit, pre-merge-commit]
  minimum_pre_commit_version: "3.2.0"

- id: steelyard-all
  name: steelyard (whole repository)
  description: Review every file, whatever is staged. For CI, or before a push.
  entry: steelyard review --quiet
  args: [--fail-on, high]
  language: python
  pass_filenames: false
  minimum_pre_commit_version: "3.2.0"
