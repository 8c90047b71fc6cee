#if GOOGLE_CUDA
#define EIGEN_USE_GPU
#endif

#include "../softsign.h"
#include "tensorflow/core/framework/common_shape_fns.h"
#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/op_kernel.h"

namespace tf = tensorflow;

REGISTER_OP("ExampleSoftsign").Input("x: float").Output("y: float").SetShapeFn(tf::shape_inference::UnchangedShape);
REGISTER_OP("ExampleSoftsignGrad")
    .Input("x: float")
    .Input("gradient: float")
    .Output("y: float")
    .SetShapeFn(tf::shape_inference::UnchangedShape);

template <bool on_gpu>
struct Softsign : tf::OpKernel {
  using OpKernel::OpKernel;

  void Compute(tf::OpKernelContext* context) override {
    const tf::Tensor& input = context->input(0);
    const bool backward = context->num_inputs() > 1;
    OP_REQUIRES(context, !backward || context->input(1).shape() == input.shape(),
                absl::InvalidArgumentError("the gradient must have the shape of x"));
    tf::Tensor* output = nullptr;
    OP_REQUIRES_OK(context, context->allocate_output(0, input.shape(), &output));
    const float* x = input.flat<float>().data();
    const float* gradient = backward ? context->input(1).flat<float>().data() : nullptr;
    float* out = output->flat<float>().data();
#if GOOGLE_CUDA
    if (on_gpu) {
      const char* error = softsign::on_gpu(x, gradient, out, input.NumElements(), context->eigen_gpu_device().stream());
      OP_REQUIRES(context, !error, absl::InternalError(error));
      return;
    }
#endif
    softsign::on_cpu(x, gradient, out, input.NumElements());
  }
};

REGISTER_KERNEL_BUILDER(Name("ExampleSoftsign").Device(tf::DEVICE_CPU), Softsign<false>);
REGISTER_KERNEL_BUILDER(Name("ExampleSoftsignGrad").Device(tf::DEVICE_CPU), Softsign<false>);
#if GOOGLE_CUDA
REGISTER_KERNEL_BUILDER(Name("ExampleSoftsign").Device(tf::DEVICE_GPU), Softsign<true>);
REGISTER_KERNEL_BUILDER(Name("ExampleSoftsignGrad").Device(tf::DEVICE_GPU), Softsign<true>);
#endif
