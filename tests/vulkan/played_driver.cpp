#include "played_state.hpp"
#include "support/allocation_count.hpp"
#include "support/test.hpp"

#include <cstdlib>
#include <utility>

namespace haft::test {
namespace played {
namespace {

/// A test that fails `operator new` must not fail the driver's, or this file's.
class unjudged {
 public:
  unjudged() = default;
  unjudged(const unjudged&) = delete;
  unjudged& operator=(const unjudged&) = delete;
  ~unjudged() { set_heap_judge(outer_); }

 private:
  heap_judge outer_ = set_heap_judge(nullptr);
};

VkResult before(std::string_view name, bool may_fail) {
  const std::lock_guard lock(now->mutex);
  ++now->calls[name];
  if (name.starts_with("vkDestroy") || name == "vkFreeMemory") --now->objects;
  if (now->owner->is_lost && name == "vkQueueSubmit") return VK_ERROR_DEVICE_LOST;
  return may_fail && now->owner->refuse ? now->owner->refuse(name) : VK_SUCCESS;
}

VkResult after(std::string_view name, VkResult status) {
  const std::lock_guard lock(now->mutex);
  if (status == VK_SUCCESS && (name.starts_with("vkCreate") || name == "vkAllocateMemory")) ++now->objects;
  const bool is_wait = name == "vkWaitForFences" || name == "vkGetFenceStatus" || name == "vkQueueWaitIdle";
  return now->owner->is_lost && is_wait ? VK_ERROR_DEVICE_LOST : status;
}

template <auto Member, class = std::remove_cvref_t<decltype(table{}.*Member)>>
struct watched;

template <auto Member, class Result, class... Arguments>
struct watched<Member, Result (*)(Arguments...)> {
  static inline std::string_view name;

  static Result call(Arguments... arguments) {
    const unjudged scope;
    const auto next = now->changed.*Member != nullptr ? now->changed.*Member : now->real.*Member;
    const VkResult refusal = before(name, std::same_as<Result, VkResult>);
    if constexpr (std::same_as<Result, VkResult>) {
      return refusal != VK_SUCCESS ? refusal : after(name, next(arguments...));
    } else {
      return next(arguments...);
    }
  }
};

/// `found` is what the real loader gave for the name.
PFN_vkVoidFunction watch(std::string_view wanted, PFN_vkVoidFunction found) {
#define HAFT_TEST_WATCH(function)                                                                    \
  if (wanted == #function && (found != nullptr || now->changed.function != nullptr)) {               \
    watched<&table::function>::name = #function;                                                     \
    if (now->real.function == nullptr) now->real.function = reinterpret_cast<PFN_##function>(found); \
    return reinterpret_cast<PFN_vkVoidFunction>(&watched<&table::function>::call);                   \
  }
  HAFT_TEST_VULKAN_FUNCTIONS(HAFT_TEST_WATCH)
#undef HAFT_TEST_WATCH
  return found;
}

PFN_vkVoidFunction get_instance_function(VkInstance instance, const char* name) {
  const unjudged scope;
  const std::lock_guard lock(now->mutex);
  return watch(name, now->loader(instance, name));
}

/// An instance's functions serve all devices, which a device's own do not.
PFN_vkVoidFunction get_device_function(VkDevice device, const char* name) {
  const std::lock_guard lock(now->mutex);
  const bool exists = now->real.vkGetDeviceProcAddr(device, name) != nullptr;
  return watch(name, exists ? now->loader(now->messengers.begin()->first, name) : nullptr);
}

VkBool32 hear(VkDebugUtilsMessageSeverityFlagBitsEXT /*severity*/, VkDebugUtilsMessageTypeFlagsEXT /*type*/,
              const VkDebugUtilsMessengerCallbackDataEXT* message, void* /*unused*/) {
  expect(false, message->pMessage);
  return VK_FALSE;
}

VkResult create_instance(const VkInstanceCreateInfo* given, const VkAllocationCallbacks* allocator, VkInstance* made) {
  const char* const layer = "VK_LAYER_KHRONOS_validation";
  const char* const extension = VK_EXT_DEBUG_UTILS_EXTENSION_NAME;
  VkInstanceCreateInfo wanted = *given;
  wanted.enabledLayerCount = played_driver::has_layers() ? 1 : 0;
  wanted.ppEnabledLayerNames = &layer;
  wanted.enabledExtensionCount = 1;
  wanted.ppEnabledExtensionNames = &extension;
  const VkResult status = now->real.vkCreateInstance(&wanted, allocator, made);
  expect(status != VK_ERROR_LAYER_NOT_PRESENT, "install vulkan-validationlayers, or set HAFT_TEST_VULKAN_LAYERS=none");
  if (status != VK_SUCCESS) return status;
  auto heard =
      detail::vk::typed<VkDebugUtilsMessengerCreateInfoEXT>(VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT);
  heard.messageSeverity =
      VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT | VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT;
  heard.messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT | VK_DEBUG_UTILS_MESSAGE_TYPE_PERFORMANCE_BIT_EXT;
  heard.pfnUserCallback = hear;
  const auto create =
      reinterpret_cast<PFN_vkCreateDebugUtilsMessengerEXT>(now->loader(*made, "vkCreateDebugUtilsMessengerEXT"));
  const std::lock_guard lock(now->mutex);
  return create(*made, &heard, nullptr, &now->messengers[*made]);
}

void barrier(VkCommandBuffer in, VkPipelineStageFlags earlier, VkPipelineStageFlags later, VkDependencyFlags flags,
             std::uint32_t count, const VkMemoryBarrier* all, std::uint32_t buffer_count,
             const VkBufferMemoryBarrier* buffers, std::uint32_t image_count, const VkImageMemoryBarrier* images) {
  if (now->owner->drops_barriers) return;
  const std::lock_guard lock(now->mutex);
  if (buffer_count != 0)
    now->ownership_transfers += buffers->srcQueueFamilyIndex >= VK_QUEUE_FAMILY_FOREIGN_EXT ? 'a' : 'r';
  now->real.vkCmdPipelineBarrier(in, earlier, later, flags, count, all, buffer_count, buffers, image_count, images);
}

void destroy_instance(VkInstance instance, const VkAllocationCallbacks* allocator) {
  const std::lock_guard lock(now->mutex);
  const auto destroy =
      reinterpret_cast<PFN_vkDestroyDebugUtilsMessengerEXT>(now->loader(instance, "vkDestroyDebugUtilsMessengerEXT"));
  destroy(instance, now->messengers.extract(instance).mapped(), nullptr);
  now->real.vkDestroyInstance(instance, allocator);
}

}  // namespace
}  // namespace played

using played::now;

played_driver::played_driver(machine played) : outer_(detail::vk::loader()) {
  REQUIRE(now == nullptr);
  REQUIRE(outer_ != nullptr);
  // Older layers look for hazards between submissions only if they are asked to, and only by this variable.
  ::setenv("VK_LAYER_ENABLES",
           "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT:"
           "VALIDATION_CHECK_ENABLE_SYNCHRONIZATION_VALIDATION_QUEUE_SUBMIT",
           0);
  now = new played::state{this, played, outer_};
  now->changed.vkCreateInstance = played::create_instance;
  now->changed.vkDestroyInstance = played::destroy_instance;
  now->changed.vkGetDeviceProcAddr = played::get_device_function;
  now->changed.vkCmdPipelineBarrier = played::barrier;
  played::play(played, now->changed);
  detail::vk::loader() = played::get_instance_function;
}

played_driver::~played_driver() {
  detail::vk::loader() = outer_;
  std::vector<std::string> complaints = take_complaints();
  complaints.resize(std::min<std::size_t>(complaints.size(), 3));
  for (const std::string& complaint : complaints) FAIL_CHECK(complaint);
  CHECK(live_objects() == 0);
  delete std::exchange(now, nullptr);
}

bool played_driver::has_layers() {
  const char* const given = std::getenv("HAFT_TEST_VULKAN_LAYERS");
  return given == nullptr || std::string_view(given) != "none";
}

// NOLINTBEGIN(readability-convert-member-functions-to-static): they are good only while the object lives
std::vector<std::string> played_driver::take_complaints() {
  const std::lock_guard lock(now->mutex);
  return std::exchange(now->complaints, {});
}

std::size_t played_driver::calls(std::string_view name) const {
  const std::lock_guard lock(now->mutex);
  return now->calls.contains(name) ? now->calls.at(name) : 0;
}

std::ptrdiff_t played_driver::live_objects() const { return now->objects; }
std::size_t played_driver::live_allocations() const { return now->allocations.size(); }
std::uint32_t played_driver::widest_dispatch() const { return now->widest_dispatch; }
std::string played_driver::ownership_transfers() const { return now->ownership_transfers; }
// NOLINTEND(readability-convert-member-functions-to-static)

}  // namespace haft::test
