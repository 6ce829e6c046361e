# Only sluice::sluice needs Abseil, and takes whichever the application has.
if(NOT TARGET absl::status)
  find_package(absl QUIET)
endif()
include("${CMAKE_CURRENT_LIST_DIR}/sluice-targets.cmake")
