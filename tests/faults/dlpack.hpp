// A DLPack struct comes in and goes out again, on the host or on OpenCL.
#pragma once

#include "edges.hpp"
#include "interop/producer.hpp"

#include <haft/interop/dlpack_any.hpp>

namespace haft::test::faults {

/// `given` describes 4x8 floats, and `take(owner)` imports it as a typed tensor or an `any_tensor`.
template <class Device, class Take>
void through_dlpack(trial& t, producer<>& given, Take take) {
  given.deleted = 0;
  dlpack_ptr<> owner(&given.managed);
  const auto as_matrix = [&]<class Tensor>(const Tensor& of) {
    if constexpr (handle<Tensor>) {
      return whole(of);
    } else {
      return typed<Device>(t, of);
    }
  };
  dlpack_ptr<> back;
  {
    const auto root = t.step([&] { return take(std::move(owner)); }, [&] { t.expect(owner && given.deleted == 0); });
    write(t, as_matrix(root), counting);
    back = t.step([&] {
      if constexpr (handle<std::remove_const_t<decltype(root)>>) {
        return to_dlpack(root);
      } else {
        return to_dlpack<Device>(root);
      }
    });
  }
  t.expect(!owner && given.deleted == 0);
  {
    auto again = t.step([&] { return take(std::move(back)); }, [&] { t.expect(back && given.deleted == 0); });
    expect_values(t, as_matrix(again), counting);
    t.step([&] { return again.unbind(); });
  }
  t.expect(given.deleted == 1);
}

}  // namespace haft::test::faults
