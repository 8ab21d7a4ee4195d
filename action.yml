name: apkscan
description: Gate an Android build on its malware verdict and on the capabilities that it gained.
inputs:
  path:
    description: The APK or bundle, or a folder of them.
    required: true
  baseline:
    description: An earlier package, or its JSON report.
  policy:
    description: A policy file.
  mapping:
    description: R8's mapping.txt. An app bundle carries its own.
  rules:
    description: A file of more rules.
  fail-on:
    description: suspicious, malicious or never.
  reports:
    description: The folder for report.json, .sarif, .xml, .md and .html.
    default: apkscan-reports
outputs:
  exit-code:
    description: 0 passed, 1 failed, 2 wrong usage, 3 not wholly read.
    value: ${{ steps.scan.outputs.exit-code }}
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v5
      with:
        python-version: "3.12"
        update-environment: false
    - name: Install apkscan
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/apkscan"
        "$RUNNER_TEMP/apkscan/bin/pip" install --quiet "$GITHUB_ACTION_PATH"
    - id: scan
      name: Scan
      shell: bash
      # Inputs go through the environment, so none is ever read as shell code.
      env:
        APP: ${{ inputs.path }}
        BASELINE: ${{ inputs.baseline }}
        POLICY: ${{ inputs.policy }}
        MAPPING: ${{ inputs.mapping }}
        RULES: ${{ inputs.rules }}
        FAIL_ON: ${{ inputs.fail-on }}
        REPORTS: ${{ inputs.reports }}
      run: |
        # While the report prints, no text from the app can act as a workflow command.
        token=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
        echo "::stop-commands::$token"
        code=0
        "$RUNNER_TEMP/apkscan/bin/apkscan" classify \
          ${BASELINE:+"--baseline=$BASELINE"} ${POLICY:+"--policy=$POLICY"} \
          ${MAPPING:+"--mapping=$MAPPING"} ${RULES:+"--rules=$RULES"} \
          ${FAIL_ON:+"--fail-on=$FAIL_ON"} \
          --output="$REPORTS"/report.{json,sarif,xml,md,html} -- "$APP" 2>&1 || code=$?
        echo "::$token::"
        echo "exit-code=$code" >>"$GITHUB_OUTPUT"
        if [ "$code" != 2 ]; then cat -- "$REPORTS/report.md" >>"$GITHUB_STEP_SUMMARY"; fi
        exit "$code"
