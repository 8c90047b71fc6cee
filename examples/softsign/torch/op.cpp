#include <torch/extension.h>

#include "../softsign.h"

#ifdef WITH_CUDA
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>
#endif

namespace {

torch::Tensor run(const torch::Tensor& input, const torch::Tensor& above) {
  const auto x = input.contiguous();
  const auto gradient = above.defined() ? above.contiguous() : above;
  auto out = torch::empty_like(x);
  AT_DISPATCH_FLOATING_TYPES(x.scalar_type(), "softsign", [&] {
    const scalar_t* g = gradient.defined() ? gradient.data_ptr<scalar_t>() : nullptr;
    if (x.is_cpu()) return softsign::on_cpu(x.data_ptr<scalar_t>(), g, out.data_ptr<scalar_t>(), x.numel());
    const char* error = "built without CUDA";
#ifdef WITH_CUDA
    const c10::cuda::CUDAGuard guard(x.device());
    const auto stream = c10::cuda::getCurrentCUDAStream().stream();
    error = softsign::on_gpu(x.data_ptr<scalar_t>(), g, out.data_ptr<scalar_t>(), x.numel(), stream);
#endif
    TORCH_CHECK(!error, "softsign: ", error);
  });
  return out;
}

struct Softsign : torch::autograd::Function<Softsign> {
  static torch::Tensor forward(torch::autograd::AutogradContext* context, const torch::Tensor& x) {
    context->save_for_backward({x});
    return run(x, {});
  }

  static torch::autograd::variable_list backward(torch::autograd::AutogradContext* context,
                                                 torch::autograd::variable_list above) {
    return {run(context->get_saved_variables()[0], above[0])};
  }
};

}  // namespace

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.def("softsign", [](const torch::Tensor& x) { return Softsign::apply(x); });
}
