#!/bin/sh
# Builds KenLM's `query` program, the test oracle for the language model, as $1/kenlm-query.
# KenLM's Python package does not compile on Python 3.14, so only its source is used.
set -eu
bin=$(cd "$1" && pwd)
build_directory=$(mktemp -d)
trap 'rm -rf "$build_directory"' EXIT
cd "$build_directory"
"$bin/python" -m pip download --quiet --no-deps kenlm==0.3.0
tar -xzf kenlm-*.tar.gz --strip-components=1
# One translation unit parses the headers once. float_to_string.cc has a name that clashes, so it stays apart.
ls lm/*.cc util/*.cc util/double-conversion/*.cc | grep -Ev '(main|test|float_to_string)\.cc$' |
    sed 's/.*/#include "&"/' >unity.cc
c++ -w -I. -DNDEBUG -DKENLM_MAX_ORDER=6 unity.cc util/float_to_string.cc lm/query_main.cc -o "$bin/kenlm-query"
