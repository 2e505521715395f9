// Kernels, whose buffer arguments come under the same rules as any other command's buffers.
#pragma once

#include "submit.hpp"

namespace haft::test::layer {

/// The embedded profile lets the scalar loads and stores of f16 flush its denormals to zero, so there they do.
inline std::string flushing_halves(std::string source) {
  std::string prelude =
      "static float layer_flush(float x) { return fabs(x) < 0x1p-14f ? copysign(0.0f, x) : x; }\n"
      "#define layer_vload_half(at, p) layer_flush(vload_half(at, p))\n";
  for (const char* rounding : {"", "_rte", "_rtz", "_rtp", "_rtn"}) {
    prelude +=
        text("#define layer_vstore_half", rounding, "(x, at, p) vstore_half", rounding, "(layer_flush(x), at, p)\n");
  }
  for (const std::string_view call : {"vload_half(", "vstore_half(", "vstore_half_rt"}) {
    for (auto at = source.rfind(call); at != std::string::npos; at = source.rfind(call, at))
      source.insert(at, "layer_");
  }
  return prelude + source;
}

/// Makes it a compile error to use a 64-bit integer, or `upsample`, which makes one of two 32-bit integers.
inline std::string without_wide_integers(std::string source) {
  for (const char* name : {"long", "long2", "long4", "ulong", "ulong2", "ulong4", "as_long", "as_ulong", "upsample"}) {
    source = text("#undef ", name, "\n#define ", name, " @ the device has no 64-bit integers\n", source);
  }
  return source;
}

inline cl_program create_program(cl_context context, cl_uint count, const char** parts, const std::size_t* lengths,
                                 cl_int* error) {
  std::string source;
  for (cl_uint i = 0; i < count; ++i) {
    source.append(parts[i], lengths != nullptr && lengths[i] != 0 ? lengths[i] : std::strlen(parts[i]));
  }
  require(source.find("__VA_ARGS__") == std::string::npos, CL_INVALID_VALUE, "OpenCL C 1.2 has no variadic macros");
  if (!played().is_embedded) return driver.clCreateProgramWithSource(context, count, parts, lengths, error);
  source = flushing_halves(source);
  if (played().has_compiler) source = without_wide_integers(source);
  const char* whole = source.c_str();
  return driver.clCreateProgramWithSource(context, 1, &whole, nullptr, error);
}

inline cl_int create_kernels(cl_program program, cl_uint capacity, cl_kernel* kernels, cl_uint* count) {
  cl_uint made = 0;
  require_accepted(driver.clCreateKernelsInProgram(program, capacity, kernels, &made));
  for (cl_kernel kernel : std::span(kernels, kernels != nullptr ? made : 0)) note_new(kernel);
  if (count != nullptr) *count = made;
  return CL_SUCCESS;
}

inline cl_kernel clone_kernel(cl_kernel source, cl_int* error) {
  cl_kernel clone = driver.clCloneKernel(source, error);
  require_accepted(*error);
  const locked objects;
  objects->kernels[clone].buffers = objects->at(source).buffers;
  objects->kernels[clone].argument_bytes = objects->at(source).argument_bytes;
  return clone;
}

/// A qualifier of a kernel's argument, or 0 if the program was made from a binary that lacks them.
template <class Qualifier>
Qualifier qualifier_of(cl_kernel kernel, cl_uint index, cl_kernel_arg_info name) {
  Qualifier value = 0;
  return driver.clGetKernelArgInfo(kernel, index, name, sizeof value, &value, nullptr) == CL_SUCCESS ? value : 0;
}

inline cl_int set_kernel_argument(cl_kernel kernel, cl_uint index, std::size_t size, const void* value) {
  const auto space = qualifier_of<cl_kernel_arg_address_qualifier>(kernel, index, CL_KERNEL_ARG_ADDRESS_QUALIFIER);
  const auto type = qualifier_of<cl_kernel_arg_type_qualifier>(kernel, index, CL_KERNEL_ARG_TYPE_QUALIFIER);
  const bool is_const = space == CL_KERNEL_ARG_ADDRESS_CONSTANT || (type & CL_KERNEL_ARG_TYPE_CONST) != 0;

  cl_mem buffer = nullptr;
  if (value != nullptr && size == sizeof(cl_mem)) std::memcpy(static_cast<void*>(&buffer), value, size);
  const bool is_buffer = space == 0 ? locked()->buffers.contains(buffer)
                                    : space == CL_KERNEL_ARG_ADDRESS_GLOBAL || space == CL_KERNEL_ARG_ADDRESS_CONSTANT;
  std::shared_ptr<allocation> memory;
  if (is_buffer && buffer != nullptr) {
    this_call->buffer = buffer;
    memory = locked()->at(buffer).memory;
  }
  require_accepted(driver.clSetKernelArg(kernel, index, size, value));

  const locked objects;
  objects->at(kernel).argument_bytes[index] = value != nullptr ? size : sizeof(cl_mem);  // or else it is a pointer
  auto& arguments = objects->at(kernel).buffers;
  arguments.erase(index);
  if (memory) arguments.emplace(index, kernel_argument{buffer, memory, is_const});
  return CL_SUCCESS;
}

/// A kernel is taken to write every buffer that is neither a pointer to const nor CL_MEM_READ_ONLY.
inline std::vector<use> uses_of(cl_kernel kernel) {
  std::vector<use> uses;
  const locked objects;
  std::size_t bytes = 0;
  for (const auto& [index, size] : objects->at(kernel).argument_bytes) bytes += size;
  require(bytes <= played().argument_bytes(), CL_OUT_OF_RESOURCES, "the arguments have ", bytes,
          " bytes, and CL_DEVICE_MAX_PARAMETER_SIZE is ", played().argument_bytes());
  for (const auto& [index, argument] : objects->at(kernel).buffers) {
    const auto found = objects->buffers.find(argument.buffer);
    require(found != objects->buffers.end() && found->second.memory == argument.memory.lock(), CL_INVALID_KERNEL_ARGS,
            "the buffer of argument ", index, " has been released");
    const bool writes = !argument.is_const && (found->second.flags & CL_MEM_READ_ONLY) == 0;
    uses.push_back({argument.buffer, access_kind::kernel, writes});
  }
  return uses;
}

inline cl_int run_kernel(cl_command_queue queue, cl_kernel kernel, cl_uint rank, const std::size_t* origin,
                         const std::size_t* global, const std::size_t* local, cl_uint wait_count,
                         const cl_event* wait_list, cl_event* event) {
  require(rank >= 1 && rank <= 3, CL_INVALID_WORK_DIMENSION, "there are ", rank, " dimensions");
  require(global != nullptr && std::find(global, global + rank, 0U) == global + rank, CL_INVALID_GLOBAL_WORK_SIZE,
          "a global size is zero, which is an error before OpenCL 2.1");
  return submit_call({queue, wait_count, wait_list, event, uses_of(kernel)}, driver.clEnqueueNDRangeKernel, kernel,
                     rank, origin, global, local);
}

inline cl_int run_task(cl_command_queue queue, cl_kernel kernel, cl_uint wait_count, const cl_event* wait_list,
                       cl_event* event) {
  return submit_call({queue, wait_count, wait_list, event, uses_of(kernel)}, driver.clEnqueueTask, kernel);
}

}  // namespace haft::test::layer
