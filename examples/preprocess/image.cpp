#include "image.hpp"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <system_error>

namespace {

constexpr std::size_t page = 4096;

std::size_t whole_pages(std::size_t bytes) { return (bytes + page - 1) / page * page; }

void* allocate_pages(std::size_t bytes) { return std::aligned_alloc(page, whole_pages(bytes)); }

void* reallocate_pages(void* old, std::size_t old_bytes, std::size_t bytes) {
  void* const moved = allocate_pages(bytes);
  if (moved != nullptr && old != nullptr) {
    std::memcpy(moved, old, std::min(old_bytes, bytes));
    std::free(old);
  }
  return moved;
}

}  // namespace

// stb decodes straight into such pages, so the pixels are never copied to make them shareable.
#define STBI_MALLOC allocate_pages
#define STBI_REALLOC_SIZED reallocate_pages
#define STBI_FREE std::free
#define STBI_ONLY_PNG
#define STBI_ONLY_JPEG
#define STBI_FAILURE_USERMSG
#define STBI_MAX_DIMENSIONS 16384
#define STB_IMAGE_IMPLEMENTATION
#include <stb/stb_image.h>
#define STB_IMAGE_WRITE_IMPLEMENTATION
#include <stb/stb_image_write.h>

namespace example {

std::span<const std::uint8_t> image::pages() const {
  return {pixels.get(), whole_pages(static_cast<std::size_t>(height * width * 3))};
}

haft::result<image> load_image(const std::string& path) {
  int width = 0;
  int height = 0;
  image loaded;
  errno = 0;
  loaded.pixels.reset(stbi_load(path.c_str(), &width, &height, nullptr, 3));
  if (!loaded.pixels) {
    const std::string cause =
        errno != 0 ? std::generic_category().message(errno)
                   : stbi_failure_reason() + std::string(" (it takes PNG and JPEG, up to 16384 pixels a side)");
    return haft::error(haft::errc::invalid_argument, "cannot read " + path + ": " + cause);
  }
  loaded.height = height;
  loaded.width = width;
  return loaded;
}

haft::result<image> draw_test_card() {
  image card{.height = 480, .width = 640};
  card.pixels.reset(static_cast<std::uint8_t*>(allocate_pages(std::size_t{480} * 640 * 3)));
  if (!card.pixels) return haft::error(haft::errc::out_of_memory, "no memory for the test card");
  std::uint8_t* out = card.pixels.get();
  for (int y = 0; y < 480; ++y) {
    for (int x = 0; x < 640; ++x) {
      const bool on_ring = std::abs(((x - 320) * (x - 320)) + ((y - 240) * (y - 240)) - (180 * 180)) < 1500;
      for (const int bit : {2, 4, 1}) {  // colour bars above a grey ramp
        const int bar = ((7 - (x / 80)) & bit) != 0 ? 192 : 0;
        const int level = y < 320 ? bar : x * 255 / 639;
        *out++ = static_cast<std::uint8_t>(on_ring ? 255 : level);
      }
    }
  }
  return card;
}

haft::result<void> save_png(const std::string& path, const std::uint8_t* rgb, int height, int width) {
  if (stbi_write_png(path.c_str(), width, height, 3, rgb, width * 3) != 0) return {};
  return haft::error(haft::errc::invalid_argument,
                     "cannot write " + path + ": " + std::generic_category().message(errno));
}

}  // namespace example
