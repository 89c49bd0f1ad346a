name: Vet the changed tests
description: Run `litrun --vet` on the tests that a branch adds or changes, and annotate the findings

inputs:
  base:
    description: The commit that the branch is compared with. The checkout must have their common ancestor.
    required: true
  paths:
    description: The source folders that hold tests, one on each line
    required: true
  args:
    description: More arguments for litrun, one on each line, without shell quoting
  llvm-bin:
    description: The folder that holds LLVM's tools
  ptxas:
    description: The ptxas to use

runs:
  using: composite
  steps:
    - name: Install litrun
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/../install.sh"
    - name: Vet the tests
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/vet.sh"
      env:
        INPUT_BASE: ${{ inputs.base }}
        INPUT_PATHS: ${{ inputs.paths }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_LLVM_BIN: ${{ inputs.llvm-bin }}
        INPUT_PTXAS: ${{ inputs.ptxas }}
