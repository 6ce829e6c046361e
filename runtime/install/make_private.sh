#!/usr/bin/env bash
# Gives a freshly linked library its own copies, in FOLDER, of the libraries
# whose symbols an application is likely to have in another version.
#
#   make_private.sh LIBRARY FOLDER
#
# The loader binds a name to the first definition in the process, even behind
# RTLD_LOCAL, so the application's protobuf would take over parts of ours.
# Linking statically would prevent that, but Debian's archives cannot go into a
# shared library. So the copies get other names, for their files and symbols.
#
# The loader finds a symbol by the hash h = 33 * h + character. Turning two
# neighbours (a, b) into (a + 1, b - 33) keeps both that and the length, so only
# the table of names changes, in place: "protobuf" becomes "qQotobuf".
#
# The other dependencies are safe to share. Abseil's names carry its version,
# oneTBB, Snappy, zlib, giflib and libwebp keep their binary interfaces, libjpeg
# and libpng version their symbols, and the one function each of FarmHash and
# ISA-L is a checksum that can never change. The image codecs read what clients
# send, so they had better get the system's security updates too.
set -euo pipefail
export LC_ALL=C
library=$1
folder=$2

# A string with a slash is a search path. Newer protobufs have a namespace pb.
renames='\|/|b
  s/protobuf/qQotobuf/g
  s/^\(_Z[A-Z]*2\)pb/\1qA/
  s/\(3\|^lib\)re2/\1sD2/g
  s/\(3\|^lib\)hwy/\1iVy/g
  s/leveldb/mDveldb/g
  s/utf8proc/vSf8proc/g'
renamed='qQotobuf|^_Z[A-Z]*2qA|3sD2|3iVy|mDveldb|vSf8proc'
# Instances of standard templates, and the types that they mention, are the same
# in every library, and so are those of one Abseil. The linker defines the rest.
harmless='^_Z(GV|T[ISV])?Z?N?K?(S[abdiost]|9__gnu_cxx)|^_ZT[IS]P?F'
harmless+='|^_Z[A-Z]*4absl[0-9]+(lts|debian)'
harmless+='|^(_init|_fini|_end|_edata|__bss_start)$'

fail() { echo "${0##*/}: $*" >&2 && exit 1; }

rename_in() {
  local sections offset size
  sections=$(readelf --wide --section-headers "$1")
  [[ $sections == *GNU_HASH* ]] || fail "$1 has no GNU hash table"
  read -r _ _ offset size _ <<<"${sections#* .dynstr }"
  dd if="$1" iflag=skip_bytes,count_bytes skip=$((16#$offset)) count=$((16#$size)) status=none |
    sed --null-data "$renames" |
    dd of="$1" oflag=seek_bytes seek=$((16#$offset)) conv=notrunc status=none
}

mkdir -p "$folder"
dependencies=$(ldd "$library")
while read -r name _ original _; do
  copy=$folder/$(sed "$renames" <<<"$name")
  [[ $copy != "$folder/$name" ]] || continue
  install --mode=644 "$original" "$copy"
  rename_in "$copy"
  exposed=$(nm --dynamic --defined-only "$copy" |
    awk -v safe="$renamed|$harmless" '$2 != "A" && $3 !~ safe { print $3 }')
  [[ -z $exposed ]] || fail "another version of $name could take over: $exposed"
done <<<"$dependencies"
rename_in "$library"
