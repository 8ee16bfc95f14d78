# Runs before project(): picks the CUDA compiler and the machine code to build.

if(NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
  find_program(WARPCHECK_NVCC nvcc
               PATHS /usr/local/cuda/bin ${CMAKE_CURRENT_LIST_DIR}/../build/cuda/nvidia/cu13/bin)
  if(NOT WARPCHECK_NVCC)
    message(FATAL_ERROR "nvcc was not found. Install the CUDA Toolkit, or run tools/setup, which "
                        "takes NVIDIA's wheels into build/cuda.")
  endif()
  set(CMAKE_CUDA_COMPILER ${WARPCHECK_NVCC})
endif()

if(NOT DEFINED WARPCHECK_MACHINE_CODE)
  execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
                  OUTPUT_VARIABLE local_cards ERROR_QUIET)
  string(REGEX MATCHALL "([89]|[1-9][0-9])\\.[0-9]" local_cards "${local_cards}")
  string(REPLACE "." "" local_cards "${local_cards}")
  set(machine_code 90 ${local_cards})
  list(REMOVE_DUPLICATES machine_code)
  set(WARPCHECK_MACHINE_CODE "${machine_code}"
      CACHE STRING "Architectures that get machine code, beside the PTX for compute_80")
endif()
