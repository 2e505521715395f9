// What a context's driver is, and its limits.
#pragma once

#include <haft/gles/driver/callers_state.hpp>

#include <algorithm>
#include <string>

namespace haft::gles {

struct device_info {
  std::string name;  ///< GL_RENDERER.
  std::string vendor;
  std::string version;  ///< As the driver gives it: "OpenGL ES 3.2 ...".
  std::string extensions;
  std::size_t offset_alignment = 1;  ///< In bytes: of the start of a range that is bound for a shader.
  std::size_t max_block_bytes = 0;   ///< The most that a shader reaches through one binding. A buffer may be larger.
  std::size_t max_bindings = 0;

  bool has_extension(std::string_view extension) const { return detail::gl::lists(extensions.c_str(), extension); }

  /// False for the renderers that are known to run on the CPU.
  bool is_gpu() const {
    const auto is = [this](std::string_view part) { return name.find(part) != std::string::npos; };
    return !is("llvmpipe") && !is("softpipe") && !is("SwiftShader");
  }
};

}  // namespace haft::gles

namespace haft::detail::gl {

inline std::string text(GLenum name) {
  const GLubyte* const found = glGetString(name);
  return found != nullptr ? reinterpret_cast<const char*>(found) : "";
}

/// Of the current context, which must be of OpenGL ES 3.1 or later.
inline result<gles::device_info> describe_current() {
  gles::device_info found{
      .name = text(GL_RENDERER), .vendor = text(GL_VENDOR), .version = text(GL_VERSION), .extensions = {}};
  if (!found.version.starts_with("OpenGL ES ") || found.version < "OpenGL ES 3.1") {
    return fail(errc::unsupported, "haft needs OpenGL ES 3.1, and the context on ", found.name, " has ", found.version);
  }
  const callers_flags callers;
  HAFT_TRY(callers.check_settable());
  GLint64 block = 0;
  glGetInteger64v(GL_MAX_SHADER_STORAGE_BLOCK_SIZE, &block);
  found.extensions = text(GL_EXTENSIONS);
  found.offset_alignment = static_cast<std::size_t>(std::max(integer(GL_SHADER_STORAGE_BUFFER_OFFSET_ALIGNMENT), 1));
  found.max_block_bytes = static_cast<std::size_t>(std::min<GLint64>(block, PTRDIFF_MAX));
  found.max_bindings = static_cast<std::size_t>(integer(GL_MAX_SHADER_STORAGE_BUFFER_BINDINGS));
  HAFT_TRY(check("asking for the context's limits"));
  return found;
}

}  // namespace haft::detail::gl
