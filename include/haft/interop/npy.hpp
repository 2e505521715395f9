// Saves, loads and maps NumPy's .npy files. Each error's message starts with the path.
//
// Versions 1 to 3 of the format are read, with bool, integer and floating-point elements and up to 8 axes. Of several
// arrays in one file, the first is read. The errors are:
//
// - file: the system cannot open, read or write it, or it is no regular file. `driver_code()` has the system's code.
// - too_small: the file ends before its header or its elements do.
// - invalid_argument: it is no .npy file, its header is malformed or over 1 MiB, or it describes fewer bytes than
//   follow. A typed call also gives this for another type or shape.
// - unsupported: it has objects, structures, strings, dates, complex numbers or over 8 axes, or is a .npz archive.
#pragma once

#include <haft/detail/interop/npy_file.hpp>

#include <filesystem>

namespace haft {

/// Writes the elements of any handle, on any device that the host can map, in row-major order. A quantized tensor gives
/// its integers. The file appears under its name only once it is whole and on the disk, so a failure leaves an earlier
/// one as it was. Fails as unsupported for a type that NumPy lacks, such as `bf16`.
inline result<void> save_npy(const std::filesystem::path& path, const any_tensor& source) {
  return detail::npy::naming(path, detail::npy::save(path, source));
}

/// Reads a file into a new owned host tensor, which is dense and row-major whatever the file's order of axes and bytes.
/// It allocates nothing for a header that does not agree with the file's size.
inline result<any_tensor> load_npy(const std::filesystem::path& path, const allocate_options& options = {}) {
  return detail::npy::naming(path, detail::npy::load(path, options));
}

/// As above, and fails unless the file has this type and fits this layout: `load_npy<float, dense_nd<2>>(path)`.
template <element T, layout Layout>
result<tensor<T, Layout>> load_npy(const std::filesystem::path& path, const allocate_options& options = {}) {
  const auto loaded = load_npy(path, options);
  HAFT_TRY(loaded);
  return detail::npy::naming(path, loaded->as<tensor<T, Layout>>());
}

/// A read-only host tensor over the file's own pages, with strides if the file is in Fortran order. The file stays
/// mapped until the tensor and its views are gone, and must not be cut short meanwhile. It fails as unsupported where
/// the elements would have to be converted, as from another byte order.
inline result<any_tensor> map_npy(const std::filesystem::path& path) {
  return detail::npy::naming(path, detail::npy::map(path));
}

/// As above, and fails unless the file has this type and fits this layout. The elements are const.
template <element T, layout Layout>
result<tensor<const T, Layout, imported>> map_npy(const std::filesystem::path& path) {
  const auto mapped = map_npy(path);
  HAFT_TRY(mapped);
  return detail::npy::naming(path, mapped->as<tensor<const T, Layout, imported>>());
}

}  // namespace haft
