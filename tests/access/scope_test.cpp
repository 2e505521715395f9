// The lives of mappings and uses, on a device that counts the ones that are open.
#include "device/remote_device.hpp"
#include "support/test.hpp"

#include <haft/haft.hpp>

#include <utility>

namespace scope_test {
namespace {

using namespace haft;
using test::remote_device;

struct counted_memory {
  remote_device::source block = remote_device::make_block(64);
  tensor<float, dense<4, 4>, imported, remote_device> root =
      import_memory<float, remote_device>({}, block, dense<4, 4>{}).value();
};

}  // namespace

TEST_CASE_METHOD(counted_memory, "a mapping ends once, however it is moved and however often it is ended") {
  auto first = map(root, access::write).value();
  auto second = std::move(first);
  CHECK(block->maps == 1);
  CHECK(test::succeeds(second.end()));
  CHECK(block->maps == 0);
  CHECK(second.data() == nullptr);
  CHECK(test::succeeds(second.end()));
  CHECK(block->maps == 0);
}

TEST_CASE_METHOD(counted_memory, "assigning to a scope ends the one that it held") {
  auto mapped = map(root, access::read).value();
  mapped = map(root, access::read).value();
  CHECK(block->maps == 1);
  auto used = use(root, access::read).value();
  used = use(root, access::read).value();
  CHECK(block->uses == 1);
}

TEST_CASE_METHOD(counted_memory, "a scope that the device refuses leaves the root free") {
  auto used = use(root, access::write).value();
  CHECK(test::fails(map(root, access::read), errc::busy, {"in use"}));
  CHECK(test::succeeds(used.end()));
  CHECK(test::succeeds(root.unbind()));
}

TEST_CASE_METHOD(counted_memory, "a scope of an empty view does not reach the device") {
  const auto nothing = slice(root, {0, 0}, {0, 4}).value();
  const auto mapped = map(nothing, access::write).value();
  const auto used = use(nothing, access::write).value();
  CHECK(mapped.data() == nullptr);
  CHECK(used.native() == nullptr);
  CHECK(block->maps + block->uses == 0);
}

}  // namespace scope_test
