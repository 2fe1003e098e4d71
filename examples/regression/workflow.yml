# For .github/workflows/ in a repository whose CMakeLists.txt calls acimsim_golden_test, and which
# has acimsim as a submodule in acimsim/.
name: counters
on: [push, pull_request]

jobs:
  counters:
    runs-on: ubuntu-latest
    container: debian:12
    steps:
      - run: apt-get update && apt-get install -y git
      - uses: actions/checkout@v4
        with:
          submodules: true
      - run: acimsim/dev build
      - run: cmake -S . -B build -G Ninja -DACIMSIM_PROGRAM="$PWD/acimsim/build/acimsim"
      - run: ctest --test-dir build --output-on-failure --no-tests=error
      - if: failure()
        run: cat build/*/diff.md >> "$GITHUB_STEP_SUMMARY"
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: results
          path: |
            build/*/result.json
            build/*/junit.xml
