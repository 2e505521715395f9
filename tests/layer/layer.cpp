// The layer's one translation unit: its dispatch table, its control, and the two functions that the loader calls.
#include "entry.hpp"
#include "imports.hpp"
#include "kernels.hpp"
#include "maps.hpp"
#include "transfers.hpp"

#include <array>
#include <iostream>

namespace haft::test::layer {
namespace {

class live_control final : public control {
 public:
  std::string_view mode() const override { return played().name; }

  object_counts live() const override {
    const auto held = [](const auto& table) {
      int count = 0;
      for (const auto& [handle, state] : table) count += state.references != 0 ? 1 : 0;
      return count;
    };
    const locked objects;
    return {held(objects->buffers),  held(objects->events),   held(objects->queues),
            held(objects->contexts), held(objects->programs), held(objects->kernels)};
  }

  std::vector<active_map> maps() const override {
    std::vector<active_map> active;
    for (const locked objects; const mapping_state& mapping : objects->mappings) active.push_back(mapping.shown);
    return active;
  }

  std::size_t calls(std::string_view function) const override { return records().calls(function); }
  std::size_t total_calls() const override { return records().total_calls(); }
  std::vector<call> log() const override { return records().log(); }
  bus_bytes traffic() const override { return records().traffic(); }
  void forget_calls() override { records().forget_calls(); }
  std::vector<std::string> take_violations() override { return records().take_violations(); }
  void watch_user_events(bool watches) override { locked()->watches_user_events = watches; }
  void fail_call(std::string_view function, std::size_t nth, cl_int code) override {
    records().order_failure(function, nth, code);
  }
  void fail_any_call(std::size_t nth, cl_int code) override { records().order_failure({}, nth, code); }
  bool cancel_failure() override { return records().cancel_failure(); }
  void fail_calls_from(std::size_t nth, cl_int code) override { records().order_failure({}, nth, code, true); }
  bool has_struck() const override { return records().has_struck(); }
  bool is_in_call() const override { return call_depth::of_this_thread != 0; }
};

control* get_control() {
  static live_control only;
  return &only;
}

void report_at_exit() {
  control& layer = *get_control();
  if (layer.live() != object_counts{}) std::cerr << "test layer: leaked " << layer.live() << '\n';
  for (const std::string& violation : layer.take_violations()) std::cerr << "test layer: " << violation << '\n';
}

struct extension_function {
  std::string_view name;
  import_route route;
  void* address;
};

template <auto Body>
extension_function offer(std::string_view name, import_route route) {
  return {name, route, reinterpret_cast<void*>(entry_point<Body>::named(name))};
}

/// All are counted in every mode, so that a test can ask about any of them.
std::array<extension_function, 3> extension_functions;

constexpr std::string_view look_up_name = "clGetExtensionFunctionAddressForPlatform";

void* look_up(cl_platform_id platform, const char* name) {
  if (name != nullptr && std::string_view(name) == control_function) return reinterpret_cast<void*>(get_control);
  void* address = nullptr;
  call_scope(look_up_name).run([&] {
    require(name != nullptr, CL_INVALID_VALUE, "the name is null");
    address = driver.clGetExtensionFunctionAddressForPlatform(platform, name);
    for (const extension_function& function : extension_functions) {
      if (function.name == name) address = function.route == played().route ? function.address : nullptr;
    }
    return CL_SUCCESS;
  });
  return address;
}

#define HAFT_SLOT(function) (&cl_icd_dispatch::function)
#define HAFT_PLAY(function, ...) table.function = entry_point<__VA_ARGS__>::named(#function)
#define HAFT_PASS(function) HAFT_PLAY(function, unchanged<HAFT_SLOT(function)>::body)
#define HAFT_COUNT_REFERENCES(kind, handle)                             \
  HAFT_PLAY(clRetain##kind, retain<handle, HAFT_SLOT(clRetain##kind)>); \
  HAFT_PLAY(clRelease##kind, release<handle, HAFT_SLOT(clRelease##kind)>)

void play_objects(cl_icd_dispatch& table) {
  HAFT_PLAY(clGetPlatformInfo, get_platform_info);
  HAFT_PLAY(clGetDeviceIDs, get_device_ids);
  HAFT_PLAY(clGetDeviceInfo, get_device_info);
  HAFT_PLAY(clCreateContextFromType, create_context_from_type);
  HAFT_COUNT_REFERENCES(Context, cl_context);
  HAFT_COUNT_REFERENCES(CommandQueue, cl_command_queue);
  HAFT_COUNT_REFERENCES(Event, cl_event);
  HAFT_COUNT_REFERENCES(Program, cl_program);
  HAFT_COUNT_REFERENCES(Kernel, cl_kernel);
  HAFT_PLAY(clGetContextInfo, get_info<cl_context, HAFT_SLOT(clGetContextInfo), CL_CONTEXT_REFERENCE_COUNT>);
  HAFT_PLAY(clGetCommandQueueInfo,
            get_info<cl_command_queue, HAFT_SLOT(clGetCommandQueueInfo), CL_QUEUE_REFERENCE_COUNT>);
  HAFT_PLAY(clGetProgramInfo, get_info<cl_program, HAFT_SLOT(clGetProgramInfo), CL_PROGRAM_REFERENCE_COUNT>);
  HAFT_PLAY(clGetKernelInfo, get_info<cl_kernel, HAFT_SLOT(clGetKernelInfo), CL_KERNEL_REFERENCE_COUNT>);
  HAFT_PLAY(clGetEventInfo, get_event_info);
  HAFT_PLAY(clCreateUserEvent, create_user_event);
  HAFT_PLAY(clSetUserEventStatus, set_user_event_status);
  HAFT_PLAY(clSetEventCallback, set_event_callback);
  HAFT_PLAY(clCreateProgramWithSource, create_program);
  HAFT_PLAY(clBuildProgram, build_program);
  HAFT_PLAY(clCreateKernelsInProgram, create_kernels);
  HAFT_PLAY(clCloneKernel, clone_kernel);
  HAFT_PLAY(clSetKernelArg, set_kernel_argument);

  HAFT_PLAY(clCreateBuffer, create_buffer);
  HAFT_PLAY(clCreateBufferWithProperties, create_buffer_with_properties);
  HAFT_PLAY(clCreateSubBuffer, create_sub_buffer);
  HAFT_PLAY(clRetainMemObject, retain<cl_mem, HAFT_SLOT(clRetainMemObject)>);
  HAFT_PLAY(clReleaseMemObject, release_buffer);
  HAFT_PLAY(clGetMemObjectInfo, get_buffer_info);
  HAFT_PLAY(clSetMemObjectDestructorCallback, set_buffer_callback);
}

void play_commands(cl_icd_dispatch& table) {
  HAFT_PLAY(clEnqueueReadBuffer, transfer<void, HAFT_SLOT(clEnqueueReadBuffer)>);
  HAFT_PLAY(clEnqueueWriteBuffer, transfer<const void, HAFT_SLOT(clEnqueueWriteBuffer)>);
  HAFT_PLAY(clEnqueueReadBufferRect, transfer_rect<void, HAFT_SLOT(clEnqueueReadBufferRect)>);
  HAFT_PLAY(clEnqueueWriteBufferRect, transfer_rect<const void, HAFT_SLOT(clEnqueueWriteBufferRect)>);
  HAFT_PLAY(clEnqueueCopyBuffer, copy_buffer);
  HAFT_PLAY(clEnqueueCopyBufferRect, copy_rect);
  HAFT_PLAY(clEnqueueFillBuffer, fill_buffer);
  HAFT_PLAY(clEnqueueMigrateMemObjects, migrate);
  HAFT_PLAY(clEnqueueMapBuffer, map_buffer);
  HAFT_PLAY(clEnqueueUnmapMemObject, unmap);
  HAFT_PLAY(clEnqueueNDRangeKernel, run_kernel);
  HAFT_PLAY(clEnqueueTask, run_task);
  HAFT_PLAY(clEnqueueMarkerWithWaitList, order<HAFT_SLOT(clEnqueueMarkerWithWaitList)>);
  HAFT_PLAY(clEnqueueBarrierWithWaitList, order<HAFT_SLOT(clEnqueueBarrierWithWaitList)>);
  HAFT_PLAY(clFinish, finish);
  HAFT_PLAY(clWaitForEvents, wait_for_events);
}

/// These are counted and can be failed, and the objects that they make are tracked.
void pass_the_rest(cl_icd_dispatch& table) {
  HAFT_PASS(clGetPlatformIDs);
  HAFT_PASS(clRetainDevice);
  HAFT_PASS(clReleaseDevice);
  HAFT_PASS(clCreateContext);
  HAFT_PASS(clSetContextDestructorCallback);
  HAFT_PASS(clCreateCommandQueue);
  HAFT_PASS(clCreateCommandQueueWithProperties);
  HAFT_PASS(clFlush);
  HAFT_PASS(clGetEventProfilingInfo);
  HAFT_PASS(clCreateProgramWithBinary);
  HAFT_PASS(clCreateProgramWithIL);
  HAFT_PASS(clCreateProgramWithBuiltInKernels);
  HAFT_PASS(clCompileProgram);
  HAFT_PASS(clLinkProgram);
  HAFT_PASS(clGetProgramBuildInfo);
  HAFT_PASS(clCreateKernel);
  HAFT_PASS(clGetKernelArgInfo);
  HAFT_PASS(clGetKernelWorkGroupInfo);
  HAFT_PASS(clCreateImage);
  HAFT_PASS(clCreateImageWithProperties);
  HAFT_PASS(clEnqueueReadImage);
  HAFT_PASS(clEnqueueWriteImage);
  HAFT_PASS(clEnqueueCopyImage);
  HAFT_PASS(clEnqueueFillImage);
  HAFT_PASS(clEnqueueCopyImageToBuffer);
  HAFT_PASS(clEnqueueCopyBufferToImage);
  HAFT_PASS(clEnqueueSVMMap);
  HAFT_PASS(clEnqueueSVMUnmap);
  HAFT_PASS(clEnqueueSVMMemcpy);
  HAFT_PASS(clEnqueueSVMMemFill);
  HAFT_PASS(clEnqueueSVMFree);
  HAFT_PASS(clEnqueueNativeKernel);
  HAFT_PASS(clEnqueueMarker);
}

/// The loader passes a call straight on where an entry is null.
cl_icd_dispatch make_table() {
  cl_icd_dispatch table{};
  play_objects(table);
  play_commands(table);
  pass_the_rest(table);
  records().introduce(look_up_name);
  table.clGetExtensionFunctionAddressForPlatform = look_up;
  extension_functions = {offer<import_arm>("clImportMemoryARM", import_route::arm),
                         offer<hand_over<true>>("clEnqueueAcquireExternalMemObjectsKHR", import_route::khr),
                         offer<hand_over<false>>("clEnqueueReleaseExternalMemObjectsKHR", import_route::khr)};
  return table;
}

}  // namespace
}  // namespace haft::test::layer

// NOLINTBEGIN(readability-identifier-naming): the loader looks for these names
extern "C" [[gnu::visibility("default")]] cl_int clGetLayerInfo(cl_layer_info param_name, std::size_t param_value_size,
                                                                void* param_value, std::size_t* param_value_size_ret) {
  const haft::test::layer::reply out{param_value_size, param_value, param_value_size_ret};
  if (param_name == CL_LAYER_NAME) return out.string("haft test layer");
  return param_name == CL_LAYER_API_VERSION ? out.value<cl_layer_api_version>(CL_LAYER_API_VERSION_100)
                                            : CL_INVALID_VALUE;
}

extern "C" [[gnu::visibility("default")]] cl_int clInitLayer(cl_uint num_entries,
                                                             const cl_icd_dispatch* target_dispatch,
                                                             cl_uint* num_entries_ret,
                                                             const cl_icd_dispatch** layer_dispatch_ret) {
  namespace layer = haft::test::layer;
  constexpr cl_uint entries = offsetof(cl_icd_dispatch, clSetContextDestructorCallback) / sizeof(void*) + 1;
  if (num_entries < entries) return CL_INVALID_VALUE;
  std::memcpy(&layer::driver, target_dispatch, entries * sizeof(void*));
  layer::played();
  if (std::getenv("HAFT_TEST_DRIVER_REPORT") != nullptr) std::atexit(layer::report_at_exit);

  static const cl_icd_dispatch table = layer::make_table();
  *layer_dispatch_ret = &table;
  *num_entries_ret = entries;
  return CL_SUCCESS;
}
// NOLINTEND(readability-identifier-naming)
