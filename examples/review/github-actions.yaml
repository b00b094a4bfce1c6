# Copy this to .github/workflows/review.yaml, and give both commands the --path and --reference of your server.
# Set the repository's variables ZTPFLOW_ARCHIVE_URL and ZTPFLOW_ARCHIVE_SHA256 to a Linux archive from `make dist`.
name: review
on: pull_request

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: review-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  review:
    runs-on: ubuntu-latest
    steps:
      # This checks out the merge with the target branch, whose head is HEAD^1. The history is for Deprovision trailers.
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false

      - name: Install
        env:
          URL: ${{ vars.ZTPFLOW_ARCHIVE_URL }}
          SHA256: ${{ vars.ZTPFLOW_ARCHIVE_SHA256 }}
        working-directory: ${{ runner.temp }}
        run: |
          curl --fail --silent --show-error --location --output archive.tar.gz "$URL"
          echo "$SHA256  archive.tar.gz" | sha256sum -c
          mkdir tool
          tar -xzf archive.tar.gz -C tool --strip-components 1
          echo "$PWD/tool" >> "$GITHUB_PATH"

      - name: Validate
        run: ztpflow validate . --path sites --path policies --reference reference -o github

      - name: Compare with the target branch
        if: ${{ !cancelled() }}
        run: |
          status=0
          ztpflow diff . --base HEAD^1 --path sites --path policies --reference reference \
            -o markdown > "$RUNNER_TEMP/review.md" || status=$?
          cat "$RUNNER_TEMP/review.md" >> "$GITHUB_STEP_SUMMARY"
          exit $status

      # A fork's token cannot comment, so its review is only in the job's summary.
      - name: Comment
        if: ${{ !cancelled() && github.event.pull_request.head.repo.full_name == github.repository }}
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: |
          # An earlier push's review must not pass for this one's.
          [ -s "$RUNNER_TEMP/review.md" ] || echo "The review failed. Its job says why." > "$RUNNER_TEMP/review.md"
          gh pr comment "$NUMBER" --edit-last --create-if-none --body-file "$RUNNER_TEMP/review.md"
