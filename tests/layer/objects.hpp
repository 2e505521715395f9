// The lives of contexts, queues, events and programs, and the application's callbacks.
#pragma once

#include "journal.hpp"
#include "state.hpp"

namespace haft::test::layer {

/// Notes an object that the driver has just made.
template <class Handle>
void note_new(Handle handle) {
  locked()->table(handle).try_emplace(handle);
}

inline void note_new(cl_command_queue queue) {
  const auto properties = ask<cl_command_queue_properties>(driver.clGetCommandQueueInfo, queue, CL_QUEUE_PROPERTIES);
  const locked objects;
  queue_state& state = objects->queues[queue];
  state.number = ++objects->queues_made;
  state.in_order = (properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0;
  state.profiling = (properties & CL_QUEUE_PROFILING_ENABLE) != 0;
  state.past.incomplete = !state.in_order;
}

/// The layer notes the buffers that it makes in full. This serves for images, which it only counts.
inline void note_new(cl_mem image) {
  if (locked()->buffers.contains(image)) return;
  buffer_state state;
  state.handle = image;
  state.flags = ask<cl_mem_flags>(driver.clGetMemObjectInfo, image, CL_MEM_FLAGS);
  state.range.size = ask<std::size_t>(driver.clGetMemObjectInfo, image, CL_MEM_SIZE);
  state.memory = std::make_shared<allocation>();
  locked()->buffers.emplace(image, state);
}

/// A query can hand out a context or a program that lives on only in other objects, and a callback its event.
/// Retaining such an object makes it the application's again.
template <class Handle, auto Retain>
cl_int retain(Handle handle) {
  require_accepted((driver.*Retain)(handle));
  const locked objects;
  const auto [entry, is_new] = objects->table(handle).try_emplace(handle);
  if (!is_new) ++entry->second.references;
  return CL_SUCCESS;
}

inline void check_release_beside_user_events() {
  if (!locked()->watched_user_events.empty()) report("an object other than an event, while a user event is not set");
}

template <class Handle, auto Release>
cl_int release(Handle handle) {
  if (!std::is_same_v<Handle, cl_event>) check_release_beside_user_events();
  if (const locked objects; --objects->at(handle).references == 0) objects->table(handle).erase(handle);
  return (driver.*Release)(handle);
}

/// Answers `CountName` with the application's references alone, which don't change behind its back.
template <class Handle, auto Query, cl_uint CountName>
cl_int get_info(Handle handle, cl_uint name, std::size_t capacity, void* value, std::size_t* size) {
  if (name != CountName) return (driver.*Query)(handle, name, capacity, value, size);
  const locked objects;
  const auto found = objects->table(handle).find(handle);
  const int references = found != objects->table(handle).end() ? found->second.references : 0;
  return reply{capacity, value, size}.value(static_cast<cl_uint>(references));
}

inline cl_int get_event_info(cl_event event, cl_event_info name, std::size_t capacity, void* value, std::size_t* size) {
  if (name == CL_EVENT_COMMAND_TYPE) {
    const locked objects;
    const auto found = objects->events.find(event);
    if (found != objects->events.end() && found->second.type != 0) {
      return reply{capacity, value, size}.value(found->second.type);
    }
  }
  return get_info<cl_event, &cl_icd_dispatch::clGetEventInfo, CL_EVENT_REFERENCE_COUNT>(event, name, capacity, value,
                                                                                        size);
}

inline cl_event create_user_event(cl_context context, cl_int* error) {
  cl_event event = driver.clCreateUserEvent(context, error);
  if (event == nullptr) return event;
  const locked objects;
  ++objects->unset_user_events;
  if (objects->watches_user_events) objects->watched_user_events.insert(event);
  return event;
}

inline cl_int set_user_event_status(cl_event event, cl_int status) {
  locked()->watched_user_events.erase(event);
  require_accepted(driver.clSetUserEventStatus(event, status));
  std::vector<shared_event> dropped;  // Released after the lock.
  if (const locked objects; --objects->unset_user_events == 0) dropped.swap(objects->held_events);
  return CL_SUCCESS;
}

/// The object whose callback this thread is running, if any.
inline thread_local const void* callback_subject = nullptr;

inline void require_outside_callback() {
  require(callback_subject == nullptr, CL_INVALID_OPERATION, "a blocking call in a callback");
}

/// The application's callback, which the driver calls once.
template <class Handle, class... Status>
struct callback {
  void (*function)(Handle, Status..., void*);
  void* data;

  static void run(Handle handle, Status... status, void* self) {
    const std::unique_ptr<callback> owned(static_cast<callback*>(self));
    const void* const outer = std::exchange(callback_subject, handle);
    owned->function(handle, status..., owned->data);
    callback_subject = outer;
  }

  template <class Register, class... Arguments>
  cl_int hand_to(Register set_callback, Arguments... arguments) const {
    require(function != nullptr, CL_INVALID_VALUE, "the callback is null");
    auto copy = std::make_unique<callback>(*this);
    require_accepted(set_callback(arguments..., run, copy.get()));
    std::ignore = copy.release();
    return CL_SUCCESS;
  }
};

inline cl_int set_event_callback(cl_event event, cl_int status, void (*function)(cl_event, cl_int, void*), void* data) {
  return callback<cl_event, cl_int>{function, data}.hand_to(driver.clSetEventCallback, event, status);
}

inline cl_int set_buffer_callback(cl_mem buffer, void (*function)(cl_mem, void*), void* data) {
  locked()->at(buffer).memory->has_destructor_callback = true;
  return callback<cl_mem>{function, data}.hand_to(driver.clSetMemObjectDestructorCallback, buffer);
}

inline cl_int finish(cl_command_queue queue) {
  require_outside_callback();
  return driver.clFinish(queue);
}

inline cl_int wait_for_events(cl_uint count, const cl_event* events) {
  require_outside_callback();
  return driver.clWaitForEvents(count, events);
}

/// Has the driver keep the qualifiers of kernel arguments, which tell the buffers that a kernel only reads.
inline cl_int build_program(cl_program program, cl_uint count, const cl_device_id* devices, const char* options,
                            void (*notify)(cl_program, void*), void* data) {
  if (notify == nullptr) require_outside_callback();
  const std::string extended = text(options != nullptr ? options : "", " -cl-kernel-arg-info");
  return driver.clBuildProgram(program, count, devices, extended.c_str(), notify, data);
}

}  // namespace haft::test::layer
