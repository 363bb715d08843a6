# What `cmake --install` gives. Every path in it is relative, so the prefix can be moved.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# Builds what is installed, and nothing else.
add_custom_target(clfit_installable)
add_dependencies(clfit_installable clfit)

install(TARGETS clfit EXPORT clfitTargets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/clfit TYPE INCLUDE)

# The command looks for its modules in ../lib/clfit, whatever the library's folder is called. A user's program
# finds clfit-clang there through the run path that it gets by linking the library.
cmake_path(SET module_folder NORMALIZE ${CMAKE_INSTALL_BINDIR}/../lib/clfit)
cmake_path(SET full_module_folder NORMALIZE ${CMAKE_INSTALL_FULL_BINDIR}/../lib/clfit)
install(TARGETS clfit_clang RUNTIME DESTINATION ${module_folder})
set(run_path ${module_folder})
if(NOT IS_ABSOLUTE ${module_folder})
  set(run_path $<INSTALL_PREFIX>/${module_folder})
endif()
target_link_options(clfit INTERFACE $<INSTALL_INTERFACE:LINKER:-rpath,${run_path}>)

set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/clfit)
install(EXPORT clfitTargets NAMESPACE clfit:: DESTINATION ${config_folder})
if(TARGET clfit_mpi)
  # In a file of its own, so that only those who ask for it need MPI.
  set_target_properties(clfit_mpi PROPERTIES EXPORT_NAME mpi)
  install(TARGETS clfit_mpi EXPORT clfitMpiTargets)
  install(EXPORT clfitMpiTargets NAMESPACE clfit:: DESTINATION ${config_folder})
endif()

set(generated ${PROJECT_BINARY_DIR}/package)
configure_package_config_file(cmake/clfitConfig.cmake.in ${generated}/clfitConfig.cmake
                              INSTALL_DESTINATION ${config_folder} NO_SET_AND_CHECK_MACRO)
write_basic_package_version_file(${generated}/clfitConfigVersion.cmake
                                 VERSION ${clfit_version} COMPATIBILITY AnyNewerVersion)
install(FILES ${generated}/clfitConfig.cmake ${generated}/clfitConfigVersion.cmake DESTINATION ${config_folder})

file(RELATIVE_PATH headers_from_library ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
file(RELATIVE_PATH modules_from_library ${CMAKE_INSTALL_FULL_LIBDIR} ${full_module_folder})
configure_file(cmake/clfit.pc.in ${generated}/clfit.pc @ONLY)
install(FILES ${generated}/clfit.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

set(doc_folder ${CMAKE_INSTALL_DATAROOTDIR}/doc/clfit)
install(FILES LICENSE DESTINATION ${doc_folder})
if(NOT TARGET clfit_tool)
  return()
endif()

install(TARGETS clfit_tool)
add_dependencies(clfit_installable clfit_tool)

foreach(module IN ITEMS clfit_accel_program clfit_board_layer clfit_check_layer clfit_check_loader
                        clfit_memory_redirect clfit_mpi_plugin clfit_signal_witness clfit_source_runner)
  if(TARGET ${module})
    install(TARGETS ${module} LIBRARY DESTINATION ${module_folder} RUNTIME DESTINATION ${module_folder})
    add_dependencies(clfit_installable ${module})
    list(APPEND clfit_modules ${module})
  endif()
endforeach()

install(FILES CHANGELOG.md CONTRIBUTING.md README.md DESTINATION ${doc_folder})
install(DIRECTORY docs examples DESTINATION ${doc_folder} PATTERN CMakeLists.txt EXCLUDE PATTERN __pycache__ EXCLUDE
        PATTERN *.sh PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
# What `clfit accel embed` writes is compiled with these.
install(DIRECTORY firmware DESTINATION ${CMAKE_INSTALL_DATADIR}/clfit PATTERN CMakeLists.txt EXCLUDE)

if(CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR)
  clfit_leave_out("the man page and the bash completion" "the command writes them, and cannot run here")
  return()
endif()
add_custom_command(OUTPUT ${generated}/clfit.1 ${generated}/clfit.bash
  COMMAND clfit_tool describe man > ${generated}/clfit.1
  COMMAND clfit_tool describe bash > ${generated}/clfit.bash
  DEPENDS clfit_tool VERBATIM)
add_custom_target(clfit_manual ALL DEPENDS ${generated}/clfit.1 ${generated}/clfit.bash)
add_dependencies(clfit_installable clfit_manual)
install(FILES ${generated}/clfit.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${generated}/clfit.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME clfit)
