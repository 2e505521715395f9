// CUDA's status codes as errors.
#pragma once

#include <haft/core/result.hpp>
#include <haft/cuda/driver/api.hpp>

#include <string_view>

namespace haft::detail::cu {

[[gnu::cold]] inline error error_of(CUresult status, std::string_view what) {
  const char* name = nullptr;
  if (cuGetErrorName(status, &name) != CUDA_SUCCESS) name = "an error";
  const int number = static_cast<int>(status);
  const auto message = [&] { return join(what, " failed with ", std::string_view(name), " (", number, ")"); };
  return {status == CUDA_ERROR_OUT_OF_MEMORY ? errc::out_of_memory : errc::driver, message_from(message), number};
}

}  // namespace haft::detail::cu

namespace haft::cuda {

/// Turns the status of a call of the driver API into a result, for the caller's own calls too. `what` names the call.
inline result<void> check(CUresult status, std::string_view what) {
  if (status == CUDA_SUCCESS) return {};
  return detail::cu::error_of(status, what);
}

}  // namespace haft::cuda

namespace haft::detail::cu {
using cuda::check;
}
