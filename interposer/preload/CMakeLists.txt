# The library that `warpcheck run` preloads, under the names of both the driver and the runtime.

find_library(WARPCHECK_BACKTRACE_LIBRARY libbacktrace.a REQUIRED
             HINTS ${CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES})
cmake_path(GET WARPCHECK_BACKTRACE_LIBRARY PARENT_PATH backtrace_folder)

set(functions "")
foreach(folder IN LISTS CUDAToolkit_INCLUDE_DIRS)
  file(GLOB headers ${folder}/cuda.h ${folder}/cuda_runtime_api.h ${folder}/cuda_*_interop.h
       ${folder}/cuda[A-Z]*.h)
  foreach(header IN LISTS headers)
    file(STRINGS ${header} lines REGEX "(CUDAAPI|CUDARTAPI) +cu|#define +cu[A-Z]")
    string(REGEX MATCHALL "(API|define|PT..\\(|  ) *cu(da)?[A-Z][A-Za-z0-9_]+" names "${lines}")
    list(APPEND functions ${names})
  endforeach()
endforeach()
list(TRANSFORM functions REPLACE "[^c]*(cu.*)" "\\1")
list(FILTER functions EXCLUDE REGEX "_pt(sz|ds)")
list(REMOVE_DUPLICATES functions)
list(JOIN functions ")\nCUDA_FUNCTION(" listed)
file(CONFIGURE OUTPUT cuda_functions.inc CONTENT "CUDA_FUNCTION(@listed@)\n" @ONLY)
configure_file(exports.map.in exports.map @ONLY)

add_library(warpcheck_unserved OBJECT unserved.cpp)
set_target_properties(warpcheck_unserved PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_include_directories(warpcheck_unserved PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_options(warpcheck_unserved PRIVATE -O0)

# warpcheck_add_stand_in(TARGET FOLDER file...) builds FOLDER/libcuda.so.1 around those sources.
function(warpcheck_add_stand_in target folder)
  set(here ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
  get_target_property(generated warpcheck_unserved BINARY_DIR)
  add_library(${target} SHARED ${ARGN} ${here}/host_access.cpp ${here}/stand_in.cpp
              $<TARGET_OBJECTS:warpcheck_interposer> $<TARGET_OBJECTS:warpcheck_unserved>)
  warpcheck_host_settings(${target})
  target_include_directories(${target} SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_link_libraries(${target} PRIVATE warpcheck_emulator ${CMAKE_DL_LIBS})
  target_link_options(${target} PRIVATE LINKER:--no-undefined LINKER:--as-needed
                      LINKER:--version-script=${generated}/exports.map)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME cuda SUFFIX .so.1
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/warpcheck/${folder}
                        UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endfunction()

warpcheck_add_stand_in(warpcheck_preload emu event_log.cpp host_stack.cpp library.cpp
                       pending_work.cpp program_runner.cpp)
target_compile_options(warpcheck_preload PRIVATE -idirafter ${backtrace_folder}/include)
target_link_libraries(warpcheck_preload PRIVATE ${WARPCHECK_BACKTRACE_LIBRARY})
