# A downstream project with a dialect of its own, built against an installed Loopmap.
cmake_minimum_required(VERSION 3.25)
project(Toy LANGUAGES C CXX)
find_package(Loopmap 0.1 REQUIRED)

add_library(ToyDialect OBJECT Toy.cpp)
set_target_properties(ToyDialect PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_STANDARD 17)
target_include_directories(ToyDialect SYSTEM PRIVATE
  ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS})

# The dialect built in.
add_executable(toy-loopmap ToyMain.cpp)
target_link_libraries(toy-loopmap PRIVATE ToyDialect MLIRIR Loopmap::Loopmap)

# The dialect as a plugin, and a loopmap that can load it.
add_library(ToyPlugin MODULE)
target_link_libraries(ToyPlugin PRIVATE ToyDialect MLIR)
add_executable(shared-loopmap ToyMain.cpp)
target_compile_definitions(shared-loopmap PRIVATE WITHOUT_TOY)
target_link_libraries(shared-loopmap PRIVATE Loopmap::Shared)
