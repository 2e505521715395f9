// Builds and launches the copy kernels as compute shaders.
#pragma once

#include <haft/detail/gpu_kernels/kernel_driver.hpp>
#include <haft/detail/gpu_kernels/program_text.hpp>
#include <haft/gles/driver/callers_state.hpp>

#include <algorithm>
#include <memory>
#include <numeric>
#include <vector>

namespace haft::detail::gl {

inline gpu::buffer_id id_of(GLuint buffer) noexcept { return static_cast<gpu::buffer_id>(buffer); }
inline GLuint buffer_of(gpu::buffer_id id) noexcept { return static_cast<GLuint>(id); }

/// Every call needs the context to be current and no error flag to be set. The destructor makes no GL call, so the
/// owner calls `destroy`. Barriers before and after a launch are the caller's too.
class programs final : public gpu::kernel_driver {
 public:
  /// False where the caller's program could not be put back: during transform feedback, or if it works only while it is
  /// current, since it has been deleted or has failed to link again. A launch then fails as `unsupported`.
  static bool may_launch() noexcept {
    if (integer(GL_TRANSFORM_FEEDBACK_ACTIVE) != 0 && integer(GL_TRANSFORM_FEEDBACK_PAUSED) == 0) return false;
    const auto current = static_cast<GLuint>(integer(GL_CURRENT_PROGRAM));
    return current == 0 || (has(current, GL_LINK_STATUS) && !has(current, GL_DELETE_STATUS));
  }

  result<gpu::kernel_limits> limits() override {
    GLint64 block = 0;
    GLint width = 0;
    glGetInteger64v(GL_MAX_SHADER_STORAGE_BLOCK_SIZE, &block);
    glGetIntegeri_v(GL_MAX_COMPUTE_WORK_GROUP_SIZE, 0, &width);
    const GLint group = std::min({256, width, integer(GL_MAX_COMPUTE_WORK_GROUP_INVOCATIONS)});
    gpu::kernel_limits found;
    found.group_size = static_cast<std::size_t>(group);
    found.local_bytes = static_cast<std::size_t>(integer(GL_MAX_COMPUTE_SHARED_MEMORY_SIZE));
    found.local_step = 24 * found.group_size;  // more than a tile needs leaves room for fewer groups at a time
    found.word = 4;
    found.base_alignment = std::lcm(gpu::vector_bytes, std::max(integer(GL_SHADER_STORAGE_BUFFER_OFFSET_ALIGNMENT), 1));
    found.largest_range = std::min<std::int64_t>(block, found.largest_range);
    HAFT_TRY(check("asking for the limits of compute shaders"));
    return found;
  }

  result<std::unique_ptr<gpu::kernel_program>> build(const gpu::kernel_variant& variant,
                                                     const gpu::kernel_limits& limits) override {
    const std::string source = join("#version 310 es\n", gpu::source_of(variant, limits, gpu::glsl_prelude));
    const char* const text = source.c_str();
    auto made = std::make_unique<built_shader>();
    built_.reserve(built_.size() + 1);
    const GLuint name = made->name = glCreateShaderProgramv(GL_COMPUTE_SHADER, 1, &text);
    made->group_size = limits.group_size;
    const bool is_linked = name != 0 && has(name, GL_LINK_STATUS);
    const result<void> created = check("glCreateShaderProgramv");
    if (created && is_linked) {
      built_.push_back(name);
      return std::unique_ptr<gpu::kernel_program>(std::move(made));
    }
    std::array<char, 1024> log{};
    if (name != 0) glGetProgramInfoLog(name, static_cast<GLsizei>(log.size()), nullptr, log.data());
    std::replace(log.begin(), log.end(), '\n', ' ');
    if (name != 0) glDeleteProgram(name);
    HAFT_TRY(created);
    return fail(errc::driver, "the driver could not build a copy kernel: ", log.data());
  }

  result<void> launch(const gpu::kernel_program& program, const gpu::kernel_plan& plan,
                      const gpu::kernel_buffers& buffers) override {
    if (!may_launch()) return fail(errc::unsupported, "the current program could not be put back after a copy kernel");
    HAFT_TRY(upload(arguments_, plan.arguments(), GL_STREAM_DRAW));
    const auto callers_program = static_cast<GLuint>(integer(GL_CURRENT_PROGRAM));
    const uniform_binding callers_uniforms = uniform_binding::at(0);
    const std::array callers_storage{storage_binding::at(0), storage_binding::at(1), storage_binding::at(2),
                                     storage_binding::at(3)};
    glUseProgram(static_cast<const built_shader&>(program).name);
    const result<void> outcome = dispatch(plan, buffers, plan.groups(program.group_size));
    for (const storage_binding& each : callers_storage) each.restore();
    callers_uniforms.restore();
    glUseProgram(callers_program);
    return first_error(outcome, check("restoring the bindings"));
  }

  /// A buffer that nobody else owns any more is given new storage, which leaves queued launches their old one.
  result<gpu::constant_buffer> make_constants(std::span<const std::byte> contents) override {
    auto spare =
        std::find_if(constants_.begin(), constants_.end(), [](const auto& one) { return one.use_count() == 1; });
    if (spare == constants_.end()) spare = constants_.insert(spare, std::make_shared<gpu::buffer_id>());
    HAFT_TRY(upload(**spare, contents, GL_STATIC_DRAW));
    return gpu::constant_buffer(*spare);
  }

  /// Whether `destroy` has anything to delete.
  bool has_objects() const noexcept { return !built_.empty() || !constants_.empty(); }

  /// No cache that has used this driver may be used afterwards.
  void destroy() noexcept {
    for (const GLuint name : std::exchange(built_, {})) glDeleteProgram(name);
    for (const auto& one : std::exchange(constants_, {})) delete_buffer(*one);
    delete_buffer(std::exchange(arguments_, {}));
  }

 private:
  struct built_shader : gpu::kernel_program {
    GLuint name = 0;
  };

  static bool has(GLuint program, GLenum status) noexcept {
    GLint value = GL_FALSE;
    glGetProgramiv(program, status, &value);
    return value == GL_TRUE;
  }

  static void delete_buffer(gpu::buffer_id id) noexcept {
    if (const GLuint name = buffer_of(id); name != 0) glDeleteBuffers(1, &name);
  }

  static result<void> upload(gpu::buffer_id& id, std::span<const std::byte> contents, GLenum usage) {
    GLuint name = buffer_of(id);
    if (name == 0) glGenBuffers(1, &name);
    id = id_of(name);
    const bound_to_write bound(name);
    glBufferData(GL_COPY_WRITE_BUFFER, static_cast<GLsizeiptr>(contents.size()), contents.data(), usage);
    return check("glBufferData");
  }

  /// The bindings are those of `glsl_prelude`. Every block needs a buffer, even one that is never read.
  result<void> dispatch(const gpu::kernel_plan& plan, const gpu::kernel_buffers& buffers, std::size_t groups) const {
    const auto bind = [](GLuint index, gpu::buffer_id buffer, reach range) {
      storage_binding{index, buffer_of(buffer), range.begin, gpu::bytes_in(range)}.apply();
    };
    const bool is_fill = buffers.source == gpu::buffer_id::none;
    const gpu::buffer_id source = is_fill ? arguments_ : buffers.source;
    const reach read = is_fill ? reach{} : plan.source_range;
    uniform_binding{0, buffer_of(arguments_)}.apply();
    bind(0, source, read);
    bind(1, buffers.destination, plan.destination_range);
    bind(2, buffers.destination, plan.destination_range);
    bind(3, buffers.table ? *buffers.table : source, buffers.table ? reach{} : read);
    HAFT_TRY(check("binding a copy kernel's buffers"));
    constexpr std::size_t most_groups = 65535;  // along each axis; kernels ignore the few groups too many
    const std::size_t rows = (groups + most_groups - 1) / most_groups;
    glDispatchCompute(static_cast<GLuint>((groups + rows - 1) / rows), static_cast<GLuint>(rows), 1);
    return check("glDispatchCompute");
  }

  std::vector<GLuint> built_;
  std::vector<std::shared_ptr<gpu::buffer_id>> constants_;
  gpu::buffer_id arguments_ = gpu::buffer_id::none;
};

}  // namespace haft::detail::gl
