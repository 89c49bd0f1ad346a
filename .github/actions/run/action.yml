name: Run litrun
description: Run lit suites, annotate the failures, and write a job summary and a JUnit file

inputs:
  paths:
    description: Tests and folders to run, one on each line
    required: true
  args:
    description: More arguments for litrun, one on each line, without shell quoting
  llvm-bin:
    description: The folder that holds LLVM's tools
  ptxas:
    description: The ptxas to use
  shards:
    description: How many shards the tests are split into
  shard:
    description: The shard to run, counted from 1
  shard-times:
    description: A file of test times, the same for every shard, that balances the shards
  junit:
    description: The JUnit file to write
    default: junit.xml
  record:
    description: >-
      `save` runs every test and caches what each one uses. `restore` takes the latest such record,
      and runs only the tests that a change can reach.
  record-name:
    description: Tells apart the records of different builds, such as those of a matrix
    default: ${{ github.job }}

runs:
  using: composite
  steps:
    - name: Install litrun
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/../install.sh"
    - name: Restore the record
      if: inputs.record == 'restore'
      uses: actions/cache/restore@v6
      with:
        path: ${{ runner.temp }}/litrun-cache/litrun/affected
        key: litrun-record/${{ inputs.record-name }}/${{ inputs.shard }}/latest
        restore-keys: litrun-record/${{ inputs.record-name }}/${{ inputs.shard }}/
    - name: Run the tests
      id: tests
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/run.sh"
      env:
        INPUT_PATHS: ${{ inputs.paths }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_LLVM_BIN: ${{ inputs.llvm-bin }}
        INPUT_PTXAS: ${{ inputs.ptxas }}
        INPUT_SHARDS: ${{ inputs.shards }}
        INPUT_SHARD: ${{ inputs.shard }}
        INPUT_SHARD_TIMES: ${{ inputs.shard-times }}
        INPUT_JUNIT: ${{ inputs.junit }}
        INPUT_RECORD: ${{ inputs.record }}
    # A test that failed has no record, so the others' are worth saving.
    - name: Save the record
      if: ${{ inputs.record == 'save' && !cancelled() }}
      uses: actions/cache/save@v6
      with:
        path: ${{ runner.temp }}/litrun-cache/litrun/affected
        key: litrun-record/${{ inputs.record-name }}/${{ inputs.shard }}/${{ github.run_id }}-${{ github.run_attempt }}
    - name: Gather what the failures left
      id: failures
      if: ${{ !cancelled() && steps.tests.outcome == 'failure' }}
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/collect.sh"
    - name: Upload it
      if: ${{ !cancelled() && steps.failures.outputs.folder != '' }}
      uses: actions/upload-artifact@v7
      with:
        name: ${{ steps.failures.outputs.name }}
        path: ${{ steps.failures.outputs.folder }}
        # `%t` may be under `.cache`.
        include-hidden-files: true
