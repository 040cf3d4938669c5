find_package(GTest REQUIRED)
find_package(Python3 3.11 REQUIRED COMPONENTS Interpreter)
find_program(LIT NAMES lit lit.py REQUIRED
  HINTS ${LLVM_TOOLS_BINARY_DIR} ${LLVM_INSTALL_PREFIX}/build/utils/lit)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(loopmap-unit-tests ${sources})
loopmap_configure(loopmap-unit-tests)
target_link_libraries(loopmap-unit-tests PRIVATE
  LoopmapServer LoopmapMLIR GTest::gmock GTest::gtest)
set_source_files_properties(unit/HiddenDialectTest.cpp PROPERTIES
  COMPILE_DEFINITIONS LOOPMAP_SOURCE="${PROJECT_SOURCE_DIR}")
# The oracle for occupancy. Its test is skipped without it.
find_path(CUDA_OCCUPANCY_INCLUDE cuda_occupancy.h
  HINTS ${PROJECT_BINARY_DIR}/cuda ENV CUDA_HOME PATHS /usr/local/cuda
  PATH_SUFFIXES include targets/x86_64-linux/include)
if(CUDA_OCCUPANCY_INCLUDE)
  set_source_files_properties(unit/OccupancyTest.cpp PROPERTIES
    COMPILE_OPTIONS -isystem${CUDA_OCCUPANCY_INCLUDE})
endif()
# Each is a test of its own, so that one that is skipped shows as skipped.
include(GoogleTest)
gtest_discover_tests(loopmap-unit-tests TEST_PREFIX unit.
  DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)

add_test(NAME lit COMMAND ${LIT} -sv --no-progress-bar ${CMAKE_CURRENT_SOURCE_DIR}/lit)
set(tests lit)

file(GLOB scripts CONFIGURE_DEPENDS python/test_*.py)
foreach(script ${scripts})
  cmake_path(GET script STEM name)
  add_test(NAME ${name} COMMAND Python3::Interpreter ${script})
  list(APPEND tests ${name})
endforeach()

# Tests find loopmap, mlir-opt and FileCheck on PATH. Status 77 is a skip, and
# so is a script that passes only in part.
set_tests_properties(${tests} PROPERTIES
  SKIP_RETURN_CODE 77
  SKIP_REGULAR_EXPRESSION "\nOK \\(skipped="
  ENVIRONMENT
    "LOOPMAP_BUILD=${PROJECT_BINARY_DIR};LOOPMAP_CC=${CMAKE_C_COMPILER};LOOPMAP_CXX=${CMAKE_CXX_COMPILER}"
  ENVIRONMENT_MODIFICATION
    "PATH=path_list_prepend:${LLVM_TOOLS_BINARY_DIR};PATH=path_list_prepend:${PROJECT_BINARY_DIR}/bin")

# Tests put its folder in LD_LIBRARY_PATH, to take the place of the CUDA driver.
file(GLOB driver_sources CONFIGURE_DEPENDS driver/*.cpp)
add_library(loopmap-mock-driver SHARED ${driver_sources} $<TARGET_OBJECTS:loopmap-ptx>)
target_include_directories(loopmap-mock-driver PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(loopmap-mock-driver PRIVATE -O2 -fexceptions -fvisibility=hidden)
set_target_properties(loopmap-mock-driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/mock-driver)
