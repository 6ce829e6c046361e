# Names all the Debian packages that `pip install` lacks, where find_package
# would stop at the first. It runs before project(), which needs the compiler.

set(missing "")

function(sluice_need_program package)
  find_program(found NAMES ${ARGN} NO_CACHE)
  if(NOT found)
    set(missing ${missing} ${package} PARENT_SCOPE)
  endif()
endfunction()

function(sluice_need_header package header)
  find_path(found ${header} PATHS ${ARGN} /usr/local/include /usr/include
    ENV CPATH NO_CACHE)
  if(NOT found)
    set(missing ${missing} ${package} PARENT_SCOPE)
  endif()
endfunction()

if(NOT DEFINED ENV{CXX})
  sluice_need_program(g++ c++ g++ clang++)
endif()
sluice_need_program(pkgconf pkgconf pkg-config)
sluice_need_program(protobuf-compiler protoc)
sluice_need_header(libabsl-dev absl/status/status.h)
sluice_need_header(libboost1.81-dev boost/beast/http.hpp)
sluice_need_header(libcli11-dev CLI/CLI.hpp)
sluice_need_header(libeigen3-dev eigen3/Eigen/Core)
sluice_need_header(libfarmhash-dev farmhash.h)
sluice_need_header(libgrpc++-dev grpcpp/server.h)
sluice_need_header(libhwy-dev hwy/highway.h)
sluice_need_header(libisal-dev isa-l/crc.h)
sluice_need_header(libleveldb-dev leveldb/table.h)
sluice_need_header(libprotobuf-dev google/protobuf/message.h)
sluice_need_header(libre2-dev re2/re2.h)
sluice_need_header(libsnappy-dev snappy.h)
sluice_need_header(libtbb-dev oneapi/tbb.h)
sluice_need_header(libutf8proc-dev utf8proc.h)
sluice_need_header(prometheus-cpp-dev prometheus/text_serializer.h)
sluice_need_header(python3-dev Python.h ${Python_INCLUDE_DIR})
sluice_need_header(rapidjson-dev rapidjson/reader.h)

if(missing)
  list(JOIN missing " " missing)
  message(FATAL_ERROR "Sluice cannot be built without these packages:\n"
    "  sudo apt install ${missing}\n")
endif()
