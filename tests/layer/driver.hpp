// The driver below the layer, and the ways in which a call is turned down.
#pragma once

#include "control.hpp"

#include <CL/cl_layer.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <span>
#include <type_traits>

namespace haft::test::layer {

/// Calls through this table are not counted or checked. None is made with a lock held, as it may run a callback.
inline cl_icd_dispatch driver{};

/// Ends a call with an error. It never leaves the layer.
struct refusal {
  cl_int code;
  std::string reason;
  bool is_violation;
};

template <class... Parts>
std::string text(const Parts&... parts) {
  std::string joined;
  const auto append = [&]<class Part>(const Part& part) {
    if constexpr (std::is_arithmetic_v<Part>) {
      joined += std::to_string(part);
    } else {
      joined += part;
    }
  };
  (append(parts), ...);
  return joined;
}

/// A rule that a correct application never breaks: the call fails, and a violation is recorded.
template <class... Parts>
void require(bool holds, cl_int code, const Parts&... reason) {
  if (!holds) throw refusal{code, text(reason...), true};
}

/// A condition that an application may fairly learn of by trying: the call fails, and that is all.
template <class... Parts>
void decline_unless(bool holds, cl_int code, const Parts&... reason) {
  if (!holds) throw refusal{code, text(reason...), false};
}

/// Passes on the driver's error. One that blames the arguments is a violation.
inline void require_accepted(cl_int code) {
  require(code > CL_INVALID_VALUE && code != CL_MEM_COPY_OVERLAP, code, "the driver found the call invalid: ", code);
  decline_unless(code == CL_SUCCESS, code, "the driver failed");
}

struct byte_range {
  std::size_t offset = 0;
  std::size_t size = 0;

  std::size_t end() const { return offset + size; }
  bool overlaps(byte_range other) const { return std::max(offset, other.offset) < std::min(end(), other.end()); }
  std::string described() const { return text("[", offset, ", ", end(), ")"); }
};

/// One of the layer's own references to an event.
using shared_event = std::shared_ptr<std::remove_pointer_t<cl_event>>;

inline shared_event adopt_event(cl_event event) { return {event, driver.clReleaseEvent}; }

/// The last three arguments of a clGet*Info function.
struct reply {
  std::size_t capacity;
  void* destination;
  std::size_t* size;

  template <class T>
  cl_int list(const std::vector<T>& values) const {
    return bytes(values.data(), values.size() * sizeof(T));
  }
  template <class T>
  cl_int value(T one) const {
    return bytes(static_cast<const void*>(&one), sizeof(T));
  }
  cl_int string(const std::string& characters) const { return bytes(characters.c_str(), characters.size() + 1); }

  cl_int bytes(const void* source, std::size_t count) const {
    if (destination != nullptr && capacity < count) return CL_INVALID_VALUE;
    if (destination != nullptr && count != 0) std::memcpy(destination, source, count);
    if (size != nullptr) *size = count;
    return CL_SUCCESS;
  }
};

/// The driver's answer to a query whose value is an array.
template <class T, class Query, class Object>
std::vector<T> ask_list(Query query, Object object, cl_uint name) {
  std::size_t bytes = 0;
  require_accepted(query(object, name, 0, nullptr, &bytes));
  std::vector<T> values(bytes / sizeof(T));  // NOLINT(bugprone-sizeof-expression): T may be a handle
  require_accepted(query(object, name, bytes, static_cast<void*>(values.data()), nullptr));
  return values;
}

/// The driver's answer to a query whose value is one `T`.
template <class T, class Query, class Object>
T ask(Query query, Object object, cl_uint name) {
  T value{};
  // NOLINTNEXTLINE(bugprone-sizeof-expression): T may be a handle
  require_accepted(query(object, name, sizeof(T), static_cast<void*>(&value), nullptr));
  return value;
}

}  // namespace haft::test::layer
