# Both the module and the stand-in hold a worker.
add_library(warpcheck_python_worker OBJECT declaration.cpp worker.cpp)
target_link_libraries(warpcheck_python_worker PUBLIC warpcheck_device warpcheck_generate
                      nlohmann_json::nlohmann_json)
warpcheck_host_settings(warpcheck_python_worker)
set_target_properties(warpcheck_python_worker PROPERTIES POSITION_INDEPENDENT_CODE ON
                      CXX_VISIBILITY_PRESET hidden UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

warpcheck_add_python_module(engine SOURCES module.cpp reference.cpp session.cpp
                            LINK warpcheck_python_worker warpcheck_campaigns)
set_target_properties(warpcheck_engine PROPERTIES INSTALL_RPATH $ORIGIN/lib/warpcheck)

warpcheck_add_stand_in(warpcheck_worker_stand_in worker)
target_link_libraries(warpcheck_worker_stand_in PRIVATE warpcheck_python_worker)
add_dependencies(warpcheck_engine warpcheck_worker_stand_in)

foreach(target IN ITEMS warpcheck_python_worker warpcheck_engine)
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O1>)
endforeach()
