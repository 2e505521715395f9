// Runs an image classifier through ONNX Runtime, which reads and writes haft's tensors where they lie.
//
//   classify MODEL.onnx PICTURE
//
// The model takes [1, 3, 224, 224] floats with ImageNet's normalisation, as SqueezeNet, MobileNet and ResNet do.
#include "common/media.hpp"

#include <haft/haft.hpp>

#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <cstdio>
#include <numeric>
#include <span>
#include <vector>

namespace {

namespace image = haft::image;

/// The value borrows the mapping's memory, so the mapping has to outlive it.
Ort::Value value_over(const auto& mapped, std::span<const std::int64_t> shape) {
  const auto memory = Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault);
  return Ort::Value::CreateTensor<float>(memory, mapped.data(), static_cast<std::size_t>(mapped.size()), shape.data(),
                                         shape.size());
}

/// A batch of any size becomes a batch of one.
std::vector<std::int64_t> output_shape(const Ort::Session& session) {
  std::vector<std::int64_t> shape = session.GetOutputTypeInfo(0).GetTensorTypeAndShapeInfo().GetShape();
  std::ranges::replace(shape, -1, 1);
  return shape;
}

void print_best(std::span<const float> scores) {
  std::vector<std::size_t> classes(scores.size());
  std::iota(classes.begin(), classes.end(), 0);
  std::ranges::sort(classes, std::greater{}, [&](std::size_t one) { return scores[one]; });
  classes.resize(std::min<std::size_t>(classes.size(), 5));
  for (const std::size_t one : classes) std::printf("class %zu: %g\n", one, static_cast<double>(scores[one]));
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) {
    std::fputs("usage: classify MODEL.onnx PICTURE\n", stderr);
    return 2;
  }
  const example::decoded_frame photo = example::read_frame(argv[2]).value();
  const auto input = haft::allocate<float>(haft::dense<1, 3, 224, 224>{}).value();
  image::resample(
      photo.picture, input,
      {.orientation = photo.orientation, .fit = image::fit::center_crop, .filter = image::filter::antialiased},
      haft::normalize(1, {123.675F, 116.28F, 103.53F}, {58.395F, 57.12F, 57.375F}))
      .value();

  const Ort::Env runtime(ORT_LOGGING_LEVEL_ERROR);
  Ort::Session session(runtime, argv[1], Ort::SessionOptions{});
  const std::vector<std::int64_t> shape = output_shape(session);
  const std::int64_t classes = std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies{});
  const auto output = haft::allocate<float>(haft::dense_nd<1>{classes}).value();

  // ONNX Runtime takes even an input by a pointer that is not const.
  const auto pixels = haft::map(input, haft::access::read_write).value();
  const auto scores = haft::map(output, haft::access::write).value();
  const Ort::AllocatorWithDefaultOptions names;
  Ort::IoBinding binding(session);
  binding.BindInput(session.GetInputNameAllocated(0, names).get(), value_over(pixels, input.extents()));
  binding.BindOutput(session.GetOutputNameAllocated(0, names).get(), value_over(scores, shape));
  session.Run(Ort::RunOptions{}, binding);

  print_best({scores.data(), static_cast<std::size_t>(classes)});
  return 0;
} catch (const std::exception& failure) {
  std::fprintf(stderr, "classify: %s\n", failure.what());
  return 1;
}
