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
expect() {
  local printed
  printed=$("${@:2}") && [[ $printed == "$1" ]] || fail "${*:2} did not print: $1"
}

echo "The manual's examples are hello.cc and hello.c"
sed -n '/^```c$/,/^```$/{/^```/!p}' docs/c-api.md | diff - docs/examples/hello.c
sed -n '/^```cpp/,/^```$/{/^```/!p}' README.md | diff - docs/examples/hello.cc

echo "The library is small and exports exactly what c_api.h declares"
prefix=$scratch/prefix
cmake --install "$build" --prefix "$prefix" --strip >/dev/null
library=$(find "$prefix" -name libsluice.so)
bytes=$(stat -Lc %s "$library")
echo "$bytes bytes"
((bytes < 12000000)) || fail "the library is too large"
diff <(nm -D --defined-only --just-symbols "$library" | sort) \
  <(grep -Pzo '(?<=\nSLUICE_C_API )[^(;]*\(' "$prefix/include/sluice/c_api.h" |
    grep -aoP 'sluice_\w+(?=\()' | sort)
expect libsluice.so.1 awk '$1 == "SONAME" { print $2 }' <(objdump -p "$library")
"$prefix/bin/sluice" --version

echo "It brings its own protobuf, RE2, Highway, LevelDB and utf8proc, and can be moved"
mv "$prefix" "$scratch/moved"
expect 5 grep -c "=> $scratch/moved/" <(ldd "${library/#"$prefix"/$scratch/moved}")
mv "$scratch/moved" "$prefix"
for name in protobuf re2 hwy leveldb utf8proc; do
  test -s "${library%/*}/sluice/licenses/$name" || fail "no licence for $name"
done

echo "find_package"
cp -r docs/examples/embed "$scratch"
cmake -S "$scratch/embed" -B "$scratch/embed/build" -G Ninja \
  -DCMAKE_PREFIX_PATH="$prefix" >/dev/null
cmake --build "$scratch/embed/build"
spelled=$'input digits: int32[?]\noutput text: string[]\nresult text: string[] zero.'
expect "$spelled" "$scratch/embed/build/embed" "$speller"

echo "find_package in C, without Abseil; the example leaks nothing"
cmake -S docs/examples/embed_c -B "$scratch/embed_c" -G Ninja -DCMAKE_PREFIX_PATH="$prefix" \
  -DCMAKE_DISABLE_FIND_PACKAGE_absl=ON -DCMAKE_C_FLAGS=-fsanitize=leak >/dev/null
cmake --build "$scratch/embed_c"
expect "$spelled" "$scratch/embed_c/embed_c" "$speller"

echo "pkg-config"
export PKG_CONFIG_PATH=${library%/*}/pkgconfig
read -ra flags < <(pkg-config --cflags --libs sluice)
c++ -std=c++20 docs/examples/hello.cc "${flags[@]}" -Wl,-rpath,"${library%/*}" -o "$scratch/hello"
expect "one thousand nine hundred and eighty-four." "$scratch/hello"
read -ra flags < <(pkg-config --cflags --libs sluice-c)
cc -std=c11 -Wall -Wextra -Wpedantic -Werror docs/examples/embed_c/embed_c.c "${flags[@]}" \
  -Wl,-rpath,"${library%/*}" -o "$scratch/from_c"
expect "$spelled" "$scratch/from_c" "$speller"
cc docs/examples/hello.c "${flags[@]}" -Wl,-rpath,"${library%/*}" -o "$scratch/hello"
expect "one thousand nine hundred and eighty-four." "$scratch/hello"

echo "A repository inside a process"
install -D "$speller" "$scratch/models/speller/3/model.pb"
expect "version 3: forty-two." "$build/serve_in_process" "$scratch/models"

echo "The Debian package"
cpack --config "$build/CPackConfig.cmake" -B "$scratch/deb" >/dev/null
depends=$(dpkg-deb --field "$scratch"/deb/*.deb Depends)
for name in tbb gif jpeg png webp; do
  [[ $depends == *lib$name* ]] || fail "the package does not depend on lib$name"
done
dpkg-deb --extract "$scratch"/deb/*.deb "$scratch/root"
diff <(cd "$prefix" && find . | sort) <(cd "$scratch/root/usr" && find . | sort)
expect 5 grep -c "=> $scratch/root/" <(ldd "$scratch/root/usr${library#"$prefix"}")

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
