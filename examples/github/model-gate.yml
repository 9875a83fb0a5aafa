# Gates a pull request on its canary. Copy it to .github/workflows/, and set:
#   the secrets PROD_URL, CANARY_URL and, if the servers want a key, DGEM_MATRIX_TOKEN;
#   the variable DGEM_MATRIX_SOURCE, to where pip finds dgem-matrix, such as git+https://HOST/PATH@COMMIT.
name: Model gate

on: pull_request

permissions:
  contents: read
  pull-requests: write

jobs:
  t1:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    # Runs on different machines do not share a lock, and would spoil each other's latency.
    concurrency:
      group: model-gate
      queue: max # by default only one run may wait, and a later one cancels it
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.14"
      - name: Install
        env:
          SOURCE: ${{ vars.DGEM_MATRIX_SOURCE }}
        run: pip install "$SOURCE"
      - name: Compare the canary with production
        env:
          MATRIX_TARGETS: prod=${{ secrets.PROD_URL }},canary=${{ secrets.CANARY_URL }}
          DGEM_MATRIX_TOKEN: ${{ secrets.DGEM_MATRIX_TOKEN }}
        run: dgem-matrix run --matrix builtin --tier T1 --quick --baseline prod --out-dir model-gate
      - name: Post the verdict
        if: ${{ !cancelled() && hashFiles('model-gate/comment.md') != '' }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: |
          cat model-gate/comment.md >> "$GITHUB_STEP_SUMMARY"
          gh pr comment "$NUMBER" --body-file model-gate/comment.md
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: model-gate
          path: model-gate
