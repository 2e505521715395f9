// Builds and launches the copy kernels as compute shaders.
#pragma once

#include <haft/detail/gpu_kernels/kernel_driver.hpp>
#include <haft/detail/gpu_kernels/program_text.hpp>
#include <haft/gles/driver/queue.hpp>

#include <algorithm>
#include <memory>
#include <numeric>

namespace haft::detail::gl {

class programs final : public gpu::kernel_driver {
 public:
  /// The context is current. This runs a small shader, and waits for it.
  explicit programs(queue& of)
      : queue_(of), rounds_to_nearest_(of.guarded([this] { return try_rounding(); }).value_or(false)) {}

  /// Whether the caller's program could be made current again after a launch. It could not during transform feedback,
  /// or if it has been deleted or has failed to link again, since it then works only for as long as it stays current.
  static bool may_launch() noexcept {
    if (integer(GL_TRANSFORM_FEEDBACK_ACTIVE) != 0 && integer(GL_TRANSFORM_FEEDBACK_PAUSED) == 0) return false;
    const auto current = static_cast<GLuint>(integer(GL_CURRENT_PROGRAM));
    return current == 0 || (has(current, GL_LINK_STATUS) && !has(current, GL_DELETE_STATUS));
  }

  result<gpu::kernel_limits> limits() override {
    return queue_.guarded([this]() -> result<gpu::kernel_limits> {
      GLint64 block = 0;
      GLint width = 0;
      glGetInteger64v(GL_MAX_SHADER_STORAGE_BLOCK_SIZE, &block);
      glGetIntegeri_v(GL_MAX_COMPUTE_WORK_GROUP_SIZE, 0, &width);
      const GLint group = std::min({256, width, integer(GL_MAX_COMPUTE_WORK_GROUP_INVOCATIONS)});
      gpu::kernel_limits found;
      found.group_size = static_cast<std::size_t>(group);
      found.local_bytes = static_cast<std::size_t>(integer(GL_MAX_COMPUTE_SHARED_MEMORY_SIZE));
      found.local_step = 24 * found.group_size;  // a small step, since spare local memory means fewer groups at a time
      found.floats = rounds_to_nearest_ ? gpu::float_quality::nearest : gpu::float_quality::rough;
      found.word = 4;
      found.base_alignment =
          std::lcm(gpu::vector_bytes, std::max(integer(GL_SHADER_STORAGE_BUFFER_OFFSET_ALIGNMENT), 1));
      found.largest_range = std::min<std::int64_t>(block, found.largest_range);
      HAFT_TRY(check("asking for the limits of compute shaders"));
      return found;
    });
  }

  result<std::unique_ptr<gpu::kernel_program>> build(const gpu::kernel_variant& variant,
                                                     const gpu::kernel_limits& limits) override {
    return queue_.guarded([&]() -> result<std::unique_ptr<gpu::kernel_program>> {
      const std::string source = join("#version 310 es\n", gpu::source_of(variant, limits, gpu::glsl_prelude));
      auto made = std::make_unique<built_shader>();
      made->group_size = limits.group_size;
      HAFT_TRY_ASSIGN(made->linked, link(source.c_str()));
      return std::unique_ptr<gpu::kernel_program>(std::move(made));
    });
  }

  /// It ends with a full barrier, so the caller may read the result in any way, as after glCopyBufferSubData.
  result<void> launch(const gpu::kernel_program& program, const gpu::kernel_plan& plan,
                      const gpu::kernel_buffers& buffers) override {
    return queue_.guarded([&]() -> result<void> {
      if (!may_launch()) return fail(errc::unsupported, "the current program could not be put back after a kernel");
      glMemoryBarrier(GL_SHADER_STORAGE_BARRIER_BIT);
      if (!arguments_) arguments_ = queue_.new_buffer_name();
      const std::span<const std::byte> values = plan.arguments();
      HAFT_TRY(set_storage(buffer_of(arguments_.get()), values.size(), GL_STREAM_DRAW, values.data()));
      const auto callers_program = static_cast<GLuint>(integer(GL_CURRENT_PROGRAM));
      const uniform_binding callers_uniforms = uniform_binding::at(0);
      const std::array callers_storage{storage_binding::at(0), storage_binding::at(1), storage_binding::at(2),
                                       storage_binding::at(3)};
      glUseProgram(static_cast<GLuint>(static_cast<const built_shader&>(program).linked.get()));
      const result<void> outcome = dispatch(plan, buffers, plan.groups(program.group_size));
      for (const storage_binding& each : callers_storage) each.restore();
      callers_uniforms.restore();
      glUseProgram(callers_program);
      const result<void> restored = check("restoring the bindings");
      glMemoryBarrier(GL_ALL_BARRIER_BITS);
      return first_error(outcome, restored);
    });
  }

  result<gpu::constant_buffer> make_constants(std::span<const std::byte> contents) override {
    return queue_.guarded([&]() -> result<gpu::constant_buffer> {
      HAFT_TRY_ASSIGN(gpu::buffer made, queue_.new_buffer(contents.size(), GL_STATIC_DRAW, contents.data()));
      const buffer_id id = made.get();
      return gpu::share_constants(id, std::move(made));
    });
  }

  /// For the end of the context.
  void close() noexcept { arguments_ = {}; }

 private:
  using held_program = gpu::held<program_id, queue>;

  struct built_shader : gpu::kernel_program {
    held_program linked;
  };

  static bool has(GLuint program, GLenum status) noexcept {
    GLint value = GL_FALSE;
    glGetProgramiv(program, status, &value);
    return value == GL_TRUE;
  }

  result<held_program> link(const char* source) {
    const GLuint name = glCreateShaderProgramv(GL_COMPUTE_SHADER, 1, &source);
    held_program made = queue_.own<program_id, queue>(program_id{name});
    const bool is_linked = name != 0 && has(name, GL_LINK_STATUS);
    HAFT_TRY(check("glCreateShaderProgramv"));
    if (is_linked) return made;
    std::array<char, 1024> log{};
    if (name != 0) glGetProgramInfoLog(name, static_cast<GLsizei>(log.size()), nullptr, log.data());
    std::replace(log.begin(), log.end(), '\n', ' ');
    return fail(errc::driver, "the driver could not build a copy kernel: ", log.data());
  }

  /// Whether floats round to nearest. GLSL ES leaves that to the GPU, and GL cannot be asked, so a shader tries it out.
  result<bool> try_rounding() {
    // Each result lies between two floats: a sum nearer the upper one, a sum halfway, a product and an integer halfway.
    constexpr const char* source = R"(#version 310 es
      layout(local_size_x = 1) in;
      layout(std430, binding = 0) buffer block { uvec4 bits; };
      void main() {
        vec4 given = uintBitsToFloat(bits);
        bits = floatBitsToUint(vec4(1.0 + given.x, 1.0 + given.y, 1.75 * given.z, float(int(bits.w))));
      })";
    std::array<std::uint32_t, 4> bits{0x33c00000, 0x33800000, 0x3f800001, (1U << 24) + 3};
    constexpr std::array<std::uint32_t, 4> nearest{0x3f800001, 0x3f800000, 0x3fe00002, 0x4b800002};

    if (!may_launch()) return false;
    HAFT_TRY_ASSIGN(const gpu::buffer room, queue_.new_buffer(sizeof bits, GL_STREAM_READ));
    auto* const address = reinterpret_cast<std::byte*>(bits.data());
    HAFT_TRY(write_rows({buffer_of(room.get())}, {sizeof bits}, address));
    HAFT_TRY_ASSIGN(const held_program probe, link(source));
    const auto callers_program = static_cast<GLuint>(integer(GL_CURRENT_PROGRAM));
    const storage_binding callers_storage = storage_binding::at(0);
    glUseProgram(static_cast<GLuint>(probe.get()));
    storage_binding{0, buffer_of(room.get())}.apply();
    if (check("glUseProgram")) glDispatchCompute(1, 1, 1);  // or else the caller's own shader would run
    callers_storage.restore();
    glUseProgram(callers_program);
    HAFT_TRY(check("glDispatchCompute"));
    HAFT_TRY(read_rows({buffer_of(room.get())}, {sizeof bits}, address));
    return bits == nearest;
  }

  /// The bindings are those of `glsl_prelude`. Every block needs a buffer, even one that is never read.
  result<void> dispatch(const gpu::kernel_plan& plan, const gpu::kernel_buffers& buffers, std::size_t groups) const {
    const auto bind = [](GLuint index, gpu::buffer_id buffer, reach range) {
      storage_binding{index, buffer_of(buffer), range.begin, gpu::bytes_in(range)}.apply();
    };
    const bool is_fill = buffers.source == gpu::buffer_id::none;
    const gpu::buffer_id source = is_fill ? arguments_.get() : buffers.source;
    const reach read = is_fill ? reach{} : plan.source_range;
    uniform_binding{0, buffer_of(arguments_.get())}.apply();
    bind(0, source, read);
    bind(1, buffers.destination, plan.destination_range);
    const auto bind_more = [&](GLuint index, std::size_t nth, gpu::source_range otherwise) {
      const auto [buffer, range] = nth < buffers.more_sources.size() ? buffers.more_sources[nth] : otherwise;
      bind(index, buffer, range);
    };
    bind_more(2, 0, {buffers.destination, plan.destination_range});
    bind_more(3, 1, buffers.table ? gpu::source_range{*buffers.table} : gpu::source_range{source, read});
    HAFT_TRY(check("binding a copy kernel's buffers"));
    constexpr std::size_t most_groups = 65535;  // along each axis; kernels ignore the few groups too many
    const std::size_t rows = (groups + most_groups - 1) / most_groups;
    glDispatchCompute(static_cast<GLuint>((groups + rows - 1) / rows), static_cast<GLuint>(rows), 1);
    return check("glDispatchCompute");
  }

  queue& queue_;
  gpu::buffer arguments_;
  bool rounds_to_nearest_;
};

}  // namespace haft::detail::gl
