#!/usr/bin/env bash
# Uses Sluice from outside the checkout, in each way that the manual offers.
# Run from the checkout's root: install_test.sh BUILD_FOLDER
set -euo pipefail
source=$PWD
build=$(realpath "$1")
speller=$source/docs/examples/speller/speller.pb
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

fail() { echo "FAILED: $*" >&2 && exit 1; }
expect() { [[ $("${@:2}") == "$1" ]] || fail "${*:2} did not print: $1"; }

echo "The README's example is hello.cc"
sed -n '/^```cpp/,/^```$/{/^```/!p}' README.md | diff - docs/examples/hello.cc

echo "The library is small and exports only what the public headers declare"
prefix=$scratch/prefix
cmake --install "$build" --prefix "$prefix" --strip >/dev/null
library=$(find "$prefix" -name libsluice.so)
bytes=$(stat -Lc %s "$library")
echo "$bytes bytes"
((bytes < 12000000)) || fail "the library is too large"
nm -DC --defined-only "$library" | cut -c20- |
  sed -E 's/^(typeinfo|typeinfo name|vtable) for //; s/(\[abi:.*|[(<].*)//' | sort -u |
  while read -r symbol; do
    [[ $symbol == sluice::* && $symbol != *::Impl* ]] || fail "exports $symbol"
    word=${symbol##*::}
    grep -qrwF -- "$(tr -d '~' <<<"${word%%[ =]*}")" "$prefix/include" || fail "exports $symbol"
  done
"$prefix/bin/sluice" --version

echo "find_package"
cp -r docs/examples/embed "$scratch"
cmake -S "$scratch/embed" -B "$scratch/embed/build" -G Ninja \
  -DCMAKE_PREFIX_PATH="$prefix" >/dev/null
cmake --build "$scratch/embed/build"
expect "input digits: int32[?]" sed 1q <("$scratch/embed/build/embed" "$speller")
"$scratch/embed/build/embed" "$speller" | grep -q '^output text: string'

echo "pkg-config"
read -ra flags < <(PKG_CONFIG_PATH=${library%/*}/pkgconfig pkg-config --cflags --libs sluice)
c++ -std=c++20 docs/examples/hello.cc "${flags[@]}" -Wl,-rpath,"${library%/*}" -o "$scratch/hello"
expect "one thousand nine hundred and eighty-four." "$scratch/hello"

echo "A repository inside a process"
install -D "$speller" "$scratch/models/speller/3/model.pb"
expect "version 3: forty-two." "$build/serve_in_process" "$scratch/models"

echo "The Debian package"
cpack --config "$build/CPackConfig.cmake" -B "$scratch/deb" >/dev/null
dpkg-deb --field "$scratch"/deb/*.deb Depends | grep libtbb
dpkg-deb --extract "$scratch"/deb/*.deb "$scratch/root"
diff <(cd "$prefix" && find . | sort) <(cd "$scratch/root/usr" && find . | sort)

# Compiling everything again would take longer than all other tests together,
# so this stops at what would be built.
echo "FetchContent"
git init -q "$scratch/origin"
git ls-files -z --cached --others --exclude-standard |
  tar --null --ignore-failed-read -cT - | tar -xC "$scratch/origin"
git -C "$scratch/origin" add .
git -C "$scratch/origin" -c user.name=test -c user.email=test commit -qm test
sed -i "s|^find_package(sluice.*|include(FetchContent)\n\
FetchContent_Declare(sluice GIT_REPOSITORY file://$scratch/origin GIT_TAG HEAD)\n\
FetchContent_MakeAvailable(sluice)|" "$scratch/embed/CMakeLists.txt"
cmake -S "$scratch/embed" -B "$scratch/fetched" -G Ninja >/dev/null
ninja -C "$scratch/fetched" -t commands >"$scratch/commands"
grep -q 'libsluice.so' "$scratch/commands" || fail "FetchContent builds no library"
if grep -E 'sluice-src/(tests|perf|docs|runtime/cli)/' "$scratch/commands"; then
  fail "FetchContent builds more than the library"
fi
