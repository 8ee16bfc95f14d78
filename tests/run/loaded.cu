// Kernels that come as PTX or a cubin, with no launcher.

extern "C" {

__device__ float offset;

__global__ void scale(const float* x, float* y, int count, float factor) {
  const long long k = blockIdx.x * static_cast<long long>(blockDim.x) + threadIdx.x;
  if (k < count) y[k] = x[k] * factor + offset;
}

__global__ void scale_one_more(const float* x, float* y, int count, float factor) {
  const long long k = blockIdx.x * static_cast<long long>(blockDim.x) + threadIdx.x;
  if (k <= count) y[k] = x[k] * factor;
}

__global__ void scale_in_stages(float* scratch, const float* x, float* y, long long count,
                                double factor, unsigned char threads) {
  extern __shared__ float tile[];
  const long long k = blockIdx.x * static_cast<long long>(threads) + threadIdx.x;
  if (k >= count) return;
  tile[threadIdx.x] = x[k];
  scratch[k] = static_cast<volatile float*>(tile)[threadIdx.x];
  y[k] = static_cast<volatile float*>(scratch)[k] * static_cast<float>(factor);
}

}  // extern "C"
