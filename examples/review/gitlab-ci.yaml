# Copy this into .gitlab-ci.yml, and give both commands the --path and --reference of your server.
# Set the CI/CD variables ZTPFLOW_ARCHIVE_URL and ZTPFLOW_ARCHIVE_SHA256 to a Linux archive from `make dist`.
# For a comment, also set the masked variable REVIEW_TOKEN to a project access token with the role Reporter and the scope api.
review:
  image: alpine:3.22
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    # The history is for the base, and for Deprovision trailers.
    GIT_DEPTH: "0"
  before_script:
    - apk add --no-cache curl
    - curl --fail --silent --show-error --location --output /tmp/archive.tar.gz "$ZTPFLOW_ARCHIVE_URL"
    - echo "$ZTPFLOW_ARCHIVE_SHA256  /tmp/archive.tar.gz" | sha256sum -c
    - tar -xzf /tmp/archive.tar.gz -C /usr/local/bin --strip-components 1
  script:
    # Only a merged results pipeline has the first variable, and there the second is too old.
    - base="${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-$CI_MERGE_REQUEST_DIFF_BASE_SHA}"
    - ztpflow diff . --base "$base" --path sites --path policies --reference reference -o markdown > review.md
    - ztpflow validate . --path sites --path policies --reference reference
  after_script:
    - |
      if [ -s review.md ] && [ -n "$REVIEW_TOKEN" ]; then
        curl --fail --silent --show-error --output /dev/null --header "PRIVATE-TOKEN: $REVIEW_TOKEN" --data-urlencode body@review.md \
          "$CI_API_V4_URL/projects/$CI_MERGE_REQUEST_PROJECT_ID/merge_requests/$CI_MERGE_REQUEST_IID/notes"
      fi
  artifacts:
    when: always
    expose_as: review
    paths: [review.md]
