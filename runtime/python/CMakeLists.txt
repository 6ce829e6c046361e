# The extension module. Only scikit-build-core comes here; see pyproject.toml.

find_package(Python REQUIRED
  COMPONENTS Interpreter Development.Module NumPy)
find_package(nanobind CONFIG REQUIRED)

# With nanobind linked in, the module serves only the Python that built it.
# Without, it keeps to the stable ABI, and finds the part of nanobind that
# depends on the version among these.
set(SLUICE_NANOBIND_BACKENDS "" CACHE PATH
  "nanobind-backend's wheels for several Pythons, unpacked over each other")
if(SLUICE_NANOBIND_BACKENDS)
  set(split BACKEND_MODULE sluice._backend)
  install(DIRECTORY ${SLUICE_NANOBIND_BACKENDS}/nanobind_backend/
    DESTINATION sluice/_backend)
  # The licences of what auditwheel adds to such a wheel.
  foreach(package libabsl-dev libboost1.81-dev libc-ares2 libfarmhash-dev
      libgrpc++-dev libisal-dev libsnappy-dev libssl3 libtbb-dev
      prometheus-cpp-dev rapidjson-dev
      libgif-dev libjpeg62-turbo libpng-dev libwebp-dev)
    install(FILES /usr/share/doc/${package}/copyright OPTIONAL
      DESTINATION sluice/licenses RENAME ${package})
  endforeach()
endif()

nanobind_add_module(_native NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN sluice
  ${split} arrays.cc errors.cc interrupts.cc module.cc)
target_include_directories(_native PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(_native PRIVATE
  NPY_NO_DEPRECATED_API=NPY_API_VERSION)
target_link_libraries(_native PRIVATE sluice::c Python::NumPy)
set_target_properties(_native PROPERTIES INSTALL_RPATH $ORIGIN/lib)
install(TARGETS _native DESTINATION sluice)
file(GLOB licence ${NB_DIR}-*.dist-info/licenses/LICENSE)
install(FILES ${licence} DESTINATION sluice/licenses RENAME nanobind)

# A wheel cannot hold links, so a second name would be a second copy.
set_property(TARGET sluice_shared PROPERTY SOVERSION)
