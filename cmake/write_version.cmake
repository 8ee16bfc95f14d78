# cmake -DSOURCE=... -DVERSION=... -DOUTPUT=... -P write_version.cmake
if(EXISTS ${SOURCE}/.git)
  execute_process(COMMAND git -C ${SOURCE} describe --always --dirty --abbrev=12 --exclude=*
                  OUTPUT_VARIABLE revision OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
file(CONFIGURE OUTPUT ${OUTPUT} CONTENT [[
#pragma once
namespace warpcheck {
inline constexpr const char* kVersion = "@VERSION@";
inline constexpr const char* kRevision = "@revision@";
}
]] @ONLY)
