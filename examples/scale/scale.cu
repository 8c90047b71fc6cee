// A whole CUDA extension in one file, as most begin: load("scale", ["scale.cu"]).scale(x, 2.0)
#include <torch/extension.h>

#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>

namespace {

template <typename T>
__global__ void kernel(const T* x, T* out, float factor, int64_t size) {
  const int64_t i = int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < size) out[i] = static_cast<T>(x[i] * factor);
}

torch::Tensor scale(const torch::Tensor& input, float factor) {
  TORCH_CHECK(input.is_cuda(), "scale takes a CUDA tensor");
  const c10::cuda::CUDAGuard guard(input.device());
  const auto x = input.contiguous();
  auto out = torch::empty_like(x);
  if (!x.numel()) return out;
  AT_DISPATCH_FLOATING_TYPES_AND_HALF(x.scalar_type(), "scale", [&] {
    kernel<<<(x.numel() + 255) / 256, 256, 0, c10::cuda::getCurrentCUDAStream()>>>(
        x.data_ptr<scalar_t>(), out.data_ptr<scalar_t>(), factor, x.numel());
    C10_CUDA_KERNEL_LAUNCH_CHECK();
  });
  return out;
}

}  // namespace

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("scale", &scale); }
