clfit_room(kernel
  SOURCES
    aliases.cpp argument_binder.cpp array_checks.cpp array_shape.cpp array_source.cpp binary_facts.cpp device_launch.cpp grids.cpp kernel.cpp
    kernel_state.cpp launch_description.cpp launch_state.cpp merger.cpp numbers.cpp poison.cpp prepared_launch.cpp range.cpp reach.cpp repacking.cpp shadow.cpp strips.cpp
    trial.cpp verification.cpp window_text.cpp
  USES clfit_rules clfit_run clfit_source)
target_include_directories(clfit_kernel SYSTEM PRIVATE ${CLFIT_XXHASH_INCLUDE_DIR})
