// RGB pictures in memory that a GPU can share.
#pragma once

#include <haft/core/result.hpp>

#include <cstdint>
#include <cstdlib>
#include <memory>
#include <span>
#include <string>

namespace example {

/// Interleaved 8-bit RGB with no gap between rows. The memory starts on a page and is a whole number of pages.
struct image {
  std::int64_t height = 0;
  std::int64_t width = 0;
  std::unique_ptr<std::uint8_t, void (*)(void*)> pixels{nullptr, std::free};

  std::span<const std::uint8_t> pages() const;
};

/// Decodes a PNG or JPEG of up to 16384 pixels a side, as it is stored: alpha is dropped and EXIF is not read.
haft::result<image> load_image(const std::string& path);

haft::result<image> draw_test_card();

haft::result<void> save_png(const std::string& path, const std::uint8_t* rgb, int height, int width);

}  // namespace example
