// All of haft's access to one dma-buf is ordered, through any device, context and fd. meson.build explains the tags.
#include "fixture.hpp"
#include "support/joining_thread.hpp"

#include <chrono>
#include <functional>
#include <thread>

namespace haft::test::order_test {
namespace {

using namespace std::chrono_literals;

class order_fixture : public import_fixture {
 public:
  dma_buf::buffer buffer = buffer_of(ramp<std::uint8_t>(4096));
  const opencl::context other = open_device();

  /// Through an fd of its own.
  template <class Device>
  auto import_again(const typename Device::context& in) const {
    return import_memory<std::uint8_t, Device>(in, dma_buf::buffer::share(buffer.fd()).value(), dense_nd<1>{4}).value();
  }

  /// Whatever does not wait for the gate is over long before it opens.
  static joining_thread open_later(gate& held) {
    return joining_thread([&held] {
      std::this_thread::sleep_for(50ms);
      held.open();
    });
  }
};

TEST_CASE_METHOD(order_fixture, "every other way to a dma-buf waits for a queued write", "[fd]") {
  const auto written = import_fd(buffer, 4).value();
  const auto plain = import_again<dma_buf::memory>({});
  const auto elsewhere = import_again<opencl::imported_dma_buf>(other);
  const auto staged = allocate<std::uint8_t, opencl::buffer>(other, plain.layout()).value();
  const auto in_file = [&] { return read_file(buffer.fd(), 0, 4); };
  const std::array<std::function<byte_list()>, 7> readers{
      [&] { return values_of(plain); },
      [&] { return values_of(elsewhere); },
      [&] { return use(plain, access::read).value().end().value(), in_file(); },
      [&] { return use(elsewhere, access::read).value().end().value(), in_file(); },
      [&] { return copy(elsewhere, staged).value(), values_of(staged); },
      [&] { return buffer.wait(access_mode::read).value(), in_file(); },
      [&] { return buffer.export_fence(access_mode::read).value(), in_file(); },
  };
  fill(written, 0).value();  // builds any kernel
  copy(elsewhere, staged).value();
  std::uint8_t value = 100;
  for (const auto& read : readers) {
    CAPTURE(value);
    gate held(gpu);
    fill(written, value).value();
    CHECK_FALSE(buffer.wait(access_mode::read, 1ms).value());
    const joining_thread opener = open_later(held);
    CHECK(read() == byte_list(4, value));
    ++value;
  }
}

TEST_CASE_METHOD(order_fixture, "the host waits for a queued read before it writes, and for nothing else", "[fd]") {
  const auto source = import_fd(buffer, 4).value();
  const auto plain = import_again<dma_buf::memory>({});
  const auto out = allocate<std::uint8_t, opencl::buffer>(gpu, plain.layout()).value();
  copy(source, out).value();  // builds any kernel
  gate held(gpu);
  copy(source, out).value();
  const gate never(gpu);
  const joining_thread opener = open_later(held);
  const opencl::event opened = held.event();
  fill(plain, 9).value();
  CHECK(opened.is_complete().value());
}

TEST_CASE_METHOD(order_fixture, "the host waits for the event that a use ended with", "[fd]") {
  const auto written = import_fd(buffer, 4).value();
  gate elsewhere(gpu, nullptr);
  use(written, access::write).value().end(elsewhere.event()).value();
  CHECK_FALSE(buffer.wait(access_mode::read, 1ms).value());
  elsewhere.open();
  CHECK(buffer.wait(access_mode::read).value());
}

TEST_CASE_METHOD(order_fixture, "a writer has a dma-buf alone, whichever device, context or fd the others take",
                 "[fd]") {
  const auto first = import_fd(buffer, 4).value();
  const auto plain = import_again<dma_buf::memory>({});
  const auto elsewhere = import_again<opencl::imported_dma_buf>(other);
  {
    const auto used = use(first, access::write).value();
    CHECK(fails(map(plain, access::read), errc::busy, {"in use"}));
    CHECK(fails(use(plain, access::read), errc::busy, {"another device"}));
    CHECK(fails(use(elsewhere, access::read), errc::busy, {"another device"}));
    CHECK(fails(fill(elsewhere, 1), errc::busy));
  }
  {
    const auto mapped = map(plain, access::write).value();
    CHECK(fails(use(first, access::read), errc::busy, {"mapped"}));
    write_ramp(mapped.view(), 7);
  }
  CHECK(seen_by_device(first) == byte_list{7, 8, 9, 10});
}

TEST_CASE_METHOD(order_fixture, "the host reads beside a device, unless that has to acquire the memory", "[fd]") {
  const bool is_acquired = expected.dma_buf_route == "cl_khr_external_memory_dma_buf";
  const auto source = import_fd<const std::uint8_t>(buffer, 4).value();
  const auto plain = import_again<dma_buf::memory>({});
  {
    const auto mapped = map(plain, access::read).value();
    CHECK(use(source, access::read).has_value() == !is_acquired);
  }
  gate held(gpu);
  auto used = use(source, access::read).value();
  CHECK(map(plain, access::read).has_value() == !is_acquired);
  used.end().value();
  CHECK(buffer.wait(access_mode::read, 1ms).value() == !is_acquired);  // the release command has yet to run
  held.open();
  CHECK(values_of(plain) == byte_list{0, 1, 2, 3});
}

}  // namespace
}  // namespace haft::test::order_test
