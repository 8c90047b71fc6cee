// It includes no header of a framework, so nvcc compiles it in two seconds and both frameworks can use it.
#include "softsign.h"

namespace softsign {

template <typename T>
__global__ void kernel(const T* x, const T* gradient, T* out, int64_t size) {
  const int64_t i = int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < size) out[i] = at(x, gradient, i);
}

template <typename T>
const char* on_gpu(const T* x, const T* gradient, T* out, int64_t size, void* stream) {
  if (size) kernel<<<(size + 255) / 256, 256, 0, static_cast<cudaStream_t>(stream)>>>(x, gradient, out, size);
  const cudaError_t error = cudaGetLastError();
  return error == cudaSuccess ? nullptr : cudaGetErrorString(error);
}

template const char* on_gpu(const float*, const float*, float*, int64_t, void*);
template const char* on_gpu(const double*, const double*, double*, int64_t, void*);

}  // namespace softsign
