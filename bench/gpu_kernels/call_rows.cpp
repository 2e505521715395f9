// What a call costs besides its kernel: the first copy, a small copy, the bus, and handing memory to another API.
#include "device.hpp"

#include <algorithm>
#include <cstring>
#include <map>

namespace kernel_bench {
namespace {

haft::tensor_info words(std::size_t bytes) { return haft::tensor_info::make(haft::dtype::u32, {bytes / 4}).value(); }

/// The first copy of each of three kinds, which builds its kernel. The very first also loads the compiler, if there is
/// one. A driver's cache on disk shortens them in later runs.
void first_copies(benchmark::State& state, const device& gpu) {
  const auto time = [&](haft::dtype type, const place& from, const place& to) {
    const haft::any_tensor in = gpu.tensor_in(end::source, type, from);
    const haft::any_tensor out = gpu.tensor_in(end::destination, haft::dtype::f32, to);
    return gpu.seconds_for([&] { haft::copy(in, out).value(); }, 1);
  };
  for ([[maybe_unused]] const auto turn : state) {
    const std::array seconds{
        time(haft::dtype::f32, {{512, 512}, {1, 512}}, {{512, 512}, {512, 1}}),
        time(haft::dtype::u8, {{3, 4096}, {1, 3}}, {{3, 4096}, {4096, 1}}),
        time(haft::dtype::f16, {{64, 1000}, {1024, 1}}, {{64, 1000}, {1000, 1}}),
    };
    state.SetIterationTime(seconds[0]);
    state.counters["transpose_ms"] = seconds[0] * 1e3;
    state.counters["to_planes_ms"] = seconds[1] * 1e3;
    state.counters["cast_crop_ms"] = seconds[2] * 1e3;
  }
}

/// The time for each of many small copies, beside that for each of as many launches of a kernel that does nothing.
void small_copy(benchmark::State& state, const device& gpu) {
  static constexpr std::array scales{1.F, 2.F, 3.F};
  const place from{{1, 3, 16, 16}, {768, 1, 48, 3}, 0, 768};
  const place to{from.extents, {768, 256, 16, 1}, 0, 768};
  const action own = gpu.on->typed_copy({{1, 3, 16, 16}, {768, 1, 48, 3}}, {{1, 3, 16, 16}, {768, 256, 16, 1}},
                                        {.axis = 1, .scale = scales});
  const auto accepts = [&](position index, const std::byte* found) {
    float value = 0;
    std::memcpy(&value, found, sizeof value);
    return value == static_cast<float>(source_element<std::uint8_t>(from.at(index))) *
                        scales.at(static_cast<std::size_t>(index[1]));
  };
  gpu.on->launch_nothing();
  if (!gpu.verify(state, own, {haft::dtype::f32, to, accepts})) return;
  const timing took = gpu.compare(state, own, [&] { gpu.on->launch_nothing(); }, 200);
  state.counters["raw_us"] = took.baseline * 1e6;
  state.counters["extra_us"] = (took.own - took.baseline) * 1e6;
}

void pinned_transfer(benchmark::State& state, const device& gpu, bool is_upload) {
  const haft::tensor_info info = words(gpu.tensor_bytes);
  const haft::any_tensor pinned = haft::allocate(info, {.allocator = gpu.on->pinned()}).value();
  const haft::any_tensor in = gpu.on->tensor_in(end::source, info);
  const haft::any_tensor out = gpu.on->tensor_in(end::destination, info);
  const action download = [&] { haft::copy(in, pinned).value(); };
  const action upload = [&] { haft::copy(pinned, out).value(); };
  const action raw = [&] {
    is_upload ? gpu.on->upload_pinned(gpu.tensor_bytes) : gpu.on->download_pinned(gpu.tensor_bytes);
  };

  const action there_and_back = [&] {
    haft::fill(out, 0).value();
    download();
    upload();
  };
  const auto accepts = [](position index, const std::byte* found) {
    const std::uint32_t right = word_at(static_cast<std::size_t>(index[0]));
    return std::memcmp(&right, found, sizeof right) == 0;
  };
  raw();
  if (!gpu.verify(state, there_and_back, {info.type(), {{in.size()}, {1}, 0, in.size()}, accepts})) return;
  const timing took = gpu.compare(state, is_upload ? upload : download, raw, 1);
  state.counters["GB/s"] = static_cast<double>(gpu.tensor_bytes) / took.own * 1e-9;
  state.counters["share"] = took.baseline / took.own;
}

/// The first API that exports memory which both of these import.
struct shared_tensor {
  const device* heap;
  haft::any_tensor given;
  haft::any_tensor taken;

  static haft::result<shared_tensor> between(const device& from, const device& to) {
    haft::result<shared_tensor> made = haft::error(haft::errc::unsupported, "no API exports memory");
    for (const api_entry& entry : all_apis()) {
      // Vulkan's memory is preferred, since Vulkan also supplies semaphores.
      if (!entry.has_pinned_calls || (made && entry.name != "vulkan")) continue;
      auto next = device_of(entry).and_then([&](const device* heap) -> haft::result<shared_tensor> {
        HAFT_TRY_ASSIGN(const haft::any_tensor own, heap->on->allocate_shareable(words(from.tensor_bytes)));
        HAFT_TRY_ASSIGN(haft::any_tensor given, from.on->import_tensor(own));
        HAFT_TRY_ASSIGN(haft::any_tensor taken, to.on->import_tensor(own));
        return shared_tensor{heap, std::move(given), std::move(taken)};
      });
      if (next || !made) made = std::move(next);
    }
    return made;
  }
};

/// One API writes a word of a large tensor, and the other reads it.
///
/// `us` is the time from the end of the write to the end of the read. `speed_up` is over a raw download and upload of
/// the tensor through pinned memory, by the API that exported it. `with_write_us` also has the write, which the read
/// then follows with no wait between them. `unshared_us` is that of the same two commands on each API's own memory.
void hand_over(benchmark::State& state, const device& from, const api_entry& to_api) {
  const auto found = device_of(to_api);
  const auto shared = found.and_then([&](const device* to) { return shared_tensor::between(from, *to); });
  if (!shared) return state.SkipWithError(shared.error().message().c_str());
  const device& to = **found;
  const haft::any_tensor written = haft::slice(shared->given, 0, shared->given.size() - 1, 1).value();
  const haft::any_tensor read = haft::slice(shared->taken, 0, shared->taken.size() - 1, 1).value();
  const haft::any_tensor seen = to.on->tensor_in(end::destination, words(4));
  const haft::any_tensor own_written = from.on->tensor_in(end::destination, words(4));
  const haft::any_tensor own_read = to.on->tensor_in(end::source, words(4));

  std::uint32_t turn = 0;
  const action write = [&] { haft::fill(written, ++turn).value(); };
  const action take = [&] { haft::copy(read, seen).value(); };
  const action both = [&] {
    write();
    take();
  };
  const action unshared = [&] {
    haft::fill(own_written, turn).value();
    from.on->finish();
    haft::copy(own_read, seen).value();
  };
  const action through_host = [&] {
    shared->heap->on->download_pinned(from.tensor_bytes);
    shared->heap->on->upload_pinned(from.tensor_bytes);
  };
  const auto accepts = [&](position /*index*/, const std::byte* word) { return std::memcmp(&turn, word, 4) == 0; };
  if (!to.verify(state, both, {haft::dtype::u32, {{1}, {1}}, accepts})) return;

  std::map<std::string, std::vector<double>> seconds;
  for ([[maybe_unused]] const auto round : state) {
    seconds["through_host_us"].push_back(shared->heap->seconds_for(through_host, 1));
    from.seconds_for(write, 1);
    seconds["us"].push_back(to.seconds_for(take, 1));
    seconds["with_write_us"].push_back(to.seconds_for(both, 1));
    seconds["unshared_us"].push_back(to.seconds_for(unshared, 1));
    state.SetIterationTime(seconds["us"].back());
  }
  for (const auto& [name, all] : seconds) state.counters[name] = median(all) * 1e6;
  state.counters["speed_up"] = median(seconds["through_host_us"]) / median(seconds["us"]);
}

}  // namespace

void add_call_rows(const api_entry& entry) {
  add_row(entry, "first_copy", 1, first_copies);
  add_row(entry, "small_copy", 21, small_copy);
  if (!entry.has_pinned_calls) return;
  add_row(entry, "pinned/upload", 11, [](auto& state, const device& gpu) { pinned_transfer(state, gpu, true); });
  add_row(entry, "pinned/download", 11, [](auto& state, const device& gpu) { pinned_transfer(state, gpu, false); });
}

void add_hand_over_row(const api_entry& from, const api_entry& to) {
  add_row(from, "hand_over/" + to.name, 21, [&to](auto& state, const device& gpu) { hand_over(state, gpu, to); });
}

}  // namespace kernel_bench
