# clfit-clang is the only code that links Clang, whose libraries are not sanitized. It is compiled alike in every
# kind of build, so a compiler cache compiles it once.
get_directory_property(options COMPILE_OPTIONS)
list(FILTER options INCLUDE REGEX "^-W")
set_directory_properties(PROPERTIES COMPILE_OPTIONS "${options};-O1;-DNDEBUG;-fno-rtti;-fno-sanitize=all"
                                    LINK_OPTIONS -fno-sanitize=all)
string(TOUPPER "${CMAKE_BUILD_TYPE}" build_type)
set(CMAKE_CXX_FLAGS_${build_type} "")

clfit_sources(sources .)
add_executable(clfit_clang ${sources})
target_include_directories(clfit_clang PRIVATE ${PROJECT_SOURCE_DIR}/apps ${PROJECT_SOURCE_DIR}/include
                                               ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(clfit_clang PRIVATE clfit_clang_libraries Threads::Threads)
clfit_embed(clfit_clang ${clfit_clang_header_folder}/opencl-c-base.h ${clfit_clang_header_folder}/opencl-c.h)
# A generator expression keeps a generator with several configurations from adding a folder for each.
set(folder ${PROJECT_BINARY_DIR}/lib/clfit)
set_target_properties(clfit_clang PROPERTIES OUTPUT_NAME clfit-clang RUNTIME_OUTPUT_DIRECTORY $<1:${folder}>)
# On Debian, a run path would lead through links that only LLVM's development package has, and a .deb could not name
# the package that it needs.
if(clfit_loader_finds_clang)
  set_target_properties(clfit_clang PROPERTIES SKIP_BUILD_RPATH ON INSTALL_RPATH_USE_LINK_PATH OFF)
endif()

# A program finds it through its run path, to which CMake adds each link directory until it installs the program.
add_dependencies(clfit clfit_clang)
target_link_directories(clfit INTERFACE $<BUILD_INTERFACE:${folder}>)
