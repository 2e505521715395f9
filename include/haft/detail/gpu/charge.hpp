// Keeps a context's count of its device memory.
#pragma once

#include <haft/core/counting_allocator.hpp>

#include <cstddef>
#include <memory>

namespace haft::detail::gpu {

/// So many bytes count as live until it is destroyed. It is kept beside the buffer that has them.
class charge {
 public:
  charge() = default;
  charge(std::shared_ptr<byte_meter> to, std::size_t bytes) noexcept : meter_(std::move(to)), bytes_(bytes) {
    meter_->add(bytes);
  }
  charge(charge&&) = default;
  charge& operator=(charge other) noexcept {
    std::swap(meter_, other.meter_);
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~charge() {
    if (meter_) meter_->remove(bytes_);
  }

 private:
  std::shared_ptr<byte_meter> meter_;
  std::size_t bytes_ = 0;
};

}  // namespace haft::detail::gpu
