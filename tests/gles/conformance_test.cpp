// The conformance suite on gles::buffer.
#include "support/conformance.hpp"
#include "fixture.hpp"

#include <optional>

namespace gles_conformance_test {
namespace {

using namespace haft;

class gles_kit : public test::gles_fixture {
 public:
  using device = gles::buffer;
  static constexpr bool single_threaded = true;
  const bool import_adopts;

  explicit gles_kit(bool adopts) : import_adopts(adopts) {}
  ~gles_kit() {
    for (const GLuint name : offered_) {  // those of imports that failed are still ours
      if (watch.buffers.contains(name)) glDeleteBuffers(1, &name);
    }
  }

  template <class T>
  GLuint borrowable(std::size_t count) {
    return offered_.emplace_back(test::make_buffer(count * sizeof(T)));
  }

  template <class T>
  device::source foreign(std::size_t count) {
    const GLuint name = borrowable<T>(count);
    return import_adopts ? device::source(name) : device::source(gles::borrowed{name});
  }

  void add_one(const auto& used) {
    if (!add_one_) add_one_.emplace();
    glBindBufferBase(GL_SHADER_STORAGE_BUFFER, 0, used.native());
    (*add_one_)(used);
  }

 private:
  std::vector<GLuint> offered_;
  std::optional<test::incrementer> add_one_;
};

}  // namespace

TEST_CASE("gles::buffer conforms, with names that are adopted") { test::check_conformance<gles_kit>(true); }

TEST_CASE("gles::buffer conforms, with names that are borrowed") { test::check_conformance<gles_kit>(false); }

}  // namespace gles_conformance_test
