warpcheck_add_component(report
  SOURCES compare.cpp diff.cpp escape.cpp failure_text.cpp folder.cpp gate.cpp html.cpp json.cpp
          junit.cpp markdown.cpp merge.cpp mutation.cpp sarif.cpp summary.cpp waivers.cpp write.cpp
  LINK warpcheck_core)
target_link_libraries(warpcheck_report PRIVATE nlohmann_json::nlohmann_json)

# Reports are small, so build time matters more than speed: one batch, lightly optimised.
set_target_properties(warpcheck_report PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(warpcheck_report PRIVATE $<$<CONFIG:Release>:-O1>)

# Each file of the page becomes a raw string literal that html.cpp includes.
file(GLOB page_files RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS page/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page_files})
foreach(page_file IN LISTS page_files)
  file(READ ${page_file} page_text)
  file(CONFIGURE OUTPUT ${page_file}.inc CONTENT "R\"page(@page_text@)page\"\n" @ONLY)
endforeach()
target_include_directories(warpcheck_report PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
