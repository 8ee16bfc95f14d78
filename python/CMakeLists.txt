# The package's native parts. In a build tree, python/ is the package as the wheel has it.

if(NOT Python_EXECUTABLE)
  set(Python_EXECUTABLE ${PROJECT_SOURCE_DIR}/build/venv/bin/python)
endif()
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

set(package ${CMAKE_CURRENT_BINARY_DIR}/warpcheck)
file(MAKE_DIRECTORY ${package})
file(GLOB parts RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/warpcheck CONFIGURE_DEPENDS warpcheck/*)
list(REMOVE_ITEM parts __pycache__)
foreach(part IN ITEMS bin lib share)
  file(CREATE_LINK ${PROJECT_BINARY_DIR}/${part} ${package}/${part} SYMBOLIC)
endforeach()
foreach(part IN LISTS parts)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/warpcheck/${part} ${package}/${part} SYMBOLIC)
endforeach()

# warpcheck_add_python_module(NAME SOURCES file... LINK target...) builds warpcheck._NAME.
function(warpcheck_add_python_module name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LINK")
  nanobind_add_module(warpcheck_${name} NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN warpcheck
                      ${arg_SOURCES})
  set_target_properties(warpcheck_${name} PROPERTIES OUTPUT_NAME _${name}
                        LIBRARY_OUTPUT_DIRECTORY ${package} UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_link_libraries(warpcheck_${name} PRIVATE ${arg_LINK})
  # Each module keeps its copy of the harness to itself.
  target_link_options(warpcheck_${name} PRIVATE LINKER:--exclude-libs,ALL)
  warpcheck_host_settings(warpcheck_${name})
  install(TARGETS warpcheck_${name} DESTINATION . COMPONENT wheel EXCLUDE_FROM_ALL)
endfunction()

add_subdirectory(native/engine)
add_subdirectory(native/numbers)

# Beside the modules, the wheel has the command and all that it loads.
get_target_property(loaded warpcheck MANUALLY_ADDED_DEPENDENCIES)
list(REMOVE_ITEM loaded warpcheck_preload)
set(in_wheel COMPONENT wheel EXCLUDE_FROM_ALL)
install(TARGETS warpcheck DESTINATION bin ${in_wheel})
install(TARGETS ${loaded} DESTINATION lib ${in_wheel})
install(TARGETS warpcheck_preload DESTINATION lib/warpcheck/emu ${in_wheel})
install(TARGETS warpcheck_worker_stand_in DESTINATION lib/warpcheck/worker ${in_wheel})
file(REAL_PATH ${CUDA_cudart_LIBRARY} cudart)
install(FILES ${cudart} DESTINATION lib/warpcheck RENAME libcudart.so.${CUDAToolkit_VERSION_MAJOR}
        ${in_wheel})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/kernels ${PROJECT_SOURCE_DIR}/fixtures/golden
        DESTINATION share/warpcheck ${in_wheel})
