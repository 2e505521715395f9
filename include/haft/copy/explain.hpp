// Says what a copy would do, without doing it.
#pragma once

#include <haft/copy/copy.hpp>
#include <haft/copy/copy_report.hpp>

namespace haft {

/// Takes the arguments of `copy`, typed handles or `any_tensor`s, and goes through that call itself with every read,
/// write, mapping and allocation left out. So it describes the route that `copy` would take at this moment, and it
/// refuses the same arguments. It does not foresee a lack of memory, or a mapping that would be busy.
///
/// The tensors must have their memory, since the route depends on where that lies. On a GPU it builds the copy's kernel
/// if that is not built yet.
template <class Source, class Destination, detail::conversion Conversion>
result<copy_report> explain_copy(const Source& source, const Destination& destination, const Conversion& conversion,
                                 const executor& threads = {}) {
  copy_report report;
  HAFT_TRY(copy(source, destination, conversion, detail::executors::explaining(threads, report)));
  return report;
}

/// As above, for a `copy` that is given no conversion.
template <class Source, class Destination>
result<copy_report> explain_copy(const Source& source, const Destination& destination, const executor& threads = {}) {
  copy_report report;
  HAFT_TRY(copy(source, destination, detail::executors::explaining(threads, report)));
  return report;
}

}  // namespace haft
