// `planted` lists the programs. `planted NAME BLOCKS RUNS [SECONDS]` prints how many runs were
// wrong, or what ended them: an error, or a run of so many seconds.

#include <chrono>
#include <cstdio>
#include <cstdlib>

#include "tests/hopper/planted.cuh"

namespace {

cudaError_t finish(int seconds) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(seconds);
  cudaError_t status = cudaGetLastError();
  if (status != cudaSuccess) return status;
  do {
    status = cudaStreamQuery(nullptr);
  } while (status == cudaErrorNotReady && std::chrono::steady_clock::now() < deadline);
  return status;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 4) {
    for (const auto& entry : programs()) std::printf("%s\n", entry.first.c_str());
    return 0;
  }
  const Program program = programs().at(argv[1])(std::atoi(argv[2]));
  std::vector<float> got(program.expected.size());
  const std::size_t bytes = got.size() * sizeof(float);
  int wrong = 0;
  for (int run = 1; run <= std::atoi(argv[3]); ++run) {
    cudaMemset(program.result, 0xff, bytes);
    program.enqueue();
    if (const cudaError_t status = finish(argc > 4 ? std::atoi(argv[4]) : 2)) {
      std::printf("%s in run %d\n",
                  status == cudaErrorNotReady ? "hangs" : cudaGetErrorName(status), run);
      std::fflush(stdout);
      std::_Exit(1);
    }
    cudaMemcpy(got.data(), program.result, bytes, cudaMemcpyDefault);
    wrong += got != program.expected ? 1 : 0;
  }
  std::printf("%d wrong\n", wrong);
  return wrong == 0 ? 0 : 1;
}
