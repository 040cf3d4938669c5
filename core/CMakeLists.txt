set(Boost_USE_STATIC_LIBS ON)
find_package(Boost 1.74 CONFIG REQUIRED COMPONENTS context)

# All layers in one archive, for the front ends and for downstream projects.
add_library(LoopmapCore STATIC)
target_include_directories(LoopmapCore PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)

# A layer may depend only on those above it.
add_subdirectory(support)
add_subdirectory(target)
add_subdirectory(runtime)
add_subdirectory(execute)
add_subdirectory(source)
add_subdirectory(nest)
add_subdirectory(facts)
add_subdirectory(proof)
add_subdirectory(plan)
add_subdirectory(schedule)
add_subdirectory(lowering)
add_subdirectory(backend)
add_subdirectory(edits)
add_subdirectory(rules)
add_subdirectory(driver)
add_subdirectory(ide)
