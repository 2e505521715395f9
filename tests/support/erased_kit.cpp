#include "support/erased_kit.hpp"

#include <haft/testing/conformance.hpp>

namespace haft::test {
namespace {

template <bool Borrows>
struct erased_kit {
  using device = erased_device<Borrows>;

  explicit erased_kit(const kit_maker& make) : real(make()) {}

  std::unique_ptr<any_kit> real;
  erased_types::context context = real->context();
  bool single_threaded = real->is_single_threaded();
  bool import_adopts = real->import_adopts();

  result<void> available() const { return real->available(); }

  template <class T>
  result<erased_types::source> foreign(std::size_t count) const {
    return real->foreign(static_cast<std::int64_t>(count * sizeof(T)));
  }

  template <class T>
  result<erased_types::native_handle> borrowable(std::size_t count) const {
    return real->borrowable(static_cast<std::int64_t>(count * sizeof(T)));
  }

  result<void> add_one(const auto& used) const { return real->add_one({used.native(), used.offset(), used.layout()}); }
};

}  // namespace

conformance::report run_erased_check(std::string_view name, bool borrows, const kit_maker& make) {
  if (borrows) return conformance::run_check<erased_kit<true>>(name, make);
  return conformance::run_check<erased_kit<false>>(name, make);
}

}  // namespace haft::test
