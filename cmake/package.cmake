# What other projects see: the targets and functions, the installed tree and its archive.

foreach(name IN ITEMS main gtest kernels)
  add_library(warpcheck::${name} ALIAS warpcheck_${name})
endforeach()
# Linking the core has always given scripts and the deprecated headers too.
target_link_libraries(warpcheck_core INTERFACE warpcheck_generate)
target_include_directories(warpcheck_core INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/compat/include>)
include(${CMAKE_CURRENT_LIST_DIR}/warpcheck_checks.cmake)

if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()

# Appends to the list `components` a static library and all of ours that it links. Their exported
# links lose what only building them needed, and the paths of this machine.
function(warpcheck_collect_components target)
  if(target IN_LIST components)
    return()
  endif()
  list(APPEND components ${target})
  get_target_property(links ${target} INTERFACE_LINK_LIBRARIES)
  list(FILTER links EXCLUDE REGEX "CLI11::|nlohmann_json::")
  string(REPLACE "${WARPCHECK_MD_LIBRARY}"
         "$<BUILD_INTERFACE:${WARPCHECK_MD_LIBRARY}>$<INSTALL_INTERFACE:md>" exported "${links}")
  set_target_properties(${target} PROPERTIES INTERFACE_LINK_LIBRARIES "${exported}")
  string(REGEX MATCHALL "warpcheck_[a-z0-9_]+" ours "${exported}")
  foreach(link IN LISTS ours)
    warpcheck_collect_components(${link})
  endforeach()
  set(components ${components} PARENT_SCOPE)
endfunction()

set(components "")
warpcheck_collect_components(warpcheck_main)
warpcheck_collect_components(warpcheck_gtest)
foreach(target IN LISTS components ITEMS warpcheck_kernels)
  string(REPLACE warpcheck_ "" name ${target})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
endforeach()
# Matrices cross between a contract and the library, so both must allocate them alike, whatever
# -march the contract is built with.
target_compile_definitions(warpcheck_numerics INTERFACE
  $<INSTALL_INTERFACE:EIGEN_DONT_VECTORIZE> $<INSTALL_INTERFACE:EIGEN_MAX_ALIGN_BYTES=16>)

# The folders are fixed, because the command finds lib/ and share/ from its own path.
install(TARGETS ${components} EXPORT warpcheck DESTINATION lib/warpcheck
        INCLUDES DESTINATION include)
install(TARGETS warpcheck_kernels EXPORT warpcheck DESTINATION lib INCLUDES DESTINATION include)
install(TARGETS warpcheck EXPORT warpcheck DESTINATION bin)
set_target_properties(warpcheck PROPERTIES INSTALL_RPATH $ORIGIN/../lib/warpcheck)

# The libraries that the command loads while it runs.
get_target_property(loaded warpcheck MANUALLY_ADDED_DEPENDENCIES)
list(REMOVE_ITEM loaded warpcheck_preload)
install(DIRECTORY ${PROJECT_BINARY_DIR}/lib/warpcheck/emu DESTINATION lib/warpcheck
        USE_SOURCE_PERMISSIONS)
foreach(target IN LISTS loaded)
  get_target_property(type ${target} TYPE)
  if(type MATCHES "SHARED|MODULE")
    set_target_properties(${target} PROPERTIES INSTALL_RPATH $ORIGIN/warpcheck)
    if(NOT target STREQUAL warpcheck_kernels)
      install(TARGETS ${target} DESTINATION lib)
    endif()
  endif()
endforeach()

# With its own copy of the CUDA runtime, the command needs no toolkit.
file(REAL_PATH ${CUDA_cudart_LIBRARY} cudart)
install(FILES ${cudart} DESTINATION lib/warpcheck RENAME libcudart.so.${CUDAToolkit_VERSION_MAJOR})

foreach(folder IN ITEMS support numerics core generate campaigns compat kernels tools/gtest)
  install(DIRECTORY ${folder}/include/ DESTINATION include)
endforeach()
install(DIRECTORY kernels fixtures/golden examples DESTINATION share/warpcheck OPTIONAL
        PATTERN build EXCLUDE PATTERN __pycache__ EXCLUDE)
install(DIRECTORY docs/ DESTINATION share/doc/warpcheck)

include(CMakePackageConfigHelpers)
set(config ${PROJECT_BINARY_DIR}/package/warpcheckConfig)
configure_package_config_file(cmake/warpcheckConfig.cmake.in ${config}.cmake
                              INSTALL_DESTINATION lib/cmake/warpcheck)
write_basic_package_version_file(${config}Version.cmake COMPATIBILITY SameMinorVersion)
install(EXPORT warpcheck NAMESPACE warpcheck:: FILE warpcheckTargets.cmake
        DESTINATION lib/cmake/warpcheck)
install(FILES ${config}.cmake ${config}Version.cmake cmake/warpcheck_checks.cmake
              cmake/warpcheck_list_tests.cmake cmake/warpcheck_tests.cmake
        DESTINATION lib/cmake/warpcheck)

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_VENDOR "")
set(CPACK_SYSTEM_NAME linux-${CMAKE_SYSTEM_PROCESSOR}-cuda${CUDAToolkit_VERSION_MAJOR})
set(CPACK_VERBATIM_VARIABLES ON)
include(CPack)
