// softsign(x) = x / (1 + |x|), and its gradient: the arithmetic that every form of this example shares.
#pragma once

#include <cstdint>

#ifdef __CUDACC__
#define SOFTSIGN_INLINE __host__ __device__ inline
#else
#define SOFTSIGN_INLINE inline
#endif

namespace softsign {

// With a gradient from above, the backward pass; without one, the forward pass.
template <typename T>
SOFTSIGN_INLINE T at(const T* x, const T* gradient, int64_t i) {
  const T divisor = 1 + (x[i] < 0 ? -x[i] : x[i]);
  return gradient ? gradient[i] / (divisor * divisor) : x[i] / divisor;
}

template <typename T>
void on_cpu(const T* x, const T* gradient, T* out, int64_t size) {
  for (int64_t i = 0; i < size; ++i) out[i] = at(x, gradient, i);
}

// Defined in kernel.cu. `stream` is a cudaStream_t. Returns the launch's error text, or null.
template <typename T>
const char* on_gpu(const T* x, const T* gradient, T* out, int64_t size, void* stream);

}  // namespace softsign
