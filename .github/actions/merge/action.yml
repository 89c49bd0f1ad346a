name: Merge litrun's reports
description: Join the shards' JUnit files, and fail if a shard is missing or repeated

inputs:
  reports:
    description: The folder that holds the shards' JUnit files, at any depth, and no other XML
    required: true
  junit:
    description: The JUnit file to write
    default: junit.xml

runs:
  using: composite
  steps:
    - name: Install litrun
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/../install.sh"
    - name: Merge the reports
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/merge.sh"
      env:
        INPUT_REPORTS: ${{ inputs.reports }}
        INPUT_JUNIT: ${{ inputs.junit }}
