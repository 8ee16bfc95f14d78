// Compiled twice with -rdc: the kernel's file uses a function and a variable of the other.

#ifdef DEFINES
__device__ int offset = 40;
__device__ int twice(int value) { return 2 * value; }
#else
extern __device__ int offset;
__device__ int twice(int value);
extern "C" __global__ void use_other_file(int* y) { y[threadIdx.x] = offset + twice(threadIdx.x); }
#endif
