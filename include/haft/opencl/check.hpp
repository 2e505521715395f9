// OpenCL's status codes as errors.
#pragma once

#include <haft/core/result.hpp>
#include <haft/opencl/driver/api.hpp>

#include <string>
#include <string_view>
#include <tuple>
#include <vector>

namespace haft::detail::cl {

inline std::string_view status_name(cl_int status) noexcept {
#define HAFT_NAME_OF(code) \
  case code:               \
    return #code
  switch (status) {
    HAFT_NAME_OF(CL_DEVICE_NOT_FOUND);
    HAFT_NAME_OF(CL_DEVICE_NOT_AVAILABLE);
    HAFT_NAME_OF(CL_MEM_OBJECT_ALLOCATION_FAILURE);
    HAFT_NAME_OF(CL_OUT_OF_RESOURCES);
    HAFT_NAME_OF(CL_OUT_OF_HOST_MEMORY);
    HAFT_NAME_OF(CL_MEM_COPY_OVERLAP);
    HAFT_NAME_OF(CL_BUILD_PROGRAM_FAILURE);
    HAFT_NAME_OF(CL_MAP_FAILURE);
    HAFT_NAME_OF(CL_MISALIGNED_SUB_BUFFER_OFFSET);
    HAFT_NAME_OF(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    HAFT_NAME_OF(CL_INVALID_VALUE);
    HAFT_NAME_OF(CL_INVALID_DEVICE);
    HAFT_NAME_OF(CL_INVALID_CONTEXT);
    HAFT_NAME_OF(CL_INVALID_COMMAND_QUEUE);
    HAFT_NAME_OF(CL_INVALID_HOST_PTR);
    HAFT_NAME_OF(CL_INVALID_MEM_OBJECT);
    HAFT_NAME_OF(CL_INVALID_KERNEL_NAME);
    HAFT_NAME_OF(CL_INVALID_ARG_INDEX);
    HAFT_NAME_OF(CL_INVALID_ARG_SIZE);
    HAFT_NAME_OF(CL_INVALID_KERNEL_ARGS);
    HAFT_NAME_OF(CL_INVALID_WORK_GROUP_SIZE);
    HAFT_NAME_OF(CL_INVALID_EVENT_WAIT_LIST);
    HAFT_NAME_OF(CL_INVALID_EVENT);
    HAFT_NAME_OF(CL_INVALID_OPERATION);
    HAFT_NAME_OF(CL_INVALID_BUFFER_SIZE);
    HAFT_NAME_OF(CL_INVALID_PROPERTY);
    default:
      return "an error";
  }
#undef HAFT_NAME_OF
}

}  // namespace haft::detail::cl

namespace haft::opencl {

/// Turns the status of an OpenCL call into a result, for the caller's own calls too. `what` names the call.
inline result<void> check(cl_int status, std::string_view what) {
  if (status == CL_SUCCESS) return {};
  const bool exhausted = status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_HOST_MEMORY;
  const auto message = [&] {
    return detail::join(what, " failed with ", detail::cl::status_name(status), " (", status, ")");
  };
  return error(exhausted ? errc::out_of_memory : errc::driver, detail::message_from(message), status);
}

}  // namespace haft::opencl

namespace haft::detail::cl {

using opencl::check;

/// Asks one of the `clGet...Info` functions several questions about one object, and remembers the first failure.
template <class Function, class... Handles>
class inquiry {
 public:
  /// `about` are the function's arguments before the question.
  inquiry(Function get_info, Handles... about) noexcept : get_info_(get_info), about_(about...) {}

  template <class T>
  T value(cl_uint question) noexcept {
    T answer{};
    ask(question, sizeof(T), static_cast<void*>(&answer));  // NOLINT(bugprone-sizeof-expression): T may be a handle
    return answer;
  }

  template <class T>
  std::vector<T> list(cl_uint question) {
    std::size_t bytes = 0;
    ask(question, 0, nullptr, &bytes);
    std::vector<T> answer(bytes / sizeof(T));
    if (!answer.empty()) ask(question, answer.size() * sizeof(T), answer.data());
    return answer;
  }

  std::string text(cl_uint question) {
    std::vector<char> letters = list<char>(question);
    letters.push_back('\0');
    return letters.data();
  }

  result<void> outcome(std::string_view what) const { return check(status_, what); }

 private:
  void ask(cl_uint question, std::size_t bytes, void* answer, std::size_t* needed = nullptr) noexcept {
    if (status_ != CL_SUCCESS) return;
    status_ =
        std::apply([&](Handles... about) { return get_info_(about..., question, bytes, answer, needed); }, about_);
  }

  Function get_info_;
  std::tuple<Handles...> about_;
  cl_int status_ = CL_SUCCESS;
};

}  // namespace haft::detail::cl
