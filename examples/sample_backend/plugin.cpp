// The sample backend: a factory, a support query, and one layer, which adds floats.
#include "backend.hpp"
#include "device.hpp"

#include <haft/runtime/access.hpp>
#include <haft/runtime/plugin.hpp>

#include <algorithm>

namespace {

class addition final : public app::workload {
 public:
  addition(haft::any_tensor a, haft::any_tensor b, haft::any_tensor sum)
      : a_(std::move(a)), b_(std::move(b)), sum_(std::move(sum)) {}

  haft::result<void> run() override {
    auto a = haft::use<sample::device>(a_, haft::access::read);
    HAFT_TRY(a);
    auto b = haft::use<sample::device>(b_, haft::access::read);
    HAFT_TRY(b);
    auto sum = haft::use<sample::device>(sum_, haft::access::write);
    HAFT_TRY(sum);
    const auto first = [](const auto& used) { return static_cast<float*>(used.native()) + used.offset(); };
    std::transform(first(*a), first(*a) + sum_.size(), first(*b), first(*sum), [](float x, float y) { return x + y; });
    HAFT_TRY(sum->end());
    HAFT_TRY(b->end());
    return a->end();
  }

 private:
  haft::any_tensor a_;
  haft::any_tensor b_;
  haft::any_tensor sum_;
};

class sample_backend final : public app::backend {
 public:
  explicit sample_backend(haft::library code) : code_(std::move(code)) {}

  haft::result<void> supports(std::string_view layer, std::span<const haft::tensor_info> inputs,
                              const haft::tensor_info& output) const override {
    const auto refuse = [](const std::string& why) { return haft::error(haft::errc::unsupported, why); };
    if (layer != "add" || inputs.size() != 2) return refuse("the sample backend only adds two tensors");
    if (output.type() != haft::dtype::f32 || !output.is_known() || output != output.as_dense()) {
      return refuse("the sample backend needs dense f32, got " + output.to_string());
    }
    for (const haft::tensor_info& input : inputs) {
      if (input != output)
        return refuse("the input " + input.to_string() + " is unlike the output " + output.to_string());
    }
    return {};
  }

  haft::result<std::shared_ptr<app::workload>> make_workload(std::string_view layer,
                                                             std::span<const haft::any_tensor> inputs,
                                                             const haft::any_tensor& output) const override {
    std::vector<haft::tensor_info> infos;
    for (const haft::any_tensor& input : inputs) infos.push_back(input.info());
    HAFT_TRY(supports(layer, infos, output.info()));
    // The workload's code is in this library, which must stay loaded for as long as the application has it.
    return code_.kept_by<app::workload>(std::make_shared<addition>(inputs[0], inputs[1], output));
  }

 private:
  haft::library code_;
};

haft::result<haft::plugin_contents> open(const haft::library& code) {
  // Whole pages, so that any device that shares host memory can import the backend's tensors.
  const auto tensors = haft::make_factory<sample::device>(code.kept_by(std::make_shared<sample::memory_manager>()),
                                                          "sample", {.granularity = 4096, .sub_tensors = false});
  HAFT_TRY(tensors);
  const std::shared_ptr<app::backend> backend = std::make_shared<sample_backend>(code);
  return haft::plugin_contents{{*tensors}, backend};
}

}  // namespace

HAFT_PLUGIN("sample", 1, 0, open);
