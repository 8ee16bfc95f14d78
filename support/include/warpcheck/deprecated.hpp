#pragma once

// Deprecated names warn only where WARPCHECK_WARN_DEPRECATED is defined, so that an upgrade never
// breaks a build that treats warnings as errors.
#ifdef WARPCHECK_WARN_DEPRECATED
#define WARPCHECK_DEPRECATED(advice) [[deprecated(advice)]]
#else
#define WARPCHECK_DEPRECATED(advice)
#endif
