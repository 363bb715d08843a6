find_package(ZLIB REQUIRED)
clfit_test(io
           USES ZLIB::ZLIB)
clfit_pytest(io.files test_files.py LABEL io)
clfit_pytest(io.numbers test_numbers.py LABEL io)

# AddressSanitizer cannot start under a memory cap.
if(NOT CLFIT_SANITIZE)
  clfit_pytest(io.limits test_limits.py LABEL io)
  clfit_pytest(io.memory test_memory.py LABEL io)
endif()

add_subdirectory(image)
