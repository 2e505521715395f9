// The application's own interface to its backends. haft has no operators: it only carries this across.
#pragma once

#include <haft/runtime/any_tensor.hpp>

#include <memory>
#include <span>
#include <string_view>

namespace app {

/// A layer with its tensors, ready to run.
class workload {
 public:
  virtual ~workload() = default;
  virtual haft::result<void> run() = 0;
};

class backend {
 public:
  virtual ~backend() = default;

  /// Succeeds, or says why the layer is not supported.
  virtual haft::result<void> supports(std::string_view layer, std::span<const haft::tensor_info> inputs,
                                      const haft::tensor_info& output) const = 0;

  /// The tensors need have no memory until it runs.
  virtual haft::result<std::shared_ptr<workload>> make_workload(std::string_view layer,
                                                                std::span<const haft::any_tensor> inputs,
                                                                const haft::any_tensor& output) const = 0;
};

}  // namespace app
