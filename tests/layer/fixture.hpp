// Raw OpenCL for the layer's own tests.
#pragma once

#include "control.hpp"

#include <CL/cl_ext.h>

#include <support/test.hpp>

#include <array>
#include <memory>

namespace haft::test::layer {

template <class Handle>
using owner = std::unique_ptr<std::remove_pointer_t<Handle>, cl_int (*)(Handle)>;

struct alignas(4096) two_pages : std::array<std::uint8_t, 8192> {};

/// A context and a queue. Every test must leave no object, mapping or violation behind.
/// Functions that return a handle or an address leave their error in `error`.
struct fixture {
  control& layer = loaded();
  std::string_view mode = layer.mode();
  cl_int error = CL_SUCCESS;
  cl_platform_id platform = nullptr;
  cl_device_id device = first_device();
  owner<cl_context> context{clCreateContext(nullptr, 1, &device, nullptr, nullptr, &error), clReleaseContext};
  owner<cl_command_queue> queue = make_queue();

  fixture() { layer.forget_calls(); }
  ~fixture() {
    clFinish(queue.get());
    queue.reset();
    context.reset();
    CHECK(layer.live() == object_counts{});
    CHECK(layer.maps().empty());
    for (const std::string& violation : layer.take_violations()) FAIL_CHECK(violation);
  }

  static control& loaded() {
    REQUIRE(find() != nullptr);
    return *find();
  }

  cl_device_id first_device() {
    cl_device_id found = nullptr;
    clGetPlatformIDs(1, &platform, nullptr);
    REQUIRE(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &found, nullptr) == CL_SUCCESS);
    return found;
  }

  /// Exactly one violation has been recorded, and it has the phrase.
  verdict violated(std::string_view phrase) const {
    const std::vector<std::string> violations = layer.take_violations();
    verdict found{violations.size() == 1 && violations[0].find(phrase) != std::string::npos, "violations:"};
    for (const std::string& violation : violations) found.text += " " + violation;
    return found;
  }

  verdict refused(cl_int code, cl_int expected, std::string_view phrase) const {
    const verdict found = violated(phrase);
    return {found.holds && code == expected, "code " + std::to_string(code) + ", " + found.text};
  }

  template <class Pointer>
  verdict refused(const Pointer& made, cl_int expected, std::string_view phrase) const {
    return refused(made == nullptr ? error : CL_SUCCESS, expected, phrase);
  }

  template <class T>
  T device_value(cl_device_info name) const {
    T value{};
    clGetDeviceInfo(device, name, sizeof value, &value, nullptr);
    return value;
  }

  template <class Function>
  Function* extension(const char* name) const {
    return reinterpret_cast<Function*>(clGetExtensionFunctionAddressForPlatform(platform, name));
  }

  owner<cl_command_queue> make_queue(cl_command_queue_properties flags = 0) {
    const std::array<cl_queue_properties, 3> properties{CL_QUEUE_PROPERTIES, flags, 0};
    return {clCreateCommandQueueWithProperties(context.get(), device, properties.data(), &error),
            clReleaseCommandQueue};
  }

  owner<cl_event> make_gate() { return {clCreateUserEvent(context.get(), &error), clReleaseEvent}; }

  owner<cl_mem> make_buffer(std::size_t size, cl_mem_flags flags = 0, void* host = nullptr) {
    return {clCreateBuffer(context.get(), flags, size, host, &error), clReleaseMemObject};
  }

  owner<cl_mem> make_part(const owner<cl_mem>& parent, std::size_t origin, std::size_t size, cl_mem_flags flags = 0) {
    const cl_buffer_region region{origin, size};
    return {clCreateSubBuffer(parent.get(), flags, CL_BUFFER_CREATE_TYPE_REGION, &region, &error), clReleaseMemObject};
  }

  std::uint8_t* map(const owner<cl_mem>& buffer, cl_map_flags flags, std::size_t offset = 0, std::size_t size = 4) {
    return static_cast<std::uint8_t*>(
        clEnqueueMapBuffer(queue.get(), buffer.get(), CL_TRUE, flags, offset, size, 0, nullptr, nullptr, &error));
  }

  cl_int unmap(const owner<cl_mem>& buffer, void* address) const {
    return finished(clEnqueueUnmapMemObject(queue.get(), buffer.get(), address, 0, nullptr, nullptr));
  }

  cl_int fill(const owner<cl_mem>& buffer, std::uint8_t value, std::size_t size = 4) const {
    return finished(clEnqueueFillBuffer(queue.get(), buffer.get(), &value, 1, 0, size, 0, nullptr, nullptr));
  }

  cl_int copy(const owner<cl_mem>& from, const owner<cl_mem>& to) const {
    return finished(clEnqueueCopyBuffer(queue.get(), from.get(), to.get(), 0, 0, 4, 0, nullptr, nullptr));
  }

  /// The byte at `offset`, or else the error, which is negative.
  int read(const owner<cl_mem>& buffer, std::size_t offset = 0) const {
    std::uint8_t value = 0;
    const cl_int code = clEnqueueReadBuffer(queue.get(), buffer.get(), CL_TRUE, offset, 1, &value, 0, nullptr, nullptr);
    return code == CL_SUCCESS ? value : code;
  }

  /// A kernel that sets to[0] to from[0] + 1.
  owner<cl_kernel> make_successor(const owner<cl_mem>& from, const owner<cl_mem>& to) {
    const char* source = "kernel void successor(global const uchar* from, global uchar* to) { *to = *from + 1; }";
    const owner<cl_program> program{clCreateProgramWithSource(context.get(), 1, &source, nullptr, &error),
                                    clReleaseProgram};
    REQUIRE(clBuildProgram(program.get(), 0, nullptr, nullptr, nullptr, nullptr) == CL_SUCCESS);
    owner<cl_kernel> kernel{clCreateKernel(program.get(), "successor", &error), clReleaseKernel};
    const std::array<cl_mem, 2> arguments{from.get(), to.get()};
    for (cl_uint i = 0; i < 2; ++i)
      clSetKernelArg(kernel.get(), i, sizeof(cl_mem), static_cast<const void*>(&arguments[i]));
    return kernel;
  }

  cl_int run(const owner<cl_kernel>& kernel, std::size_t items = 1) const {
    return finished(
        clEnqueueNDRangeKernel(queue.get(), kernel.get(), 1, nullptr, &items, nullptr, 0, nullptr, nullptr));
  }

  cl_int successor(const owner<cl_mem>& from, const owner<cl_mem>& to) { return run(make_successor(from, to)); }

  /// Fills four bytes of `first` on the queue, behind a gate, and meanwhile four of `second` on another queue.
  /// Returns the second's code.
  cl_int fill_on_two_queues(const owner<cl_mem>& first, const owner<cl_mem>& second, std::size_t second_offset,
                            bool ordered = false) {
    const auto other = make_queue();
    const auto gate = make_gate();
    cl_event opened = gate.get();
    cl_event filled = nullptr;
    const std::uint8_t value = 1;
    clEnqueueFillBuffer(queue.get(), first.get(), &value, 1, 0, 4, 1, &opened, &filled);
    const owner<cl_event> held{filled, clReleaseEvent};
    const cl_int code = clEnqueueFillBuffer(other.get(), second.get(), &value, 1, second_offset, 4, ordered ? 1 : 0,
                                            ordered ? &filled : nullptr, nullptr);
    clSetUserEventStatus(opened, CL_COMPLETE);
    clFinish(other.get());
    clFinish(queue.get());
    return code;
  }

  cl_int finished(cl_int code) const { return code == CL_SUCCESS ? clFinish(queue.get()) : code; }
};

}  // namespace haft::test::layer
