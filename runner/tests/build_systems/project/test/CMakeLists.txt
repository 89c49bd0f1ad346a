configure_lit_site_cfg(
  "${CMAKE_CURRENT_SOURCE_DIR}/lit.site.cfg.py.in"
  "${CMAKE_CURRENT_BINARY_DIR}/lit.site.cfg.py"
  MAIN_CONFIG "${CMAKE_CURRENT_SOURCE_DIR}/lit.cfg.py")

# check-example names the build folder, and check-example-tool a source folder.
add_lit_testsuite(check-example "Testing" "${CMAKE_CURRENT_BINARY_DIR}"
  PARAMS guest=CMake DEPENDS greet)
add_lit_testsuites(EXAMPLE "${CMAKE_CURRENT_SOURCE_DIR}" PARAMS guest=CMake DEPENDS greet)

find_program(LITRUN litrun REQUIRED)
add_test(NAME example COMMAND "${LITRUN}" -v -Dguest=CMake "${CMAKE_CURRENT_BINARY_DIR}")
