// .npy files that NumPy would not write, and the file system's part. npy_test.py has those that NumPy does write.
#include "support/test.hpp"
#include "support/values.hpp"

#include <haft/haft.hpp>
#include <haft/interop/npy.hpp>

#include <chrono>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>
#include <vector>

#ifdef __linux__
#include <sys/resource.h>
#include <sys/stat.h>
#endif

namespace npy_test {
namespace {

using namespace haft;
using namespace std::string_literals;
using test::fails;
using test::succeeds;
using test::values_of;
namespace fs = std::filesystem;

struct scratch_folder {
  const fs::path folder = fs::temp_directory_path() /
                          ("haft-npy-" + std::to_string(std::chrono::steady_clock::now().time_since_epoch().count()));
  const fs::path file = folder / "tensor.npy";

  scratch_folder() { REQUIRE(fs::create_directory(folder)); }
  scratch_folder(const scratch_folder&) = delete;
  scratch_folder& operator=(const scratch_folder&) = delete;
  ~scratch_folder() {
    std::error_code ignored;
    fs::remove_all(folder, ignored);
  }

  const fs::path& with(const std::string& bytes) const {
    std::ofstream(file, std::ios::binary) << bytes;
    return file;
  }
  std::string contents() const {
    std::ifstream in(file, std::ios::binary);
    return {std::istreambuf_iterator<char>(in), {}};
  }
  std::ptrdiff_t count() const { return std::distance(fs::directory_iterator(folder), {}); }
};

/// A file of version 1.0, whose elements start at byte 10 + `length`.
std::string npy_of(std::string dictionary, const std::string& elements, std::size_t length = 118) {
  dictionary.resize(length - 1, ' ');
  return "\x93NUMPY\1\0"s + static_cast<char>(length) + '\0' + dictionary + '\n' + elements;
}

std::string dictionary_of(const std::string& descr, const std::string& shape) {
  return "{'descr': " + descr + ", 'fortran_order': False, 'shape': " + shape + ", }";
}

}  // namespace

TEST_CASE("a view is saved in row-major order, with the header that NumPy writes") {
  const scratch_folder in;
  std::vector<std::uint8_t> values{1, 2, 3, 4, 5, 6};
  const auto rows = borrow(values, dense<2, 3>{}).value();
  REQUIRE(succeeds(save_npy(in.file, flip<1>(permute<1, 0>(rows)))));
  CHECK(in.contents() == npy_of(dictionary_of("'|u1'", "(3, 2)"), "\4\1\5\2\6\3"));
  REQUIRE(succeeds(save_npy(in.file, borrow(values, strided_nd<3>{{2, 1, 2}, {0, INT64_MAX, 1}}).value())));
  CHECK(values_of(load_npy<std::uint8_t, dense_nd<3>>(in.file).value()) == std::vector<std::uint8_t>{1, 2, 1, 2});
  CHECK(in.count() == 1);
}

TEST_CASE("a typed load or map says what the file has instead") {
  const scratch_folder in;
  const auto ramp = allocate<float>(dense<2, 3>{}).value();
  test::write_ramp(ramp, 0);
  save_npy(in.file, ramp).value();
  CHECK(values_of(load_npy<float, dense<2, 3>>(in.file).value()) == test::ramp<float>(6));
  CHECK(load_npy(in.file, {.alignment = 4096})->memory_info()->alignment >= 4096);
  CHECK(fails(load_npy<double, dense_nd<2>>(in.file), errc::invalid_argument, {"tensor.npy", "f32 [2, 3]"}));
  CHECK(fails(map_npy<float, dense<3, 2>>(in.file), errc::invalid_argument, {"tensor.npy", "f32 [2, 3]"}));
}

TEST_CASE("a mapped file is shared, read-only, and lasts as long as a view of it") {
  const scratch_folder in;
  in.with(npy_of("{'descr': '|u1', 'fortran_order': True, 'shape': (2, 3), }", "\1\4\2\5\3\6"));
  const auto second_row = index<0>(map_npy<std::uint8_t, strided_nd<2>>(in.file).value(), 1).value();
  CHECK(values_of(second_row) == std::vector<std::uint8_t>{4, 5, 6});
  const any_tensor whole = map_npy(in.file).value();
  CHECK(whole.memory_info()->sharing == sharing::shared);
  CHECK(fails(map(whole, access::write), errc::read_only));
#ifdef __linux__
  REQUIRE(succeeds(save_npy(in.file, second_row)));
  CHECK(values_of(second_row) == std::vector<std::uint8_t>{4, 5, 6});
#endif
}

TEST_CASE("what cannot be mapped as it lies can be loaded") {
  const scratch_folder in;
  CHECK(fails(map_npy(in.with(npy_of(dictionary_of("'>i2'", "(1,)"), "\1\2"))), errc::unsupported, {"byte order"}));
  CHECK(values_of(load_npy<std::int16_t, dense<1>>(in.file).value())[0] == 258);
  CHECK(fails(map_npy(in.with(npy_of(dictionary_of("'<i2'", "()"), "\1\2", 71))), errc::misaligned, {"byte 81"}));
  CHECK(values_of(load_npy<std::int16_t, dense<>>(in.file).value())[0] == 513);
  CHECK(fails(map_npy(in.with(npy_of(dictionary_of("'|b1'", "(1,)"), "\7"))), errc::unsupported, {"neither 0 nor 1"}));
  save_npy(in.file, load_npy(in.file).value()).value();
  CHECK(in.contents().back() == '\1');
}

TEST_CASE("the headers of Python 2 and of other writers are read") {
  const scratch_folder in;
  for (const char* const text : {"{u'descr': u'<u2', 'fortran_order': False, 'shape': (1L, 2L), }",
                                 R"({"shape":(1,2,),"fortran_order":False,"descr":"<u2"})",
                                 " { 'descr' : '<u2' ,\n'fortran_order' : True , 'shape' : ( 1 , 2 ) }"}) {
    CAPTURE(text);
    const auto loaded = load_npy<std::uint16_t, dense<1, 2>>(in.with(npy_of(text, "\1\0\2\0"s)));
    REQUIRE(succeeds(loaded));
    CHECK(values_of(*loaded) == std::vector<std::uint16_t>{1, 2});
  }
}

TEST_CASE("a file that is truncated or whose header lies is refused") {
  const scratch_folder in;
  const auto refuses = [&](const std::string& bytes, errc code, std::string_view phrase) {
    CAPTURE(bytes);
    CHECK(fails(load_npy(in.with(bytes)), code, {"tensor.npy: ", phrase}));
    CHECK(fails(map_npy(in.file), code, {"tensor.npy: ", phrase}));
  };
  const auto shaped = [](const std::string& shape) { return npy_of(dictionary_of("'<i2'", shape), "abcdef"); };
  const std::string good = shaped("(3,)");
  for (std::size_t kept = 0; kept < good.size(); ++kept) refuses(good.substr(0, kept), errc::too_small, "truncated");
  refuses(shaped("(1000000000,)"), errc::too_small, "needs 2000000128 bytes, and has 134");
  refuses(shaped("(2,)"), errc::invalid_argument, "4 bytes, but 6 follow");
  refuses(shaped("(4294967296, 4294967296)"), errc::overflow, "4294967296");
  refuses(shaped("(99999999999999999999,)"), errc::invalid_argument, "an extent");
  refuses(shaped("(-3,)"), errc::invalid_argument, "an extent");
  refuses(shaped("(3)"), errc::invalid_argument, "','");
  refuses(shaped("(3,), 'shape': (3,)"), errc::invalid_argument, "repeated key \"shape\"");
  refuses(npy_of("{'descr': '<i2', 'shape': (3,)}", "abcdef"), errc::invalid_argument, "'fortran_order'");
  refuses(npy_of(dictionary_of("'<i3'", "(2,)"), "abcdef"), errc::unsupported, "\"i3\"");
  refuses("\x93NUMPY\2\0\1\0\x10\0"s + std::string(100, ' '), errc::invalid_argument, "1048577 bytes");
  refuses("\x93NUMPY\4" + good.substr(7), errc::unsupported, "version 4.0");
  refuses("1,2,3\n", errc::invalid_argument, "no .npy file");
  CHECK(fails(load_npy(in.folder / "absent.npy"), errc::file, {"absent.npy", "cannot open"}));
  CHECK(fails(map_npy(in.folder), errc::file, {"no regular file"}));
}

TEST_CASE("a save that fails leaves the earlier file whole, and nothing else") {
  const scratch_folder in;
  const auto large = allocate<float>(dense<4096>{}).value();
  test::write_ramp(large, 0);
  in.with("earlier");
  CHECK(fails(save_npy(in.file, unallocated<float>(dense<4>{}).value()), errc::unbound));
  CHECK(fails(save_npy(in.file, allocate<bf16>(dense<4>{}).value()), errc::unsupported, {"bf16", "f32"}));
  for (const dtype type : {dtype::f8_e4m3, dtype::f8_e5m2, dtype::f8_e8m0, dtype::f4_e2m1, dtype::i4, dtype::u4}) {
    const any_tensor narrow = allocate(tensor_info::make(type, {3}).value()).value();
    CHECK(fails(save_npy(in.file, narrow), errc::unsupported, {"NumPy has no type", name_of(type)}));
  }
  CHECK(fails(save_npy(in.folder / "absent" / "a.npy", large), errc::file, {"cannot create"}));
  CHECK(fails(save_npy(in.folder, large), errc::file, {"no regular file"}));
#ifdef __linux__
  // The disk seems to fill up half way.
  rlimit usual{};
  REQUIRE(getrlimit(RLIMIT_FSIZE, &usual) == 0);
  const rlimit little{8192, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &little);
  const auto cut_short = save_npy(in.file, large);
  setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);
  REQUIRE(fails(cut_short, errc::file, {"cannot write"}));
  CHECK(cut_short.error().driver_code() == EFBIG);
#endif
  fs::permissions(in.file, fs::perms::owner_read);
  CHECK(fails(save_npy(in.file, large), errc::file, {"cannot write"}));
  fs::permissions(in.file, fs::perms::owner_all);
  CHECK(in.contents() == "earlier");
  CHECK(in.count() == 1);
}

#ifdef __linux__
TEST_CASE("a save follows a link and keeps permissions, and a pipe is refused with no wait") {
  const scratch_folder in;
  const auto none = allocate<float>(dense<0>{}).value();
  const fs::perms private_file = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(in.with("earlier"), private_file);
  fs::create_symlink("tensor.npy", in.folder / "link");
  REQUIRE(succeeds(save_npy(in.folder / "link", none)));
  CHECK(fs::is_symlink(in.folder / "link"));
  CHECK(load_npy(in.file)->empty());
  CHECK(fs::status(in.file).permissions() == private_file);

  REQUIRE(mkfifo((in.folder / "pipe").c_str(), 0600) == 0);
  CHECK(fails(load_npy(in.folder / "pipe"), errc::file, {"no regular file"}));
  CHECK(fails(save_npy(in.folder / "pipe", none), errc::file, {"no regular file"}));
}
#endif

}  // namespace npy_test
