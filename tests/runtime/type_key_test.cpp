// Each compiler that runs this must agree with both spellings, and so with the other compiler.
#include "support/test.hpp"

#include <haft/detail/erased/type_key.hpp>

#include <set>
#include <span>
#include <utility>
#include <vector>

namespace keyed {

template <class T, long Size, unsigned Count>
struct mixed {};
template <class T, int Size>
struct sized {};

}  // namespace keyed

namespace runtime_type_key_test {
namespace {

using haft::detail::hash_of_name;
using haft::detail::key_of;

template <class T>
bool is_spelled(std::string_view by_gcc, std::string_view by_clang) {
  return key_of<T>.hash == hash_of_name(by_gcc) && key_of<T>.hash == hash_of_name(by_clang);
}

TEST_CASE("a type has one key however g++ and clang spell it") {
  CHECK(is_spelled<unsigned long>("long unsigned int", "unsigned long"));
  CHECK(is_spelled<haft::detail::type_key>("haft::detail::type_key", "haft::detail::type_key"));
  CHECK(is_spelled<short>("short int", "short"));
  CHECK(is_spelled<keyed::mixed<const long long*, -3, 4>>("keyed::mixed<const long long int*, -3, 4>",
                                                          "keyed::mixed<const long long *, -3L, 4U>"));
  CHECK(is_spelled<keyed::sized<short, 4>>("keyed::sized<short int, 4>", "keyed::sized<short, 4>"));
  CHECK(hash_of_name("std::__cxx11::list<a<b> >") == hash_of_name("std::list<a<b>>"));
  CHECK(hash_of_name("std::__1::mutex") == hash_of_name("std::mutex"));
}

TEST_CASE("a key has the arguments that a compiler may leave out of a name") {
  using haft::detail::hash_of_text;
  using haft::detail::mix;
  const std::uint64_t element = hash_of_name("long int");
  const std::uint64_t list =
      mix(mix(hash_of_name("std::vector"), element), mix(hash_of_name("std::allocator"), element));
  CHECK(key_of<std::vector<long>>.hash == list);
  CHECK(key_of<const std::vector<long>*>.hash == mix(mix(list, hash_of_text("const")), hash_of_text("*")));
  CHECK(key_of<std::span<long>>.hash == mix(mix(hash_of_name("std::span"), element), std::dynamic_extent));
}

template <class... Types>
std::size_t count_keys() {
  return std::set{key_of<Types>.hash...}.size();
}

TEST_CASE("types that are spelled nearly alike have different keys") {
  CHECK(count_keys<char, signed char, unsigned char, int, unsigned, long, unsigned long, long long, const int, int*,
                   const int*, int* const, double, long double>() == 14);
  CHECK(count_keys<std::pair<int, long>, std::pair<long, int>, std::pair<int, int>, std::span<int, 1>,
                   std::span<int, 2>, keyed::mixed<int, 1, 2>, keyed::mixed<int, 2, 1>, keyed::mixed<int, -1, 2>>() ==
        8);
}

}  // namespace
}  // namespace runtime_type_key_test
