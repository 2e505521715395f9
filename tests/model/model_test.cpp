// Seeded random sequences of calls on every device, against the model in state.hpp. See README.md.
#include "memory_steps.hpp"

#include <charconv>
#include <cstdlib>
#include <deque>
#include <iostream>

namespace haft::test::model {
namespace {

std::string_view setting(const char* name) {
  const char* const given = std::getenv(name);
  return given != nullptr ? given : "";
}

std::uint64_t number_from(const char* name, std::uint64_t otherwise) {
  const std::string_view text = setting(name);
  const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), otherwise);
  if (!text.empty() && (failure != std::errc{} || end != text.data() + text.size())) {
    FAIL(name << " must be a whole number, got " << text);
  }
  return otherwise;
}

struct weighted_step {
  int weight;
  bool (*run)(world&);
};

constexpr std::array<weighted_step, 25> all_steps{{
    {5, make_owned},      {7, make_imported},
    {2, borrow},          {5, make_group},
    {5, allocate},        {6, bind},
    {7, drop_memory},     {2, release_if_unused},
    {4, acquire},         {14, acquire_in_tensor},
    {4, release},         {1, destroy_group},
    {10, take_view},      {4, move_construct},
    {2, move_assign},     {30, destroy},
    {18, open_mapping},   {10, open_use},
    {8, work_in_scope},   {14, end_scope},
    {3, move_scope},      {6, fill},
    {14, copy_on_device}, {2, finish},
    {1, inspect},
}};
constexpr int weight_of_copy_between_devices = 8;

bool try_step(world& in, std::deque<world>& all) {
  int total = weight_of_copy_between_devices;
  for (const weighted_step& one : all_steps) total += one.weight;
  int drawn = in.roll.below(total);
  for (const weighted_step& one : all_steps) {
    drawn -= one.weight;
    if (drawn < 0) return one.run(in);
  }
  return copy_from(in.roll.pick(all), in);
}

/// Ends everything in a random order, after which every callback has to have run.
void wind_up(world& in) {
  while (!in.scopes.empty() || !in.handles.empty() || !in.groups.empty()) {
    in.log.begin_step(in.model.device.name);
    const int way = in.roll.below(3);
    if (way == 0) end_scope(in);
    if (way == 1) destroy_group(in);
    if (way == 2 && !in.handles.empty()) destroy_handle(in, in.pick_handle());
    in.check();
  }
  finish(in);
  in.require(in.callbacks.ids().empty() && in.model.roots.ids().empty(), "the model has something left");
  for (int id = 0; id < world::foreign_count; ++id) in.inspect_foreign(id);
}

/// What a sequence has to have met on such a device, or it has shown less than it seems to.
std::vector<event> required_of(const rules& device, bool has_neighbours) {
  std::vector<event> all;
  const auto need = [&](std::initializer_list<std::string_view> calls,
                        std::initializer_list<errc> answers = {success}) {
    for (const std::string_view call : calls) {
      for (const errc answer : answers) all.emplace_back(call, answer);
    }
  };
  need({"unbound", "view", "flip", "permute", "move-construct", "move-assign", "destroy", "read in a use",
        "write in a use", "end a scope", "destroy a scope", "move-construct a scope", "move-assign a scope",
        "open an empty tensor", "keep what is used", "release what is unused", "finish", "callback"});
  need({"slice", "slice in steps"}, {success, errc::out_of_range});
  need({"import", "bind"}, {success, errc::too_small});
  need({"bind", "unbind"}, {success, errc::busy, errc::unbound});
  need({"use to read", "use to write", "use for both"}, {success, errc::unbound});
  need({device.shares ? "inspect after the binding" : "inspect"});
  if (device.shares) need({"import", "bind"}, {errc::unsupported});
  if (device.borrows) need({"borrow"}, {success, errc::too_small});
  if (device.allocates) {
    need({"unallocated", "make a group", "destroy a group"});
    need({"allocate", "acquire"}, {success, errc::invalid_state});
    need({"allocate", "free", "release"}, {success, errc::busy});
    need({"allocate", "free"}, {errc::unbound});
    need({"acquire in a tensor"}, {success, errc::invalid_argument, errc::unbound, errc::too_small, errc::misaligned});
  }
  if (!device.maps) return all;
  need({"read a mapping", "write a mapping", "map beside a mapping", "copy within a root", "copy with overlap"});
  need({"copy"}, {errc::shape_mismatch});
  need({"map to read", "map to write", "map for both", "fill", "copy between roots"}, {success, errc::unbound});
  if (has_neighbours) need({"copy between devices"}, {success, errc::unbound});
  if (device.excludes.by_buffer || device.excludes.by_root) {
    need({"map to read", "map to write", "map for both", "use to read", "use to write", "use for both"}, {errc::busy});
    if (!device.queues_copies) need({"fill", "copy between roots"}, {errc::busy});
  }
  if (device.shares) {
    need({"snapshot"});
    need({"fill", "copy with overlap"}, {errc::read_only});
  }
  return all;
}

}  // namespace

TEST_CASE("random sequences of calls do what the model predicts") {
  const std::uint64_t seed = number_from("HAFT_MODEL_SEED", 1);
  const std::uint64_t steps = number_from("HAFT_MODEL_STEPS", 8000);
  const std::string chosen = "," + std::string(setting("HAFT_MODEL_DEVICES")) + ",";
  std::cout << "HAFT_MODEL_SEED=" << seed << '\n' << std::flush;  // a sanitizer may end the program

  dice roll(seed);
  journal log(seed);
  std::deque<world> all;
  for (subject& one : open_subjects(chosen)) {
    if (chosen == ",," || chosen.find("," + std::string(one.expected.name) + ",") != std::string::npos) {
      all.emplace_back(std::move(one), roll, log);
    }
  }
  if (chosen != ",," && std::ssize(all) != std::count(chosen.begin(), chosen.end(), ',') - 1) {
    FAIL("this build and driver do not have each of HAFT_MODEL_DEVICES");
  }

  for (std::uint64_t step = 0; step < steps; ++step) {
    for (world& one : all) {
      log.begin_step(one.model.device.name);
      while (!try_step(one, all)) log.note("nothing to do;", none);
      one.check();
    }
  }

  const auto mappable = std::count_if(all.begin(), all.end(), [](const world& one) { return one.model.device.maps; });
  for (world& one : all) {
    wind_up(one);
    std::cout << one.model.device.name << ": " << steps << " steps, " << one.values_compared << " values compared\n";
    for (const auto& [what, times] : one.seen) {
      std::cout << "  " << what.first << ", " << name_of(what.second) << ": " << times << '\n';
    }
    for (const event& needed : required_of(one.model.device, mappable > 1)) {
      INFO(one.model.device.name << " has never met: " << needed.first << ", " << name_of(needed.second));
      CHECK(one.seen.contains(needed));
    }
    CHECK(std::cmp_greater(one.values_compared, steps));
  }
}

}  // namespace haft::test::model
